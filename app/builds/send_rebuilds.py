"""Reruns on a CI system that can only build a job anew. The new build's status brings its result, like any other."""

from datetime import timedelta

import sqlalchemy as sa

from app.builds.project import Project
from app.builds.tables import PENDING, Execution, Rerun, RerunState
from app.core.errors import Postponed, RemoteError
from app.core.tasks import Work

POLL_SECONDS = 60
# How long a request of unknown fate may take to show, and a finished build to set its status.
UNCLEAR_FOR = timedelta(seconds=10)
REPORTS_WITHIN = timedelta(minutes=10)
GIVE_UP_AFTER = timedelta(days=1)


def rebuild(project: Project, rerun: Rerun, obstacle: str | None) -> None:
    title = rerun.execution.run.capabilities.title
    if _has_later_build(project, rerun.execution):
        _move(project, rerun, RerunState.STARTED)
    elif project.now() - rerun.requested_at > GIVE_UP_AFTER:
        _move(project, rerun, RerunState.DROPPED, f"{title} did not build it again within a day")
    elif obstacle and rerun.state == RerunState.QUEUED:
        _move(project, rerun, RerunState.DROPPED, obstacle)
    else:
        _ask(project, rerun)
    if rerun.state in PENDING:
        seconds = POLL_SECONDS if rerun.state == RerunState.SENT else UNCLEAR_FOR.total_seconds()
        raise Postponed(f"{title} has yet to build it again", seconds)


def _ask(project: Project, rerun: Rerun) -> None:
    try:
        (_send if rerun.state == RerunState.QUEUED else _look)(project, rerun)
    except RemoteError as error:
        if error.is_refusal:
            _move(project, rerun, RerunState.DROPPED, str(error))


def _send(project: Project, rerun: Rerun) -> None:
    def record(next_number: int) -> None:
        rerun.sent_at, rerun.sent_attempt = project.now(), next_number
        _move(project, rerun, RerunState.SENDING)

    project.provider(rerun.execution.run.provider).rebuild(rerun.execution.provider_id, record)
    _move(project, rerun, RerunState.SENT)


def _look(project: Project, rerun: Rerun) -> None:
    provider = project.provider(rerun.execution.run.provider)
    backlog = provider.backlog(rerun.execution.provider_id)
    waited = project.now() - (rerun.sent_at or rerun.requested_at)
    if rerun.state == RerunState.SENDING:
        if backlog.is_queued or backlog.next_number != rerun.sent_attempt:
            _move(project, rerun, RerunState.SENT)
        elif waited >= UNCLEAR_FOR:
            _move(project, rerun, RerunState.QUEUED)
    elif backlog.is_queued or backlog.is_building:
        rerun.sent_at = project.now()
        _move(project, rerun, RerunState.SENT)
    elif waited >= REPORTS_WITHIN:
        _move(
            project,
            rerun,
            RerunState.DROPPED,
            f"{provider.title} accepted the rerun, but no build reported on this commit",
        )


def _has_later_build(project: Project, execution: Execution) -> bool:
    """In any run: with a newer base, the new build is no further attempt."""
    job = execution.provider_id.rpartition("#")[0]
    query = sa.select(Execution.provider_id).filter_by(job_id=execution.job_id, head_sha=execution.head_sha)
    with project.read() as session:
        later = session.scalars(query.where(Execution.attempt > execution.attempt))
        return any(other.rpartition("#")[0] == job for other in later)


def _move(project: Project, rerun: Rerun, state: RerunState, reason: str | None = None) -> None:
    with project.write() as session:
        values = {"state": state, "reason": reason, "sent_at": rerun.sent_at, "sent_attempt": rerun.sent_attempt}
        session.execute(sa.update(Rerun).filter_by(execution_id=rerun.execution_id).values(values))
        if state != rerun.state:
            project.schedule(session, Work.JUDGE, rerun.execution.head_sha)
    rerun.state = state
