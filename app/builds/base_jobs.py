"""The base branch's executions that stand for a PR's job."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.base_timeline import Timeline
from app.builds.finding_tables import StoredLog
from app.builds.job_families import job_family
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.tables import Execution, Job, Run
from app.core.log_blocks import PackedLog
from app.integrations.providers.interface import State


@dataclass(slots=True, eq=False)
class Brief:
    """What a verdict reads of a base execution. It reads thousands, which would be slow to load whole."""

    id: int
    job_id: int
    job: Job
    run: Run
    head_sha: str
    attempt: int
    state: State
    url: str
    created_at: datetime
    skipped_steps: list[str]


Candidate = TypeVar("Candidate", Execution, Brief)


def families_for(project: Project, job: Job) -> set[str]:
    """The job's own shards, and the job that the repository says stands for it."""
    mapped = [base for name, base in project.options.base_jobs.items() if job_family(name) == job.family]
    return {job.family, *map(job_family, mapped)}


def base_executions(project: Project, timeline: Timeline) -> sa.Select[Execution]:
    query = sa.select(Execution).join(Execution.run).join(Execution.job)
    return query.where(
        Execution.repository_id == project.id, Execution.head_sha.in_(timeline.shas), Run.base_branch == timeline.branch
    )


def read_briefs(session: Session, query: sa.Select[Execution]) -> list[Brief]:
    own = (Execution.attempt, Execution.state, Execution.url, Execution.created_at, Execution.skipped_steps)
    query_own = query.with_only_columns(Execution.id, Execution.job_id, Execution.run_id, Execution.head_sha, *own)
    rows = session.execute(query_own).all()
    jobs = {job.id: job for job in session.scalars(sa.select(Job).where(Job.id.in_({row[1] for row in rows})))}
    runs = {run.id: run for run in session.scalars(sa.select(Run).where(Run.id.in_({row[2] for row in rows})))}
    return [
        Brief(id_, job_id, jobs[job_id], runs[run_id], sha, attempt, state, url, created_at, skipped or [])
        for id_, job_id, run_id, sha, attempt, state, url, created_at, skipped in rows
    ]


def counterparts(project: Project, execution: Execution, candidates: Iterable[Candidate]) -> list[Candidate]:
    """Another workflow's job of the same name counts only where the job's own workflow never ran it."""
    families, identity = families_for(project, execution.job), execution.run.identity
    related = [other for other in candidates if other.job.family in families]
    namesakes = [other for other in related if other.job.family == execution.job.family]
    foreign = {other.id for other in namesakes if other.run.identity != identity}
    return related if len(foreign) == len(namesakes) else [other for other in related if other.id not in foreign]


def last_pass(project: Project, execution: Execution) -> tuple[Execution | None, PackedLog | None]:
    """The job's newest pass from before this execution began, on its PR's base or else on its own branch.

    With its log, if we have that.
    """
    bases = sa.select(Pull.base_branch).filter_by(repository_id=project.id, head_sha=execution.head_sha)
    is_on_base, own = Run.base_branch.in_(bases), execution.run.base_branch or project.repository.default_branch
    query = sa.select(Execution, StoredLog).join(Execution.run).outerjoin(StoredLog)
    query = query.where(Execution.job_id == execution.job_id, Execution.state == State.PASSED)
    query = query.where(Run.created_at <= execution.run.created_at, Execution.head_sha != execution.head_sha)
    query = query.order_by(Execution.completed_at.desc()).limit(1)
    with project.read() as session:
        for is_on_branch in (is_on_base, Run.base_branch == own):
            if row := session.execute(query.where(is_on_branch)).first():
                return row[0], row[1].packed if row[1] else None
    return None, None
