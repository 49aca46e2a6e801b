from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.core.columns import ExecutionId, RepositoryId, RowId, Table
from app.integrations.providers.interface import Provider, State
from app.integrations.providers.registry import provider_named


class OfProvider:
    """A row that names its CI system."""

    provider: Mapped[str]

    @property
    def capabilities(self) -> type[Provider]:
        return provider_named(self.provider)


class Repository(Table):
    __tablename__ = "repositories"

    # GitHub's id, so that a rename changes nothing.
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    full_name: Mapped[str]
    # Lower case, and None once another repository has taken the name.
    lookup_name: Mapped[str | None] = mapped_column(unique=True)
    private: Mapped[bool] = mapped_column(default=True)
    default_branch: Mapped[str] = mapped_column(default="")
    url: Mapped[str] = mapped_column(default="")
    installation_id: Mapped[int | None]
    checked_at: Mapped[datetime | None]
    # Uninstalled, suspended or deleted. Its data is kept, but not served.
    is_gone: Mapped[bool] = mapped_column(default=False, server_default=false())
    reconciled_at: Mapped[datetime | None]
    # The last good .github/citriage.toml, parsed, and what is wrong with the current one.
    config: Mapped[dict[str, Any]] = mapped_column(default=dict)
    config_fault: Mapped[str | None]
    config_checked_at: Mapped[datetime | None]


class Commit(Table):
    __tablename__ = "commits"
    __table_args__ = (Index(None, "repository_id", "changed_at"),)

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    sha: Mapped[str] = mapped_column(primary_key=True)
    first_seen_at: Mapped[datetime]
    changed_at: Mapped[datetime]
    runs_listed_at: Mapped[datetime | None]
    pulls_sought: Mapped[bool] = mapped_column(default=False)
    # Set for a merge queue's commit: the branch that it will land on.
    queued_for: Mapped[str | None]
    # Set for the head of a PR that was already open when citriage came.
    backfilled_at: Mapped[datetime | None]
    # An earlier release stored a failure of it, and no verdict.
    is_unjudged: Mapped[bool] = mapped_column(default=False, server_default=false())

    @property
    def is_listed(self) -> bool:
        """Whether CI has confirmed, since its last news, that it has no run that we have not heard of."""
        return self.runs_listed_at is not None and self.runs_listed_at >= self.changed_at


class Run(OfProvider, Table):
    """One start of a workflow, with all its attempts. `event` is None while only its jobs have been seen."""

    __tablename__ = "runs"
    __table_args__ = (
        UniqueConstraint("repository_id", "provider", "provider_id"),
        Index(None, "repository_id", "head_sha"),
    )

    id: Mapped[RowId]
    repository_id: Mapped[RepositoryId]
    provider_id: Mapped[str]
    workflow: Mapped[str]
    files: Mapped[list[Any]] = mapped_column(default=list)
    event: Mapped[str | None]
    head_sha: Mapped[str]
    head_branch: Mapped[str] = mapped_column(default="")
    head_owner: Mapped[str] = mapped_column(default="")
    pull_numbers: Mapped[list[Any]] = mapped_column(default=list)
    # The branch that it is evidence for: set only for the repository's own push and schedule runs.
    base_branch: Mapped[str | None]
    attempt: Mapped[int]
    state: Mapped[State]
    url: Mapped[str] = mapped_column(default="")
    created_at: Mapped[datetime]
    updated_at: Mapped[datetime | None]
    # The run's `stage` when its jobs were last listed.
    listed_stage: Mapped[str | None]
    # Whether the diff and the base have been looked up since it first failed.
    has_context: Mapped[bool] = mapped_column(default=False, server_default=false())

    @property
    def stage(self) -> str:
        return f"{self.attempt}/{'finished' if self.state.is_final else 'active'}"

    @property
    def is_listed(self) -> bool:
        return self.listed_stage == self.stage

    @property
    def identity(self) -> str:
        """The same for every run of one workflow, whose display name may differ from run to run."""
        return str(self.files[0]) if self.files else self.workflow

    @property
    def position(self) -> tuple[datetime, str]:
        return position(self.created_at, self.provider_id)

    def replaces(self, older: "Run") -> bool:
        """For two runs on one commit."""
        same_kind = (self.provider, self.identity, self.event) == (older.provider, older.identity, older.event)
        return same_kind and self.event is not None and self.position > older.position


class Workflow(Table):
    """A workflow of GitHub Actions. Its runs' names may all differ, and two workflows may share one."""

    __tablename__ = "workflows"
    __table_args__ = (UniqueConstraint("repository_id", "label"),)

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    path: Mapped[str] = mapped_column(primary_key=True)
    # What its jobs have for their `workflow`. It never changes.
    label: Mapped[str]
    # A migration has merged its jobs, and their tests have yet to be classified again.
    was_merged: Mapped[bool] = mapped_column(default=False)


class Job(OfProvider, Table):
    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("repository_id", "provider", "workflow", "name"),
        Index(None, "repository_id", "family"),
    )

    id: Mapped[RowId]
    repository_id: Mapped[RepositoryId]
    # A `Workflow`'s label, once the run's file is known.
    workflow: Mapped[str]
    name: Mapped[str]
    # The name without shard numbers.
    family: Mapped[str]


