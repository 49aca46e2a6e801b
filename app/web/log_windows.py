"""Reads a stored log a window at a time, and searches it."""

import re
from bisect import bisect_left
from dataclasses import dataclass, replace

from app.core.log_blocks import PackedLog, read_chunks, read_lines
from app.core.log_store import LogStore
from app.web.log_lines import Fold, Line, folds_of, read_line, without_marks
from classifiers.cleaning import framed, strip_escapes

LINES_AROUND = 200
# Bounds a window of very long lines.
BLOCKS_AROUND = 1
MAX_MATCHES = 50
# One request searches about this many megabytes, and offers to go on from there.
SEARCHED_BLOCKS = 256
# It also stops after this many lines that match only where nothing is shown, because telling that is slow.
MAX_HIDDEN_MATCHES = 100_000
# The commonest hidden text, which can be taken off a whole block at once.
_GITHUB_TIMESTAMP = re.compile(rb"\n\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ")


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
    """Plain text in what is shown, through colour codes, ignoring the case of ASCII letters."""
    wanted, found, hidden = text.encode(errors="replace").lower(), list[Line](), 0
    blocks = tuple(block for block in log.blocks if block.last_line >= start)[:SEARCHED_BLOCKS]
    for block, chunk in zip(blocks, read_chunks(store, replace(log, blocks=blocks)), strict=True):
        if wanted not in strip_escapes(chunk).lower():
            continue
        plain = strip_escapes(_GITHUB_TIMESTAMP.sub(b"\n", chunk)).lower()
        for number, (line, raw) in enumerate(
            zip(plain.split(b"\n"), chunk.split(b"\n"), strict=True), block.first_line
        ):
            if number >= start and wanted in line:
                if len(found) == MAX_MATCHES or hidden == MAX_HIDDEN_MATCHES:
                    return Matches(found, number)
                if wanted in strip_escapes(without_marks(framed(raw)).encode()).lower():
                    found.append(read_line(number, raw))
                else:
                    hidden += 1
    return Matches(found, blocks[-1].last_line + 1 if blocks and blocks[-1].last_line < log.lines else None)
