"""The service and the GitHub stand-in, wired together over HTTP, in one of two ways."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial

import httpx
import sqlalchemy as sa
from fastapi.testclient import TestClient
from pydantic import SecretStr

from app.bot.render_comment import MARKER
from app.builds.pull_tables import Pull
from app.builds.repositories import open_project
from app.builds.subjects import pull_subject
from app.cli.demo.github.credentials import as_app, as_user
from app.cli.demo.github.people import create_repository
from app.cli.demo.github.server import StandIn
from app.core.clock import Clock
from app.core.database import open_database
from app.core.settings import Settings
from app.core.tables import OpenTask
from app.core.task_queue import Queue
from app.core.tasks import MINUTES_BETWEEN
from app.integrations.github.webhooks import repository_id
from app.triage.judge import derive
from app.triage.stored_verdicts import assess
from app.worker.deliveries import Arrival, store_deliveries
from app.worker.delivery_spool import spool_folder
from app.worker.handlers import handle
from app.worker.schedule import start_schedule
from tests.reuse import reused_app, reused_services

SECRET = "webhook-secret"
API_TOKEN = "api-token"
ADMIN = {"Authorization": f"Bearer {API_TOKEN}"}
TOKEN_LOGIN = "triage-account"


class ControlledClock(Clock):
    def __init__(self):
        self.time = datetime.now(UTC)

    def now(self):
        self.time += timedelta(microseconds=1)
        return self.time

    def sleep(self, seconds):
        self.time += timedelta(seconds=seconds)


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.03)
    return result


class World(ExitStack):
    """`app=False` signs in with a plain token. Other keywords are settings."""

    def __init__(self, folder, clock, app=True, **settings):
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.clock = folder, clock
        self.github = self.enter_context(StandIn(clock))
        self.hub = self.github.hub
        credentials = as_app(self.hub, folder) if app else as_user(self.hub, TOKEN_LOGIN)
        defaults = {"data_dir": str(folder / "data"), "webhook_secret": SECRET, "api_token": API_TOKEN}
        self.given = {name: value for name, value in (defaults | credentials | settings).items() if value is not None}
        self.settings = Settings(_env_file=None, **self.given)

    def repository(self, name=None, **options):
        return create_repository(self.hub, name or f"example/solver-{len(self.hub.repositories)}", **options)

    def deliver(self, *deliveries):
        """Send these webhooks, or all that GitHub owes."""
        for delivery in deliveries or self.take_webhooks():
            response = self.client.post("/webhooks/github", **delivery.request(SECRET))
            assert response.status_code == 202, response.text

    def take_webhooks(self):
        """Keep them from the service: to lose them, or to deliver them later."""
        return [self.hub.outbox.popleft() for _ in range(len(self.hub.outbox))]

    def get(self, repo, path):
        response = self.client.get(f"/api/v1/repos/{repo.state.full_name}/{path}", headers=ADMIN)
        assert response.status_code == 200, response.text
        return response.json()

    def jobs(self, pull):
        self.settle()
        return {job["name"]: job for job in self.get(pull.repo, f"pulls/{pull.number}")["jobs"]}

    def verdict(self, pull, job=None):
        """As "flaky tentative". The job may be left out if only one failed."""
        jobs = self.jobs(pull)
        (found,) = [jobs[job]] if job else jobs.values()
        return f"{found['verdict']} {found['standing']}"

    def evidence(self, pull):
        return {item["kind"]: item["text"] for job in self.jobs(pull).values() for item in job["evidence"]}

    def own_comments(self, pull):
        ours = [c for c in pull.state.comments if c.login in ("citriage[bot]", TOKEN_LOGIN)]
        return [comment for comment in ours if comment.body.startswith(MARKER)]

    def comment(self, pull):
        """The body of the one comment."""
        self.settle()
        (comment,) = self.own_comments(pull)
        return comment.body

    def replies(self, pull):
        self.settle()
        return [comment.body for comment in pull.state.comments if comment.body.startswith("<!-- citriage-reply")]

    def check(self, repo, sha):
        """The fields of the check run that GitHub would show."""
        self.settle()
        return repo.checks(sha)[-1].fields

    def requests(self, method, pattern):
        return [e for e in self.github.exchanges if e.method == method and re.search(pattern, e.path)]

    def rows(self, table):
        with self.database.read() as session:
            return list(session.scalars(sa.select(table)))


class InlineWorld(World):
    """Tasks run in the test's thread, under a clock that the test controls."""

    def __init__(self, folder, **options):
        super().__init__(folder, ControlledClock(), **options)
        self.services = self.enter_context(reused_services(self.settings, self.clock))
        self.database = self.services.database
        self.client = self.enter_context(TestClient(self.enter_context(reused_app(self.services))))
        # A test that provokes a task's failure turns this off.
        self.tasks_must_succeed = True
        self._has_schedule = False

    def deliver(self, *deliveries):
        """What GitHub owes is stored as the route would, because so many requests would take much of a test's time."""
        if deliveries or self.services.settings.webhook_secret != SecretStr(SECRET):
            super().deliver(*deliveries)
        elif owed := self.take_webhooks():
            arrivals = [
                Arrival(d.guid, d.event, repository_id(d.payload), json.dumps(d.payload).encode()) for d in owed
            ]
            store_deliveries(self.services, arrivals)

    def settle(self, seconds=12):
        """Deliver what GitHub owes and do the work, with everything that falls due within `seconds`."""
        end = self.clock.now() + timedelta(seconds=seconds)
        for _ in range(2000):
            self.deliver()
            self.services.queue.drain(self._handle)
            due = [task.due_at for task in self.rows(OpenTask) if task.waiting_ticket and task.due_at <= end]
            if not due and not self.hub.outbox:
                return
            self.clock.time = max(self.clock.time, self.clock.time if self.hub.outbox else min(due))
        raise AssertionError("the service never came to rest")

    def jobs(self, pull):
        """Whatever a test has done, the stored verdicts are those that the observations give."""
        jobs, project = super().jobs(pull), open_project(self.services, pull.repo.state.id)
        with project.read() as session:
            subject = pull_subject(session.get_one(Pull, (project.id, pull.number)))
        stored, fresh = ([job.ruling for job in how(project, subject).jobs] for how in (assess, derive))
        assert stored == fresh or not subject.pull.is_open or project.is_upgrading()
        return jobs

    def start_schedule(self):
        """As a starting process does. Without it, only webhooks cause work."""
        self._has_schedule = True
        start_schedule(self.services)

    def wait(self, **duration):
        end = self.clock.now() + timedelta(**duration)
        self.settle(timedelta(**duration).total_seconds())
        self.clock.time = max(self.clock.time, end)

    def _handle(self, task):
        if self._has_schedule and task.work in MINUTES_BETWEEN:
            # In place of DBOS's schedules, which follow the real clock.
            self.services.queue.schedule_alone(task, 60 * MINUTES_BETWEEN[task.work])
        try:
            handle(self.services, task)
        except Exception as error:
            if self.tasks_must_succeed and not hasattr(error, "seconds"):
                raise SystemExit(f"{task.key} failed") from error
            raise


