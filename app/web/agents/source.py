"""Where the tools get their facts: from the service, or from a command that works alone."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from app.bot.tables import Command
from app.builds.project import Project
from app.builds.scan_log import diagnose_log, store_log
from app.core.errors import UserError
from app.core.log_store import FolderStore
from app.core.scan_pool import Processes
from app.web.agents.outcome import Triage
from classifiers.models import Diagnosis


@dataclass(frozen=True)
class Target:
    """A pull request's head, or a commit. With both, the commit must still be the head."""

    repository: str = ""
    pull: int | None = None
    commit: str = ""


class Source(Protocol):
    def open(self, repository: str) -> tuple[Project, bool]:
        """With whether the asker may see what writers see."""

    def triage(self, target: Target) -> Triage: ...

    def command(self, target: Target, text: str) -> tuple[Command, Triage]:
        """Carry out `/ci TEXT`. Also return how things stand after it."""

    def gather_tests(self, project: Project) -> str:
        """Bring in the tests' history. Return what the asker should know of its limits."""

    def diagnose(self, path: str, text: str) -> Diagnosis:
        """Of the asker's own file, or else of the text."""


def diagnose_own_log(log: Path | str, max_bytes: int, processes: Processes) -> Diagnosis:
    """Of a file or of a text, with its secrets masked."""
    with TemporaryDirectory(prefix="citriage-try-") as folder:
        store, path = FolderStore(Path(folder)), log if isinstance(log, Path) else Path(folder, "given")
        if isinstance(log, str):
            path.write_bytes(log.encode(errors="replace"))
        packed, _ = processes.run(store_log, store, "packed", path, max_bytes)
        return processes.run(diagnose_log, store, packed, {})


def require_commit(target: Target, sha: str) -> None:
    if target.commit not in ("", sha):
        raise UserError(f"The pull request's head is {sha}, not {target.commit}. Ask what_failed again.")
