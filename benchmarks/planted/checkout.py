"""A project's folder, in which faults are planted and commands run."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile


class RecipeError(Exception):
    """A project cannot be fetched or prepared."""


@dataclass(frozen=True)
class Run:
    # Standard output and error, as they were written.
    output: str
    exit_code: int
    folder: str
    # Stopped by the case's own limit, so the output is not what a CI job would show.
    timed_out: bool = False


@dataclass(frozen=True)
class Checkout:
    root: Path
    # Shared by all projects, for installed tools. Logs show it as /opt, and commands know it as $TOOLS.
    tools: Path

    def read(self, path: str) -> str:
        return (self.root / path).read_text()

    def run(self, command: str, environment: Mapping[str, str] | None = None, timeout_seconds: float = 1800) -> Run:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "PYTHON"))}
        variables = {**inherited, "CI": "true", "TOOLS": str(self.tools), **(environment or {})}
        # A file, because a process that the command left behind would keep a pipe open.
        with TemporaryFile() as output:
            process = subprocess.Popen(
                ["bash", "-c", f"{command}\nexit $?"],
                cwd=self.root,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(timeout_seconds)
                timed_out = process.returncode is None
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            output.seek(0)
            return Run(output.read().decode(errors="replace"), process.wait(), str(self.root), timed_out)

    def must_run(self, command: str, environment: Mapping[str, str] | None = None) -> str:
        run = self.run(command, environment)
        if run.exit_code:
            raise RecipeError(f"{command} exited with {run.exit_code}:\n{run.output[-3000:]}")
        return run.output

    @contextmanager
    def edited(self, edits: Mapping[str, str]) -> Iterator[None]:
        """Restored files get a new time, so that the next build does not keep the fault."""
        before = {self.root / path: (self.root / path).exists() for path in edits}
        originals = {path: path.read_bytes() for path, existed in before.items() if existed}
        try:
            for name, text in edits.items():
                (self.root / name).parent.mkdir(parents=True, exist_ok=True)
                (self.root / name).write_text(text)
            yield
        finally:
            for path in before:
                if path in originals:
                    path.write_bytes(originals[path])
                else:
                    path.unlink(missing_ok=True)
