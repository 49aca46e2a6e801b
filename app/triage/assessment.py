"""A commit's verdicts, as everything that shows them or acts on them gets them. Pure."""

from collections.abc import Iterable
from dataclasses import dataclass

from app.builds.attempts import Attempts
from app.builds.snapshot import Snapshot
from app.builds.subjects import Subject
from app.builds.tables import PENDING, Execution, Rerun
from app.integrations.providers.interface import State
from app.probes.bisections import Breakage
from app.triage.case import Outage, Ruling
from app.triage.decide import severity
from classifiers.models import Change, Finding, RunnerUp, Verdict


@dataclass(frozen=True)
class Failure:
    finding: Finding
    ruling: Ruling
    # The latest execution that had it.
    execution_id: int
    outage: Outage | None = None
    # The finding's file as the repository names it, and whether the change edits it.
    file: str | None = None
    edits_file: bool = False
    # Only where the options turn bisections on.
    breakage: Breakage | None = None


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """What is stored about a failed job. Its fields are a stored format: give a new one a default, and rename none."""

    ruling: Ruling
    # Worst first.
    failures: tuple[Failure, ...]
    # A person gave the ruling.
    is_marked: bool = False
    changes: tuple[Change, ...] = ()
    # Why tests may not have run in its last failed attempt.
    stopped_early: str | None = None
    runners_up: tuple[RunnerUp, ...] = ()
    # The results of the commit's other jobs were evidence.
    rests_on_other_jobs: bool = False
    # It rests on a test's recent history, which moves on without any event.
    rests_on_recent_history: bool = False


@dataclass(frozen=True, kw_only=True)
class FailedJob(Judgement):
    attempts: Attempts
    rerun: Rerun | None
    # It would have to be judged again to be sure.
    is_stale: bool = False
    # There is news about it, which the judge is about to read.
    has_news: bool = False

    @property
    def is_being_rerun(self) -> bool:
        return is_being_rerun(self.attempts, self.rerun)

    def execution_of(self, failure: Failure) -> Execution:
        return next((e for e in self.attempts.executions if e.id == failure.execution_id), self.last_failure)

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

    @classmethod
    def of(cls, subject: Subject, snapshot: Snapshot, jobs: Iterable[FailedJob]) -> "Assessment":
        order = {job.latest.id: index for index, job in enumerate(snapshot.jobs)}
        ranked = sorted(jobs, key=lambda job: (severity(job.ruling), not job.is_red, order[job.attempts.latest.id]))
        return cls(subject, snapshot, tuple(ranked))

    def job_of(self, execution: Execution) -> FailedJob | None:
        return next((job for job in self.jobs if any(e.id == execution.id for e in job.attempts.executions)), None)

    @property
    def unread(self) -> list[Attempts]:
        """Jobs that failed, or were cancelled perhaps for taking too long, and have yet to be read and judged."""
        judged = {job.attempts.latest.id for job in self.jobs if not job.has_news}
        return [
            job
            for job in self.snapshot.jobs
            if any(execution.is_unread for execution in job.executions) or (job.failed and job.latest.id not in judged)
        ]

    @property
    def is_complete(self) -> bool:
        """Whether every failure so far is among `jobs`."""
        # A failed run must have a job that explains it.
        with_jobs = {job.latest.run_id for job in self.snapshot.jobs if job.state in (State.FAILED, State.CANCELLED)}
        failed_runs = [run for run in self.snapshot.runs if run.state == State.FAILED]
        return not self.unread and all(run.id in with_jobs for run in failed_runs)

    @property
    def is_final(self) -> bool:
        """Whether a merge may rest on it: CI has ended, and no verdict is missing or stale."""
        snapshot = self.snapshot
        is_over = snapshot.finished and all(run.is_listed for run in snapshot.runs)
        return is_over and self.is_complete and not any(job.is_stale for job in self.jobs)


def is_being_rerun(job: Attempts, rerun: Rerun | None) -> bool:
    return not job.state.is_final or job.latest.is_unread or (rerun is not None and rerun.state in PENDING)