class Execution(Table):
    """A job's one run. Its event is its run's."""

    __tablename__ = "executions"
    __table_args__ = (
        UniqueConstraint("run_id", "provider_id"),
        Index(None, "repository_id", "head_sha", "state"),
        Index(None, "repository_id", "machine", "completed_at"),
        Index(None, "job_id", "completed_at"),
        Index(None, "run_id", "job_id", "attempt"),
        # Its last two columns let the dashboard compare machines without reading the rows.
        Index("ix_executions_results", "repository_id", "state", "completed_at", "machine", "job_id"),
    )

    id: Mapped[RowId]
    repository_id: Mapped[RepositoryId]
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"))
    provider_id: Mapped[str]
    attempt: Mapped[int]
    head_sha: Mapped[str]
    # The base commit that its checkout merged in, where known. It is `head_sha` if none was.
    tested_base_sha: Mapped[str | None]
    machine: Mapped[str]
    labels: Mapped[list[Any]]
    state: Mapped[State]
    failed_steps: Mapped[list[Any]]
    skipped_steps: Mapped[list[Any]]
    url: Mapped[str]
    notes_id: Mapped[str]
    created_at: Mapped[datetime]
    started_at: Mapped[datetime | None]
    completed_at: Mapped[datetime | None]
    # When a failed execution got its findings, or a cancelled one proved to be no failure.
    examined_at: Mapped[datetime | None]
    # Raised by each observation that may change its verdict.
    evidence_version: Mapped[int] = mapped_column(default=0, server_default="0")
    # Its CI system says that its failure does not fail the run.
    may_fail: Mapped[bool] = mapped_column(default=False, server_default=false())

    job: Mapped[Job] = relationship(lazy="joined", innerjoin=True)
    run: Mapped[Run] = relationship(lazy="joined", innerjoin=True)

    @property
    def subject(self) -> str:
        """As the subject of a task."""
        return f"{self.job.provider}/{self.id}"

    @property
    def ended_at(self) -> datetime:
        return self.completed_at or self.created_at

    @property
    def is_unread(self) -> bool:
        return self.state in (State.FAILED, State.CANCELLED) and self.examined_at is None


class Status(OfProvider, Table):
    """A commit status, or one state of another App's check run. Its provider is where its link leads."""

    __tablename__ = "statuses"
    __table_args__ = (Index(None, "repository_id", "sha"),)

    id: Mapped[RowId]
    repository_id: Mapped[RepositoryId]
    sha: Mapped[str]
    is_check: Mapped[bool]
    github_id: Mapped[int]
    name: Mapped[str]
    state: Mapped[State]
    url: Mapped[str]
    at: Mapped[datetime]
    # Whether the stored runs and executions say all that it does.
    is_settled: Mapped[bool] = mapped_column(default=False)
    # Why its CI system could not be asked.
    fault: Mapped[str | None]

    @property
    def is_to_follow(self) -> bool:
        return not self.capabilities.is_on_github and (self.state.is_final or self.capabilities.lists_jobs)


class BaseCommit(Table):
    """A commit that the repository's own CI ran on a branch."""

    __tablename__ = "base_commits"
    __table_args__ = (Index(None, "repository_id", "branch", "arrived_at"),)

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    branch: Mapped[str] = mapped_column(primary_key=True)
    sha: Mapped[str] = mapped_column(primary_key=True)
    # Its first run's time and id, which together order a branch's commits.
    arrived_at: Mapped[datetime]
    first_run: Mapped[str]
    message: Mapped[str]
    has_nightly: Mapped[bool] = mapped_column(default=False)

    @property
    def position(self) -> tuple[datetime, str]:
        return position(self.arrived_at, self.first_run)


def position(created_at: datetime, run_id: str) -> tuple[datetime, str]:
    """Times are whole seconds; ids grow, and so break ties."""
    return created_at, run_id.zfill(20)


class RerunState(StrEnum):
    QUEUED = "queued"
    # Recorded before the request leaves: CI may or may not have it.
    SENDING = "sending"
    SENT = "sent"
    # CI has begun the job's new execution.
    STARTED = "started"
    DROPPED = "dropped"


PENDING = (RerunState.QUEUED, RerunState.SENDING, RerunState.SENT)


class Rerun(Table):
    """An execution is rerun at most once, however often that is asked for."""

    __tablename__ = "reruns"
    __table_args__ = (Index(None, "repository_id", "requested_at"),)

    execution_id: Mapped[ExecutionId] = mapped_column(primary_key=True)
    repository_id: Mapped[RepositoryId]
    # None for an automatic rerun.
    requested_by: Mapped[str | None]
    requested_at: Mapped[datetime]
    uses_budget: Mapped[bool]
    state: Mapped[RerunState]
    sent_at: Mapped[datetime | None]
    # The run's attempt when the request left. A higher one shows that CI acted.
    sent_attempt: Mapped[int | None]
    # Why it was dropped.
    reason: Mapped[str | None]

    execution: Mapped[Execution] = relationship(lazy="joined", innerjoin=True)
