"""What gets judged: a commit, as the head of a PR, in a merge queue, or on a branch."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.fetch_runs import runs_of
from app.builds.project import Project
from app.builds.pull_tables import Pull, PullCommit
from app.builds.pulls import pulls_at
from app.builds.tables import Commit, Run

PULL_PREFIX, ON_BRANCH = "pull/", "branch"


@dataclass(frozen=True)
class Subject:
    sha: str
    # The branch that it is to be merged into, or that it is on.
    branch: str
    pull: Pull | None = None
    landed: bool = False

    @property
    def key(self) -> str:
        """It is stored with each verdict."""
        return f"{PULL_PREFIX}{self.pull.number}" if self.pull else ON_BRANCH if self.landed else "queue"

    @property
    def is_proposed(self) -> bool:
        """It is a PR's head now, or in a merge queue."""
        return self.pull.head_sha == self.sha if self.pull else not self.landed


def pull_subject(pull: Pull) -> Subject:
    return Subject(pull.head_sha, pull.base_branch, pull)


def proposals_at(project: Project, session: Session, sha: str) -> list[Subject]:
    """The proposals to merge this commit."""
    commit = session.get(Commit, (project.id, sha))
    if commit and commit.queued_for:
        return [Subject(sha, commit.queued_for)]
    return [pull_subject(pull) for pull in pulls_at(project, session, sha)]


def main_subject(subjects: list[Subject]) -> Subject | None:
    """What someone who names only the commit means."""
    return next((each for each in subjects if each.is_proposed), next(iter(subjects), None))


def subjects_at(project: Project, session: Session, sha: str) -> list[Subject]:
    commit = session.get(Commit, (project.id, sha))
    return subjects_of(project, session, commit, runs_of(project, session, sha)) if commit else []


def subjects_of(project: Project, session: Session, commit: Commit, runs: Iterable[Run]) -> list[Subject]:
    """Its branch first, then the proposals to merge it, then the PRs whose head it was."""
    default, sha = project.repository.default_branch, commit.sha
    branches = sorted({run.base_branch for run in runs if run.base_branch}, key=lambda name: (name != default, name))
    landed = [Subject(sha, branch, landed=True) for branch in branches[:1]]
    if commit.queued_for:
        return [*landed, Subject(sha, commit.queued_for)]
    numbers = sa.select(PullCommit.number).filter_by(repository_id=project.id, sha=sha)
    pulls = sa.select(Pull).filter_by(repository_id=project.id).where(Pull.number.in_(numbers))
    pulls = pulls.order_by(Pull.head_sha != sha, Pull.number)
    return [*landed, *(Subject(sha, pull.base_branch, pull) for pull in session.scalars(pulls))]
