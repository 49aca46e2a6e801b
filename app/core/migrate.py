"""Brings a database up to date when a process starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from app.core.database import Database
from app.core.errors import UserError

_APP = Path(__file__).resolve().parent.parent
# Repository ids are positive, so this lock is nobody else's.
_MIGRATION_LOCK = -1


def alembic_config(connection: sa.Connection) -> Config:
    installed = _APP / "_migrations"
    folder = installed if installed.is_dir() else _APP.parent / "migrations"
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def migrate(database: Database, revision: str = "head") -> None:
    try:
        with _exclusive(database) as connection:
            command.upgrade(alembic_config(connection), revision)
    except sa.exc.DatabaseError as error:
        raise UserError(f"Cannot open the database {database.engine.url}: {error.orig}") from error
    except CommandError as error:
        raise UserError(f"The database was written by a newer citriage; upgrade this one. ({error})") from error


@contextmanager
def _exclusive(database: Database) -> Iterator[sa.Connection]:
    if not database.is_sqlite:
        with database.write(_MIGRATION_LOCK) as session:
            yield session.connection()
        return
    with database.engine.connect() as connection:
        # SQLite alters a table by copying and dropping it, and the drop would cascade to every row that refers to it.
        connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()
        finally:
            connection.rollback()
            connection.exec_driver_sql("PRAGMA foreign_keys=ON")
