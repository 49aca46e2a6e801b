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


class VerdictChange(Table):
    """The history of a job's verdict. Verdicts are never read back from it."""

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
