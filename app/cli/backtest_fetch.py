"""Fetches a repository's past failures. Everything is stored as it comes, so an interrupted run resumes."""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Protocol, TypeVar

import sqlalchemy as sa

from app.builds.fetch_base import fetch_base
from app.builds.fetch_diffs import fetch_comparisons
from app.builds.fetch_runs import fetch_jobs, fetch_runs, runs_of
from app.builds.follow_statuses import record_followed
from app.builds.project import Project
from app.builds.pull_tables import Pull, PullCommit
from app.builds.pulls import pull_if_ours, record_pull
from app.builds.subjects import Subject
from app.builds.tables import Commit, Execution, Run
from app.core.errors import Postponed, RemoteError
from app.integrations.github import payloads
from app.integrations.providers.interface import NotOurs, Provider, State
from app.integrations.providers.registry import provider_names
from app.worker.diagnose import examine
from app.worker.upgrade_findings import upgrade_now

# GitHub returns no more runs than this for one filter.
MAX_FILTERED_RUNS = 1000
DAY = timedelta(days=1)
SECOND = timedelta(seconds=1)

T = TypeVar("T")

log = logging.getLogger(__name__)


class Progress(Protocol):
    def track(self, items: Sequence[T], description: str) -> Iterable[T]: ...

    def wait(self, reason: str, seconds: float) -> None: ...


def collect(project: Project, since: datetime, progress: Progress) -> list[Subject]:
    """Return the commits of pull requests on which a job failed."""

    def each(description: str, items: Sequence[T], step: Callable[[T], Any]) -> None:
        for item in progress.track(items, description):
            while True:
                try:
                    step(item)
                    break
                except Postponed as postponed:
                    progress.wait(str(postponed), postponed.seconds)

    midnight = since.replace(hour=0, minute=0, second=0, microsecond=0)
    days = [midnight + DAY * number for number in range((project.now() - midnight).days + 1)]
    each("Listing runs", days, lambda day: _list_day(project, day))
    past: list[tuple[Provider, str, str]] = []
    others = [project.provider(name) for name in provider_names(lambda provider: provider.lists_past_runs)]
    each("Asking other CI systems", others, lambda provider: past.extend(_unread_links(project, provider, since)))
    each("Reading their runs", past, lambda found: _follow(project, *found))
    each("Listing jobs", _runs_with_failures(project, since), lambda run: fetch_jobs(project, run))
    shas = list(dict.fromkeys(e.head_sha for e in _failures(project, since) if _may_be_a_pulls(project, e.run)))
    each("Finding pull requests", shas, lambda sha: _find_pull(project, sha))
    subjects = [subject for sha in shas if (subject := _subject(project, sha))]
    each("Reading the base branch", subjects, lambda subject: _look_at_base(project, subject))
    unread = [execution.id for execution in _failures(project, since) if execution.is_unread]
    each("Reading logs", unread, lambda execution_id: examine(project, str(execution_id)))
    each("Checking logs read earlier", _failures(project), lambda execution: upgrade_now(project, [execution]))
    return subjects


