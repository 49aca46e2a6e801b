from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from app.core.columns import ExecutionId, RepositoryId, RowId, Table
from classifiers.models import Verdict


class Mark(Table):
    """A person's verdict on a failed execution. The newest holds."""

    __tablename__ = "marks"

    id: Mapped[RowId]
    execution_id: Mapped[ExecutionId] = mapped_column(index=True)
    verdict: Mapped[Verdict]
    reason: Mapped[str]
    login: Mapped[str]
    url: Mapped[str]
    marked_at: Mapped[datetime]


class StoredVerdict(Table):
    """A failed job's verdict. Only the judge writes it."""

    __tablename__ = "verdicts"
    __table_args__ = (Index(None, "repository_id", "sha"),)

    # The job's first failed execution.
    execution_id: Mapped[ExecutionId] = mapped_column(primary_key=True)
    # A `Subject`'s key. One commit can head several pull requests and be on a branch, with a verdict for each.
    subject: Mapped[str] = mapped_column(primary_key=True)
    repository_id: Mapped[RepositoryId]
    sha: Mapped[str]
    verdict: Mapped[Verdict]
    standing: Mapped[str]
    # A `Judgement`.
    judgement: Mapped[dict[str, Any]]
    # Digests of the observations that it was derived from, and of the release and the options that derived it.
    # It is stale once either differs. Both are empty for a verdict that an upgrade took from the history.
    observed: Mapped[str]
    rules: Mapped[str]
    expires_at: Mapped[datetime | None]


class VerdictChange(Table):
    """The history of a job's verdict."""

    __tablename__ = "verdict_changes"
    __table_args__ = (Index(None, "repository_id", "sha"),)

    id: Mapped[RowId]
    repository_id: Mapped[RepositoryId]
    sha: Mapped[str]
    pull_number: Mapped[int | None]
    # The job's first failed execution.
    execution_id: Mapped[ExecutionId] = mapped_column(index=True)
    verdict: Mapped[Verdict]
    standing: Mapped[str]
    evidence: Mapped[list[Any]]
    changed_at: Mapped[datetime]
