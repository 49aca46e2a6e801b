from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from app.core.columns import Table


class OpenTask(Table):
    """A task that is waiting, running or has failed for good. A finished one has no row."""

    __tablename__ = "open_tasks"

    key: Mapped[str] = mapped_column(primary_key=True)
    # A ticket names one start. An older one that the queue still holds is void.
    waiting_ticket: Mapped[str | None]
    running_ticket: Mapped[str | None]
    due_at: Mapped[datetime] = mapped_column(index=True)
    failures: Mapped[int] = mapped_column(default=0)
    error: Mapped[str | None]


class Worker(Table):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    # By the database's clock, so that machines need not agree on the time.
    expires_at: Mapped[float]
