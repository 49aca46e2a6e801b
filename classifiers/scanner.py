"""Finds the few lines that may match a pattern: hyperscan looks for the patterns' literals, RE2 confirms later."""

import json
import platform
import re
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import hyperscan
import re2

from classifiers import literals
from classifiers.cache import cached
from classifiers.log import Block, count_lines


class Sighting(NamedTuple):
    number: int
    line: bytes
    # Positions, among the scanner's patterns, of those whose literal is in the line.
    patterns: list[int]


class Scanner:
    """Safe to share between threads."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = tuple(patterns)
        self._thread = threading.local()

    def scan(self, block: Block) -> Iterator[Sighting]:
        number, data = block
        counted = 0
        for start, end, patterns in self._spans(data):
            number += count_lines(data[counted:start])
            counted = start
            yield Sighting(number, data[start:end], patterns)

    def lines(self, data: bytes) -> Iterator[tuple[bytes, list[int]]]:
        """As `scan`, but without the time that it takes to number the lines."""
        return ((data[start:end], patterns) for start, end, patterns in self._spans(data))

    def confirm(self, line: bytes, positions: list[int]) -> tuple[int, ...]:
        """Those of the patterns that really match."""
        return tuple(position for position in positions if regex(self._patterns[position]).search(line))

    def _spans(self, data: bytes) -> Iterator[tuple[int, int, list[int]]]:
        if not self._patterns:
            return
        owners = self._compiled[1]
        start = end = 0
        found: list[int] = []
        for offset, literal in self._literal_ends(data):
            if offset <= end:
                found = sorted({*found, *owners[literal]})
                continue
            if found:
                yield start, end, found
            start, end, found = data.rfind(b"\n", 0, offset - 1) + 1, data.find(b"\n", offset - 1), owners[literal]
        if found:
            yield start, end, found

    def _literal_ends(self, data: bytes) -> list[tuple[int, int]]:
        database = self._compiled[0]
        if not hasattr(self._thread, "scratch"):
            self._thread.scratch = hyperscan.Scratch(database)
        ends: list[tuple[int, int]] = []
        database.scan(data, lambda id_, _from, to, _flags, _: ends.append((to, id_)), scratch=self._thread.scratch)
        ends.sort()
        return ends

    @cached_property
    def _compiled(self) -> tuple[hyperscan.Database, list[list[int]]]:
        return _load(self._patterns)


@lru_cache(4096)
def regex(pattern: str) -> Any:
    """Compiled by RE2, whose time is linear whatever the pattern and the line. Raises re2.error."""
    options = re2.Options()
    options.log_errors = False
    # Alternatives may share a group's name, but RE2 would report only the first of them.
    numbered = re.sub(r"(\(\?P?<\w+)>", lambda group: f"{group[1]}__{group.start()}>", pattern)
    return re2.compile(numbered, options)


def named_groups(found: Any) -> dict[str, str]:
    """The groups that took part in a match of `regex` on bytes."""
    groups = found.groupdict().items()
    return {name.partition("__")[0]: value.decode(errors="replace").strip() for name, value in groups if value}


@lru_cache(32)
def _load(patterns: tuple[str, ...]) -> tuple[hyperscan.Database, list[list[int]]]:
    key = json.dumps([patterns, hyperscan.__file__, platform.node()]).encode() + Path(literals.__file__).read_bytes()
    try:
        return _unpack(cached(key, lambda: _compile(patterns)))
    except hyperscan.error:  # built by another version of hyperscan, or for another processor
        return _unpack(cached(key, lambda: _compile(patterns), renew=True))


def _unpack(packed: bytes) -> tuple[hyperscan.Database, list[list[int]]]:
    owners, _, serialised = packed.partition(b"\n")
    database = hyperscan.loadb(serialised, hyperscan.HS_MODE_BLOCK)
    hyperscan.Scratch(database)  # fails on a processor that the database does not suit
    return database, json.loads(owners)


def _compile(patterns: tuple[str, ...]) -> bytes:
    owners: dict[tuple[str, bool], list[int]] = {}
    for position, pattern in enumerate(patterns):
        for literal in sorted(literals.required_literals(pattern)):
            owners.setdefault((literal, literals.ignores_case(pattern)), []).append(position)
    database = hyperscan.Database(mode=hyperscan.HS_MODE_BLOCK)
    database.compile(
        expressions=[b"".join(b"\\x%02x" % byte for byte in literal.encode()[:200]) for literal, _ in owners],
        ids=list(range(len(owners))),
        flags=[hyperscan.HS_FLAG_CASELESS if caseless else 0 for _, caseless in owners],
    )
    return json.dumps(list(owners.values())).encode() + b"\n" + hyperscan.dumpb(database)
