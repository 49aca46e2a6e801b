"""Starts and stops the processes `serve` and `worker`."""

import logging
import socket
from contextlib import nullcontext

import uvicorn
from fastapi import FastAPI

from app.builds.services import Services, open_services
from app.core import dbos_worker
from app.core.errors import UserError
from app.core.settings import Settings
from app.web.application import create_app, create_health_app
from app.web.setup import next_step
from app.web.webhook import Batches
from app.worker.delivery_spool import spool_folder
from app.worker.process import spare_the_collector, stop_on_signals, worker_beside, working
from app.worker.service_log import configure_logging

log = logging.getLogger("citriage")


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


def serve(settings: Settings, host: str, port: int) -> None:
    _begin(settings)
    stop = stop_on_signals()
    with (
        listen(host, port) as listener,
        worker_beside(settings),
        open_services(settings) as services,
        services.processes.open(settings.scan_processes),
    ):
        dbos_worker.connect(services.database, services.queue)
        app = create_app(services)
        if services.database.is_sqlite:
            spool_folder(settings).mkdir(exist_ok=True)
            app.state.batches = Batches(services, spool_folder(settings))
        server = _server(app)
        spare_the_collector()
        log.info("Serving on %s; the API's documentation is at /docs", address_of(listener))
        if advice := next_step(services, settings.public_url or _for_a_browser(address_of(listener))):
            print(f"\n{advice}\n", flush=True)
        if not stop.is_set():
            server.run([listener])


def work(settings: Settings, host: str, port: int | None) -> None:
    _begin(settings)
    stop = stop_on_signals()
    with nullcontext() if port is None else listen(host, port) as listener, working(settings) as services:
        log.info("Working%s", f"; health checks are on {address_of(listener)}" if listener else "")
        if listener and not stop.is_set():
            _server(create_health_app(services)).run([listener])
        stop.wait()


def _begin(settings: Settings) -> None:
    configure_logging(settings)
    if settings.poll and settings.github_token and not (settings.repositories or settings.allowed_owners):
        raise UserError("To poll with a token, name what to watch in CITRIAGE_REPOSITORIES or CITRIAGE_ALLOWED_OWNERS.")
    if missing := settings.missing():
        log.warning("Not connected to GitHub yet. Missing: %s. See docs/connect.md.", "; ".join(missing))
    if settings.shadow:
        log.info("Shadow mode: nothing is posted and nothing is rerun")
