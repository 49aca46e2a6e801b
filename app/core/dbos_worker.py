"""Runs tasks on DBOS Transact, and takes over the tasks of workers that died."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any
from uuid import uuid4

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from sqlalchemy.orm import Session

from app.core import heartbeats
from app.core.database import Database
from app.core.task_queue import Handler, Queue
from app.core.tasks import MINUTES_BETWEEN, Task

APPLICATION = "citriage"
# Fixed: another version would strand the workflows that were enqueued before an upgrade.
VERSION = "1"
# The one workflow has one step. If that ever changes, it needs a new name.
WORKFLOW = "run_task_v1"
SCHEDULED_WORKFLOW = "start_scheduled_v1"
QUEUE = "tasks"
# Throughput is at most one batch of slots per poll.
SLOTS = 32
POLL_SECONDS = 0.1
SHUTDOWN_SECONDS = 5
KEEP_WORKFLOWS = timedelta(hours=1)
SWEEP_BATCH = 2000
TIDY_EVERY_TICKS = 5
STRANDED_SECONDS = 2
# A worker that was only paused may take a task more before it dies.
REMEMBER_DEAD_SECONDS = 120
_LIVE = ["DELAYED", "ENQUEUED", "PENDING"]

log = logging.getLogger(__name__)


def connect(database: Database, queue: Queue) -> None:
    """From now on, what is scheduled on `queue` is handed to DBOS. A worker must have made its tables by then."""
    client = DBOSClient(application_name=APPLICATION, lazy=True, **_shared(database))

    def dispatch(session: Session, task: Task, ticket: str, seconds: float) -> None:
        options = EnqueueOptions(
            workflow_name=WORKFLOW,
            queue_name=QUEUE,
            workflow_id=ticket,
            app_version=VERSION,
            queue_partition_key=task.lane,
        )
        if seconds > 0:
            options["delay_seconds"] = seconds
        client.enqueue_in_transaction(session, options, task.key, ticket)

    queue.dispatch = dispatch


@contextmanager
def run_worker(database: Database, queue: Queue, handler: Handler, timeout_seconds: float) -> Iterator[None]:
    """While this is open, this process runs its share of the tasks."""
    worker_id = uuid4().hex
    heartbeats.beat(database, worker_id, timeout_seconds)
    _launch(database, queue, handler, worker_id)
    stop = threading.Event()
    watcher = threading.Thread(target=_watch, args=(database, queue, worker_id, timeout_seconds, stop), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=SHUTDOWN_SECONDS)
        # Whatever is still unfinished goes to the next worker at once.
        heartbeats.beat(database, worker_id, 0)


def _shared(database: Database) -> dict[str, Any]:
    return {"system_database_engine": database.engine, "serializer": DBOSPortableJSONSerializer()}


def _launch(database: Database, queue: Queue, handler: Handler, worker_id: str) -> None:
    config: Any = {"name": APPLICATION, "application_version": VERSION, "executor_id": worker_id, **_shared(database)}
    config.update(enable_otlp=False, use_listen_notify=False, log_level="WARNING")
    DBOS(config=config)
    connect(database, queue)

    # The queue records a task's own errors; what escapes it is a database that is away, which we outwait.
    @DBOS.step(name="run", retries_allowed=True, max_attempts=100, interval_seconds=1, backoff_rate=1.1)
    def run(key: str, ticket: str) -> None:
        queue.run(Task.from_key(key), ticket, handler)

    @DBOS.workflow(name=WORKFLOW)
    def run_task(key: str, ticket: str) -> None:
        run(key, ticket)

    @DBOS.step(name="schedule")
    def schedule(work: str) -> None:
        queue.schedule_alone(Task(work, 0))

    @DBOS.workflow(name=SCHEDULED_WORKFLOW)
    def start_scheduled(_time: datetime, work: str) -> None:
        schedule(work)

    DBOS.launch()
    DBOS.register_queue(QUEUE, worker_concurrency=SLOTS, partition_concurrency=1, polling_interval_sec=POLL_SECONDS)
    DBOS.apply_schedules(
        [
            {"schedule_name": work, "workflow_fn": start_scheduled, "schedule": f"*/{minutes} * * * *", "context": work}
            for work, minutes in MINUTES_BETWEEN.items()
        ]
    )


def _watch(database: Database, queue: Queue, worker_id: str, timeout_seconds: float, stop: threading.Event) -> None:
    # A plain thread, because DBOS refuses to recover workflows from inside one.
    failed_at = -math.inf
    for tick in count():
        try:
            heartbeats.beat(database, worker_id, timeout_seconds)
            # After an outage of the database everyone looks dead, so the others get time to beat first.
            if time.monotonic() - failed_at > timeout_seconds:
                _take_over(database)
            if tick % TIDY_EVERY_TICKS == 0:
                _revive_stranded(queue)
                _sweep_workflows()
        except Exception:
            log.exception("Could not look after the other workers")
            failed_at = time.monotonic()
        if stop.wait(min(1.0, timeout_seconds / 4)):
            return


def _take_over(database: Database) -> None:
    for dead, seconds in heartbeats.expired(database).items():
        if taken := DBOS.recover_workflows([dead]):
            log.warning("Took over %d tasks from worker %s, which stopped answering", len(taken), dead)
        elif seconds > REMEMBER_DEAD_SECONDS:
            heartbeats.forget(database, dead)


def _revive_stranded(queue: Queue) -> None:
    """Tasks without a live workflow: scheduled by a command, restored from a backup, or given up on by DBOS."""
    if tickets := queue.overdue_tickets(STRANDED_SECONDS, SWEEP_BATCH):
        live = DBOS.list_workflows(workflow_ids=list(tickets), status=_LIVE, load_input=False, load_output=False)
        for ticket in tickets.keys() - {workflow.workflow_id for workflow in live}:
            queue.reissue(tickets[ticket], ticket)


def _sweep_workflows() -> None:
    finished = DBOS.list_workflows(
        status=["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"],
        end_time=(datetime.now(UTC) - KEEP_WORKFLOWS).isoformat(),
        limit=SWEEP_BATCH,
        load_input=False,
        load_output=False,
    )
    if finished:
        DBOS.delete_workflows([workflow.workflow_id for workflow in finished])
