"""The base branch's executions that stand for a PR's job."""

from collections.abc import Iterable

import sqlalchemy as sa
from sqlalchemy.orm import Session, selectinload

from app.builds.families import job_family
from app.builds.tables import Execution, Job, Run
from app.history.timeline import Timeline
from app.providers.interface import State
from app.repositories.project import Project


def families_for(project: Project, job: Job) -> set[str]:
    """The job's own shards, and the job that the repository says stands for it."""
    mapped = [base for name, base in project.options.base_jobs.items() if job_family(name) == job.family]
    return {job.family, *map(job_family, mapped)}


def base_executions(project: Project, timeline: Timeline) -> sa.Select[Execution]:
    # Thousands of executions share a few jobs and runs, which a join would repeat in every row.
    query = sa.select(Execution).options(selectinload(Execution.job), selectinload(Execution.run))
    return (
        query.join(Execution.run)
        .join(Execution.job)
        .where(
            Execution.repository_id == project.id,
            Execution.head_sha.in_(timeline.shas),
            Run.base_branch == timeline.branch,
        )
    )


def counterparts(project: Project, execution: Execution, candidates: Iterable[Execution]) -> list[Execution]:
    """Another workflow's job of the same name counts only where the job's own workflow never ran it."""
    families = families_for(project, execution.job)
    related = [other for other in candidates if other.job.family in families]
    namesakes = [other for other in related if other.job.family == execution.job.family]
    foreign = {other.id for other in namesakes if other.run.identity != execution.run.identity}
    return related if len(foreign) == len(namesakes) else [other for other in related if other.id not in foreign]


def last_pass(project: Project, session: Session, execution: Execution, branch: str) -> Execution | None:
    """The job's newest pass on the branch from before this execution began."""
    query = sa.select(Execution).join(Execution.run).filter(Run.base_branch == branch)
    query = query.where(Execution.job_id == execution.job_id, Execution.state == State.PASSED)
    query = query.where(Run.created_at <= execution.run.created_at, Execution.head_sha != execution.head_sha)
    return session.scalar(query.order_by(Execution.completed_at.desc()).limit(1))
