"""Deletes what is past its time, in batches, so that no transaction is long."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, cast

import sqlalchemy as sa
from sqlalchemy.orm import InstrumentedAttribute

from app.bot.autotester.tables import Inspection, Round
from app.bot.tables import Command, CommitCheck, PullComment
from app.builds.download_log import remove_abandoned_downloads
from app.builds.finding_tables import StoredLog
from app.builds.pull_tables import Comparison, Pull, PullCommit
from app.builds.services import Services
from app.builds.tables import BaseCommit, Commit, Execution, Job, Repository, Run, Status
from app.core.columns import Table
from app.flaky_tests.tables import Record
from app.integrations.github.tables import Spending
from app.probes.tables import ChangedTests, Probe
from app.worker.tables import Delivery, FirstComment

BATCH = 200
# The rows that go with a commit. A run takes its executions with it, and they their findings, reruns and marks.
_OF_A_COMMIT = (
    Run.head_sha,
    *(t.sha for t in (Comparison, CommitCheck, BaseCommit, FirstComment, Status, Round, ChangedTests, PullCommit)),
)

Condition = sa.ColumnElement[bool]


def apply_retention(services: Services) -> None:
    settings, now = services.settings, services.clock.now()
    remove_abandoned_downloads()
    _delete(services, Spending, Spending.minute < now - timedelta(days=1))
    is_old = Delivery.received_at < now - timedelta(days=settings.keep_deliveries_days)
    _delete(services, Delivery, is_old & Delivery.read_at.is_not(None))
    forgotten = now - timedelta(days=settings.keep_history_days)
    _delete_logs(services, Execution.created_at < now - timedelta(days=settings.keep_logs_days))
    _delete_logs(services, sa.exists().where(Run.id == Execution.run_id, _is_past(Run.head_sha, forgotten)))
    with services.database.read() as session:
        repository_ids = list(session.scalars(sa.select(Repository.id)))
    for table, condition in _expired_history(forgotten):
        for repository_id in repository_ids:
            _delete(services, table, condition & (table.repository_id == repository_id), repository_id)
    services.database.refresh_statistics()


def _expired_history(before: datetime) -> Iterator[tuple[Any, Condition]]:
    """In the order of deleting: a commit or a pull request goes only after everything that needs it."""
    for sha in _OF_A_COMMIT:
        yield sha.class_, _is_past(sha, before)
    is_needed = sa.or_(*(_has(sha, Commit.sha) for sha in (*_OF_A_COMMIT, Pull.head_sha)))
    is_stale = Pull.updated_at.is_(None) | (Pull.updated_at < before)
    yield Pull, ~Pull.is_open & is_stale & ~_has(PullCommit.number, Pull.number)
    for table in (PullComment, Inspection):
        yield table, ~_has(Pull.number, table.number)
    yield Commit, (Commit.changed_at < before) & ~is_needed
    yield Job, ~sa.exists().where(Execution.job_id == Job.id)
    yield Record, ~_has(Job.family, Record.family).where(Job.workflow == Record.workflow)
    yield Probe, sa.func.coalesce(Probe.finished_at, Probe.created_at) < before
    yield Command, Command.received_at < before


def _has(theirs: InstrumentedAttribute[Any], ours: InstrumentedAttribute[Any]) -> sa.Exists:
    """Whether the same repository has a row in another table with this row's value."""
    other, own = cast(Any, theirs.class_), cast(Any, ours.class_)
    return sa.exists().where(other.repository_id == own.repository_id, theirs == ours).correlate_except(other)


def _is_past(sha: InstrumentedAttribute[str], before: datetime) -> Condition:
    """About a commit that has been quiet since `before` and is no open PR's head."""
    return _has(Commit.sha, sha).where(Commit.changed_at < before) & ~_has(Pull.head_sha, sha).where(Pull.is_open)


def _delete(services: Services, table: type[Table], condition: Condition, repository_id: int | None = None) -> None:
    key = sa.inspect(table).primary_key
    while True:
        with services.database.read() as session:
            keys = [tuple(row) for row in session.execute(sa.select(*key).where(condition).limit(BATCH))]
        if not keys:
            return
        # The condition is tested again under the repository's lock, as an event may have revived a row meanwhile.
        expired = sa.delete(table).where(sa.tuple_(*key).in_(keys), condition)
        with services.database.write(repository_id) as session:
            session.connection().execute(expired)


def _delete_logs(services: Services, condition: Condition) -> None:
    """The file goes first: a crash in between leaves a row to try again with, not a file that nothing names."""
    query = sa.select(StoredLog.execution_id, StoredLog.key).join(Execution).where(condition).limit(BATCH)
    while True:
        with services.database.read() as session:
            expired = dict(session.execute(query).all())
        if not expired:
            return
        for key in expired.values():
            services.logs.delete(key)
        with services.database.write() as session:
            session.execute(sa.delete(StoredLog).where(StoredLog.execution_id.in_(expired)))
