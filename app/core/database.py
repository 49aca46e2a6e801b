"""One engine for the service and its task queue, and the two kinds of transaction."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from app.core.columns import Table
from app.core.errors import UserError
from app.core.settings import Settings

_SQLITE_PRAGMAS = ("busy_timeout=30000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON")
# A SQLite connection reads the statistics with the schema, so only a new one sees those that another has gathered.
_SQLITE_CONNECTION_SECONDS = 600
# A PostgreSQL server cannot restart faster.
_IDLE_SECONDS = 0.25
# Statistics of a smaller table would have it scanned even once a burst has filled it.
MIN_ROWS_TO_ANALYZE = 1000


class _Reading(Session):
    """It holds on to its rows, so that `get` asks the database for each only once."""


@sa.event.listens_for(_Reading, "loaded_as_persistent")
def _hold(session: Session, row: object) -> None:
    session.info.setdefault("rows", []).append(row)


class Database:
    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        self.is_sqlite = engine.dialect.name == "sqlite"
        # On PostgreSQL each statement sees the latest commits anyway, and a transaction costs two more round trips.
        self._reading = engine if self.is_sqlite else engine.execution_options(isolation_level="AUTOCOMMIT")
        # SQLite's own waiting sleeps and polls; a lock hands over at once.
        self._sqlite_writer = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with _Reading(self._reading, autoflush=False) as session:
            yield session

    @contextmanager
    def write(self, repository_id: int | None = None) -> Iterator[Session]:
        """Writers of one repository take turns, so they may read a row and then change it. Call no one from here."""
        with Session(self.engine, expire_on_commit=False) as session:
            if self.is_sqlite:
                with self._sqlite_writer, session.begin():
                    session.connection().exec_driver_sql("BEGIN IMMEDIATE")
                    yield session
            else:
                with session.begin():
                    if repository_id is not None:
                        session.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.cast(repository_id, sa.BigInteger))))
                    yield session

    def insert(self, table: type[Table]) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that can say what happens on a conflict."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def upsert(self, table: type[Table], row: dict[str, Any], **changes: Any) -> sa.Insert:
        """Inserts the row. One that has its key gets its values instead, except for `changes`."""
        key = [column.name for column in sa.inspect(table).primary_key]
        changes = {name: value for name, value in row.items() if name not in key} | changes
        return self.insert(table).values(row).on_conflict_do_update(index_elements=key, set_=changes)

    def refresh_statistics(self) -> None:
        """Analyze each table that has doubled or halved since its statistics were gathered.

        SQLite never does so by itself, and before 3.46 `PRAGMA optimize` looks only at the tables that its own
        connection has used. On PostgreSQL autovacuum has usually been there first.
        """
        for table in Table.metadata.tables.values():
            with self.read() as session:
                rows = session.scalar(sa.select(sa.func.count()).select_from(table)) or 0
                analyzed = self._analyzed_rows(session, table.name)
            if max(rows, analyzed) >= MIN_ROWS_TO_ANALYZE and not analyzed / 2 < rows < analyzed * 2:
                with self.write() as session:
                    session.execute(sa.text(f'ANALYZE "{table.name}"'))

    def _analyzed_rows(self, session: Session, table: str) -> float:
        if not self.is_sqlite:
            query = "SELECT reltuples FROM pg_class WHERE oid = to_regclass(:table)"
        elif session.scalar(sa.text("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_stat1'")):
            # `stat` is a list of numbers, of which the first counts the index's rows.
            query = "SELECT max(CAST(stat AS INTEGER)) FROM sqlite_stat1 WHERE tbl = :table"
        else:
            return 0
        return session.scalar(sa.text(query), {"table": table}) or 0


def open_database(settings: Settings) -> Database:
    url = _database_url(settings)
    if url.get_backend_name() == "postgresql":
        url = url.set(drivername="postgresql+psycopg")
        engine = sa.create_engine(url, pool_size=40, max_overflow=0, pool_use_lifo=True, hide_parameters=True)
        sa.event.listen(engine, "checkout", _ping_if_idle)
        return Database(engine)
    engine = sa.create_engine(
        url, pool_size=10, max_overflow=-1, pool_recycle=_SQLITE_CONNECTION_SECONDS, hide_parameters=True
    )
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return Database(engine)


def _database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir.resolve() / "citriage.sqlite"))
    try:
        url = sa.make_url(settings.database_url.get_secret_value().replace("postgres://", "postgresql://", 1))
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("sqlite", "postgresql"):
        raise UserError("CITRIAGE_DATABASE_URL must look like postgresql://user:password@host/name or sqlite:///path")
    return url


def _ping_if_idle(connection: Any, record: Any, _proxy: Any) -> None:
    """`pool_pre_ping` would add a round trip to every read."""
    now = time.monotonic()
    was_idle, record.info["used_at"] = now - record.info.get("used_at", now) > _IDLE_SECONDS, now
    if was_idle:
        try:
            connection.execute("SELECT 1")
            connection.rollback()
        except connection.Error as error:
            raise sa.exc.DisconnectionError from error


def _prepare_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = "IMMEDIATE"
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
