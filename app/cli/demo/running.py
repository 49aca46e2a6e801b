"""`citriage demo`: the real service and the stand-in, talking over loopback."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from socket import socket
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from app.builds.repositories import fetch_project
from app.builds.services import Services
from app.cli.demo.github.credentials import as_app
from app.cli.demo.github.hub import Hub
from app.cli.demo.github.people import PullRequest, Repo, create_repository
from app.cli.demo.github.server import StandIn
from app.cli.demo.github.workflows import Workflow
from app.cli.demo.history import DAYS
from app.cli.demo.past import TurnedBack, play_past
from app.cli.demo.probe_samples import add_sample_runner
from app.cli.demo.provider_samples import OtherSystems, other_systems, play_three_systems
from app.cli.demo.sample_order import PRESENT, Sample
from app.cli.demo.samples import REPOSITORY
from app.core.errors import UserError
from app.core.settings import Settings
from app.integrations.github.oauth import CALLBACK_PATH
from app.integrations.github.registration import WEBHOOK_PATH
from app.web import server
from app.worker.process import stop_on_signals, working
from app.worker.service_log import configure_logging

SETTLE_SECONDS = 60
# Timers further off than this are not waited for.
SOON_SECONDS = 2.5
_PASSING_FAULTS = (b"CondaHTTPError", b"no CUDA-capable device", b"TimeoutError")


def run_demo(port: int, stay: bool) -> None:
    configure_logging(level=logging.ERROR)
    # Everything is on loopback, which a proxy could not reach.
    os.environ["no_proxy"] = "127.0.0.1"
    clock = TurnedBack(timedelta(days=DAYS if stay else 0))
    with (
        server.listen("127.0.0.1", port) as listener,
        TemporaryDirectory() as folder,
        StandIn(clock) as github,
        other_systems(github.hub) as systems,
    ):
        hub, url = github.hub, server.address_of(listener)
        hub.app.hook_url, hub.app.callback_urls = url + WEBHOOK_PATH, [url + CALLBACK_PATH]
        secret = hub.app.webhook_secret
        access = as_app(hub, Path(folder)) | systems.settings
        settings = _settings(data_dir=folder, public_url=url, webhook_secret=secret, **access)
        print("Starting citriage and a GitHub stand-in, with sample data...", flush=True)
        repo = create_repository(hub, REPOSITORY)
        repo.state.roles["maintainer"] = "admin"
        if stay:
            print(f"Playing {DAYS} days of CI for the dashboard...", flush=True)
            play_past(settings, repo)
            clock.behind = timedelta()
        with (
            working(settings, with_schedule=False) as services,
            _serving(services, listener),
            httpx.Client(base_url=url) as client,
        ):
            deliver = partial(_deliver, hub, client, secret)
            samples: list[Sample] = [*PRESENT, partial(_play_other_systems, systems)]
            for sample in samples:
                for pull in sample(repo, partial(_settle, hub, services, deliver)) or ():
                    print(f"\n{'=' * 8} {REPOSITORY}#{pull.number}: {pull.state.title} {'=' * 8}\n")
                    print(next(comment.body for comment in pull.state.comments if comment.login.endswith("[bot]")))
            if stay:
                add_sample_runner(fetch_project(services, REPOSITORY))
                stop = stop_on_signals()
                print(f"The dashboard is up. Press Ctrl-C to stop it.\n  {url}/repos/{REPOSITORY}", flush=True)
                while not stop.wait(1):
                    deliver()
                    _finish_reruns(repo)
                    systems.finish_reruns()


def _play_other_systems(systems: OtherSystems, repo: Repo, settle: Callable[[], None]) -> list[PullRequest]:
    return [play_three_systems(systems, repo, settle)]


def _finish_reruns(repo: Repo) -> None:
    """Stands in for CI when someone presses a button. Faults of the network, a machine or timing pass."""
    with repo.hub.lock:
        for run in repo.state.runs.values():
            for job in [job for job in run.latest_jobs if run.attempt > 1 and job.status == "queued"]:
                before = [old for old in run.jobs if old.name == job.name and old.attempt < run.attempt][-1]
                workflow = Workflow(repo.hub, repo.state, run)
                if before.log is None or any(sign in before.log for sign in _PASSING_FAULTS):
                    workflow.succeed(job.name)
                else:
                    workflow.end(job.name, before.conclusion or "failure", before.steps[1:], before.log)


def _settings(**given: Any) -> Settings:
    """The operator's own settings must not leak into the demo, least of all a database or a token."""
    return Settings(**{name: field.default for name, field in Settings.model_fields.items()} | given, _env_file=None)


@contextmanager
def _serving(services: Services, listener: socket) -> Iterator[None]:
    http = server.http_server(services, is_demo=True)
    thread = threading.Thread(target=http.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        http.should_exit = True
        thread.join()


def _deliver(hub: Hub, client: httpx.Client, secret: str) -> None:
    while hub.outbox:
        delivery = hub.outbox.popleft()
        client.post(WEBHOOK_PATH, **delivery.request(secret)).raise_for_status()


def _settle(hub: Hub, services: Services, deliver: partial[None]) -> None:
    deadline = time.monotonic() + SETTLE_SECONDS
    while services.queue.is_busy(SOON_SECONDS) or hub.outbox:
        if time.monotonic() > deadline:
            raise UserError(f"The demo did not finish within {SETTLE_SECONDS} s.")
        deliver()
        time.sleep(0.05)