def _list_day(project: Project, day: datetime) -> None:
    """A day that is over is listed again only a day later, for the reruns since."""
    ledger: Path = project.services.settings.data_dir / "listed-days.json"
    try:
        listed = json.loads(ledger.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        listed = {}
    now, key = project.now(), day.date().isoformat()
    if listed.get(key, 0) < max(day + DAY, now - DAY).timestamp():
        _list_span(project, day, day + DAY - SECOND)
        ledger.write_text(json.dumps({**listed, key: now.timestamp()}), encoding="utf-8")


def _list_span(project: Project, first: datetime, last: datetime) -> None:
    span = "..".join(time.strftime("%Y-%m-%dT%H:%M:%SZ") for time in (first, last))
    if len(fetch_runs(project, created=span)) >= MAX_FILTERED_RUNS and first < last:
        middle = first + SECOND * ((last - first) // SECOND // 2)
        _list_span(project, first, middle)
        _list_span(project, middle + SECOND, last)


def _followed_file(project: Project) -> Path:
    return project.services.settings.data_dir / "followed-links.txt"


def _unread_links(project: Project, provider: Provider, since: datetime) -> list[tuple[Provider, str, str]]:
    ledger = _followed_file(project)
    followed = set(ledger.read_text(encoding="utf-8").splitlines() if ledger.exists() else ())
    try:
        return [(provider, link, sha) for link, sha in provider.past_links(since) if link not in followed]
    except RemoteError as error:
        if error.status != 404:
            raise
        log.warning("%s is left out: it does not know %s (%s)", provider.title, project.repository.full_name, error)
        return []


def _follow(project: Project, provider: Provider, link: str, sha: str) -> None:
    try:
        found = provider.follow(link, sha)
    except RemoteError as error:
        # It is another repository's, or has been deleted since it was listed.
        if isinstance(error, NotOurs) or error.status in (404, 410):
            return
        raise
    if found and found[0].state.is_final:
        record_followed(project, *found)
        with _followed_file(project).open("a", encoding="utf-8") as ledger:
            ledger.write(f"{link}\n")


def _runs_with_failures(project: Project, since: datetime) -> list[Run]:
    """A run that was rerun may have failed at first, whatever its result is now."""
    query = sa.select(Run).filter_by(repository_id=project.id).where(Run.created_at >= since)
    with project.read() as session:
        runs = session.scalars(query.where((Run.state == State.FAILED) | (Run.attempt > 1)).order_by(Run.created_at))
        return [run for run in runs if run.listed_stage != run.stage]


def _failures(project: Project, since: datetime | None = None, **filters: str) -> list[Execution]:
    query = sa.select(Execution).filter_by(repository_id=project.id, state=State.FAILED, **filters)
    with project.read() as session:
        found = session.scalars(query.order_by(Execution.completed_at))
        return [execution for execution in found if since is None or execution.run.created_at >= since]


def _may_be_a_pulls(project: Project, run: Run) -> bool:
    return run.base_branch != project.repository.default_branch and run.event != "merge_group"


def _find_pull(project: Project, sha: str) -> None:
    with project.read() as session:
        if session.get_one(Commit, (project.id, sha)).pulls_sought:
            return
        run = next(run for run in runs_of(project, session, sha) if _may_be_a_pulls(project, run))
    pulls = list(project.api.pulls(head=f"{run.head_owner}:{run.head_branch}", state="all")) if run.head_owner else []
    # Another CI system may know only the number. GitHub's own runs also name pull requests of forks.
    numbers = [] if run.capabilities.is_on_github else run.pull_numbers
    pulls += filter(None, (pull_if_ours(project, number) for number in numbers))
    found = next((pull for pull in pulls if pull.head.sha == sha), None) or _open_at(pulls, run.created_at)
    with project.write() as session:
        if found:
            record_pull(project, session, found, is_current=True)
            session.merge(PullCommit(repository_id=project.id, sha=sha, number=found.number))
        session.get_one(Commit, (project.id, sha)).pulls_sought = True


def _open_at(pulls: list[payloads.PullRequest], time: datetime) -> payloads.PullRequest | None:
    """People reuse branch names."""
    return next((pull for pull in pulls if (pull.created_at or time) <= time <= (pull.closed_at or time)), None)


def _subject(project: Project, sha: str) -> Subject | None:
    with project.read() as session:
        number = session.scalar(sa.select(PullCommit.number).filter_by(repository_id=project.id, sha=sha).limit(1))
        pull = session.get(Pull, (project.id, number)) if number else None
    return Subject(sha, pull.base_branch, pull) if pull else None


def _look_at_base(project: Project, subject: Subject) -> None:
    fetch_comparisons(project, subject)
    for execution in fetch_base(project, subject, _failures(project, head_sha=subject.sha)):
        if execution.is_unread:
            examine(project, str(execution.id))
