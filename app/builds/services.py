"""The outside world, as every domain receives it."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property

from app.core.clock import Clock
from app.core.database import Database, open_database
from app.core.errors import UserError
from app.core.log_store import LogStore, open_store
from app.core.migrate import migrate
from app.core.pauses import Pauses
from app.core.scan_pool import Processes
from app.core.settings import Settings, with_stored_app
from app.core.task_queue import Queue
from app.integrations.github.client import GitHub

_picking_up = threading.Lock()


@dataclass
class Services:
    settings: Settings
    clock: Clock
    database: Database
    queue: Queue
    github: GitHub
    logs: LogStore
    processes: Processes

    @cached_property
    def pauses(self) -> Pauses:
        return Pauses(self.clock)

    def pick_up_credentials(self) -> None:
        """Start using an App that the set-up page has created since, perhaps in another process."""
        if self.settings.is_connected:
            return
        with _picking_up:
            if (settings := with_stored_app(self.settings)) is not self.settings:
                self.github.use(settings)
                self.settings = settings


@contextmanager
def open_storage(settings: Settings) -> Iterator[tuple[Database, LogStore]]:
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot use CITRIAGE_DATA_DIR ({settings.data_dir}): {error.strerror}") from None
    database = open_database(settings)
    try:
        yield database, open_store(settings)
    finally:
        database.engine.dispose()


@contextmanager
def open_services(settings: Settings, clock: Clock | None = None) -> Iterator[Services]:
    clock = clock or Clock()
    with open_storage(settings) as (database, logs), closing(GitHub(settings, clock, database)) as github:
        migrate(database)
        yield Services(settings, clock, database, Queue(database, clock), github, logs, Processes())
