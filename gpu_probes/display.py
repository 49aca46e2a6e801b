"""A probe's progress and its result, for someone who runs it by hand."""

import shutil
import time
from typing import TextIO

from gpu_probes.models import ProbeResult, one_line

# In a log, a line for each of hundreds of runs would bury the result.
_LOG_SECONDS = 5
_ERASE_LINE = "\r\x1b[K"


class ProgressLine:
    """One line that is redrawn on a terminal. Anywhere else, a new line now and then."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._started, self._due = stream, time.monotonic(), 0.0

    def show(self, text: str) -> None:
        elapsed = time.monotonic() - self._started
        line = f"[{int(elapsed) // 60}:{int(elapsed) % 60:02}] {text}"
        if self._stream.isatty():
            width = shutil.get_terminal_size().columns - 1
            print(_ERASE_LINE + one_line(line, width), end="", file=self._stream, flush=True)
        elif elapsed >= self._due:
            self._due = elapsed + _LOG_SECONDS
            print(one_line(line), file=self._stream, flush=True)

    def close(self) -> None:
        if self._stream.isatty():
            print(_ERASE_LINE, end="", file=self._stream, flush=True)


def result_text(result: ProbeResult) -> str:
    machine = f" on {result.environment.label}" if result.environment.gpus else ""
    lines = [f"{result.probe}: {result.outcome.replace('_', ' ')}{machine}", result.summary]
    for check in result.checks:
        lines.append(f"  {'yes' if check.ok else 'no ':3}  {check.name}")
        details = [line for line in map(one_line, check.detail.splitlines()) if line and line != result.summary]
        lines += [f"         {line}" for line in details]
    return "\n".join(lines)
