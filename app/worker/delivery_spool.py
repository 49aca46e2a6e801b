"""Keeps a delivery in a file while SQLite's one write lock is taken, so that GitHub's answer need not wait for it."""

import json
import os
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from app.builds.services import Services
from app.core.settings import Settings
from app.worker.deliveries import Arrival, store_deliveries


def spool_folder(settings: Settings) -> Path:
    return settings.data_dir / "spool"


def spool(folder: Path, arrival: Arrival) -> Path:
    """Returns once it would survive a power cut."""
    draft = folder / f"{uuid4().hex}.draft"
    with draft.open("wb") as file:
        file.write(json.dumps([arrival.guid, arrival.event, arrival.repository_id]).encode() + b"\n" + arrival.payload)
        file.flush()
        os.fsync(file.fileno())
    path = draft.rename(draft.with_suffix(".delivery"))
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
    return path


def store_spooled(services: Services) -> None:
    """Those that a crash or a fault of the database has left behind."""
    for path in spool_folder(services.settings).glob("*.delivery"):
        # The process that spooled it may have stored it since.
        with suppress(FileNotFoundError):
            head, _, payload = path.read_bytes().partition(b"\n")
            guid, event, repository_id = json.loads(head)
            store_deliveries(services, [Arrival(guid, event, repository_id, payload)])
            path.unlink()
