"""Reads one line on which a runner names a failed test, and finds the report that goes with it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile

from classifiers.log import Log
from classifiers.readers.report import groups_of
from classifiers.runners import FORMS, Form, Retry, fill

MAX_MENTIONS = 6000
_MAX_REPORT_LINES = 1500
# Without its closing line, a report is taken to be this long.
_OPEN_REPORT_LINES = 60
_MAX_SECTION_LINES = 100_000
_FIRST_ENTRY_WITHIN = 20
_NEARBY_LINES = 500


@dataclass(frozen=True, eq=False)
class FailedTest:
    name: str
    form: Form
    line: int
    groups: dict[str, str]
    # The lines that tell of the failure.
    lines: tuple[int, ...]

    @property
    def key(self) -> tuple[str, str]:
        return self.form.runner, fill(self.form.key or "", self.groups) or self.name


def read_mentions(log: Log, lines: range, form: Form, sighted: list[int]) -> Iterator[FailedTest]:
    for number in entries(log, lines, form, sighted):
        groups = _groups(log, lines, form, number)
        if groups is None or not (name := fill(form.name, groups)):
            continue
        report = _report(log, lines, form, number, groups)
        place = _nearest(log, form.place, report) or _nearest(log, form.message, report)
        yield FailedTest(name, form, number, groups | place, report)


def entries(log: Log, lines: range, form: Form | Retry, sighted: list[int]) -> Iterable[int]:
    """A form that counts only in a section is sighted by the section's heading."""
    return islice(_in_sections(log, lines, form, sighted), MAX_MENTIONS) if form.after else sighted


def _in_sections(log: Log, lines: range, form: Form | Retry, headings: list[int]) -> Iterator[int]:
    for heading, following in pairwise([*headings, lines.stop]):
        section = range(heading + 1, following)[:_MAX_SECTION_LINES]
        for number in section if first_match(log, form.pattern, section[:_FIRST_ENTRY_WITHIN]) else ():
            if form.before and re.search(form.before, log.text(number)):
                break
            if re.search(form.pattern, log.text(number)):
                yield number


def _groups(log: Log, lines: range, form: Form, number: int) -> dict[str, str] | None:
    groups = _nearest(log, form.pattern, [number])
    if form.runner == "mocha":
        title = [groups.get("test", ""), *map(log.text, mocha_title_lines(log, number))]
        return {"test": " ".join(" ".join(title).split()).removesuffix(":")}
    if form.runner == "catch2":
        rule = first_match(log, r"^\.{70,}$", range(number, lines.start, -1)[:_NEARBY_LINES]) or number
        top = first_match(log, r"^-{70,}$", list(_beside(log, number, range(rule, lines.start - 1, -1)[:30]))[4:])
        return groups | {"test": next(log.beside(top, range(top + 1, number + 1)))[1]} if top else None
    above = _nearest(log, form.above, range(number, lines.start - 1, -1)[:_NEARBY_LINES])
    below = _nearest(log, form.below, range(number + 1, lines.stop)[:2])
    return above | below | groups


def mocha_title_lines(log: Log, number: int) -> range:
    """Mocha prints each further level of a title on a line of its own, indented more than the message."""
    following = range(number + 1, number + 20)
    return range(number + 1, first_match(log, r"^(?! {7})", following) or number + 1)


def running_at(log: Log, lines: range, number: int) -> FailedTest | None:
    """The GoogleTest or pytest case that a crash on this line cut short."""
    above = [number, *_beside(log, number, range(number - 1, lines.start - 1, -1)[:_NEARBY_LINES])]
    start = first_match(log, r"\[ +(?:RUN|OK|FAILED|SKIPPED|PASSED) +\]|^\S+\.py::\S|^=+ .* =+$", above)
    pattern = r"\[ RUN +\] (?P<test>\S+)|^(?P<test__2>\S+\.py::[^\s\[]+(?:\[.*?\])?)(?:$| (?![A-Z]{5}))"
    groups = _nearest(log, pattern, [start] if start else [])
    below = _beside(log, number, range(number + 1, lines.stop)[:_NEARBY_LINES])
    ended = first_match(log, r"\[ +(?:OK|RUN) +\]|^PASSED|Test +#\d+: |Running main", below)
    if not start or not groups or (ended and re.search("OK|PASSED", log.text(ended))):
        return None
    form = next(form for form in FORMS if form.runner == ("pytest" if "::" in groups["test"] else "gtest"))
    return FailedTest(groups["test"], form, start, groups, (start, number))


def _beside(log: Log, number: int, others: range) -> Iterator[int]:
    return (other for other, _ in log.beside(number, others))


def first_match(log: Log, pattern: str | None, numbers: Iterable[int]) -> int | None:
    search = re.compile(pattern or "").search
    return next((number for number in numbers if search(log.text(number))), None) if pattern else None


def _nearest(log: Log, pattern: str | None, numbers: Iterable[int]) -> dict[str, str]:
    number = first_match(log, pattern, numbers)
    return groups_of(re.search(pattern, log.text(number))) if pattern and number else {}


def _report(log: Log, lines: range, form: Form, number: int, groups: dict[str, str]) -> tuple[int, ...]:
    preceding = range(number - 1, lines.start - 1, -1)[:_MAX_REPORT_LINES]
    own_source = form.source and fill(form.source, groups)
    if own_source and (prefixed := _prefixed(log, preceding, log.line(number).source + own_source)):
        return (*prefixed, number)
    report = _report_from(log, range(number, lines.stop), form) if form.until else (number,)
    if any(map(log.text, report[1:])):
        return report
    opening = first_match(log, form.since and fill(form.since, groups), _beside(log, number, preceding))
    return (opening and _report_from(log, range(opening, number + 1), form)[1:]) or (number,)


def _prefixed(log: Log, preceding: range, source: str) -> list[int]:
    """Verbose CTest puts a test's number before each line of its output, and mixes those of parallel tests."""
    own = takewhile(
        lambda n: not log.text(n).startswith("Test command: "),
        (n for n in preceding if log.line(n).source.startswith(source)),
    )
    return list(own)[::-1]


def _report_from(log: Log, lines: range, form: Form) -> tuple[int, ...]:
    following = _beside(log, lines.start, lines[1:_MAX_REPORT_LINES])
    if not form.until:
        return (lines.start, *following)
    ending, report = re.compile(f"{form.until}|{form.pattern}"), [lines.start]
    for number in following:
        if ending.search(log.text(number)):
            return tuple(report)
        report.append(number)
    return tuple(report if form.after else report[:_OPEN_REPORT_LINES])
