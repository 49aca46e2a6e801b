"""Schedules tasks inside the caller's transaction, and runs them with bounded retries.

Many requests for one task give one run, and a request during a run gives one more. DBOS starts the tasks, delays them
and keeps equal ones apart. A row of our own is kept for each, for what DBOS lacks:

- Its debouncer commits by itself, so a crash could lose the task of an observation that is stored. It can also only
  put a start off, and a failure must bring a routine start forward.
- Its deduplication id does join our transaction, but drops a request that comes during a run.
- Its retries and sleeps hold the task's lane and a thread, and ours wait for up to an hour.
- Its tables are not in our backups, after which unfinished work must resume.
"""

import logging
import math
from collections.abc import Callable
from contextvars import ContextVar
from datetime import timedelta
from functools import cached_property
from uuid import uuid4

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.core.clock import Clock
from app.core.database import Database
from app.core.errors import Postponed, RemoteError
from app.core.tables import OpenTask
from app.core.tasks import Task
from classifiers.masking import mask_text

RETRY_SECONDS = (1, 2, 5, 15, 60, 300, 900, 3600)

_IS_OPEN = OpenTask.waiting_ticket.is_not(None) | OpenTask.running_ticket.is_not(None)

_TICKET, _IS_TASK = sa.bindparam("ticket", type_=sa.Text), OpenTask.key == sa.bindparam("task")
# A ticket that is already running belongs to a dead worker, whose task we take over.
_START = (
    sa.update(OpenTask)
    .where(_IS_TASK, _TICKET.in_((OpenTask.waiting_ticket, OpenTask.running_ticket)))
    .values(running_ticket=_TICKET, waiting_ticket=sa.func.nullif(OpenTask.waiting_ticket, _TICKET))
    .returning(OpenTask.key)
)
_DELETE_UNLESS_WANTED = sa.delete(OpenTask).where(_IS_TASK, OpenTask.waiting_ticket.is_(None))
_CLEAR = sa.update(OpenTask).where(_IS_TASK).values(running_ticket=None, failures=0, error=None)

Handler = Callable[[Task], None]
# Hands a ticket to whatever starts tasks: session, task, ticket, delay in seconds.
Dispatch = Callable[[Session, Task, str, float], None]

log = logging.getLogger(__name__)
current_task = ContextVar[str | None]("current_task", default=None)


