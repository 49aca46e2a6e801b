"""The base branch's recent commits, job by job."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.tables import BaseCommit, Execution, Job, Run
from app.providers.interface import State
from app.repositories.project import Project

COMMITS = 24


class Cell(NamedTuple):
    state: State
    # The newest failed execution, even if it then passed on rerun.
    failure_id: int | None


# Nearly all of a large grid's cells are this one.
_PASS = Cell(State.PASSED, None)


@dataclass(frozen=True)
class Row:
    job: Job
    # By commit, newest first.
    cells: dict[str, Cell]

    @property
    def full_name(self) -> str:
        return f"{self.job.workflow} / {self.job.name}"

    @cached_property
    def broken_at(self) -> list[str]:
        """The commits that have failed since the job last passed, newest first."""
        shas = []
        for sha, cell in self.cells.items():
            if cell.state == State.PASSED:
                break
            shas += [sha] if cell.state == State.FAILED else []
        return shas

    @property
    def has_passed(self) -> bool:
        return any(cell.state == State.PASSED for cell in self.cells.values())


@dataclass(frozen=True)
class Grid:
    branch: str
    # Newest first.
    commits: dict[str, BaseCommit]
    # What is broken comes first.
    rows: list[Row]

    @property
    def has_namesakes(self) -> bool:
        """Whether it takes their workflows to tell the jobs apart."""
        return len({row.job.name for row in self.rows}) < len(self.rows)

    @property
    def broken(self) -> list[Row]:
        return [row for row in self.rows if row.broken_at]


def grid_of(project: Project, session: Session, branch: str) -> Grid:
    newest = sa.select(BaseCommit).filter_by(repository_id=project.id, branch=branch)
    newest = newest.order_by(BaseCommit.arrived_at.desc(), BaseCommit.first_run.desc()).limit(COMMITS)
    commits = {commit.sha: commit for commit in session.scalars(newest)}
    query = sa.select(Execution.job_id, Execution.head_sha, Execution.id, Execution.state).join(Execution.run)
    query = query.where(
        Execution.repository_id == project.id, Execution.head_sha.in_(commits), Run.base_branch == branch
    )
    cells: dict[int, dict[str, Cell]] = defaultdict(dict)
    for job_id, sha, execution_id, state in session.execute(query.order_by(Run.created_at, Execution.attempt)).all():
        earlier = cells[job_id].get(sha)
        cells[job_id][sha] = _after(earlier, execution_id, state) if earlier or state != _PASS.state else _PASS
    rows = [
        Row(job, {sha: cells[job.id][sha] for sha in commits if sha in cells[job.id]})
        for job in session.scalars(sa.select(Job).where(Job.id.in_(cells)))
    ]
    rows.sort(key=_rank)
    return Grid(branch, commits, rows)


def neighbours(session: Session, commit: BaseCommit) -> tuple[str | None, str | None]:
    """The branch's commit before this one, and the one after."""
    others = sa.select(BaseCommit.sha).filter_by(repository_id=commit.repository_id, branch=commit.branch).limit(1)
    order = (BaseCommit.arrived_at, BaseCommit.first_run)
    place, own = sa.tuple_(*order), (commit.arrived_at, commit.first_run)
    older = others.where(place < own).order_by(*(column.desc() for column in order))
    return session.scalar(older), session.scalar(others.where(place > own).order_by(*order))


def _rank(row: Row) -> tuple[bool, bool, str]:
    # So that shard 2 comes before shard 10.
    name = re.sub(r"\d+", lambda digits: digits[0].zfill(10), row.full_name)
    return not row.broken_at, not any(cell.failure_id for cell in row.cells.values()), name


def _after(earlier: Cell | None, execution_id: int, state: State) -> Cell:
    """Only a pass takes a failure's place."""
    if state == State.FAILED:
        return Cell(state, execution_id)
    if earlier and earlier.state in (State.FAILED, State.PASSED) and state != State.PASSED:
        return earlier
    return Cell(state, earlier.failure_id if earlier else None)
