from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from app.core.columns import RepositoryId, Table


class Pull(Table):
    __tablename__ = "pulls"
    __table_args__ = (Index(None, "repository_id", "head_sha"), Index(None, "repository_id", "head_branch"))

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    title: Mapped[str]
    url: Mapped[str]
    is_open: Mapped[bool]
    author: Mapped[str]
    # A collaborator, or someone who has had a PR merged: only their PRs can excuse another's failure.
    author_is_trusted: Mapped[bool]
    head_sha: Mapped[str]
    head_branch: Mapped[str]
    head_repository_id: Mapped[int | None]
    # OWNER/NAME, and empty once a fork is deleted.
    head_repository: Mapped[str]
    base_branch: Mapped[str]
    base_sha: Mapped[str]
    updated_at: Mapped[datetime | None]
    labels: Mapped[list[Any]]
    # None leaves it to the author's own choice.
    muted: Mapped[bool | None]
    # The commit that a merge queue last made for it.
    queue_sha: Mapped[str | None]
    # GitHub's reason for taking this head out of the merge queue, such as CI_FAILURE.
    dequeued_for: Mapped[str | None]
    # Its `updated_at` when it last entered or left the queue.
    queue_news_at: Mapped[datetime | None]

    @property
    def head_owner(self) -> str:
        return self.head_repository.partition("/")[0]


class PullCommit(Table):
    """A commit that is, or was, a PR's head."""

    __tablename__ = "pull_commits"
    __table_args__ = (Index(None, "repository_id", "number"),)

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    sha: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    # The base branch's tip when this commit was pushed, where the push's webhook said so.
    base_sha: Mapped[str | None]


class MutedAuthor(Table):
    __tablename__ = "muted_authors"

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    login: Mapped[str] = mapped_column(primary_key=True)


class Comparison(Table):
    """A commit against a branch. A look-up that failed leaves its column None."""

    __tablename__ = "comparisons"

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    sha: Mapped[str] = mapped_column(primary_key=True)
    branch: Mapped[str] = mapped_column(primary_key=True)
    merge_base_sha: Mapped[str | None]
    merge_base_at: Mapped[datetime | None]
    # The next branch down a stack of PRs.
    parent_branch: Mapped[str | None]
    # A `Diff`, for the branch that the commit is to be merged into.
    diff: Mapped[dict[str, Any] | None]
    # A `Lineage`. An earlier release stored none.
    lineage: Mapped[dict[str, Any] | None]
    runs_listed: Mapped[bool] = mapped_column(default=False)