class Queue:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self.dispatch: Dispatch | None = None

    def schedule(self, session: Session, task: Task, seconds: float = 0) -> None:
        """Have the task start after this transaction, in `seconds` at the latest.

        An earlier start replaces a later one, so a task that wants a timer asks for it on every run.
        """
        asked: dict[str, float] = {} if session.in_nested_transaction() else session.info.setdefault("scheduled", {})
        if asked.get(task.key, math.inf) <= seconds:
            return
        asked[task.key], ticket = seconds, uuid4().hex
        values = {"key": task.key, "waiting_ticket": ticket, "due_at": self._clock.now() + timedelta(seconds=seconds)}
        if session.connection().scalar(self._upsert, values) == ticket and self.dispatch:
            self.dispatch(session, task, ticket, seconds)

    def schedule_alone(self, task: Task, seconds: float = 0) -> None:
        """In a transaction of its own, which need not wait for a repository's other writers."""
        with self._database.write() as session:
            self.schedule(session, task, seconds)

    @cached_property
    def _upsert(self) -> sa.Insert:
        insert = self._database.insert(OpenTask)
        sooner = OpenTask.waiting_ticket.is_(None) | (OpenTask.due_at > insert.excluded.due_at)
        columns = (OpenTask.waiting_ticket, OpenTask.due_at)
        # Updating even when nothing changes locks the row, so the waiting run cannot start before we commit.
        changes = {column.key: sa.case((sooner, insert.excluded[column.key]), else_=column) for column in columns}
        return insert.on_conflict_do_update(index_elements=["key"], set_=changes).returning(OpenTask.waiting_ticket)

    def run(self, task: Task, ticket: str, handler: Handler) -> None:
        if not self._start(task, ticket):
            return
        context = current_task.set(task.key)
        try:
            handler(task)
        except Postponed as postponed:
            log.info("Waiting %.0f s: %s", postponed.seconds, postponed)
            self._try_again(task, again_in=postponed.seconds)
        except Exception as error:
            log.error("The task failed: %s", error, exc_info=not isinstance(error, RemoteError))
            self._try_again(task, error=mask_text(f"{type(error).__name__}: {error}")[:2000])
        else:
            self._succeed(task)
        finally:
            current_task.reset(context)

    def drain(self, handler: Handler) -> None:
        """Run every task that is due, in this thread. For commands that need no worker."""
        due = sa.select(OpenTask).where(OpenTask.waiting_ticket.is_not(None)).order_by(OpenTask.due_at).limit(1)
        while True:
            with self._database.read() as session:
                row = session.scalar(due.where(OpenTask.due_at <= self._clock.now()))
            if row is None or row.waiting_ticket is None:
                return
            self.run(Task.from_key(row.key), row.waiting_ticket, handler)

    def overdue_tickets(self, seconds: float, limit: int) -> dict[str, str]:
        """The running tickets, and the waiting ones that were due this long ago, each with its task's key."""
        is_late = OpenTask.due_at < self._clock.now() - timedelta(seconds=seconds)
        with self._database.read() as session:
            rows = session.scalars(sa.select(OpenTask).where(is_late, _IS_OPEN).order_by(OpenTask.due_at).limit(limit))
            return {ticket: row.key for row in rows for ticket in (row.waiting_ticket, row.running_ticket) if ticket}

    def reissue(self, key: str, ticket: str) -> None:
        """Replace a ticket that nothing is going to start, unless it has been dealt with meanwhile."""
        with self._database.write() as session:
            row = session.get(OpenTask, key, with_for_update=True)
            if row and ticket in (row.waiting_ticket, row.running_ticket):
                row.waiting_ticket = None
                row.running_ticket = None if row.running_ticket == ticket else row.running_ticket
                # `schedule` bypasses the session, and would otherwise still see the old ticket and keep it.
                session.flush()
                self.schedule(session, Task.from_key(key))

    def is_open(self, task: Task) -> bool:
        """Whether it is waiting, running or has failed."""
        with self._database.read() as session:
            return session.get(OpenTask, task.key) is not None

    def is_busy(self, within_seconds: float = 0) -> bool:
        """Whether a task is running, or due that soon."""
        is_due = OpenTask.due_at <= self._clock.now() + timedelta(seconds=within_seconds)
        is_active = OpenTask.running_ticket.is_not(None) | (OpenTask.waiting_ticket.is_not(None) & is_due)
        with self._database.read() as session:
            return session.scalar(sa.select(OpenTask.key).where(is_active).limit(1)) is not None

    def _start(self, task: Task, ticket: str) -> bool:
        with self._database.write() as session:
            return session.connection().scalar(_START, {"task": task.key, "ticket": ticket}) is not None

    def _succeed(self, task: Task) -> None:
        with self._database.write() as session:
            if not session.connection().execute(_DELETE_UNLESS_WANTED, {"task": task.key}).rowcount:
                session.connection().execute(_CLEAR, {"task": task.key})

    def _try_again(self, task: Task, again_in: float | None = None, error: str | None = None) -> None:
        with self._database.write() as session:
            row = session.get(OpenTask, task.key, with_for_update=True)
            if row is None:
                return
            row.running_ticket = None
            if error:
                again_in = RETRY_SECONDS[row.failures] if row.failures < len(RETRY_SECONDS) else None
                row.failures, row.error = row.failures + 1, error
            if again_in is not None:
                self.schedule(session, task, again_in)
