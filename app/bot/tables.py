from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from app.core.columns import RepositoryId, RowId, Table


class Publication:
    """What GitHub should show, and what it was last sent."""

    sha: Mapped[str]
    wanted: Mapped[dict[str, Any]]
    # The gist of `wanted`. When it differs from the posted gist, the update does not wait.
    gist: Mapped[str]
    is_settled: Mapped[bool]
    github_id: Mapped[int | None]
    posted_digest: Mapped[str | None]
    posted_gist: Mapped[str | None]
    posted_at: Mapped[datetime | None]
    # For this commit.
    writes: Mapped[int] = mapped_column(default=0)
    # Set before a request that must not be repeated, and cleared once its answer is stored.
    sent_at: Mapped[datetime | None]


class PullComment(Publication, Table):
    __tablename__ = "comments"

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    # Set when a POST of unknown fate was sent again: until then, a slow first one may still appear.
    twin_possible_until: Mapped[datetime | None]


class CommitCheck(Publication, Table):
    __tablename__ = "check_runs"

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    sha: Mapped[str] = mapped_column(primary_key=True)
    # GitHub does not reopen a completed check run, so the next one takes its place.
    generation: Mapped[int] = mapped_column(default=1)
    is_completed: Mapped[bool] = mapped_column(default=False)
    # GitHub appends annotations, so each is sent once.
    annotated: Mapped[list[Any]] = mapped_column(default=list)


class Origin(StrEnum):
    COMMENT = "comment"
    LABEL = "label"
    BUTTON = "button"
    API = "api"
    DASHBOARD = "dashboard"


class Command(Table):
    """Something that a person asked for, and what came of it."""

    __tablename__ = "commands"
    __table_args__ = (UniqueConstraint("repository_id", "key"), Index(None, "repository_id", "is_answered"))

    id: Mapped[RowId]
    repository_id: Mapped[RepositoryId]
    # The same for a repeated delivery.
    key: Mapped[str]
    origin: Mapped[Origin]
    login: Mapped[str]
    # What follows `/ci`, or for a label its name.
    text: Mapped[str]
    pull_number: Mapped[int | None]
    # The commit that the person was looking at, where known.
    sha: Mapped[str | None]
    comment_id: Mapped[int | None]
    url: Mapped[str] = mapped_column(default="")
    asked_at: Mapped[datetime]
    received_at: Mapped[datetime]
    # None until it has been carried out or refused.
    accepted: Mapped[bool | None]
    # Plain text: why it was refused, or what was left out.
    note: Mapped[str | None]
    # Markdown to post in reply.
    reply: Mapped[str | None]
    reply_sent_at: Mapped[datetime | None]
    is_answered: Mapped[bool] = mapped_column(default=False)
