"""A base branch's recent commits, and which of them a job's checkout included."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.fetch_diffs import comparisons_of
from app.builds.project import Project
from app.builds.pull_tables import Comparison, PullCommit
from app.builds.subjects import Subject
from app.builds.tables import BaseCommit, Execution

# Commits read on each side of the tested one. Nightly runs are rarer, so they are counted apart.
WINDOW = 40
NIGHTLY_WINDOW = 14

Position = tuple[datetime, str]


@dataclass(frozen=True)
class Timeline:
    branch: str
    # Both oldest first.
    included: list[BaseCommit]
    later: list[BaseCommit]
    # The newest commit of the branch that the job's code contained.
    tested_sha: str

    @property
    def shas(self) -> list[str]:
        return [commit.sha for commit in self.included + self.later]


def timelines_of(project: Project, session: Session, subject: Subject, execution: Execution) -> list[Timeline]:
    """One for each branch down the stack. A branch whose merge base is unknown has none, and so gives no evidence."""
    if subject.landed:
        own = session.get(BaseCommit, (project.id, subject.branch, subject.sha))
        return [_around(project, session, subject, subject.branch, own.position, own.sha)] if own else []
    timelines = []
    for comparison in comparisons_of(project, session, subject):
        if comparison.merge_base_sha is None:
            break
        # Some workflows check out the PR's head instead of GitHub's test merge.
        is_merged = execution.run.event == "pull_request" and execution.tested_base_sha != subject.sha
        is_own_base = comparison.branch == subject.branch
        merged_in = _merged_in(project, session, subject, execution) if is_own_base and is_merged else []
        if candidates := merged_in + _merge_base(project, session, comparison):
            timelines.append(_around(project, session, subject, comparison.branch, *max(candidates)))
    return timelines


def _merge_base(project: Project, session: Session, comparison: Comparison) -> list[tuple[Position, str]]:
    sha = str(comparison.merge_base_sha)
    if commit := session.get(BaseCommit, (project.id, comparison.branch, sha)):
        return [(commit.position, sha)]
    return [((comparison.merge_base_at, ""), sha)] if comparison.merge_base_at else []


def _merged_in(
    project: Project, session: Session, subject: Subject, execution: Execution
) -> list[tuple[Position, str]]:
    """A `pull_request` run tests the PR merged with the branch as it stood when the run was created."""
    started = execution.run.position
    link = session.get(PullCommit, (project.id, subject.sha, subject.pull.number)) if subject.pull else None
    on_branch = _on_branch(project, subject, subject.branch)
    earlier = session.scalars(_newest(on_branch.where(BaseCommit.arrived_at <= started[0]), WINDOW))
    known = [commit for commit in earlier if commit.position < started]
    if link and link.base_sha and link.base_sha != subject.sha:
        known += filter(None, [session.get(BaseCommit, (project.id, subject.branch, link.base_sha))])
    # The log is exact, but the PR controls it: it may only choose among commits that were there.
    logged = [commit for commit in known if commit.sha == execution.tested_base_sha]
    return [(commit.position, commit.sha) for commit in logged or known]


def _around(project: Project, session: Session, subject: Subject, branch: str, at: Position, sha: str) -> Timeline:
    sides = [
        _on_branch(project, subject, branch).where(side)
        for side in (BaseCommit.arrived_at <= at[0], BaseCommit.arrived_at > at[0])
    ]
    windows = [_newest(side, WINDOW) for side in sides]
    windows += [_newest(side.where(BaseCommit.has_nightly), NIGHTLY_WINDOW) for side in sides]
    rows = sa.union(*(sa.select(window.subquery()) for window in windows))
    ordered = sorted(session.scalars(sa.select(BaseCommit).from_statement(rows)), key=lambda commit: commit.position)
    included = [commit for commit in ordered if commit.position <= at]
    return Timeline(branch, included, ordered[len(included) :], sha)


def _on_branch(project: Project, subject: Subject, branch: str) -> sa.Select[BaseCommit]:
    return sa.select(BaseCommit).filter_by(repository_id=project.id, branch=branch).where(BaseCommit.sha != subject.sha)


def _newest(query: sa.Select[BaseCommit], count: int) -> sa.Select[BaseCommit]:
    return query.order_by(BaseCommit.arrived_at.desc(), BaseCommit.first_run.desc()).limit(count)
