"""Asks CI for what its webhooks did not say."""

from collections.abc import Iterable
from itertools import islice

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.record_runs import commit_row, load_rows, record_job, record_runs
from app.builds.tables import Run
from app.integrations.providers import actions
from app.integrations.providers.interface import RunReport, State


def runs_of(project: Project, session: Session, sha: str) -> list[Run]:
    return list(session.scalars(sa.select(Run).filter_by(repository_id=project.id, head_sha=sha).order_by(Run.id)))


def fetch_runs(project: Project, limit: int | None = None, **filters: str) -> list[RunReport]:
    """Store GitHub Actions runs, newest first, without their jobs."""
    reports = [actions.read_run(run) for run in islice(project.api.runs(**filters), limit)]
    _record_runs(project, reports)
    return reports


def fetch_commit_runs(project: Project, sha: str) -> None:
    reports = [actions.read_run(run) for run in project.api.runs(head_sha=sha)]
    with project.write() as session:
        record_runs(project, session, reports)
        commit_row(project, session, sha).runs_listed_at = project.now()


def fetch_run(project: Project, run: Run) -> Run:
    _record_runs(project, [project.provider(run.provider).run(run.provider_id)])
    with project.read() as session:
        return session.get_one(Run, run.id)


def fetch_jobs(project: Project, run: Run) -> bool:
    """Return whether anything was new."""
    provider = project.provider(run.provider)
    reports = provider.jobs(run.provider_id) if provider.lists_jobs else []
    if run.state == State.FAILED:
        reports += provider.failure_without_job(run.provider_id, reports)
    with project.write() as session:
        load_rows(project, session, reports)
        news = [record_job(project, session, report) for report in reports]
        session.execute(sa.update(Run).filter_by(id=run.id).values(listed_stage=run.stage))
    run.listed_stage = run.stage
    return any(news)


def fetch_unlisted_jobs(project: Project, runs: Iterable[Run]) -> None:
    """List a run's jobs once while an attempt is active and once when it has finished; webhooks do the rest."""
    for run in runs:
        if not run.is_listed:
            fetch_jobs(project, run)


def _record_runs(project: Project, reports: list[RunReport]) -> None:
    if reports:
        with project.write() as session:
            record_runs(project, session, reports)
