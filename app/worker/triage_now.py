"""Triages in the calling thread, for commands that have no worker and no webhooks."""

from contextlib import suppress
from functools import partial

import sqlalchemy as sa

from app.builds.fetch_base import fetch_branch
from app.builds.fetch_runs import fetch_commit_runs, fetch_unlisted_jobs
from app.builds.follow_statuses import follow_statuses
from app.builds.project import Project
from app.builds.pull_tables import Comparison
from app.builds.pulls import fetch_pull
from app.builds.send_reruns import send_reruns
from app.builds.subjects import main_subject, pull_subject, subjects_at
from app.builds.tables import Commit, Execution, Rerun, RerunState, Run, Status
from app.core.errors import Postponed, UserError
from app.core.tasks import Task
from app.flaky_tests.health import classify_environment
from app.flaky_tests.tasks import Environment, FlakeWork
from app.integrations.providers.interface import State
from app.triage.assessment import Assessment
from app.triage.judge import derive
from app.worker import collect_test_results
from app.worker.commit_context import context_of
from app.worker.diagnose import examine
from app.worker.handlers import handle

# Reading one round of logs can bring up more: a cancelled job may prove to be a time-out, which needs the base.
# So can following statuses, first the commit's own and then the base's.
_ROUNDS = 6
_HISTORY_RUNS = 30


def triage_pull(project: Project, number: int) -> Assessment:
    pull = fetch_pull(project, number)
    _observe(project, pull.head_sha)
    return derive(project, pull_subject(pull))


def triage_commit(project: Project, sha: str) -> Assessment:
    fetch_commit_runs(project, sha)
    _observe(project, sha)
    with project.read() as session:
        subject = main_subject(subjects_at(project, session, sha))
    if subject is None:
        raise UserError(f"No run of a branch, and no pull request, was found for commit {sha}.")
    return derive(project, subject)


def read_default_branch(project: Project) -> int:
    """Read the logs of its newest runs. Return how many runs those are."""
    branch = project.repository.default_branch
    fetch_branch(project, branch)
    query = sa.select(Run).filter_by(repository_id=project.id, base_branch=branch).order_by(Run.created_at.desc())
    with project.read() as session:
        runs = list(session.scalars(query.limit(_HISTORY_RUNS)))
    fetch_unlisted_jobs(project, runs)
    failed = sa.select(Execution).filter_by(state=State.FAILED).where(Execution.run_id.in_([run.id for run in runs]))
    with project.read() as session:
        executions = list(session.scalars(failed))
    for execution in executions:
        examine(project, str(execution.id))
    for environment in {Environment.of(execution.job) for execution in executions}:
        classify_environment(project, environment)
    return len(runs)


def send_reruns_now(project: Project) -> None:
    """Those that must wait for their run are dropped, as no worker would send them later."""
    queued = sa.select(Rerun).filter_by(repository_id=project.id, state=RerunState.QUEUED)
    with project.read() as session:
        run_ids = {rerun.execution.run_id for rerun in session.scalars(queued)}
    try:
        for run_id in sorted(run_ids):
            with suppress(Postponed):
                send_reruns(project, str(run_id))
    finally:
        with project.write() as session:
            for rerun in session.scalars(queued):
                rerun.state, rerun.reason = RerunState.DROPPED, "it cannot start now; ask again when its run has ended"


def _observe(project: Project, sha: str) -> None:
    _forget_listings(project, sha)
    asked = set[tuple[int, str]]()
    for _ in range(_ROUNDS):
        context = context_of(project, sha, strict=True)
        fresh = _unsettled(project) - asked
        for subject in sorted({subject for _, subject in fresh}):
            follow_statuses(project, subject)
        asked |= fresh
        # The end of CI counts only once its runs have been listed after their last news.
        if not context.unread and not fresh and (context.commit.is_listed or not context.snapshot.finished):
            break
        for execution in context.unread:
            examine(project, str(execution.id))
    collect_test_results.collect(project, sha)
    project.services.queue.drain(partial(_read_reports_only, project))


def _forget_listings(project: Project, sha: str) -> None:
    """No webhook says what has happened since the last look."""
    active = sa.update(Run).where(Run.state.not_in([state for state in State if state.is_final]))
    with project.write() as session:
        session.get_one(Commit, (project.id, sha)).runs_listed_at = None
        session.execute(active.filter_by(repository_id=project.id).values(listed_stage=None))
        session.execute(sa.update(Comparison).filter_by(repository_id=project.id, sha=sha).values(runs_listed=False))


def _read_reports_only(project: Project, task: Task) -> None:
    """A report may hold a failure that no log shows. Every other task is done here already, or would post."""
    if task.work == FlakeWork.READ_REPORTS:
        handle(project.services, task)


def _unsettled(project: Project) -> set[tuple[int, str]]:
    """Each status that is still to follow, with the subject of its task."""
    with project.read() as session:
        statuses = session.scalars(sa.select(Status).filter_by(repository_id=project.id, is_settled=False))
        return {(status.id, f"{status.provider}/{status.sha}") for status in statuses if status.is_to_follow}
