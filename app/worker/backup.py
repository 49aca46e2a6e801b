"""A backup is a zip of every table as JSON lines, the stored logs and the App's credentials.

It belongs to no one kind of database, so restoring it also moves a service from SQLite to PostgreSQL.
"""

import base64
import json
import os
import zipfile
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from app.builds.services import Services
from app.core.database import Database
from app.core.errors import UserError
from app.core.log_store import LogStore
from app.core.migrate import migrate
from app.core.settings import APP_FOLDER, APP_KEY, APP_SETTINGS, Settings

FORMAT = 1
MANIFEST = "manifest.json"
BATCH = 1000
# Heartbeats are about processes, not data.
_LEFT_OUT = ("workers",)


def back_up(services: Services, path: Path, tables: sa.MetaData) -> dict[str, int]:
    """Safe while the service runs: all tables are read in one snapshot. Return the number of rows of each."""
    try:
        file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}") from None
    try:
        with file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            return _write(services, archive, set(tables.tables) - set(_LEFT_OUT))
    except BaseException:
        path.unlink()
        raise


def restore(settings: Settings, database: Database, logs: LogStore, path: Path) -> dict[str, int]:
    """Into a database that citriage has not used. A backup from an older release is migrated."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] != FORMAT:
                raise UserError(f"{path} was written by a newer citriage; upgrade this one.")
            _prepare(database, manifest)
            _read(settings, database, logs, archive, manifest["rows"])
    except FileNotFoundError:
        raise UserError(f"There is no file {path}.") from None
    except (zipfile.BadZipFile, KeyError, ValueError, IsADirectoryError) as error:
        raise UserError(f"{path} is not a whole citriage backup: {error}") from None
    migrate(database)
    rows: dict[str, int] = manifest["rows"]
    return rows


def _write(services: Services, archive: zipfile.ZipFile, names: set[str]) -> dict[str, int]:
    rows: dict[str, int] = {}
    with services.database.engine.connect() as connection:
        if services.database.is_sqlite:
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        tables = {table.name: table for table in _reflect(connection, names)}
        for name, table in tables.items():
            rows[name] = 0
            with archive.open(f"tables/{name}.jsonl", "w", force_zip64=True) as member:
                for row in connection.execute(sa.select(table), execution_options={"yield_per": BATCH}).mappings():
                    member.write(json.dumps(dict(row), default=_encode).encode() + b"\n")
                    rows[name] += 1
        logs = [(key, blocks) for key, blocks in connection.execute(sa.select(*tables["logs"].c["key", "blocks"]))]
    for key, blocks in logs:
        _copy_log(services.logs, archive, key, blocks)
    for name in (APP_KEY, APP_SETTINGS):
        if (credential := services.settings.data_dir / APP_FOLDER / name).exists():
            archive.write(credential, f"{APP_FOLDER}/{name}")
    archive.writestr(MANIFEST, json.dumps({"format": FORMAT, "revision": revision, "rows": rows}))
    return rows


def _copy_log(store: LogStore, archive: zipfile.ZipFile, key: str, blocks: list[list[int]]) -> None:
    try:
        store.get_range(key, 0, 1)
    except FileNotFoundError:
        # Retention has just removed it.
        return
    # A bare ZipInfo stores it as it is, already compressed.
    with archive.open(zipfile.ZipInfo(f"logs/{key}"), "w", force_zip64=True) as member:
        for *_, offset, size in blocks:
            member.write(store.get_range(key, offset, size))


def _prepare(database: Database, manifest: dict[str, Any]) -> None:
    with database.engine.connect() as connection:
        existing = set(sa.inspect(connection).get_table_names())
        is_used = any(
            connection.scalar(sa.select(1).select_from(t).limit(1))
            for t in _reflect(connection, existing & set(manifest["rows"]))
        )
        revision = (
            connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
            if "alembic_version" in existing
            else None
        )
    if is_used or revision not in (None, manifest["revision"]):
        raise UserError("The database is in use. Restore into an empty one, before citriage first starts on it.")
    migrate(database, manifest["revision"])


def _read(
    settings: Settings, database: Database, logs: LogStore, archive: zipfile.ZipFile, rows: dict[str, int]
) -> None:
    # One transaction, so that a restore that fails can be tried again.
    with database.write() as session:
        connection = session.connection()
        for table in _reflect(connection, set(rows)):
            decoded = _rows(archive, table)
            while batch := list(islice(decoded, BATCH)):
                connection.execute(table.insert(), batch)
            if not database.is_sqlite and (column := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
                connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))
        for name in archive.namelist():
            if name.startswith("logs/") and not {"..", ""} & set(name.split("/")):
                with archive.open(name) as member:
                    logs.put(name.removeprefix("logs/"), member)
        for name in {f"{APP_FOLDER}/{APP_KEY}", f"{APP_FOLDER}/{APP_SETTINGS}"} & set(archive.namelist()):
            (settings.data_dir / APP_FOLDER).mkdir(mode=0o700, exist_ok=True)
            (settings.data_dir / name).touch(mode=0o600)
            (settings.data_dir / name).write_bytes(archive.read(name))


def _reflect(connection: sa.Connection, names: set[str]) -> list[sa.Table]:
    """As the database has them, which for an old backup is not as the code does. Parents first."""
    metadata = sa.MetaData()
    metadata.reflect(connection, only=sorted(names))
    for column in (column for table in metadata.tables.values() for column in table.columns):
        if isinstance(column.type, sa.JSON):
            column.type = sa.JSON(none_as_null=True)
    return [table for table in metadata.sorted_tables if table.name in names]


def _encode(value: datetime | bytes) -> str:
    return value.isoformat() if isinstance(value, datetime) else base64.b64encode(value).decode()


def _rows(archive: zipfile.ZipFile, table: sa.Table) -> Iterator[dict[str, Any]]:
    times = [column.name for column in table.columns if isinstance(column.type, sa.DateTime)]
    binary = [column.name for column in table.columns if isinstance(column.type, sa.LargeBinary)]
    with archive.open(f"tables/{table.name}.jsonl") as member:
        for row in map(json.loads, member):
            yield {
                **row,
                **{name: datetime.fromisoformat(row[name]) for name in times if row[name] is not None},
                **{name: base64.b64decode(row[name]) for name in binary if row[name] is not None},
            }
