"""The service, as a history meets it: whole, or by a short cut that stores what happened and only judges."""

import json
import random
import re
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.fetch_diffs import fetch_comparisons
from app.builds.finding_tables import StoredDiagnosis
from app.builds.project import Project
from app.builds.pulls import record_pull
from app.builds.record_runs import record_listing
from app.builds.repositories import fetch_project, with_current_options
from app.builds.subjects import Subject, proposals_at
from app.builds.tables import Execution
from app.cli.demo.github.hub import Delivery
from app.cli.demo.github.state import Run
from app.integrations.github import payloads
from app.integrations.providers import actions
from app.integrations.providers.interface import State
from app.triage.assessment import Assessment
from app.triage.gate import Gate, gate
from app.triage.judge import derive
from app.triage.stored_verdicts import assess
from app.worker.deliveries import Arrival, store_deliveries
from app.worker.diagnose import store_diagnosis
from app.worker.reconcile import reconcile
from classifiers.diagnosis import diagnose
from classifiers.masking import mask_chunks
from classifiers.models import Diagnosis
from tests.world import InlineWorld

START = datetime(2026, 1, 5, tzinfo=UTC)
# Of webhooks: the share that is lost, that comes twice, and that is held back at each delivery.
LOST, REPEATED, LATE = 0.05, 0.15, 0.5
# How often any are delivered when an attempt has ended.
DELIVERIES = 0.3
# What differs between two logs of the same output.
_TIMES_AND_CHECKOUT = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?\S+Z (?:HEAD is now at .*)?")


class Service:
    def __init__(self, folder: Path) -> None:
        self.world: Any = InlineWorld(folder, writes_per_minute=10_000)
        self._now = self.world.clock.time = self.world.hub._last_time = START
        self.repo = self.world.repository("example/project", config='check = "gate"')
        self.project = with_current_options(self._fetch_project())

    def pass_time(self, passing: timedelta) -> None:
        """By the history's own clock, so that events have the same times however they are delivered."""
        self._now = max(self._now, self.world.hub._last_time) + passing
        self.world.clock.time = self._now

    def _fetch_project(self) -> Project:
        return fetch_project(self.world.services, self.repo.state.full_name)

    def _subject(self, sha: str) -> Subject | None:
        with self.project.read() as session:
            return next(iter(proposals_at(self.project, session, sha)), None)


class Judge(Service):
    """Hears of everything at once and in order. It has the real classifier, tables and verdicts, but no tasks."""

    def hear(self) -> None:
        self.world.clock.time = self.world.hub._last_time
        events = [delivery.payload for delivery in self.world.take_webhooks()]
        run_ids = dict.fromkeys(event["workflow_run"]["id"] for event in events if "workflow_run" in event)
        with self.project.write() as session:
            for event in (event for event in events if "pull_request" in event):
                pull = payloads.parse(payloads.PullRequest, event["pull_request"])
                link = record_pull(self.project, session, pull)
                link.base_sha = link.base_sha or pull.base.sha
            for run_id in run_ids:
                self._record(session, self.repo.state.runs[run_id])

    def catch_up(self) -> None:
        self.hear()

    def judge(self, sha: str) -> tuple[Assessment, bool] | None:
        """The verdicts, and whether the gate is open."""
        if (subject := self._subject(sha)) is None:
            return None
        fetch_comparisons(self.project, subject)
        assessment = derive(self.project, subject)
        return assessment, gate(assessment) == Gate.OPEN

    def _record(self, session: Session, run: Run) -> None:
        shapes, repo = self.world.hub.shapes, self.repo.state
        jobs = [actions.read_job(payloads.parse(payloads.Job, shapes.job(repo, run, job))) for job in run.latest_jobs]
        report = actions.read_run(payloads.parse(payloads.Run, shapes.run(repo, run)))
        record_listing(self.project, session, report, list(filter(None, jobs)))
        logs = {str(job.id): job.log or b"" for job in run.latest_jobs if job.conclusion in ("failure", "cancelled")}
        own = sa.select(Execution).filter_by(repository_id=repo.id, head_sha=run.commit.sha, examined_at=None)
        for execution in session.scalars(own.where(Execution.provider_id.in_(logs))).all() if logs else ():
            execution.examined_at = self.project.now()
            if execution.state == State.FAILED:
                execution.tested_base_sha = (run.merged_into or run.commit).sha
                stored = StoredDiagnosis(execution_id=execution.id, changes=[], log_tries=1)
                diagnosis = _diagnose(_TIMES_AND_CHECKOUT.sub(b"", logs[execution.provider_id]))
                store_diagnosis(self.project, session, execution, stored, diagnosis)


@cache
def _diagnose(log: bytes) -> Diagnosis:
    return diagnose(mask_chunks([log]))


class WholeService(Service):
    """Runs every task. Its webhooks come out of order, late, twice or never."""

    def __init__(self, folder: Path, rng: random.Random) -> None:
        super().__init__(folder)
        self._rng, self._held = rng, list[Delivery]()
        reconcile(self._fetch_project(), "")

    def hear(self) -> None:
        rng = self._rng
        fresh = [delivery for delivery in self.world.take_webhooks() if rng.random() >= LOST]
        # A redelivery is known by its id and dropped at once, so these are new deliveries of the same event.
        twins = [Delivery(f"{each.guid}-again", each.event, each.payload) for each in fresh if rng.random() < REPEATED]
        self._held += fresh + twins
        rng.shuffle(self._held)
        if rng.random() < DELIVERIES:
            self._deliver(int(len(self._held) * LATE))

    def catch_up(self) -> None:
        """What is late arrives, and the service asks GitHub for what it has missed, as it does every five minutes."""
        self.hear()
        self._deliver(0)
        self.pass_time(timedelta(minutes=5))
        reconcile(self._fetch_project(), "")
        self.world.settle(120)

    def judge(self, sha: str) -> tuple[Assessment, bool] | None:
        """The verdicts, and whether the check run that GitHub shows has passed."""
        is_open = any(check.fields.get("conclusion") == "success" for check in self.repo.checks(sha)[-1:])
        return (assess(self.project, subject), is_open) if (subject := self._subject(sha)) else None

    def differences(self, sha: str) -> list[str]:
        """Between the stored verdicts and those that the observations give now."""
        subject = self._subject(sha)
        stored, fresh = (
            {job.attempts.latest.id: (job.name, job.ruling) for job in how(self.project, subject).jobs}
            if subject
            else {}
            for how in (assess, derive)
        )
        return [f"{stored.get(key)} is stored, but {job}" for key, job in fresh.items() if stored.get(key) != job]

    def _deliver(self, keep: int) -> None:
        self._held, due = self._held[:keep], self._held[keep:]
        self.world.clock.time = max(self.world.clock.time, self.world.hub._last_time)
        if arrivals := [Arrival(d.guid, d.event, self.repo.state.id, json.dumps(d.payload).encode()) for d in due]:
            store_deliveries(self.world.services, arrivals)
        self.world.settle()
