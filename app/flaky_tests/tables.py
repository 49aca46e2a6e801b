from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from app.core.columns import ExecutionId, RepositoryId, RowId, Table
from app.flaky_tests.classification import Health

_FAULTY = text("faults IS NOT NULL")


class KnownTest(Table):
    __tablename__ = "tests"
    __table_args__ = (UniqueConstraint("repository_id", "key"),)

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    # Counts from 0 in each repository, so that a set of tests is a short bitmap.
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    # Its public id, computed from its name.
    key: Mapped[str]
    name: Mapped[str]
    file: Mapped[str]


class Roster(Table):
    """A set of tests, shared by the executions that ran just these. A pass is a member with no failure, not a row."""

    __tablename__ = "test_rosters"
    __table_args__ = (UniqueConstraint("repository_id", "digest"),)

    id: Mapped[RowId]
    repository_id: Mapped[RepositoryId]
    digest: Mapped[str]
    bitmap: Mapped[bytes]


class Source(StrEnum):
    LOG = "log"
    REPORT = "report"
    # The job passed and has a report, which the sample left unread.
    PRESUMED = "presumed"


class Reading(Table):
    """What is known of an execution's tests. Without a roster, its failures are those that its log names."""

    __tablename__ = "test_readings"
    __table_args__ = (Index("ix_test_readings_faults", "execution_id", sqlite_where=_FAULTY, postgresql_where=_FAULTY),)

    execution_id: Mapped[ExecutionId] = mapped_column(primary_key=True)
    source: Mapped[Source]
    roster_id: Mapped[int | None] = mapped_column(ForeignKey("test_rosters.id", ondelete="CASCADE"), index=True)
    failed: Mapped[int] = mapped_column(default=0)
    # Most tests failed, so it says nothing about any one of them.
    left_out: Mapped[bool] = mapped_column(default=False)
    faults: Mapped[list[Any] | None]


class StoredFailure(Table):
    __tablename__ = "test_failures"
    __table_args__ = (Index(None, "repository_id", "number"),)

    execution_id: Mapped[ExecutionId] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    repository_id: Mapped[RepositoryId]
    # A report's and a log's never match, as their messages differ.
    signature: Mapped[str | None]
    message: Mapped[str]
    retried: Mapped[bool]
    # What a log's signature leaves out, and a report's keeps: see `same_failure.counts`.
    counts: Mapped[list[Any] | None]


class Visit(Table):
    """When a run was last searched for reports."""

    __tablename__ = "test_visits"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    stage: Mapped[str]
    failed_jobs: Mapped[int]
    # Spent on listing its artifacts in this stage.
    requests: Mapped[int]


class Record(Table):
    """The story of a test that has failed, in one environment. Derived, for lists; verdicts never read it."""

    __tablename__ = "test_records"
    __table_args__ = (Index(None, "repository_id", "workflow", "family"),)

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    workflow: Mapped[str] = mapped_column(primary_key=True)
    family: Mapped[str] = mapped_column(primary_key=True)
    health: Mapped[Health]
    runs: Mapped[int]
    failures: Mapped[int]
    flaky_signatures: Mapped[list[Any]]
    passes: Mapped[int]
    passes_needed: Mapped[int | None]
    first_flaky_sha: Mapped[str | None]
    first_flaky_at: Mapped[datetime | None]
    pulls_blocked: Mapped[list[Any]]
    seconds_lost: Mapped[int]


class Quarantine(Table):
    """It stays after it has ended, so that the policy does not start it again."""

    __tablename__ = "quarantines"

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    reason: Mapped[str]
    # None until CODEOWNERS has been read.
    owners: Mapped[list[Any] | None]
    # None for the policy's.
    login: Mapped[str | None]
    # The policy's covers only the ways in which the test has flaked. None covers any failure.
    signatures: Mapped[list[Any] | None]
    started_at: Mapped[datetime]
    expires_at: Mapped[datetime]


class FlakeIssue(Table):
    """One for a test, with all its parameters and environments."""

    __tablename__ = "test_issues"

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    # Set before it is sent. Until it has a number, it may or may not exist.
    requested_at: Mapped[datetime]
    number: Mapped[int | None]
    url: Mapped[str] = mapped_column(default="")
    # As we last set it. A person may have closed it since.
    is_open: Mapped[bool] = mapped_column(default=True)


class UploadToken(Table):
    __tablename__ = "upload_tokens"

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    # Whether it may report a branch's own runs, which are evidence for every PR.
    trusted: Mapped[bool] = mapped_column(primary_key=True)
    digest: Mapped[str]
