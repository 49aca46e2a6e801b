"""Every table, for Alembic to compare with the migrations."""

import importlib
from pathlib import Path

from sqlalchemy import MetaData

import app
from app.core.columns import Table


def all_tables() -> MetaData:
    folder = Path(app.__file__).parent
    for path in folder.rglob("*tables.py"):
        importlib.import_module(".".join(("app", *path.relative_to(folder).with_suffix("").parts)))
    return Table.metadata
