"""Puts what the release df06388 wrote where this one will look for it. `write_version_1.py` wrote the files."""

import zipfile
from pathlib import Path

import psycopg

from app.builds.services import open_storage
from app.core.settings import Settings
from app.worker.backup import restore

HERE = Path(__file__).parent
SETTINGS = {"app": False, "allowed_owners": "example"}


def restore_backup(name, data_dir, database_url):
    settings = Settings(_env_file=None, data_dir=data_dir, database_url=database_url)
    with open_storage(settings) as (database, logs):
        restore(settings, database, logs, HERE / name)


def unpack_installation(data_dir, database_url):
    """The data folder and the database as `kill -9` left them, with DBOS's own tables, and not migrated."""
    with zipfile.ZipFile(HERE / f"version-1-busy-{'postgresql' if database_url else 'sqlite'}.zip") as archive:
        archive.extractall(data_dir)
    if database_url:
        with psycopg.connect(database_url) as connection:
            connection.execute((data_dir / "dump.sql").read_bytes())
