"""Picks the lines of a change that a failure's report has something in common with. Pure."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import PurePosixPath

from app.explanations.lines import Line
from classifiers.masking import mask_text

MAX_LINES, MAX_LINES_PER_HUNK = 40, 20
_HUNK = re.compile(r"(?m)^(?=@@ -)")
_HEADER = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})")
_FILE_HEADER = re.compile(r"(?m)^--- (?:a/)?([^\t\n]+).*\n\+\+\+ (?:b/)?([^\t\n]+).*\n")
# The parts of names, so that `test_bandwidth` leads to `computeBandwidth`.
_WORD = re.compile(r"[A-Za-z][a-z]{3,}|[A-Z]{4,}")
_COMMON = re.compile(r"assert|error|fail|false|file|from|import|line|none|null|return|self|test|this|true|with")


def relevant_lines(patches: Mapping[str, str], report: str) -> list[Line]:
    """Masked. Hunks of files that the report names come first, then those that share the most words with it."""
    words = {word for word in _words(report) if not _COMMON.match(word)}
    ranked = []
    for path, patch in patches.items():
        file = PurePosixPath(path)
        for hunk in _HUNK.split(mask_text(patch))[1:]:
            score = (file.name in report, len(words & _words(f"{file.stem} {hunk}")))
            ranked += [(score, path, hunk)] if any(score) else []
    ranked.sort(key=lambda item: item[0], reverse=True)
    lines = (line for _, path, hunk in ranked for line in _best_part(list(_lines(path, hunk)), report, words))
    return list(islice(lines, MAX_LINES))


def split_diff(text: str) -> dict[str, str]:
    """What `git diff` or `diff -u` prints, as GitHub gives it: each file's hunks, by its path."""
    parts = _FILE_HEADER.split(text)[1:]
    files = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    return {old if new == "/dev/null" else new: patch for old, new, patch in files}


def _words(text: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(text)}


def _lines(path: str, hunk: str) -> Iterator[Line]:
    """A removed line has its number in the old file."""
    if header := _HEADER.match(hunk):
        old, new = int(header[1]), int(header[2])
        for text in hunk.split("\n")[1:]:
            if text.startswith(("+", "-", " ")):
                yield Line.of(old if text[0] == "-" else new, text, mask_text(path))
                old, new = old + (text[0] != "+"), new + (text[0] != "-")


def _best_part(lines: list[Line], report: str, words: set[str]) -> list[Line]:
    """A new file is one long hunk. Keep what surrounds the line that the report names, or is most like."""
    named = {f"{name}:{number}" for name, number in re.findall(r"([\w.+-]+)(?::|\(|\", line )(\d+)", report)}

    def likeness(index: int) -> tuple[bool, int]:
        line = lines[index]
        return f"{(line.path or '').rpartition('/')[2]}:{line.number}" in named, len(words & _words(line.text))

    best = max(range(len(lines)), key=likeness, default=0)
    start = max(0, min(best - MAX_LINES_PER_HUNK // 2, len(lines) - MAX_LINES_PER_HUNK))
    return lines[start : start + MAX_LINES_PER_HUNK]
