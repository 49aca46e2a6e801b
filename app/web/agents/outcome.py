"""Whether a commit's author has anything to do. A program acts on this without reading further."""

from dataclasses import dataclass, replace
from enum import StrEnum

from app.bot.comment import summary_of
from app.bot.summary import Answer, Summary
from app.builds.project import Project
from app.triage.assessment import Assessment, FailedJob
from app.triage.case import Ruling, Standing
from app.triage.gate import never_finished
from app.triage.stored_verdicts import may_have_missed_a_failure
from classifiers.models import Verdict

_BEING_JUDGED = Ruling(Verdict.UNKNOWN, Standing.CHECKING, ())


class Outcome(StrEnum):
    PASSED = "passed"
    # CI has ended, and evidence shows that no failure is the author's.
    EXCUSED = "excused"
    # A failure is real, or nothing excuses it.
    YOURS = "yours"
    PENDING = "pending"
    # CI has ended, but jobs were cancelled, or none ran.
    UNTESTED = "untested"


@dataclass(frozen=True)
class Triage:
    """A commit's verdicts as one reader may see them."""

    project: Project
    assessment: Assessment
    summary: Summary
    outcome: Outcome
    is_writer: bool

    @classmethod
    def of(cls, project: Project, assessment: Assessment, is_writer: bool) -> "Triage":
        assessment = replace(assessment, jobs=tuple(map(_without_stale_excuse, assessment.jobs)))
        summary = summary_of(project, assessment, is_writer)
        return cls(project, assessment, summary, _outcome(project, assessment, summary), is_writer)


def _without_stale_excuse(job: FailedJob) -> FailedJob:
    """The advice goes too, as it may say to rerun."""
    if not job.is_stale:
        return job
    failures = tuple(
        replace(failure, ruling=_BEING_JUDGED, finding=replace(failure.finding, remedy=""))
        if failure.ruling.verdict.excuses
        else failure
        for failure in job.failures
    )
    if not job.ruling.verdict.excuses:
        return replace(job, failures=failures)
    return replace(job, failures=failures, ruling=_BEING_JUDGED, is_marked=False)


def _outcome(project: Project, assessment: Assessment, summary: Summary) -> Outcome:
    unexcused = [job for job in assessment.jobs if job.counts and not job.ruling.verdict.excuses]
    if any(not job.is_stale and job.ruling.standing != Standing.CHECKING for job in unexcused):
        return Outcome.YOURS
    is_being_checked = any(
        job.is_red and (job.is_being_rerun or job.ruling.standing == Standing.CHECKING) for job in assessment.jobs
    )
    if is_being_checked or not assessment.is_final or may_have_missed_a_failure(project, assessment):
        return Outcome.PENDING
    if unexcused or summary.answer == Answer.INTERMITTENT:
        return Outcome.YOURS
    if never_finished(assessment.snapshot):
        return Outcome.UNTESTED
    return {Answer.GREEN: Outcome.PASSED, Answer.EXCUSED: Outcome.EXCUSED}.get(summary.answer, Outcome.UNTESTED)
