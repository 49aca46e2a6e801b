"""Sends a run's queued reruns, one request at a time. What happened is read from CI, never assumed."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.fetch_runs import fetch_jobs, fetch_run, fetch_runs
from app.builds.outdated_runs import why_outdated
from app.builds.project import Project
from app.builds.pull_tables import PullCommit
from app.builds.pulls import fetch_pull, pulls_at
from app.builds.send_rebuilds import rebuild
from app.builds.snapshot import take_snapshot
from app.builds.tables import PENDING, Commit, Execution, Rerun, RerunState, Run
from app.core.errors import Postponed, RemoteError
from app.core.tasks import Work
from app.integrations.providers.interface import State

# The run's own webhook wakes us sooner; this is for when it is lost.
POLL_SECONDS = 60
# How long a request may take to show as a new attempt: one of unknown fate, and one that CI accepted.
UNCLEAR_FOR = timedelta(seconds=5)
ACCEPTED_FOR = timedelta(minutes=10)
GIVE_UP_AFTER = timedelta(days=1)
NEWEST_RUNS = 30


def pending_reruns(session: Session, run_id: int) -> list[Rerun]:
    query = sa.select(Rerun).join(Rerun.execution).where(Execution.run_id == run_id, Rerun.state.in_(PENDING))
    return list(session.scalars(query.order_by(Rerun.requested_at, Rerun.execution_id)))


def send_reruns(project: Project, run_id: str) -> None:
    with project.read() as session:
        run = session.get_one(Run, int(run_id))
        pending = pending_reruns(session, run.id)
    # The AutoTester takes its own reruns as a call for another round.
    if not pending or run.capabilities.is_started_by_citriage:
        return
    if run.capabilities.reruns_by == "rebuild":
        for rerun in pending:
            rebuild(project, rerun, _obstacle(project, run) if rerun.state == RerunState.QUEUED else None)
    elif run.capabilities.reruns_by in ("attempt", "job"):
        _rerun_workflow(project, run)
    else:
        with project.write() as session:
            for rerun in pending_reruns(session, run.id):
                _drop(rerun, "citriage cannot rerun this job; rerun it in its own CI")
            project.schedule(session, Work.JUDGE, run.head_sha)


def _rerun_workflow(project: Project, run: Run) -> None:
    run = fetch_run(project, run)
    has_news = run.listed_stage != run.stage and fetch_jobs(project, run)
    obstacle = _obstacle(project, run)
    with project.write() as session:
        changed = [_settle(project, session, rerun, run, obstacle) for rerun in pending_reruns(session, run.id)]
        if has_news or any(changed):
            project.schedule(session, Work.FETCH_CONTEXT, run.head_sha)
        pending = pending_reruns(session, run.id)
        is_turn = _takes_reruns(run) and all(rerun.state == RerunState.QUEUED for rerun in pending)
        for rerun in pending if is_turn else ():
            rerun.state, rerun.sent_at, rerun.sent_attempt = RerunState.SENDING, project.now(), run.attempt
    if pending and is_turn:
        _send(project, run, pending)
    if pending:
        waits = [_unclear_for(rerun).total_seconds() for rerun in pending if rerun.state == RerunState.SENDING]
        if is_turn and run.capabilities.reruns_by == "job" and any(r.state == RerunState.QUEUED for r in pending):
            # Another job's refusal came before its turn.
            waits.append(UNCLEAR_FOR.total_seconds())
        raise Postponed("the run is busy", min([POLL_SECONDS, *waits]))


def _takes_reruns(run: Run) -> bool:
    return run.state.is_final or run.capabilities.reruns_by == "job"


def _unclear_for(rerun: Rerun) -> timedelta:
    """It grows with each try, so that a CI that keeps failing does not use up the hour's writes."""
    return min(max(UNCLEAR_FOR, (rerun.sent_at or rerun.requested_at) - rerun.requested_at), ACCEPTED_FOR)


def _obstacle(project: Project, run: Run) -> str | None:
    if project.shadow:
        return "citriage is in shadow mode"
    if not _takes_reruns(run):
        return None
    with project.read() as session:
        commit = session.get_one(Commit, (project.id, run.head_sha))
        numbers = [pull.number for pull in pulls_at(project, session, run.head_sha)]
        # A pull request's own branch has pushes too, and its reruns end with the pull request.
        was_proposed = sa.select(PullCommit.number).filter_by(repository_id=project.id, sha=run.head_sha).limit(1)
        is_for_branch = run.base_branch == project.repository.default_branch or session.scalar(was_proposed) is None
    pulls = (fetch_pull(project, number) for number in numbers)
    if any(pull.is_open and pull.head_sha == run.head_sha for pull in pulls):
        return None
    if not (commit.queued_for or (run.base_branch and is_for_branch)):
        return "the commit is outdated, or its pull request is closed"
    if run.base_branch and run.capabilities.is_on_github:
        # A newer run's webhook may not have come yet.
        fetch_runs(project, NEWEST_RUNS, branch=run.base_branch)
    with project.read() as session:
        return why_outdated(project, session, run)


def _settle(project: Project, session: Session, rerun: Rerun, run: Run, obstacle: str | None) -> bool:
    """Bring a rerun's state up to date with the run. Return whether it changed."""
    before, execution, now = rerun.state, rerun.execution, project.now()
    later = sa.select(Execution.id).filter_by(run_id=run.id, job_id=execution.job_id)
    if session.scalar(later.where(Execution.attempt > execution.attempt).limit(1)):
        rerun.state = RerunState.STARTED
    elif rerun.sent_at and rerun.sent_attempt and rerun.state != RerunState.QUEUED:
        if run.attempt > rerun.sent_attempt and run.capabilities.reruns_by == "attempt":
            # A job may join its attempt late. If the attempt ends without it, it is next in line.
            rerun.state = RerunState.QUEUED if run.state.is_final else RerunState.SENT
        elif rerun.state == RerunState.SENDING and now - rerun.sent_at >= _unclear_for(rerun):
            rerun.state = RerunState.QUEUED
        elif now - rerun.sent_at >= ACCEPTED_FOR:
            _drop(rerun, "CI accepted the rerun but never started it")
    if rerun.state == RerunState.QUEUED and (obstacle or now - rerun.requested_at > GIVE_UP_AFTER):
        _drop(rerun, obstacle or "its run was busy, or CI did not answer, for a day")
    return rerun.state != before


def _send(project: Project, run: Run, reruns: list[Rerun]) -> None:
    names = [rerun.execution.job.name for rerun in reruns]
    refusal, started = None, names[:1]
    with project.read() as session:
        failed = [job.name for job in take_snapshot(project, session, run.head_sha).current(State.FAILED)]
    try:
        started = project.provider(run.provider).rerun(run.provider_id, names, failed)
    except RemoteError as error:
        if not error.is_refusal or "already running" in str(error):
            # Left as SENDING: the next look at the run shows whether it started.
            return
        refusal = str(error)
    with project.write() as session:
        for rerun, name in zip(reruns, names, strict=True):
            stored = session.get_one(Rerun, rerun.execution_id)
            if refusal and name in started:
                _drop(stored, refusal)
                rerun.state = stored.state
            else:
                stored.state = rerun.state = RerunState.SENT if name in started else RerunState.QUEUED
        project.schedule(session, Work.JUDGE, run.head_sha)


def _drop(rerun: Rerun, reason: str) -> None:
    rerun.state, rerun.reason = RerunState.DROPPED, reason
