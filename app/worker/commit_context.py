"""Fetches what a commit's verdicts need and webhooks did not bring. A look-up that fails only withholds evidence."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.bot.check_run import is_gated
from app.bot.tables import Command, PullComment
from app.builds.fetch_base import fetch_base
from app.builds.fetch_diffs import fetch_comparisons
from app.builds.fetch_runs import fetch_commit_runs, fetch_run, fetch_unlisted_jobs
from app.builds.project import Project
from app.builds.pulls import may_be_new_head, seek_pulls
from app.builds.repositories import with_current_options
from app.builds.snapshot import Snapshot, take_snapshot
from app.builds.statuses import fetch_statuses, schedule_following
from app.builds.subjects import Subject, subjects_of
from app.builds.tables import PENDING, Commit, Execution, Rerun, Run
from app.core.errors import RemoteError
from app.core.tasks import Work
from app.integrations.github.limits import background_work
from app.integrations.providers.interface import State
from app.worker import collect_test_results, run_autotester
from app.worker.upgrade_findings import upgrade_now

# A first comment is sent as e-mail, so it waits this long for the base's logs, which may change its verdict.
WAIT_FOR_BASE = timedelta(seconds=15)
# By polling, a failure is heard of this much later at most.
HEARD_WITHIN = timedelta(minutes=1)
SOONEST_RETRY = timedelta(seconds=5)
GIVE_UP_AFTER = timedelta(days=2)

log = logging.getLogger(__name__)


def fetch_context(project: Project, sha: str) -> None:
    """The task. It ends by asking for the judge."""
    with project.read() as session:
        if (commit := session.get(Commit, (project.id, sha))) is None:
            return
        is_quiet = is_backfilled(session, commit)
    # An old commit gives way to new failures when GitHub's budget runs low.
    with background_work(is_quiet):
        context = Context(project, commit)
        is_fresh = not is_quiet and (context.proposals or not context.subjects)
        context.project = project = with_current_options(project, newer_than=commit.first_seen_at if is_fresh else None)
        context.fetch()
        collect_test_results.collect(project, sha)
    if not is_quiet:
        run_autotester.follow(project, sha)
    with project.write() as session:
        _start_tasks(project, session, context)
    snapshot, commit = context.snapshot, context.commit
    is_in_doubt = context.is_watched and not snapshot.unfinished_jobs and not (snapshot.finished and commit.is_listed)
    if context.has_failed or is_in_doubt:
        ask_again(project, commit)


def is_backfilled(session: Session, commit: Commit) -> bool:
    """A commit that was there before citriage is judged, but nothing is posted or started for it.

    That ends when one of its jobs does, or someone gives a command.
    """
    if commit.backfilled_at is None:
        return False
    ended = sa.select(Execution.id).filter_by(repository_id=commit.repository_id, head_sha=commit.sha)
    asked = sa.select(Command.id).filter_by(repository_id=commit.repository_id, sha=commit.sha, accepted=True)
    news = (ended.where(Execution.completed_at >= commit.backfilled_at.replace(microsecond=0)), asked)
    return not any(session.scalar(query.limit(1)) for query in news)


def ask_again(project: Project, commit: Commit) -> None:
    """For a commit that still lacks something. It waits for as long as the commit has been quiet."""
    if (quiet := project.now() - commit.changed_at) < GIVE_UP_AFTER:
        project.schedule_alone(Work.FETCH_CONTEXT, commit.sha, max(SOONEST_RETRY, quiet).total_seconds())


def _start_tasks(project: Project, session: Session, context: "Context") -> None:
    sha, snapshot, now = context.commit.sha, context.snapshot, project.now()
    for execution in context.unread:
        # A failure asked for this as it was stored.
        if execution.state == State.CANCELLED or now - execution.ended_at > WAIT_FOR_BASE:
            project.schedule(session, Work.DIAGNOSE, execution.subject)
    if idle := [run.id for run in snapshot.runs if run.state.is_final]:
        waiting = sa.select(Execution.run_id).join(Rerun).join(Run).where(Run.id.in_(idle), Rerun.state.in_(PENDING))
        for run_id in set(session.scalars(waiting.where(Rerun.sent_attempt.is_distinct_from(Run.attempt)))):
            project.schedule(session, Work.SEND_RERUNS, run_id)
    if context.awaits_base:
        project.schedule(session, Work.FETCH_CONTEXT, sha, 0.5)
        return
    if served := {execution.run_id for execution in context.looked_up if not execution.run.has_context}:
        session.execute(sa.update(Run).where(Run.id.in_(served)).values(has_context=True))
    if context.looked_up or context.is_watched:
        project.schedule(session, Work.JUDGE, sha)


class Context:
    def __init__(self, project: Project, commit: Commit, strict: bool = False) -> None:
        """With `strict`, failing to list the commit's own jobs is an error, because nothing else will bring them."""
        self.project, self.commit, self._strict = project, commit, strict
        # Whether a look-up failed, so that another try is due.
        self.has_failed = False
        # The commit's failed executions, for which the diff and the base were looked up.
        self.looked_up: list[Execution] = []
        # Executions, here and on the base, whose logs the verdicts need.
        self.unread: list[Execution] = []
        self._load()

    def fetch(self, insist: bool = False) -> None:
        """With `insist`, CI is listed even if nothing here has failed as far as we know."""
        for run in self.snapshot.runs:
            if run.event is None:
                with self._asking("its run"):
                    fetch_run(self.project, run)
        self._find_pulls()
        if insist or self.is_watched:
            self._list_ci()
        elif unexplained := _failed_without_a_job(self.snapshot):
            with self._asking("its jobs"):
                fetch_unlisted_jobs(self.project, unexplained)
        self.looked_up = [execution for job in self.snapshot.jobs for execution in job.failed]
        for subject in self.subjects if self.looked_up else ():
            if subject.is_proposed:
                self._look_at_base(subject)
            elif subject.pull and subject.pull.author_is_trusted:
                # A commit that its PR has left behind still speaks for the PRs that share no code with it.
                self.has_failed |= not fetch_comparisons(self.project, subject)
        # A push cancels hundreds of jobs at once, and on an outdated commit it matters to no one why.
        default = self.project.repository.default_branch
        is_live = self.proposals or any(run.base_branch == default for run in self.snapshot.runs)
        wanted = (State.FAILED, State.CANCELLED) if is_live else (State.FAILED,)
        self.unread += [e for e in self.snapshot.executions if e.is_unread and e.state in wanted]

    @property
    def proposals(self) -> list[Subject]:
        return [subject for subject in self.subjects if subject.is_proposed]

    @property
    def is_watched(self) -> bool:
        """Whether anything that we publish depends on this commit."""
        options = self.project.options
        is_needed = (
            self._has_comment or self.snapshot.has_failure or bool(options.autotester.jobs or options.probes.stress)
        )
        return bool(self.proposals) and (is_needed or is_gated(self.project))

    @property
    def awaits_base(self) -> bool:
        now = self.project.now()
        read_at = min((e.examined_at or min(now, e.ended_at + HEARD_WITHIN) for e in self.looked_up), default=now)
        return now - read_at < WAIT_FOR_BASE and any(e.head_sha != self.commit.sha for e in self.unread)

    def _load(self) -> None:
        project, sha = self.project, self.commit.sha
        with project.read() as session:
            self.snapshot = take_snapshot(project, session, sha)
            self.subjects = subjects_of(project, session, self.commit, self.snapshot.runs)
            pulls = [subject.pull for subject in self.proposals if subject.pull]
            self._has_comment = any(session.get(PullComment, (project.id, pull.number)) for pull in pulls)

    def _find_pulls(self) -> None:
        default = self.project.repository.default_branch
        runs = [run for run in self.snapshot.runs if run.event and run.base_branch != default]
        if not runs or self.commit.pulls_sought or self.commit.queued_for:
            return
        known = {subject.pull.number for subject in self.proposals if subject.pull}
        if known and known.issuperset(number for run in runs for number in run.pull_numbers):
            return
        with self.project.read() as session:
            is_missed_push = not self.proposals and may_be_new_head(self.project, session, runs)
        if is_missed_push or _may_have_failed(self.snapshot) or is_gated(self.project):
            with self._asking("its pull requests"):
                seek_pulls(self.project, self.commit.sha, runs)

    def _list_ci(self) -> None:
        project, sha, is_first = self.project, self.commit.sha, self.commit.runs_listed_at is None
        # Before saying that CI has finished, or that it has not although every job has, ask.
        if is_first or not (self.snapshot.unfinished_jobs or (self.commit.is_listed and self.snapshot.finished)):
            with self._asking("its runs", is_listing=True):
                fetch_statuses(project, sha, required=is_gated(project))
                fetch_commit_runs(project, sha)
        unlisted = [run for run in self.snapshot.runs if not run.is_listed]
        # Only GitHub is asked from here, so that another system's outage cannot hold up the verdicts.
        elsewhere = [run for run in unlisted if run.capabilities.lists_jobs and not run.capabilities.is_on_github]
        to_ask = {run.provider for run in elsewhere}
        to_ask |= {status.provider for status in self.snapshot.awaited if status.is_to_follow and is_first}
        for provider in to_ask:
            with project.write() as session:
                schedule_following(project, session, provider, sha)
        if here := [run for run in unlisted if run not in elsewhere]:
            with self._asking("its jobs", is_listing=True):
                fetch_unlisted_jobs(project, here)

    def _look_at_base(self, subject: Subject) -> None:
        self.has_failed |= not fetch_comparisons(self.project, subject)
        try:
            on_base = fetch_base(self.project, subject, self.looked_up)
        except RemoteError as error:
            on_base = []
            self._note_failure("its base branch", error)
        self.unread += [execution for execution in on_base if execution.is_unread]
        upgrade_now(self.project, [*self.looked_up, *on_base])

    @contextmanager
    def _asking(self, what: str, is_listing: bool = False) -> Iterator[None]:
        """For a request that may change what we know of this commit."""
        try:
            yield
        except RemoteError as error:
            if is_listing and self._strict:
                raise
            self._note_failure(what, error)
        changed_at = self.commit.changed_at
        with self.project.read() as session:
            self.commit = session.get_one(Commit, (self.project.id, self.commit.sha))
        if self.commit.changed_at != changed_at:
            self._load()

    def _note_failure(self, what: str, error: RemoteError) -> None:
        log.warning("Commit %s: cannot look up %s: %s", self.commit.sha, what, error)
        self.has_failed = True


def context_of(project: Project, sha: str, strict: bool = False) -> Context:
    """For a command, which may have overtaken the webhooks of the jobs that it is about."""
    with project.read() as session:
        commit = session.get_one(Commit, (project.id, sha))
    context = Context(project, commit, strict)
    context.fetch(insist=True)
    return context


def _failed_without_a_job(snapshot: Snapshot) -> list[Run]:
    """A branch's runs whose failure only a listing can show, such as that of a workflow that could not start."""
    explained = {e.run_id for e in snapshot.executions if e.state in (State.FAILED, State.CANCELLED)}
    failed = [run for run in snapshot.runs if run.base_branch and run.state == State.FAILED and not run.is_listed]
    return [run for run in failed if run.capabilities.is_on_github and run.id not in explained]


def _may_have_failed(snapshot: Snapshot) -> bool:
    """A job that ran out of time is reported as cancelled."""
    return snapshot.has_failure or any(execution.is_unread for execution in snapshot.executions)
