from datetime import datetime
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.core.all_tables import all_tables
from app.core.database import open_database
from app.core.errors import UserError
from app.core.migrate import migrate
from app.core.settings import Settings

REVISIONS = sorted(path.name[:4] for path in (Path(__file__).parents[2] / "migrations/versions").glob("0*.py"))
SAMPLES = {int: 1, float: 1.5, str: "é", bool: True, bytes: b"\0", datetime: datetime.fromisoformat("2026-01-02")}
# Bookkeeping that nothing needs any more.
DROPPED = {"executions.announced", "open_tasks.is_firm", "test_readings.log_read_at"}
MOVED = {"backfilled_commits": sa.select(sa.column("backfilled_at", sa.DateTime)).select_from(sa.table("commits"))}


@pytest.fixture
def database(make_world, database_url):
    return make_world(database_url=database_url).database


def test_the_migrations_build_exactly_the_tables(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), all_tables()) == []


def test_a_database_from_a_newer_release_is_refused(database):
    with database.write() as session:
        session.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(UserError, match="newer citriage"):
        migrate(database)


def fill(connection):
    """One row in every table, with every column set. All keys are alike, so every reference holds."""
    metadata = sa.MetaData()
    metadata.reflect(connection)
    tables = [table for table in metadata.sorted_tables if table.name != "alembic_version"]
    for table in tables:
        values = {
            c.name: [{"kind": "json"}] if isinstance(c.type, sa.JSON) else SAMPLES[c.type.python_type] for c in table.c
        }
        connection.execute(table.insert().values(values))
    return tables


@pytest.mark.parametrize("revision", REVISIONS[:-1])
def test_a_database_filled_at_an_earlier_migration_keeps_everything(database_url, tmp_path, revision):
    database = open_database(Settings(_env_file=None, data_dir=tmp_path, database_url=database_url))
    migrate(database, revision)
    with database.engine.begin() as connection:
        tables = {table.name: table for table in fill(connection)}
        moved = [MOVED[name] for name in MOVED if tables.pop(name, None) is not None]
        queries = [sa.select(*(c for c in table.c if str(c) not in DROPPED)) for table in tables.values()]
        before = [connection.execute(query).one() for query in queries]
    migrate(database)
    with database.engine.connect() as connection:
        assert [connection.execute(query).one() for query in queries] == before
        assert all(connection.scalar(query) == SAMPLES[datetime] for query in moved)
    database.engine.dispose()
