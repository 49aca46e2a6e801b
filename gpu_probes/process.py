"""Runs a command in a process group of its own, and leaves nothing of that group behind."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

KEPT_OUTPUT_BYTES = 1 << 20
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Finished:
    # Negative for a signal. None when the time ran out or `should_stop` said so.
    status: int | None
    output: str

    @property
    def last_line(self) -> str:
        return self.output.strip().rpartition("\n")[2]


def run(
    argv: Sequence[str],
    *,
    seconds: float,
    cwd: Path,
    env: Mapping[str, str],
    should_stop: Callable[[], bool] = lambda: False,
    ask_to_end: Callable[[], bool] = lambda: False,
    grace_seconds: float = 2,
    stdin: IO[bytes] | None = None,
    stdout: IO[bytes] | None = None,
) -> Finished:
    """Raises OSError if the command cannot be started.

    If `ask_to_end` returns True, the command gets time to end before it is signalled. With `stdout`, the output is
    only its standard error.
    """
    process = subprocess.Popen(
        argv,
        cwd=cwd,
        env=env,
        stdin=stdin or subprocess.DEVNULL,
        stdout=stdout or subprocess.PIPE,
        stderr=subprocess.PIPE if stdout else subprocess.STDOUT,
        start_new_session=True,
    )
    pipe = process.stdout or process.stderr
    assert pipe is not None
    deadline, output = time.monotonic() + seconds, bytearray()
    with pipe:
        try:
            # The command's exit ends the wait, not the pipe's: a daemon that it started may hold that open.
            while process.poll() is None and time.monotonic() < deadline and not should_stop():
                if not _read(pipe.fileno(), output, _POLL_SECONDS):
                    _wait(process, _POLL_SECONDS)
            status = process.poll()
        finally:
            if ask_to_end():
                _wait(process, grace_seconds)
            _end_group(process, grace_seconds)
        _read(pipe.fileno(), output, 0)
    return Finished(status, output.replace(b"\0", b"").decode(errors="replace"))


def _read(pipe: int, output: bytearray, seconds: float) -> bool:
    chunk = os.read(pipe, KEPT_OUTPUT_BYTES) if select.select([pipe], [], [], seconds)[0] else b""
    output += chunk
    del output[:-KEPT_OUTPUT_BYTES]
    return bool(chunk)


def _end_group(process: "subprocess.Popen[bytes]", grace_seconds: float) -> None:
    # SIGTERM comes first because sudo and docker pass it on to what they started, and cannot pass on SIGKILL.
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        _wait(process, grace_seconds)


def _wait(process: "subprocess.Popen[bytes]", seconds: float) -> None:
    """Never without a limit: a process stuck in the GPU driver outlives even SIGKILL."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
