"""Brings an execution's log into the store, masked."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from app.builds.finding_tables import StoredLog
from app.builds.project import Project
from app.builds.scan_log import store_log
from app.builds.tables import Execution
from app.core.errors import RemoteError
from app.core.log_blocks import PackedLog

# A log may be missing for a moment after its job ends, and a download may break off.
TRIES = 2
PAUSE_SECONDS = 1
_GONE = 410
_SCRATCH_PREFIX = "citriage-download-"
_ABANDONED_SECONDS = 3600


def stored_log(project: Project, execution: Execution) -> PackedLog | None:
    with project.read() as session:
        row = session.get(StoredLog, execution.id)
    return row.packed if row else None


def download_log(project: Project, execution: Execution, notes: list[str]) -> PackedLog:
    """Store the log with `notes` after it. Raises RemoteError or LogError."""
    if execution.job.capabilities.logs_come_by == "upload" and (uploaded := stored_log(project, execution)):
        return uploaded
    with _scratch_file() as path:
        for tries_left in reversed(range(TRIES)):
            try:
                with path.open("wb") as file:
                    provider = project.provider(execution.job.provider)
                    provider.download_log(execution.provider_id, file, project.services.settings.max_log_bytes)
                break
            except RemoteError as error:
                if not tries_left or error.status == _GONE:
                    raise
                project.services.clock.sleep(PAUSE_SECONDS)
        return _store(project, execution, path, notes)


def store_notes(project: Project, execution: Execution, notes: list[str]) -> PackedLog:
    with _scratch_file() as path:
        return _store(project, execution, path, notes)


def note_lines(notes: list[str]) -> bytes:
    return "".join(f"##[error]{note}\n" for note in notes).encode(errors="replace")


def remove_abandoned_downloads() -> None:
    """A killed process leaves its download behind, not yet masked."""
    for path in Path(tempfile.gettempdir()).glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


def _store(project: Project, execution: Execution, path: Path, notes: list[str]) -> PackedLog:
    if notes:
        with path.open("ab") as file:
            file.write((b"\n" if file.tell() else b"") + note_lines(notes))
    services, key = project.services, f"{project.id}/{execution.id}.log.gz"
    log, _ = services.processes.run(store_log, services.logs, key, path, services.settings.max_log_bytes)
    row = {"execution_id": execution.id, "key": log.key, "blocks": list(log.blocks)}
    with services.database.write() as session:
        session.execute(services.database.upsert(StoredLog, row))
    return log


@contextmanager
def _scratch_file() -> Iterator[Path]:
    with tempfile.NamedTemporaryFile(prefix=_SCRATCH_PREFIX, delete=False) as file:
        path = Path(file.name)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
