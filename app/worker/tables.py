from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from app.core.columns import RepositoryId, RowId, Table


class Delivery(Table):
    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "repository_id", "read_at", "id"),)

    id: Mapped[RowId]
    # GitHub's id, which a redelivery keeps.
    guid: Mapped[str] = mapped_column(unique=True)
    event: Mapped[str]
    # 0 for an event that is about no repository.
    repository_id: Mapped[int]
    # The JSON, compressed with zlib.
    payload: Mapped[bytes]
    received_at: Mapped[datetime] = mapped_column(index=True)
    read_at: Mapped[datetime | None]
    # Why it had no effect.
    note: Mapped[str | None]


class Checkpoint(Table):
    """How far something has been read."""

    __tablename__ = "checkpoints"

    name: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime]


class Tally(Table):
    """A counter that all processes share and that retention never lowers."""

    __tablename__ = "tallies"

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    label: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[float]


class FirstComment(Table):
    """A commit whose first failure has reached its comment, and has been timed."""

    __tablename__ = "first_comments"

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    sha: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime]


class Alert(Table):
    """Trouble that has been announced, or is about to be."""

    __tablename__ = "alerts"

    key: Mapped[str] = mapped_column(primary_key=True)
    recovery: Mapped[str]
    raised_at: Mapped[datetime]
