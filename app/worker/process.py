"""Makes a process a worker, or keeps a worker running beside the process that answers GitHub."""

import gc
import logging
import multiprocessing
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from app.builds.scan_log import warm_up
from app.builds.services import Services, open_services
from app.core.dbos_worker import run_worker
from app.core.errors import UserError
from app.core.scan_pool import follow_parent
from app.core.settings import Settings
from app.core.tasks import Task
from app.worker.handlers import handle
from app.worker.schedule import start_schedule
from app.worker.service_log import configure_logging

WARM_UP_SECONDS = 10
RESTART_SECONDS = 1
GC_THRESHOLD = 20_000
# A transaction gives up the interpreter at every statement, and then waits this long for each thread that is computing.
# Meanwhile it holds the lock that all other writers wait for.
SWITCH_SECONDS = 0.0002

log = logging.getLogger(__name__)


@contextmanager
def working(settings: Settings, with_schedule: bool = True) -> Iterator[Services]:
    """The migrated services, with this process doing its share of the tasks."""
    with open_services(settings) as services, services.processes.open(settings.scan_processes):
        warming = services.processes.start_all(warm_up)
        handler = partial(_handle, services)
        with run_worker(services.database, services.queue, handler, settings.worker_timeout_seconds):
            if with_schedule:
                start_schedule(services)
            # A first start compiles the rules, which the first failure should not have to wait for.
            futures.wait(warming, WARM_UP_SECONDS)
            spare_the_collector()
            sys.setswitchinterval(SWITCH_SECONDS)
            yield services


@contextmanager
def worker_beside(settings: Settings) -> Iterator[None]:
    """In a process of its own: a busy thread in this one would slow every reply. Enter it before any thread starts."""
    # A forked worker need not import everything again. On macOS a fork is not safe.
    first_start = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    process, stop = _start(settings, first_start), threading.Event()

    def restart_when_it_dies() -> None:
        nonlocal process
        while not stop.wait(RESTART_SECONDS):
            if wait([process.sentinel], 0):
                log.error("The worker process has died. Starting another")
                try:
                    # A fork would copy the locks that other threads hold by now.
                    process = _start(settings, multiprocessing.get_context("spawn"))
                except UserError as error:
                    log.error("%s", error)

    watcher = threading.Thread(target=restart_when_it_dies, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
        process.terminate()
        process.join()


def spare_the_collector() -> None:
    """Otherwise every full collection walks all that has been imported, and holds up the process meanwhile."""
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)


def stop_on_signals() -> threading.Event:
    """uvicorn raises a signal again once it has stopped. With this handler that lets the worker finish too."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def _handle(services: Services, task: Task) -> None:
    services.pick_up_credentials()
    handle(services, task)


def _start(settings: Settings, context: Any) -> BaseProcess:
    """Returns once the database is migrated and the worker takes tasks."""
    receiver, sender = context.Pipe(duplex=False)
    process: BaseProcess = context.Process(target=_work, args=(settings, sender), name="worker")
    process.start()
    sender.close()
    try:
        fault = receiver.recv()
    except EOFError:
        fault = "The worker process ended as it started."
    if fault:
        process.join()
        raise UserError(fault)
    return process


def _work(settings: Settings, sender: Connection) -> None:
    configure_logging(settings)
    stop = stop_on_signals()
    follow_parent()
    try:
        with working(settings):
            sender.send(None)
            stop.wait()
    except UserError as error:
        sender.send(str(error))
