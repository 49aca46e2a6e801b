from datetime import datetime
from typing import Any

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from app.core.columns import ExecutionId, RepositoryId, RowId, Table


class StoredExplanation(Table):
    """It rests on a log and a diff that one author controls, so it belongs to one commit of one pull request."""

    __tablename__ = "explanations"
    __table_args__ = (UniqueConstraint("repository_id", "pull_number", "sha", "cause"),)

    id: Mapped[RowId]
    repository_id: Mapped[RepositoryId]
    pull_number: Mapped[int]
    sha: Mapped[str]
    # See `cause_of`.
    cause: Mapped[str]
    # Whose log it cites. Retention deletes the two together.
    execution_id: Mapped[ExecutionId] = mapped_column(index=True)
    is_waiting: Mapped[bool] = mapped_column(default=True, index=True)
    # Set before the request leaves. The budget counts these.
    asked_at: Mapped[datetime | None] = mapped_column(index=True)
    # A digest of the request, and the model's unchecked words, so that the very same question is not asked again.
    request: Mapped[str | None] = mapped_column(index=True)
    reply: Mapped[str | None]
    # An `Explanation`, if the reply passed the checks.
    explanation: Mapped[dict[str, Any] | None]
