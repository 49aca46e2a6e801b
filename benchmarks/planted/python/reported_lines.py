"""Which lines of Python's, pytest's and unittest's output state an error. Shares nothing with the classifier."""

import re
from collections.abc import Iterable, Iterator, Sequence

from benchmarks.planted.cases import LineFinder, matching
from benchmarks.planted.python.plants import Plant

_SUMMARY = r"^(FAILED|ERROR|SUBFAILED)\b.* - \S"
_REPORT_ENDS = re.compile(r"^([-=_!]{3,}|Traceback|During handling|The above exception|\"\"\"|\S+:\d+: |\S+: exit \d)")
# `file.py:12: KeyError` closes a long traceback, and says only where.
_PLACE_ONLY = re.compile(r"^\S+:\d+: [\w.]+$")


def stating(plant: Plant, one_line_tracebacks: bool = False) -> LineFinder:
    """If the library catches the planted error, what its tests report instead is the fault's only trace."""
    planted = matching(plant.error, unless=None if one_line_tracebacks else _PLACE_ONLY.pattern)

    def find(lines: Sequence[str]) -> Iterable[int]:
        found = list(planted(lines))
        doctest = [index for index, line in enumerate(lines) if _names_for_doctest(line, plant)]
        return found + doctest if found else any_error(one_line_tracebacks)(lines)

    return find


def crash(plant: Plant, *more: str) -> LineFinder:
    """The shell reports the signal too, which counts only when Python's fault handler was off."""
    signal = plant.error.rpartition(": ")[2]
    return lambda lines: list(matching(plant.error, *more)(lines)) or matching(rf"line \d+: +\d+ {signal}")(lines)


def any_error(one_line_tracebacks: bool = False) -> LineFinder:
    """Every error that the tests report. They all pass without the plant, so each is the plant's doing."""
    finders = [
        matching(r"^E +\S"),
        matching(_SUMMARY, unless=r"^[^=]* - .{0,60}\.\.\.$"),
        matching(r"^(Expected|Got)(:| nothing)$", "^Differences ", "^UNEXPECTED EXCEPTION: ", then="^    "),
        *([matching(r"^/\S+:\d+: \S")] if one_line_tracebacks else []),
        _after_tracebacks,
    ]
    return lambda lines: sorted({index for finder in finders for index in finder(lines)})


def _after_tracebacks(lines: Sequence[str]) -> Iterator[int]:
    """The exception under a native traceback, with the rest of its message."""
    in_frames = in_message = False
    for index, line in enumerate(lines):
        if line.startswith('  File "'):
            in_frames, in_message = True, False
        elif in_frames and not line.startswith(" "):
            in_frames, in_message = False, True
        in_message = in_message and not _REPORT_ENDS.match(line)
        if in_message and line.strip():
            yield index


def _names_for_doctest(line: str, plant: Plant) -> bool:
    named = re.match(r"UNEXPECTED EXCEPTION: (\w+)", line)
    return named is not None and named[1] in plant.error
