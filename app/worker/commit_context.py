"""Fetches what a commit's verdicts need and webhooks did not bring. A look-up that fails only withholds evidence."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from app.bot.check_run import is_gated
from app.bot.tables import PullComment
from app.builds.fetch_base import fetch_base
from app.builds.fetch_diffs import fetch_comparisons
from app.builds.fetch_runs import fetch_commit_runs, fetch_run, fetch_unlisted_jobs
from app.builds.project import Project
from app.builds.pulls import may_be_new_head, seek_pulls
from app.builds.snapshot import Snapshot, take_snapshot
from app.builds.statuses import fetch_statuses, schedule_following
from app.builds.subjects import Subject, earlier_proposals_at, proposals_at
from app.builds.tables import Commit, Execution, Run
from app.core.errors import RemoteError
from app.integrations.providers.interface import State
from app.worker.upgrade_findings import upgrade_now

log = logging.getLogger(__name__)


class Lookups:
    def __init__(self, project: Project, sha: str, strict: bool = False) -> None:
        """With `strict`, failing to list the commit's own jobs is an error, because nothing else will bring them."""
        self.project, self.sha, self._strict = project, sha, strict
        # Whether one failed, so that another try is due.
        self.failed = False
        # Whether CI itself has confirmed that there is no run or job that we have not heard of.
        self.is_listed = False
        # Failed executions, here and on the base, whose logs the verdicts need.
        self.unread: list[Execution] = []
        self._reload()

    def run(self, insist: bool = False) -> None:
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
        if failed := [execution for job in self.snapshot.jobs for execution in job.failed]:
            for subject in self.proposals:
                self._look_at_base(subject, failed)
            self._compare_as_evidence()
        # A push cancels hundreds of jobs at once, and on an outdated commit it matters to no one why.
        default = self.project.repository.default_branch
        is_live = self.proposals or any(run.base_branch == default for run in self.snapshot.runs)
        wanted = (State.FAILED, State.CANCELLED) if is_live else (State.FAILED,)
        self.unread += [e for e in self.snapshot.executions if e.is_unread and e.state in wanted]

    @property
    def is_watched(self) -> bool:
        """Whether anything that we publish depends on this commit."""
        is_needed = self._has_comment or self.snapshot.has_failure or bool(self.project.options.autotester.jobs)
        return bool(self.proposals) and (is_needed or is_gated(self.project))

    def _reload(self) -> None:
        with self.project.read() as session:
            self.commit = session.get_one(Commit, (self.project.id, self.sha))
            self.snapshot = take_snapshot(self.project, session, self.sha)
            self.proposals = proposals_at(self.project, session, self.sha)
            pulls = [subject.pull for subject in self.proposals if subject.pull]
            self._has_comment = any(session.get(PullComment, (self.project.id, pull.number)) for pull in pulls)

    def _find_pulls(self) -> None:
        default = self.project.repository.default_branch
        runs = [run for run in self.snapshot.runs if run.event and run.base_branch != default]
        if not runs or self.commit.pulls_sought or self.commit.queued_for:
            return
        with self.project.read() as session:
            is_missed_push = not self.proposals and may_be_new_head(self.project, session, runs)
        if is_missed_push or _may_have_failed(self.snapshot) or is_gated(self.project):
            with self._asking("its pull requests"):
                seek_pulls(self.project, self.sha, runs)

    def _list_ci(self) -> None:
        self.is_listed, listed_at = True, self.commit.runs_listed_at
        is_idle = not self.snapshot.current(State.WAITING, State.QUEUED, State.RUNNING)
        # Before saying that CI has finished, or that it has not although every job has, ask.
        if listed_at is None or (is_idle and (listed_at < self.commit.changed_at or not self.snapshot.finished)):
            with self._asking("its runs", is_listing=True):
                fetch_statuses(self.project, self.sha, required=is_gated(self.project))
                fetch_commit_runs(self.project, self.sha)
        unlisted = [run for run in self.snapshot.runs if not run.is_listed]
        # Only GitHub is asked from here, so that another system's outage cannot hold up the review.
        elsewhere = [run for run in unlisted if run.capabilities.lists_jobs and not run.capabilities.is_on_github]
        to_ask = {run.provider for run in elsewhere}
        if listed_at is None:
            to_ask |= {status.provider for status in self.snapshot.awaited if status.is_to_follow}
        for provider in to_ask:
            with self.project.write() as session:
                schedule_following(self.project, session, provider, self.sha)
        if unlisted:
            with self._asking("its jobs", is_listing=True):
                fetch_unlisted_jobs(self.project, (run for run in unlisted if run not in elsewhere))

    def _look_at_base(self, subject: Subject, failed: list[Execution]) -> None:
        self.failed |= not fetch_comparisons(self.project, subject)
        try:
            on_base = fetch_base(self.project, subject, failed)
        except RemoteError as error:
            on_base = []
            self._note_failure("its base branch", error)
        self.unread += [execution for execution in on_base if execution.is_unread]
        upgrade_now(self.project, [*failed, *on_base])

    def _compare_as_evidence(self) -> None:
        """A commit that its PR has left behind still speaks for the PRs that share no code with it."""
        with self.project.read() as session:
            earlier = earlier_proposals_at(self.project, session, self.sha)
        for subject in earlier:
            if subject.pull and subject.pull.author_is_trusted:
                self.failed |= not fetch_comparisons(self.project, subject)

    @contextmanager
    def _asking(self, what: str, is_listing: bool = False) -> Iterator[None]:
        """For a request that may change what we know of this commit."""
        try:
            yield
        except RemoteError as error:
            if is_listing and self._strict:
                raise
            self.is_listed &= not is_listing
            self._note_failure(what, error)
        self._reload()

    def _note_failure(self, what: str, error: RemoteError) -> None:
        log.warning("Commit %s: cannot look up %s: %s", self.sha, what, error)
        self.failed = True


def _failed_without_a_job(snapshot: Snapshot) -> list[Run]:
    """A branch's runs whose failure only a listing can show, such as that of a workflow that could not start."""
    explained = {e.run_id for e in snapshot.executions if e.state in (State.FAILED, State.CANCELLED)}
    failed = [run for run in snapshot.runs if run.base_branch and run.state == State.FAILED and not run.is_listed]
    return [run for run in failed if run.capabilities.is_on_github and run.id not in explained]


def _may_have_failed(snapshot: Snapshot) -> bool:
    """A job that ran out of time is reported as cancelled."""
    return snapshot.has_failure or any(execution.is_unread for execution in snapshot.executions)
