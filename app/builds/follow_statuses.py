"""The task that asks one CI system about one commit, so that a system which is down delays nothing else."""

import logging
from dataclasses import replace
from datetime import timedelta

import sqlalchemy as sa

from app.builds.fetch_runs import runs_of
from app.builds.project import Project
from app.builds.record_runs import record_listing, touch_commit
from app.builds.statuses import StatusWork, record_unfollowed
from app.builds.tables import Commit, Execution, Run, Status
from app.core.errors import RemoteError
from app.core.tasks import Work
from app.integrations.providers.interface import JobReport, NotOurs, Provider, RunReport, State
from app.integrations.providers.registry import provider_names
from app.integrations.providers.statuses import StatusOnly

# It looks again after as long as the commit has been quiet, within these bounds.
SOONEST, LATEST = timedelta(seconds=3), timedelta(minutes=10)
GIVE_UP_AFTER = timedelta(days=2)

log = logging.getLogger(__name__)


def follow_statuses(project: Project, subject: str) -> None:
    name, _, sha = subject.partition("/")
    provider, seen, fault = project.provider(name), set[str](), None
    try:
        for status in _unsettled(project, name, sha):
            _follow(project, provider, status, seen)
        for run in _open_runs(project, name, sha):
            if run.provider_id not in seen:
                record_followed(project, provider.run(run.provider_id), provider.jobs(run.provider_id))
    except RemoteError as error:
        log.warning("Commit %s: %s", sha, error)
        fault = str(error)
    unsettled, open_runs = _unsettled(project, name, sha), _open_runs(project, name, sha)
    with project.write() as session:
        for status in unsettled:
            if status.fault != fault:
                session.get_one(Status, status.id).fault = fault
                project.schedule(session, Work.JUDGE, sha)
        quiet = project.now() - session.get_one(Commit, (project.id, sha)).changed_at
        if (unsettled or open_runs) and quiet < GIVE_UP_AFTER:
            seconds = max(min(max(quiet, SOONEST), LATEST).total_seconds(), provider.seconds_between_looks)
            project.schedule(session, StatusWork.FOLLOW, subject, seconds)


def _unsettled(project: Project, provider: str, sha: str) -> list[Status]:
    query = sa.select(Status).filter_by(repository_id=project.id, sha=sha, provider=provider, is_settled=False)
    with project.read() as session:
        return [status for status in session.scalars(query.order_by(Status.github_id)) if status.is_to_follow]


def _open_runs(project: Project, provider: str, sha: str) -> list[Run]:
    with project.read() as session:
        runs = [run for run in runs_of(project, session, sha) if run.provider == provider]
    return [run for run in runs if run.capabilities.lists_jobs and (not run.state.is_final or not run.is_listed)]


def _follow(project: Project, provider: Provider, status: Status, seen: set[str]) -> None:
    try:
        found = provider.follow(status.url, status.sha)
    except RemoteError as error:
        if not error.is_refusal:
            raise
        _settle(project, status, str(error) if isinstance(error, NotOurs) else f"{error} when asked for it")
        return
    if found is None:
        return
    run, jobs = found
    if run.id not in seen:
        seen.add(run.id)
        record_followed(project, run, jobs)
    if status.state != State.FAILED or any(job.state in (State.FAILED, State.CANCELLED) for job in jobs):
        _settle(project, status)
    elif run.state.is_final and run.state != State.CANCELLED:
        _settle(project, status, "its CI system shows no failed job behind the status")
    elif run.state.is_final:
        _settle(project, status)


def record_followed(project: Project, run: RunReport, jobs: list[JobReport]) -> None:
    starters = provider_names(lambda provider: provider.is_started_by_citriage)
    own = sa.select(Execution.id).join(Run).where(Run.repository_id == project.id, Run.provider.in_(starters))
    with project.read() as session:
        is_new = all(known.provider_id != run.id for known in runs_of(project, session, run.head_sha))
        # A CI system may set a status for a build that we started, and so have stored already.
        if session.scalar(
            own.where(Execution.head_sha == run.head_sha, Execution.provider_id.in_([j.id for j in jobs]))
        ):
            return
    if is_new and run.head_repository_id and not _is_on_branch(project, run):
        run = replace(run, head_repository_id=None)
    with project.write() as session:
        if record_listing(project, session, run, jobs):
            project.schedule(session, Work.FETCH_CONTEXT, run.head_sha)


def _is_on_branch(project: Project, run: RunReport) -> bool:
    """A build is evidence for a branch only if GitHub agrees that the branch has its commit."""
    try:
        return (
            bool(run.head_branch)
            and project.api.compare(run.head_branch, run.head_sha).merge_base_commit.sha == run.head_sha
        )
    except RemoteError as error:
        if not error.is_refusal:
            raise
        return False


def _settle(project: Project, status: Status, unread_because: str | None = None) -> None:
    with project.write() as session:
        status = session.get_one(Status, status.id)
        runs = runs_of(project, session, status.sha)
        # A pass also replaces an earlier failure of that name which could not be read.
        replaces = status.state == State.PASSED and any(
            (r.provider, r.workflow) == (StatusOnly.name, status.name) for r in runs
        )
        if unread_because and not status.state.is_final:
            status.provider, status.fault = StatusOnly.name, None
        elif unread_because or replaces:
            record_unfollowed(project, session, status, unread_because or "it passed")
        else:
            status.is_settled, status.fault = True, None
        touch_commit(project, session, status.sha)
        project.schedule(session, Work.FETCH_CONTEXT, status.sha)