class ProcessWorld(World):
    """`citriage serve` is a process of its own, on the real queue."""

    def __init__(self, folder, **options):
        super().__init__(folder, Clock(), **{"worker_timeout_seconds": 3, "scan_processes": 1, **options})
        self.environment = {**os.environ, **{f"CITRIAGE_{k.upper()}": str(v) for k, v in self.given.items()}}
        self.database = open_database(self.settings)
        self.callback(self.database.engine.dispose)
        self.queue = Queue(self.database, self.clock)
        self.processes = []
        self.start()

    def spawn(self, *arguments, ready):
        output = self.folder / f"process-{len(self.processes)}.log"
        with output.open("wb") as file:
            command = [sys.executable, "-m", "citriage", *arguments]
            process = subprocess.Popen(command, env=self.environment, cwd=self.folder, stdout=file, stderr=file)
        self.processes.append(process)
        self.callback(partial(self.kill, process))
        process.output = output
        wait_for(lambda: process.poll() is not None or ready in output.read_text(), 90)
        assert process.poll() is None, output.read_text()
        return process

    def start(self):
        self.server = self.spawn("serve", "--port", "0", ready="Serving on")
        url = re.search(r"Serving on (http://[\d.:]+)", self.server.output.read_text())[1]
        self.client = self.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=30))

    def kill(self, process=None):
        process = process or self.server
        process.send_signal(signal.SIGKILL)
        process.wait()

    def settle(self, seconds=3.5):
        wait_for(lambda: self.deliver() or not (self.is_busy(seconds) or self.hub.outbox), 90)

    def is_busy(self, seconds=0):
        return any(spool_folder(self.settings).glob("*.delivery")) or self.queue.is_busy(seconds)
