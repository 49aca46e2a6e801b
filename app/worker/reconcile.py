"""Compares a repository with GitHub on a schedule. The first time is its backfill; with `--poll` it is all there is."""

from datetime import datetime, timedelta
from itertools import islice, takewhile

import sqlalchemy as sa

from app.bot.check_run import is_gated
from app.builds.fetch_base import fetch_branch
from app.builds.fetch_runs import fetch_jobs, runs_of
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.pulls import record_pull
from app.builds.record_runs import commit_row, record_runs
from app.builds.repositories import is_public, open_project, with_current_options
from app.builds.statuses import fetch_statuses
from app.builds.tables import Commit, Repository, Run
from app.core.tasks import Work
from app.integrations.github import payloads
from app.integrations.providers import actions
from app.integrations.providers.interface import State
from app.worker.missed_commands import poll_commands, poll_label

# Allows for clocks that differ, and for lists that lag.
OVERLAP = timedelta(minutes=2)
RECENT = timedelta(days=7)
MAX_PULLS = 300
MAX_RUNS = 1000
BACKFILLED_BASE_RUNS = 10
# Open commits are looked at in turn, this many a round. An unchanged one costs no quota.
COMMITS_A_ROUND = 25


def reconcile(project: Project, _subject: str) -> None:
    # This also follows a rename or a transfer.
    is_public(project)
    if (current := open_project(project.services, project.id)) is None:
        return
    project, began = with_current_options(current), project.now()
    last = project.repository.reconciled_at
    if last is None:
        _backfill(project)
    else:
        _record_news(project, last - OVERLAP)
    for sha in _commits_in_doubt(project):
        _look_again(project, sha)
    with project.write() as session:
        session.get_one(Repository, project.id).reconciled_at = began


def _backfill(project: Project) -> None:
    pulls = _pulls_updated(project, "open", project.now() - RECENT)
    with project.write() as session:
        for pull in pulls:
            if session.get(Commit, (project.id, pull.head.sha)) is None:
                commit_row(project, session, pull.head.sha).backfilled_at = project.now()
            record_pull(project, session, pull)
    fetch_branch(project, project.repository.default_branch)
    newest = sa.select(Run).filter_by(repository_id=project.id, base_branch=project.repository.default_branch)
    with project.read() as session:
        runs = list(session.scalars(newest.order_by(Run.created_at.desc()).limit(BACKFILLED_BASE_RUNS)))
    _list_jobs(project, [run for run in runs if run.listed_stage != run.stage])


def _record_news(project: Project, since: datetime) -> None:
    pulls = _pulls_updated(project, "all", since)
    with project.write() as session:
        for pull in pulls:
            record_pull(project, session, pull)
    newest = takewhile(lambda run: (run.created_at or since) >= since, project.api.runs())
    _record_runs(project, list(islice(newest, MAX_RUNS)))
    poll_commands(project, since)
    for pull in pulls if project.services.settings.poll else ():
        poll_label(project, pull)


def _pulls_updated(project: Project, state: str, since: datetime) -> list[payloads.PullRequest]:
    newest_first = project.api.pulls(state=state, sort="updated", direction="desc")
    return list(islice(takewhile(lambda pull: (pull.updated_at or since) >= since, newest_first), MAX_PULLS))


def _record_runs(project: Project, found: list[payloads.Run]) -> None:
    with project.write() as session:
        changed = record_runs(project, session, list(map(actions.read_run, found)))
        for sha in changed:
            project.schedule(session, Work.FETCH_CONTEXT, sha)
        runs = [run for sha in changed for run in runs_of(project, session, sha) if run.provider == actions.NAME]
    # A PR's run that passed at once has nothing to tell.
    telling = [run for run in runs if run.base_branch or run.attempt > 1 or run.state != State.PASSED]
    _list_jobs(project, [run for run in telling if run.listed_stage != run.stage])


def _list_jobs(project: Project, runs: list[Run]) -> None:
    for run in runs:
        if fetch_jobs(project, run):
            with project.write() as session:
                project.schedule(session, Work.FETCH_CONTEXT, run.head_sha)


def _commits_in_doubt(project: Project) -> list[str]:
    """Those with unfinished runs, and the heads of open PRs, of which we have heard nothing for a while."""
    now = project.now()
    quiet_since = now - timedelta(seconds=0 if project.services.settings.poll else 120)
    unfinished = sa.select(Run.head_sha).where(
        Run.repository_id == project.id, Run.state.in_([state for state in State if not state.is_final])
    )
    heads = sa.select(Pull.head_sha).filter_by(repository_id=project.id, is_open=True)
    query = sa.select(Commit.sha).where(
        Commit.repository_id == project.id,
        Commit.changed_at > now - RECENT,
        (Commit.changed_at <= quiet_since) | (Commit.backfilled_at.is_not(None) & Commit.runs_listed_at.is_(None)),
    )
    query = query.order_by(Commit.runs_listed_at.asc().nulls_first()).limit(COMMITS_A_ROUND)
    with project.read() as session:
        found = [session.scalars(query.where(Commit.sha.in_(shas))).all() for shas in (unfinished, heads)]
    return list(dict.fromkeys(sha for shas in found for sha in shas))


def _look_again(project: Project, sha: str) -> None:
    _record_runs(project, list(project.api.runs(head_sha=sha)))
    fetch_statuses(project, sha, required=is_gated(project))
    with project.write() as session:
        commit_row(project, session, sha).runs_listed_at = project.now()
        runs = [run for run in runs_of(project, session, sha) if run.provider == actions.NAME]
    _list_jobs(project, [run for run in runs if run.state == State.RUNNING])
