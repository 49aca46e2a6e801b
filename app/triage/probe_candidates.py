"""Which of a commit's failures are worth a probe."""

from collections.abc import Iterable

from app.builds.project import Project
from app.builds.subjects import Subject
from app.probes.planning import Proposal, proposals_for
from app.triage.assessment import FailedJob, Failure
from app.triage.case import Standing


def proposals_of(project: Project, subject: Subject, jobs: Iterable[FailedJob]) -> list[Proposal]:
    if subject.pull and not subject.pull.is_open:
        return []
    return [
        proposal
        for job in jobs
        if job.counts
        for failure in job.failures
        for proposal in proposals_for(project, subject, failure.finding, job.execution_of(failure))
        # The other probes take seconds.
        if not (proposal.runs_code and _is_cleared(failure))
    ]


def _is_cleared(failure: Failure) -> bool:
    return failure.ruling.verdict.excuses and failure.ruling.standing == Standing.CONFIRMED
