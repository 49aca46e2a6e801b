"""Starts and stops the processes `serve` and `worker`."""

import gc
import logging
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager, nullcontext
from functools import partial

import uvicorn
from fastapi import FastAPI

from app.builds.scan_log import warm_up
from app.builds.services import Services, open_services
from app.core.dbos_worker import run_worker
from app.core.errors import UserError
from app.core.settings import Settings
from app.core.tasks import Task
from app.web.application import create_app, create_health_app
from app.web.setup import setup_link
from app.worker import service_log
from app.worker.handlers import handle
from app.worker.schedule import start_schedule

WARM_UP_SECONDS = 10
GC_THRESHOLD = 20_000
# A reply needs the interpreter many times, and each time waits this long for every thread that is computing.
SWITCH_SECONDS = 0.001

log = logging.getLogger("citriage")


@contextmanager
def working(settings: Settings) -> Iterator[Services]:
    """The migrated services, with this process doing its share of the tasks."""
    with open_services(settings) as services:
        warming = services.processes.start(settings.scan_processes, warm_up)
        try:
            with run_worker(
                services.database, services.queue, partial(_handle, services), settings.worker_timeout_seconds
            ):
                # A first start compiles the rules, which the first failure should not have to wait for.
                futures.wait([warming], WARM_UP_SECONDS)
                # Otherwise every full collection walks all that has been imported, and holds up replies meanwhile.
                gc.freeze()
                gc.set_threshold(GC_THRESHOLD)
                sys.setswitchinterval(SWITCH_SECONDS)
                yield services
        finally:
            services.processes.stop()


def _handle(services: Services, task: Task) -> None:
    services.pick_up_credentials()
    handle(services, task)


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise UserError(f"Cannot listen on {host} port {port}: {error.strerror}") from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _for_a_browser(address: str) -> str:
    return address.replace("//0.0.0.0:", "//localhost:").replace("//[::]:", "//localhost:")


def http_server(services: Services, is_demo: bool = False) -> uvicorn.Server:
    return _server(create_app(services, is_demo))


def _server(app: FastAPI) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5))


def configure_logging(level: int) -> None:
    service_log.configure_logging(level=level)


def serve(settings: Settings, host: str, port: int) -> None:
    service_log.configure_logging(settings)
    stop = stop_on_signals()
    with listen(host, port) as listener, working(settings) as services:
        server = http_server(services)
        _begin(services)
        log.info("Serving on %s; the API's documentation is at /docs", address_of(listener))
        if not settings.is_connected:
            link = setup_link(services, settings.public_url or _for_a_browser(address_of(listener)))
            print(f"\nTo connect GitHub, open this link within an hour:\n\n  {link}\n", flush=True)
        if not stop.is_set():
            server.run([listener])


def work(settings: Settings, host: str, port: int | None) -> None:
    service_log.configure_logging(settings)
    stop = stop_on_signals()
    with nullcontext() if port is None else listen(host, port) as listener, working(settings) as services:
        _begin(services)
        log.info("Working%s", f"; health checks are on {address_of(listener)}" if listener else "")
        if listener and not stop.is_set():
            _server(create_health_app(services)).run([listener])
        stop.wait()


def stop_on_signals() -> threading.Event:
    """uvicorn raises a signal again once it has stopped. With this handler that lets the worker finish too."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def _begin(services: Services) -> None:
    settings = services.settings
    if settings.poll and settings.github_token and not (settings.repositories or settings.allowed_owners):
        raise UserError("To poll with a token, name what to watch in CITRIAGE_REPOSITORIES or CITRIAGE_ALLOWED_OWNERS.")
    start_schedule(services)
    if missing := settings.missing():
        log.warning("Not connected to GitHub yet. Missing: %s. See docs/connect.md.", "; ".join(missing))
    if settings.shadow:
        log.info("Shadow mode: nothing is posted and nothing is rerun")
