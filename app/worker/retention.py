"""Deletes what is past its time, in batches, so that no transaction is long."""

from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import InstrumentedAttribute

from app.bot.autotester.tables import Round
from app.bot.tables import Command, CommitCheck
from app.builds.download_log import remove_abandoned_downloads
from app.builds.finding_tables import StoredLog
from app.builds.pull_tables import Comparison, Pull
from app.builds.services import Services
from app.builds.tables import BaseCommit, Commit, Execution, Run, Status
from app.core.columns import Table
from app.integrations.github.tables import Spending
from app.probes.tables import Probe
from app.worker.tables import Delivery, FirstComment

BATCH = 200


def apply_retention(services: Services) -> None:
    settings, now = services.settings, services.clock.now()
    remove_abandoned_downloads()
    _delete(services, Spending, Spending.minute < now - timedelta(days=1))
    is_old = Delivery.received_at < now - timedelta(days=settings.keep_deliveries_days)
    _delete(services, Delivery, is_old & Delivery.read_at.is_not(None))
    forgotten = now - timedelta(days=settings.keep_history_days)
    _delete_logs(services, Execution.created_at < now - timedelta(days=settings.keep_logs_days))
    _delete_logs(services, sa.exists().where(Run.id == Execution.run_id, _is_past(Run, Run.head_sha, forgotten)))
    # A run takes its executions with it, and they their findings, reruns and marks.
    _delete(services, Run, _is_past(Run, Run.head_sha, forgotten))
    for table in (Comparison, CommitCheck, BaseCommit, FirstComment, Status, Round):
        _delete(services, table, _is_past(table, table.sha, forgotten))
    _delete(services, Probe, Probe.finished_at < forgotten)
    _delete(services, Command, Command.received_at < forgotten)


def _is_past(table: Any, sha: InstrumentedAttribute[str], before: datetime) -> sa.ColumnElement[bool]:
    """About a commit that has been quiet since `before` and is no open PR's head."""
    is_quiet = sa.exists().where(
        Commit.repository_id == table.repository_id, Commit.sha == sha, Commit.changed_at < before
    )
    is_head = sa.exists().where(Pull.repository_id == table.repository_id, Pull.head_sha == sha, Pull.is_open)
    return is_quiet & ~is_head


def _delete(services: Services, table: type[Table], condition: sa.ColumnElement[bool]) -> None:
    key = sa.inspect(table).primary_key
    while True:
        with services.database.read() as session:
            keys = [tuple(row) for row in session.execute(sa.select(*key).where(condition).limit(BATCH))]
        if not keys:
            return
        with services.database.write() as session:
            session.execute(sa.delete(table).where(sa.tuple_(*key).in_(keys)))


def _delete_logs(services: Services, condition: sa.ColumnElement[bool]) -> None:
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
