"""Finds output that failed nothing, however it sounds."""

import re
from collections.abc import Iterator

from classifiers.log import Log

# The first line of such a stretch, and the line that must be the next of its sort to follow.
_STRETCHES = [
    (re.compile(start), re.compile(end))
    for start, end in [
        (r"^\[ RUN +\] ", r"\[ +(?:OK|SKIPPED) +\] "),
        (r"^=== (?:RUN|CONT) ", r"^\s*--- (?:PASS|SKIP): "),
        (r"^\S+\.py::\S+(?! .*(?:PASSED|FAILED|ERROR|SKIPPED|XFAIL))(?: |$)", r"^(?:PASSED|SKIPPED|XFAIL|RERUN)\b"),
        (r"^test\w* \([\w.]+\) \.\.\.(?! (?:ok|FAIL|ERROR|skipped)\b)", r"^ok$"),
        (r"^-- (?:Performing Test|Looking for) (?!.* - )", r"^-- (?:Performing Test|Looking for) .* - "),
        (
            r"^=+ (?:PASSES|RERUNS|XFAILURES|warnings summary|rerun test summary info) =+$",
            r"^=+ .* =+$|^\d+ (?:fail|pass)ed",
        ),
        (r"^\s*PASS +\S+\.[cm]?[jt]sx?\b", r"^\s*(?:PASS|FAIL) +\S+\.\w|^Test Suites: "),
    ]
]
_ANY_START = re.compile("|".join(start.pattern for start, _ in _STRETCHES))
_FAILED = re.compile(r"\[  FAILED  \]|^\s*--- FAIL|^(?:FAILED|FAIL|ERROR)(?: +\[.*)?$")
_CTEST_PASSED = re.compile(r"Test +#(\d+): .*\.\. +Passed ")
_TRACED = re.compile(r"\+{1,9} \S")
_TOLERATES = re.compile(r"\+{1,9} (?:true|:)$")
_BUILD_STEP_REPEATED = re.compile(r" > \[[^\]]+\] RUN .*:$")


def passing_output(log: Log, numbers: list[int]) -> set[int]:
    return {*_of_passing_tests(log, numbers), *_of_tolerated_commands(log, numbers), *_repeated(log, numbers)}


def _of_passing_tests(log: Log, numbers: list[int]) -> Iterator[int]:
    """And of a build's feature checks."""
    opened: dict[str, tuple[re.Pattern[str], list[int]]] = {}
    by_source: dict[str, list[int]] = {}
    for number in numbers:
        text, source = log.text(number), log.line(number).source
        by_source.setdefault(source, []).append(number)
        if found := _CTEST_PASSED.search(text):  # with -V, its output has its number in front
            yield from by_source.pop(f"{source}{found[1]}:", ())
        if source in opened:
            end, lines = opened[source]
            lines.append(number)
            if end.search(text):
                yield from opened.pop(source)[1][:-1]
            elif _FAILED.search(text):
                del opened[source]
        if _ANY_START.match(text):
            opened[source] = next(end for start, end in _STRETCHES if start.match(text)), [number]


def _of_tolerated_commands(log: Log, numbers: list[int]) -> Iterator[int]:
    """A shell traces `command || true` as the command, its output, and `true`."""
    since_command: list[int] = []
    for number in numbers:
        if _TOLERATES.match(log.text(number)):
            yield from (*since_command, number)
        if _TRACED.match(log.text(number)):
            since_command = [number]
        elif since_command:
            since_command.append(number)


def _repeated(log: Log, numbers: list[int]) -> Iterator[int]:
    """`docker build` ends by printing the failed step's last lines again."""
    has_original = is_repeat = False
    for number in numbers:
        has_original |= log.line(number).source.startswith("#")
        is_repeat = has_original and bool(_BUILD_STEP_REPEATED.match(log.text(number)) or is_repeat)
        is_repeat &= log.text(number) != "------"
        if is_repeat:
            yield number
