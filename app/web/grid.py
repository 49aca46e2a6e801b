"""The base branch's recent commits, job by job."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from itertools import chain, takewhile
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.attempts import group_attempts
from app.builds.finding_tables import LISTED_VERDICT, StoredFinding
from app.builds.project import Project
from app.builds.same_failure import Symptom, is_same_error
from app.builds.tables import BaseCommit, Execution, Job, Run
from app.integrations.providers.interface import START_UP, State
from classifiers.models import Verdict

COMMITS = 24
# A job that failed and has not run since is shown for this long. It may be weekly, or it may have been removed.
BROKEN_FOR = timedelta(days=8)
_RESULTS = (State.PASSED, State.FAILED)


class Cell(NamedTuple):
    state: State
    # The newest failed execution, even if it then passed on rerun.
    failure_id: int | None


class _Cause(NamedTuple):
    symptom: Symptom
    rule: str | None
    verdict: Verdict

    def is_like(self, other: "_Cause") -> bool:
        if self.symptom.error is None:
            return other.symptom.error is None and self.rule == other.rule
        return is_same_error(self.symptom, other.symptom)


# By job, then by commit.
_Cells = dict[int, dict[str, Cell]]
# Nearly all of a large grid's cells are one of these.
_PLAIN = {state: Cell(state, None) for state in State}


@dataclass(frozen=True)
class Row:
    job: Job
    # By commit, newest first.
    cells: dict[str, Cell]
    # While it is broken: the commit since which it has failed as it does now, and the verdict if that excuses it.
    since: str | None = None
    excuse: Verdict | None = None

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
    def failure_id(self) -> int | None:
        """The newest execution that shows it broken."""
        return self.cells[self.broken_at[0]].failure_id if self.broken_at else None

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
        return [row for row in self.rows if row.broken_at and not row.excuse]

    @property
    def excused(self) -> list[Row]:
        return [row for row in self.rows if row.excuse]


def grid_of(project: Project, session: Session, branch: str) -> Grid:
    on_branch = sa.select(BaseCommit).filter_by(repository_id=project.id, branch=branch)
    on_branch = on_branch.order_by(BaseCommit.arrived_at.desc(), BaseCommit.first_run.desc())
    commits = {commit.sha: commit for commit in session.scalars(on_branch.limit(COMMITS))}
    own = (
        sa.select(Execution).join(Execution.run).where(Execution.repository_id == project.id, Run.base_branch == branch)
    )
    cells = _cells(session, own.where(Execution.head_sha.in_(commits)))
    for job_id, older in _older_breakages(project, session, own, cells).items():
        cells.setdefault(job_id, {}).update(older)
    beyond = {sha for row in cells.values() for sha in row} - commits.keys()
    commits |= {commit.sha: commit for commit in session.scalars(on_branch.where(BaseCommit.sha.in_(beyond)))}
    rows = [
        Row(job, {sha: cells[job.id][sha] for sha in commits if sha in cells[job.id]})
        for job in session.scalars(sa.select(Job).where(Job.id.in_(cells)))
    ]
    mended = _mended_workflows(project, session, branch, rows)
    rows = _with_causes(session, [row for row in rows if row.job.id not in mended])
    return Grid(branch, commits, sorted(rows, key=_rank))


def _with_causes(session: Session, rows: list[Row]) -> list[Row]:
    ids = [row.cells[sha].failure_id for row in rows for sha in row.broken_at]
    columns = (StoredFinding.execution_id, StoredFinding.symptom, StoredFinding.rule, LISTED_VERDICT)
    found: dict[int | None, list[_Cause]] = defaultdict(list)
    query = sa.select(*columns).where(StoredFinding.execution_id.in_(ids)).order_by(StoredFinding.rank)
    for execution_id, symptom, rule, verdict in session.execute(query):
        found[execution_id].append(_Cause(Symptom.from_json(symptom), rule, verdict))

    def explained(row: Row) -> Row:
        (newest, *earlier), causes = row.broken_at, found[row.failure_id]
        alike = takewhile(lambda sha: causes and any(map(causes[0].is_like, found[row.cells[sha].failure_id])), earlier)
        is_excused = causes and all(cause.verdict.excuses for cause in causes)
        return replace(row, since=[newest, *alike][-1], excuse=causes[0].verdict if is_excused else None)

    return [explained(row) if row.broken_at else row for row in rows]


def _cells(session: Session, executions: sa.Select[Execution]) -> _Cells:
    columns = (Execution.job_id, Execution.head_sha, Execution.id, Execution.state)
    cells: _Cells = defaultdict(dict)
    ids: dict[tuple[int, str], list[int]] = defaultdict(list)
    query = executions.with_only_columns(*columns).order_by(Execution.id)
    for job_id, sha, execution_id, state in session.execute(query).all():
        ids[job_id, sha].append(execution_id)
        cell = cells[job_id].get(sha)
        if state == State.FAILED:
            cells[job_id][sha] = Cell(state, execution_id)
        elif cell is None or cell.state not in _RESULTS:
            cells[job_id][sha] = _PLAIN[state]
    # Whether a pass takes a failure's place depends on their runs and attempts, so only these are loaded whole.
    disputed = [own for (job_id, sha), own in ids.items() if len(own) > 1 and cells[job_id][sha].failure_id]
    loaded = {e.id: e for e in session.scalars(sa.select(Execution).where(Execution.id.in_([*chain(*disputed)])))}
    for own in disputed:
        first = loaded[own[0]]
        cells[first.job_id][first.head_sha] = _settled([loaded[execution_id] for execution_id in own])
    return cells


def _settled(executions: list[Execution]) -> Cell:
    """Of one job on one commit, with a failure among them."""
    failed = [job for job in group_attempts(executions) if job.failed]
    red = [job for job in failed if job.state != State.PASSED and not job.superseded]
    return Cell(State.FAILED if red else State.PASSED, (red or failed)[-1].failed[-1].id)


def _older_breakages(project: Project, session: Session, own: sa.Select[Execution], recent: _Cells) -> _Cells:
    """The jobs that have no result on the recent commits, such as a nightly one, and that failed when they last ran."""
    known = [job_id for job_id, cells in recent.items() if any(cell.state in _RESULTS for cell in cells.values())]
    lately = own.where(Execution.completed_at >= project.now() - BROKEN_FOR, Execution.state.in_(_RESULTS))
    failures = lately.where(Execution.state == State.FAILED, Execution.job_id.not_in(known))
    if not (jobs := set(session.scalars(failures.with_only_columns(Execution.job_id)))):
        return {}
    theirs = lately.where(Execution.job_id.in_(jobs)).with_only_columns(Execution.job_id, Execution.head_sha)
    last = dict(session.execute(theirs.order_by(Run.created_at)).all())
    older = _cells(session, own.where(Execution.job_id.in_(jobs), Execution.head_sha.in_(set(last.values()))))
    return {job: {sha: older[job][sha]} for job, sha in last.items() if older[job][sha].state == State.FAILED}


def _mended_workflows(project: Project, session: Session, branch: str, rows: list[Row]) -> set[int]:
    """The jobs that stand in for a workflow which could not start, and has since passed. They never pass themselves."""
    ids = [row.failure_id for row in rows if row.broken_at]
    query = sa.select(Execution).where(Execution.id.in_(ids), Execution.provider_id.startswith(START_UP))
    passes = sa.select(Run).filter_by(repository_id=project.id, base_branch=branch, state=State.PASSED)
    return {
        failure.job_id
        for failure in session.scalars(query).all()
        for run in session.scalars(passes.where(Run.created_at > failure.run.created_at)).all()
        if (run.identity, run.event) == (failure.run.identity, failure.run.event)
    }


def neighbours(session: Session, commit: BaseCommit) -> tuple[str | None, str | None]:
    """The branch's commit before this one, and the one after."""
    others = sa.select(BaseCommit.sha).filter_by(repository_id=commit.repository_id, branch=commit.branch).limit(1)
    order = (BaseCommit.arrived_at, BaseCommit.first_run)
    place, own = sa.tuple_(*order), (commit.arrived_at, commit.first_run)
    older = others.where(place < own).order_by(*(column.desc() for column in order))
    return session.scalar(older), session.scalar(others.where(place > own).order_by(*order))


def _rank(row: Row) -> tuple[bool, bool, bool, str]:
    # So that shard 2 comes before shard 10.
    name = re.sub(r"\d+", lambda digits: digits[0].zfill(10), row.full_name)
    return not row.broken_at, bool(row.excuse), not any(cell.failure_id for cell in row.cells.values()), name
