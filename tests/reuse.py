"""Building the routes, migrating and compiling SQL would take most of each test's time, so worlds share the results.

No data passes from one world to the next.
"""

import sqlite3
from contextlib import ExitStack, closing, contextmanager
from unittest.mock import patch

import sqlalchemy as sa

from app.builds.services import open_services
from app.core.database import Database, open_database
from app.web.application import attach, create_app

_spare_apps, _spare_engines = [], []
_migrated = sqlite3.connect(":memory:", check_same_thread=False)


@contextmanager
def reused_app(services):
    app = _spare_apps.pop() if _spare_apps else create_app(services)
    attach(app, services)
    yield app
    _spare_apps.append(app)


@contextmanager
def reused_services(settings, clock):
    path = settings.data_dir / "citriage.sqlite"
    if settings.database_url or path.exists():
        with open_services(settings, clock) as services:
            yield services
        return
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as file:
        _migrated.backup(file)
    engine = _spare_engines.pop() if _spare_engines else _movable_engine(settings)
    engine.path = str(path)
    with ExitStack() as stack:
        with patch("app.builds.services.open_database", return_value=Database(engine)):
            services = stack.enter_context(open_services(settings, clock))
        with closing(sqlite3.connect(path)) as file:
            file.backup(_migrated)
        yield services
    _spare_engines.append(engine)


def _movable_engine(settings):
    engine = open_database(settings).engine

    @sa.event.listens_for(engine, "do_connect")
    def connect_to_current_file(_dialect, _record, _arguments, options):
        return sqlite3.connect(engine.path, **options)

    @sa.event.listens_for(engine, "connect")
    def skip_waiting_for_the_disk(connection, _record):
        connection.execute("PRAGMA synchronous=OFF")

    return engine
