from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.core.columns import RepositoryId, RowId, Table


class Phase(StrEnum):
    OFF = "off"
    BLOCKED = "blocked"
    UNINSPECTED = "uninspected"
    TESTING = "testing"
    FAILED = "failed"
    # Every failure is flaky or infra.
    UNLUCKY = "unlucky"
    UNAPPROVED = "unapproved"
    BY_HAND = "by_hand"
    MERGE_HELD = "merge_held"
    MERGING = "merging"
    MERGED = "merged"
    CLOSED = "closed"


class Cause(StrEnum):
    PUSH = "push"
    RETEST = "retest"
    RETRY = "retry"


class BuildState(StrEnum):
    NEW = "new"
    # Recorded before the request leaves: Jenkins may or may not have it.
    SENDING = "sending"
    QUEUED = "queued"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    NEVER_STARTED = "never_started"
    STOPPED = "stopped"

    @property
    def is_waiting(self) -> bool:
        return self in (BuildState.NEW, BuildState.SENDING, BuildState.QUEUED)

    @property
    def is_final(self) -> bool:
        return not self.is_waiting and self != BuildState.RUNNING


class Inspection(Table):
    """Where a PR stands with the AutoTester."""

    __tablename__ = "autotester_pulls"

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    sha: Mapped[str]
    phase: Mapped[Phase]
    # Plain text: what is in the way.
    note: Mapped[str] = mapped_column(default="")
    approver: Mapped[str | None]
    retry_at: Mapped[datetime | None]
    # The commit for which a retest has been asked.
    retest_sha: Mapped[str | None]
    posted_status: Mapped[str | None]


class Round(Table):
    """One start of all the jobs."""

    __tablename__ = "autotester_rounds"
    __table_args__ = (UniqueConstraint("repository_id", "pull_number", "number"),)

    id: Mapped[RowId]
    repository_id: Mapped[RepositoryId]
    pull_number: Mapped[int]
    # Counted over all of the PR's commits.
    number: Mapped[int]
    sha: Mapped[str]
    target_branch: Mapped[str]
    # Set if the jobs were told it.
    target_sha: Mapped[str | None]
    parameters: Mapped[dict[str, Any]]
    cause: Mapped[Cause]
    vouched_by: Mapped[str]
    began_at: Mapped[datetime]
    is_abandoned: Mapped[bool] = mapped_column(default=False)

    builds: Mapped[list["Build"]] = relationship(lazy="selectin", order_by="Build.id")

    @property
    def is_over(self) -> bool:
        return all(build.state.is_final for build in self.builds)

    @property
    def has_passed(self) -> bool:
        return all(build.state == BuildState.PASSED for build in self.builds)

    @property
    def ended_at(self) -> datetime:
        return max(build.ended_at or self.began_at for build in self.builds)


class Build(Table):
    __tablename__ = "autotester_builds"

    id: Mapped[RowId]
    round_id: Mapped[int] = mapped_column(ForeignKey("autotester_rounds.id", ondelete="CASCADE"), index=True)
    job: Mapped[str]
    state: Mapped[BuildState]
    sent_at: Mapped[datetime | None]
    # The job's next build number when the request left.
    lowest_number: Mapped[int | None]
    queue_id: Mapped[int | None]
    number: Mapped[int | None]
    machine: Mapped[str] = mapped_column(default="")
    # Why it has not started, in Jenkins's words where it gave any.
    why: Mapped[str] = mapped_column(default="")
    # Set once it is to be stopped: the state that it then ends in.
    stop_as: Mapped[BuildState | None]
    stop_requests: Mapped[int] = mapped_column(default=0)
    started_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]

    @property
    def execution_id(self) -> str:
        """The provider's id of its execution."""
        return f"{self.job}#{self.number}" if self.number else self.queued_id

    @property
    def queued_id(self) -> str:
        return f"{self.job}#queued-{self.id}"
