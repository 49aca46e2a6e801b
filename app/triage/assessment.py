"""A commit's verdicts, derived afresh from what is stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.attempts import Attempts
from app.builds.diff import Diff
from app.builds.finding_tables import StoredDiagnosis
from app.builds.project import Project
from app.builds.same_failure import is_covered
from app.builds.snapshot import Snapshot, take_snapshot
from app.builds.subjects import Subject
from app.builds.tables import PENDING, Execution, Rerun
from app.integrations.providers.interface import State
from app.triage.case import Case, Ruling, Standing
from app.triage.decide import decide, decide_job, severity
from app.triage.evidence import say
from app.triage.gather import Gatherer
from app.triage.tables import Mark
from classifiers.models import Change, Finding, RunnerUp, Verdict


@dataclass(frozen=True)
class Failure:
    case: Case
    ruling: Ruling
    # The latest execution that had it.
    execution: Execution

    @property
    def finding(self) -> Finding:
        return self.case.finding


@dataclass(frozen=True)
class FailedJob:
    attempts: Attempts
    ruling: Ruling
    # Worst first.
    failures: tuple[Failure, ...]
    mark: Mark | None
    rerun: Rerun | None
    is_being_rerun: bool
    changes: tuple[Change, ...] = ()
    # Why tests may not have run in its last failed attempt.
    stopped_early: str | None = None
    runners_up: tuple[RunnerUp, ...] = ()

    @property
    def name(self) -> str:
        return self.attempts.name

    @property
    def last_failure(self) -> Execution:
        return self.attempts.failed[-1]

    @property
    def passed_on_rerun(self) -> bool:
        return self.attempts.state == State.PASSED

    @property
    def is_red(self) -> bool:
        return not self.passed_on_rerun and not self.attempts.superseded

    @property
    def counts(self) -> bool:
        """Whether it is part of the commit's result."""
        return not self.attempts.superseded and not self.attempts.is_allowed_to_fail

    @property
    def is_worth_a_rerun(self) -> bool:
        return self.ruling.verdict in (Verdict.FLAKY, Verdict.INFRA)

    @property
    def can_be_rerun(self) -> bool:
        return self.is_red and not self.is_being_rerun


@dataclass(frozen=True)
class Assessment:
    subject: Subject
    snapshot: Snapshot
    # Worst first. Those that passed on rerun are included.
    jobs: tuple[FailedJob, ...]
    diff: Diff

    @property
    def unread(self) -> list[Attempts]:
        """Jobs that failed, or were cancelled perhaps for taking too long, and have no diagnosis yet."""
        return [job for job in self.snapshot.jobs if any(execution.is_unread for execution in job.executions)]

    @property
    def is_complete(self) -> bool:
        """Whether every failure so far is among `jobs`."""
        # A failed run must have a job that explains it.
        with_jobs = {job.latest.run_id for job in self.snapshot.jobs if job.state in (State.FAILED, State.CANCELLED)}
        failed_runs = [run for run in self.snapshot.runs if run.state == State.FAILED]
        return not self.unread and all(run.id in with_jobs for run in failed_runs)


def assess(project: Project, subject: Subject, as_of: datetime | None = None) -> Assessment:
    with project.read() as session:
        snapshot = take_snapshot(project, session, subject.sha, as_of)
        jobs, diff = _judge_all(project, session, subject, snapshot.jobs, as_of)
    jobs.sort(key=lambda job: (severity(job.ruling), not job.is_red))
    return Assessment(subject, snapshot, tuple(jobs), diff)


def assess_job(project: Project, subject: Subject, execution_id: int) -> FailedJob | None:
    """The verdict on the job that had this execution, without the cost of the commit's other failures."""
    with project.read() as session:
        snapshot = take_snapshot(project, session, subject.sha)
        own = [job for job in snapshot.jobs if any(execution.id == execution_id for execution in job.executions)]
        jobs, _ = _judge_all(project, session, subject, own, None)
    return jobs[0] if jobs else None


def _judge_all(
    project: Project, session: Session, subject: Subject, jobs: Sequence[Attempts], as_of: datetime | None
) -> tuple[list[FailedJob], Diff]:
    read = [job for job in jobs if any(not execution.is_unread for execution in job.failed)]
    gatherer = Gatherer(project, session, subject, [execution for job in read for execution in job.failed], as_of)
    extras = _Extras(session, [execution.id for job in read for execution in job.executions])
    return [_judge(job, gatherer, extras) for job in read], gatherer.diff


class _Extras:
    """What is stored about a commit's executions besides their findings, by execution."""

    def __init__(self, session: Session, ids: list[int]) -> None:
        reruns = session.scalars(sa.select(Rerun).where(Rerun.execution_id.in_(ids)))
        diagnoses = session.scalars(sa.select(StoredDiagnosis).where(StoredDiagnosis.execution_id.in_(ids)))
        marks = session.scalars(sa.select(Mark).where(Mark.execution_id.in_(ids)).order_by(Mark.marked_at, Mark.id))
        self.reruns = {rerun.execution_id: rerun for rerun in reruns}
        self.diagnoses = {row.execution_id: row for row in diagnoses}
        self.marks = {mark.execution_id: mark for mark in marks}


def _judge(job: Attempts, gatherer: Gatherer, extras: _Extras) -> FailedJob:
    rerun = extras.reruns.get(job.latest.id)
    is_being_rerun = not job.state.is_final or job.latest.is_unread or (rerun is not None and rerun.state in PENDING)
    failures = [Failure(case, decide(case), execution) for case, execution in gatherer.cases(job, is_being_rerun)]
    failures.sort(key=lambda failure: severity(failure.ruling))
    ruling = decide_job([failure.ruling for failure in failures])
    lead, last = extras.diagnoses.get(failures[0].execution.id), extras.diagnoses.get(job.failed[-1].id)
    if last and last.stopped_early and ruling.verdict == Verdict.UPSTREAM:
        ruling = replace(ruling, evidence=(say("tests_not_run", job.failed[-1].url), *ruling.evidence))
    if mark := _valid_mark(job, gatherer, extras):
        said = say("marked", mark.url or job.latest.url, login=mark.login, verdict=mark.verdict, reason=mark.reason)
        ruling = Ruling(mark.verdict, Standing.CONFIRMED, (said, *ruling.evidence))
    return FailedJob(
        job,
        ruling,
        tuple(failures),
        mark,
        rerun,
        is_being_rerun,
        changes=tuple(Change(**change) for change in lead.changes) if lead else (),
        stopped_early=last.stopped_early if last else None,
        runners_up=tuple(RunnerUp(**line) for line in lead.runners_up or ()) if lead else (),
    )


def _valid_mark(job: Attempts, gatherer: Gatherer, extras: _Extras) -> Mark | None:
    """A mark covers the failures that its writer could see, not a new one from a later attempt."""
    marked = [execution for execution in job.failed if execution.id in extras.marks]
    if not marked:
        return None
    seen = gatherer.symptoms([e for e in job.failed if e.attempt <= marked[-1].attempt])
    later = gatherer.symptoms([e for e in job.failed if e.attempt > marked[-1].attempt])
    return extras.marks[marked[-1].id] if all(is_covered(symptom, seen) for symptom in later) else None
