"""Reads a stored log a window at a time, and searches it."""

from bisect import bisect_left
from dataclasses import dataclass, replace

from app.core.log_blocks import PackedLog, read_chunks, read_lines
from app.core.log_store import LogStore
from app.web.log_lines import Fold, Line, folds_of, read_line
from classifiers.cleaning import strip_escapes

LINES_AROUND = 200
# Bounds a window of very long lines.
BLOCKS_AROUND = 1
MAX_MATCHES = 50
# One request searches about this many megabytes, and offers to go on from there.
SEARCHED_BLOCKS = 256


@dataclass(frozen=True)
class Window:
    focus: int
    first: int
    last: int
    total: int
    folds: list[Fold]


@dataclass(frozen=True)
class Matches:
    lines: list[Line]
    # The line to go on from, unless the end was reached.
    resume_at: int | None


def window_around(store: LogStore, log: PackedLog, line: int) -> Window:
    focus = min(max(line, 1), log.lines)
    index = bisect_left(log.blocks, focus, key=lambda block: block.last_line)
    near = log.blocks[max(0, index - BLOCKS_AROUND) : index + BLOCKS_AROUND + 1]
    first, last = max(focus - LINES_AROUND, near[0].first_line), min(focus + LINES_AROUND, near[-1].last_line)
    lines = [read_line(number, raw) for number, raw in enumerate(read_lines(store, log, first, last), first)]
    return Window(focus, first, last, log.lines, folds_of(lines))


def search(store: LogStore, log: PackedLog, text: str, start: int) -> Matches:
    """Plain text, through colour codes, ignoring the case of ASCII letters."""
    wanted, found = text.encode(errors="replace").lower(), list[Line]()
    blocks = tuple(block for block in log.blocks if block.last_line >= start)[:SEARCHED_BLOCKS]
    for block, chunk in zip(blocks, read_chunks(store, replace(log, blocks=blocks)), strict=True):
        plain = strip_escapes(chunk).lower()
        if wanted not in plain:
            continue
        for number, (line, raw) in enumerate(
            zip(plain.split(b"\n"), chunk.split(b"\n"), strict=True), block.first_line
        ):
            if number >= start and wanted in line:
                if len(found) == MAX_MATCHES:
                    return Matches(found, number)
                found.append(read_line(number, raw))
    return Matches(found, blocks[-1].last_line + 1 if blocks and blocks[-1].last_line < log.lines else None)
