"""Drafts the next migration from the tables: `python migrations/draft.py "Add the probes' tables"`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import sqlalchemy as sa
from alembic import command
from alembic.script import ScriptDirectory

from app.core.all_tables import all_tables
from app.core.columns import BIG_INTEGER
from app.core.database import open_database
from app.core.migrate import alembic_config, migrate
from app.core.settings import Settings


def render_type(kind: str, item: Any, _context: Any) -> str | Literal[False]:
    """Plain types only, so that a migration never changes with the application's code."""
    if kind != "type":
        return False
    if isinstance(item, sa.TypeDecorator):
        return f"sa.{type(item.impl).__name__}()"
    if isinstance(item, sa.Enum):
        return f"sa.String({item.length})"
    if isinstance(item, type(BIG_INTEGER)):
        return 'sa.BigInteger().with_variant(sa.Integer(), "sqlite")'
    return False


def draft(message: str) -> None:
    with TemporaryDirectory() as folder:
        database = open_database(Settings(data_dir=Path(folder), database_url=None))
        migrate(database)
        with database.engine.begin() as connection:
            config = alembic_config(connection)
            config.attributes["options"] = {"target_metadata": all_tables(), "render_item": render_type}
            number = int(ScriptDirectory.from_config(config).get_current_head() or 0) + 1
            command.revision(config, message, autogenerate=True, rev_id=f"{number:04}")


if __name__ == "__main__":
    draft(sys.argv[1])
