"""Stores statuses and other Apps' checks. Those that lead to a CI system of ours are followed by a task."""

import logging
from enum import StrEnum
from fnmatch import fnmatchcase

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.record_runs import record_listing, touch_commit
from app.builds.tables import Status
from app.core.errors import RemoteError
from app.core.tasks import Work
from app.integrations.github import statuses as github
from app.integrations.providers import statuses
from app.integrations.providers.interface import JobReport, RunReport, State
from app.integrations.providers.registry import provider_named, provider_of_link
from app.integrations.providers.statuses import StatusOnly, StatusReport

# A workflow's jobs start together, and one look at it serves them all.
PENDING_DELAY_SECONDS = 2
ELSEWHERE = "its link leads to no CI system that citriage is connected to"

log = logging.getLogger(__name__)


class StatusWork(StrEnum):
    FOLLOW = "follow_statuses"  # PROVIDER/SHA


def record_status(project: Project, session: Session, report: StatusReport) -> None:
    key = {name: getattr(report, name) for name in ("sha", "is_check", "github_id", "name", "state")}
    if _is_ignored(project, report.name) or session.scalar(
        sa.select(Status).filter_by(repository_id=project.id, **key)
    ):
        return
    status = Status(repository_id=project.id, **key, url=report.url, at=report.at or project.now())
    status.provider = provider_of_link(project.services.settings, report.url).name
    session.add(status)
    session.flush()
    touch_commit(project, session, status.sha)
    if status.is_to_follow:
        can_wait = status.state == State.PASSED and status.capabilities.is_one_of_many(status.url)
        schedule_following(project, session, status.provider, status.sha, can_wait or not status.state.is_final)
    elif status.state.is_final:
        record_unfollowed(project, session, status, ELSEWHERE)
    project.schedule(
        session, Work.FETCH_CONTEXT, status.sha, 0 if status.state == State.FAILED else PENDING_DELAY_SECONDS
    )


def schedule_following(project: Project, session: Session, provider: str, sha: str, is_routine: bool = False) -> None:
    delay = provider_named(provider).seconds_between_looks if is_routine else 0
    project.schedule(session, StatusWork.FOLLOW, f"{provider}/{sha}", delay)


def fetch_statuses(project: Project, sha: str, required: bool = False) -> None:
    """Unless they are `required`, a token that may not read them does without."""
    reports: list[StatusReport | None] = []
    for listing in (
        (statuses.read_status(sha, status) for status in github.statuses(project.api, sha)),
        map(statuses.read_check, github.check_runs(project.api, sha)),
    ):
        try:
            reports += listing
        except RemoteError as error:
            if error.status != 404 and (required or not error.is_refusal):
                raise
            log.info("Commit %s: other CI systems stay unseen: %s", sha, error)
    if found := sorted(filter(None, reports), key=lambda report: report.github_id):
        with project.write() as session:
            for report in found:
                record_status(project, session, report)


def awaited_statuses(project: Project, session: Session, sha: str) -> list[Status]:
    """Those that stand for a job which is not stored yet: it is still running, or its CI system has yet to be asked."""
    rows = session.scalars(sa.select(Status).filter_by(repository_id=project.id, sha=sha))
    ordered = sorted(rows, key=lambda status: (status.github_id, status.state.is_final, status.id))
    latest = {(status.is_check, status.name): status for status in ordered}
    current = [s for s in ordered if s.state.is_final or s is latest[s.is_check, s.name]]
    return [status for status in current if not status.is_settled and not _is_ignored(project, status.name)]


def record_unfollowed(project: Project, session: Session, status: Status, why: str) -> None:
    """Store a job of which only its status is known. Nothing shows that two of them tested the same code."""
    status.is_settled, status.fault = True, None
    run = RunReport(
        provider=StatusOnly.name,
        id=str(status.id),
        workflow=status.name,
        attempt=1,
        state=status.state,
        event="status",
        head_sha=status.sha,
        head_branch="",
        head_repository_id=None,
        head_owner="",
        url=status.url,
        created_at=status.at,
        updated_at=status.at,
    )
    job = JobReport(
        provider=StatusOnly.name,
        id=run.id,
        run_id=run.id,
        attempt=1,
        workflow=status.name,
        name=status.name,
        head_sha=status.sha,
        state=status.state,
        url=status.url,
        notes_id=f"The job was not read, because {why}.",
        created_at=status.at,
        completed_at=status.at,
    )
    record_listing(project, session, run, [job])


def _is_ignored(project: Project, name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in project.options.ignore_statuses)
