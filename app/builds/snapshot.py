"""Where a commit's CI stands: each job with its attempts."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.attempts import Attempts, group_attempts
from app.builds.fetch_runs import runs_of
from app.builds.project import Project
from app.builds.statuses import awaited_statuses
from app.builds.tables import Execution, Run, Status
from app.integrations.providers.interface import State


@dataclass(frozen=True)
class Snapshot:
    runs: tuple[Run, ...]
    jobs: tuple[Attempts, ...]
    # Statuses whose jobs are not among `jobs` yet.
    awaited: tuple[Status, ...] = ()

    @property
    def executions(self) -> list[Execution]:
        return [execution for job in self.jobs for execution in job.executions]

    @property
    def has_failure(self) -> bool:
        is_red = any(item.state == State.FAILED for item in self.runs) or bool(self.awaited_failures)
        return is_red or any(job.failed for job in self.jobs)

    @property
    def awaited_failures(self) -> list[Status]:
        return [status for status in self.awaited if status.state == State.FAILED]

    @property
    def unfinished_jobs(self) -> list[Attempts]:
        return self.current(State.WAITING, State.QUEUED, State.RUNNING)

    @property
    def finished(self) -> bool:
        is_idle = not self.unfinished_jobs and not self.awaited
        return bool(self.runs) and all(run.state.is_final for run in self.current_runs) and is_idle

    @property
    def current_runs(self) -> list[Run]:
        """A run that is left awaiting approval gives way to a newer one."""
        newest = self.newest_runs
        return [run for run in self.runs if run in newest or run.state != State.WAITING]

    @property
    def newest_runs(self) -> list[Run]:
        return [run for run in self.runs if not any(other.replaces(run) for other in self.runs)]

    def current(self, *states: State) -> list[Attempts]:
        return [job for job in self.jobs if job.state in states and not job.superseded]


def take_snapshot(project: Project, session: Session, sha: str, as_of: datetime | None = None) -> Snapshot:
    query = sa.select(Execution).filter_by(repository_id=project.id, head_sha=sha)
    if as_of:
        query = query.where(Execution.completed_at <= as_of)
    # Read first: a status is settled only after its jobs are stored, so no job can fall between the two.
    awaited = [] if as_of else awaited_statuses(project, session, sha)
    runs = runs_of(project, session, sha)
    return Snapshot(tuple(runs), group_attempts(list(session.scalars(query))), tuple(awaited))
