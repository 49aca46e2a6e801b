"""What gets judged: a commit, as the head of a PR, in a merge queue, or on a branch."""

from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.fetch_runs import runs_of
from app.builds.project import Project
from app.builds.pull_tables import Pull, PullCommit
from app.builds.pulls import pulls_at
from app.builds.tables import Commit


@dataclass(frozen=True)
class Subject:
    sha: str
    # The branch that it is to be merged into, or that it is on.
    branch: str
    pull: Pull | None = None
    landed: bool = False


def pull_subject(pull: Pull) -> Subject:
    return Subject(pull.head_sha, pull.base_branch, pull)


def proposals_at(project: Project, session: Session, sha: str) -> list[Subject]:
    """The proposals to merge this commit."""
    commit = session.get(Commit, (project.id, sha))
    if commit and commit.queued_for:
        return [Subject(sha, commit.queued_for)]
    return [pull_subject(pull) for pull in pulls_at(project, session, sha)]


def earlier_proposals_at(project: Project, session: Session, sha: str) -> list[Subject]:
    """For the PRs whose head this commit was."""
    numbers = sa.select(PullCommit.number).filter_by(repository_id=project.id, sha=sha)
    pulls = sa.select(Pull).filter_by(repository_id=project.id).where(Pull.number.in_(numbers), Pull.head_sha != sha)
    return [Subject(sha, pull.base_branch, pull) for pull in session.scalars(pulls)]


def landed_subject(project: Project, session: Session, sha: str) -> Subject | None:
    branches = sorted({run.base_branch for run in runs_of(project, session, sha) if run.base_branch})
    default = project.repository.default_branch
    return Subject(sha, default if default in branches else branches[0], landed=True) if branches else None
