"""One engine for the service and its task queue, and the two kinds of transaction."""

import threading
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


class Database:
    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        self.is_sqlite = engine.dialect.name == "sqlite"
        # SQLite's own waiting sleeps and polls; a lock hands over at once.
        self._sqlite_writer = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine, autoflush=False) as session:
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


def open_database(settings: Settings) -> Database:
    url = _database_url(settings)
    if url.get_backend_name() == "postgresql":
        url = url.set(drivername="postgresql+psycopg")
        return Database(sa.create_engine(url, pool_size=10, max_overflow=30, pool_pre_ping=True, hide_parameters=True))
    engine = sa.create_engine(url, pool_size=10, max_overflow=-1, hide_parameters=True)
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


def _prepare_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = "IMMEDIATE"
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
