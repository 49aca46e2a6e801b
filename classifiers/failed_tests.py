"""Finds the tests that failed in a step, each with its report."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise, takewhile, zip_longest

from classifiers.cleaning import clean
from classifiers.log import Log, clip
from classifiers.readers.report import groups_of
from classifiers.runners import FORMS, RETRIES, RUNS, STOPS, TALLIES, Form, Retry, Stop, fill
from classifiers.scanner import Scanner

MAX_MENTIONS = 6000
MAX_TESTS = 3000
_MAX_REPORT_LINES = 1500
# Without its closing line, a report is taken to be this long.
_OPEN_REPORT_LINES = 60
_MAX_SECTION_LINES = 100_000
_FIRST_ENTRY_WITHIN = 20
_NEARBY_LINES = 500

_FREE_FORMS = [form for form in FORMS if not form.after]
_HEADED_FORMS = [form for form in FORMS if form.after]
_SOUGHT: list[Form | Retry | Stop | str] = [*_FREE_FORMS, *_HEADED_FORMS, *RETRIES, *STOPS, *TALLIES, *chain(*RUNS)]
_PATTERNS = [each if isinstance(each, str) else getattr(each, "after", None) or each.pattern for each in _SOUGHT]
_SCANNER = Scanner(_PATTERNS)


@dataclass(frozen=True, eq=False)
class FailedTest:
    name: str
    form: Form
    line: int
    groups: dict[str, str]
    command: str | None
    # The lines that tell of the failure.
    lines: tuple[int, ...]

    @property
    def key(self) -> tuple[str, str]:
        return self.form.runner, fill(self.form.key or "", self.groups) or self.name


@dataclass
class FailedTests:
    tests: list[FailedTest] = field(default_factory=list)
    # Every line that names one of them or tells of its failure, and those of tests that then passed on a retry.
    lines: set[int] = field(default_factory=set)
    # A line showing that more tests failed than these.
    more_at: int | None = None
    # Where the runners' account of them ends.
    last_line: int = 0
    tallied: bool = False
    stop_reason: str | None = None


def find_failed_tests(log: Log, lines: range, stop: int | None = None) -> FailedTests:
    """No report that starts above `stop` runs on into it."""
    sighted: dict[Form | Retry | Stop | str, list[int]] = defaultdict(list)
    failed = FailedTests()
    for number, sought in _matching_lines(log, lines):
        if len(sighted[sought]) >= MAX_MENTIONS:
            failed.more_at = number
            break
        sighted[sought].append(number)
    mentions = [test for form in FORMS if form in sighted for test in _mentions(log, lines, form, sighted[form])]
    mentions = [replace(m, lines=tuple(n for n in m.lines if not m.line < (stop or 0) <= n)) for m in mentions]
    retried = {key for retry in RETRIES for key in _retried(log, lines, retry, sighted.get(retry, []))}
    found = _innermost(log, sorted(_merged(_with_one_line_reports(log, mentions)), key=lambda test: test.line))
    found = [test for test in found if not _passed_later(test, retried)]
    failed.tests, drivers = _without_drivers(log, found[:MAX_TESTS])
    failed.lines = {test.line for test in mentions}.union(
        *(t.lines for t in (*mentions, *found) if t.key not in drivers)
    )
    tallies = [(_count(log, tally, number), number) for tally in TALLIES for number in sighted.get(tally, [])]
    count, counted_at = max(tallies, default=(0, 0))
    if count > len(found) + len(retried) or len(found) > MAX_TESTS:
        failed.more_at = counted_at or found[-1].line
    failed.last_line = max([*(number for _, number in tallies), *failed.lines], default=0)
    failed.tallied = bool(tallies)
    failed.stop_reason = next((stop.reason for stop in STOPS if stop in sighted), None)
    if not failed.stop_reason and any(sighted[start][-1:] > sighted[end][-1:] for start, end in RUNS):
        failed.stop_reason = "The run ended before its summary"
    return failed


def _matching_lines(log: Log, lines: range) -> Iterator[tuple[int, Form | Retry | Stop | str]]:
    for block in log.blocks(lines):
        for number, line, positions in _SCANNER.scan(block):
            text, is_named = clip(clean(line)), False
            for position in positions:
                is_free_form = position < len(_FREE_FORMS)
                if not (is_named and is_free_form) and re.search(_PATTERNS[position], text):
                    is_named |= is_free_form
                    yield number, _SOUGHT[position]


def _count(log: Log, tally: str, number: int) -> int:
    found = re.search(tally, log.text(number))
    return int(found[1][:9]) if found else 0


def _retried(log: Log, lines: range, retry: Retry, numbers: list[int]) -> Iterator[tuple[str, str, int]]:
    for number in islice(_in_sections(log, lines, retry, numbers), MAX_MENTIONS) if retry.after else numbers:
        for found in re.finditer(retry.pattern, log.text(number)):
            yield retry.runner, found["test"], number


def _passed_later(test: FailedTest, retried: set[tuple[str, str, int]]) -> bool:
    """Only the runner's own word counts: the same name may pass in another configuration."""
    return any(runner == test.form.runner and name == test.name and line > test.line for runner, name, line in retried)


def _with_one_line_reports(log: Log, mentions: list[FailedTest]) -> list[FailedTest]:
    """`pytest --tb=line` prints a line for each failure, with no name, in the order of its summary."""
    unnamed = [test for test in mentions if test.form.unnamed]
    named = [test for test in mentions if not test.form.unnamed]
    if any(
        test.form.runner == "pytest" and len(test.lines) > 1 and "ERROR" not in log.text(test.line) for test in named
    ):
        return named
    summary = [
        test for test in named if unnamed and log.text(test.line).startswith("FAILED ") and test.line > unnamed[0].line
    ]
    paired = {
        test: replace(test, line=line.line, lines=line.lines) for test, line in zip(summary, unnamed, strict=False)
    }
    return [paired.get(test, test) for test in named] if len(summary) == len(unnamed) else named


def _without_drivers(log: Log, tests: list[FailedTest]) -> tuple[list[FailedTest], set[tuple[str, str]]]:
    """A CTest test whose output names the cases that failed is not one more failure, unless it then crashed."""
    inner = {line for test in tests if not test.form.chatty for line in (test.line, *test.lines)}
    drivers = {test for test in tests if test.form.chatty and not inner.isdisjoint(test.lines)}
    kept = [
        replace(
            test,
            lines=(test.line, *(n for n in test.lines if n > max(inner.intersection(test.lines)) and n != test.line)),
        )
        if test in drivers
        else test
        for test in tests
        if test not in drivers
        or ("crashed" in test.groups and not _first(log, r"\bSIG[A-Z]{3}", inner & {*test.lines}))
    ]
    return kept, {test.key for test in drivers}


def _mentions(log: Log, lines: range, form: Form, numbers: list[int]) -> Iterator[FailedTest]:
    if form.after:
        numbers = list(islice(_in_sections(log, lines, form, numbers), MAX_MENTIONS))
    for number in numbers:
        groups = _groups(log, lines, form, number)
        if groups is None or not (name := fill(form.name, groups)):
            continue
        report = _report(log, lines, form, number, groups)
        place = _nearest(log, form.place, report) or _nearest(log, form.message, report)
        yield FailedTest(name, form, number, groups | place, form.command_for(groups), report)


def _in_sections(log: Log, lines: range, form: Form | Retry, headings: list[int]) -> Iterator[int]:
    for heading, following in pairwise([*headings, lines.stop]):
        section = range(heading + 1, following)[:_MAX_SECTION_LINES]
        for number in section if _first(log, form.pattern, section[:_FIRST_ENTRY_WITHIN]) else ():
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
        rule = _first(log, r"^\.{70,}$", range(number, lines.start, -1)[:_NEARBY_LINES]) or number
        top = _first(log, r"^-{70,}$", list(_beside(log, number, range(rule, lines.start - 1, -1)[:30]))[4:])
        return groups | {"test": next(log.beside(top, range(top + 1, number + 1)))[1]} if top else None
    above = _nearest(log, form.above, range(number, lines.start - 1, -1)[:_NEARBY_LINES])
    below = _nearest(log, form.below, range(number + 1, lines.stop)[:2])
    return above | below | groups


def mocha_title_lines(log: Log, number: int) -> range:
    """Mocha prints each further level of a title on a line of its own, indented more than the message."""
    following = range(number + 1, number + 20)
    return range(number + 1, _first(log, r"^(?! {7})", following) or number + 1)


def running_at(log: Log, lines: range, number: int) -> FailedTest | None:
    """The GoogleTest or pytest case that a crash on this line cut short."""
    above = [number, *_beside(log, number, range(number - 1, lines.start - 1, -1)[:_NEARBY_LINES])]
    start = _first(log, r"\[ +(?:RUN|OK|FAILED|SKIPPED|PASSED) +\]|^\S+\.py::\S|^=+ .* =+$", above)
    pattern = r"\[ RUN +\] (?P<test>\S+)|^(?P<test__2>\S+\.py::[^\s\[]+(?:\[.*?\])?)(?:$| (?![A-Z]{5}))"
    groups = _nearest(log, pattern, [start] if start else [])
    below = _beside(log, number, range(number + 1, lines.stop)[:_NEARBY_LINES])
    ended = _first(log, r"\[ +(?:OK|RUN) +\]|^PASSED|Test +#\d+: |Running main", below)
    if not start or not groups or (ended and re.search("OK|PASSED", log.text(ended))):
        return None
    form = next(form for form in FORMS if form.runner == ("pytest" if "::" in groups["test"] else "gtest"))
    return FailedTest(groups["test"], form, start, groups, form.command_for(groups), (start, number))


def _beside(log: Log, number: int, others: range) -> Iterator[int]:
    return (other for other, _ in log.beside(number, others))


def _first(log: Log, pattern: str | None, numbers: Iterable[int]) -> int | None:
    search = re.compile(pattern or "").search
    return next((number for number in numbers if search(log.text(number))), None) if pattern else None


def _nearest(log: Log, pattern: str | None, numbers: Iterable[int]) -> dict[str, str]:
    number = _first(log, pattern, numbers)
    return groups_of(re.search(pattern, log.text(number))) if pattern and number else {}


def _report(log: Log, lines: range, form: Form, number: int, groups: dict[str, str]) -> tuple[int, ...]:
    preceding = range(number - 1, lines.start - 1, -1)[:_MAX_REPORT_LINES]
    own_source = form.source and fill(form.source, groups)
    if own_source and (prefixed := _prefixed(log, preceding, log.line(number).source + own_source)):
        return (*prefixed, number)
    report = _report_from(log, range(number, lines.stop), form) if form.until else (number,)
    if any(map(log.text, report[1:])):
        return report
    opening = _first(log, form.since and fill(form.since, groups), _beside(log, number, preceding))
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


def _merged(mentions: list[FailedTest]) -> Iterator[FailedTest]:
    """One entry for each report, and one for each named test that has none."""
    by_key: dict[tuple[str, str], list[FailedTest]] = defaultdict(list)
    for mention in mentions:
        by_key[mention.key].append(mention)
    has_final_list = {mention.form.runner for mention in mentions if mention.form.final}
    for (runner, _), same in by_key.items():
        if runner in has_final_list and not any(mention.form.final for mention in same):
            continue
        named = list({m.name: m for m in reversed(same) if m.form is same[0].form}.values())[::-1]
        reports = sorted((m for m in same if m.form.until or m.form.since), key=lambda m: m.line)
        reports = [m for m in reports if m.lines != (m.line,)] or reports[: len(named)]
        for test, report in zip_longest(sorted(named, key=lambda m: m.line), reports):
            test = test or named[0]
            if report and report.form is test.form:
                yield report
            else:
                yield _joined(test, report) if report else test


def _joined(named: FailedTest, report: FailedTest) -> FailedTest:
    place = {key: value for key, value in report.groups.items() if key != "test"}
    return replace(report, name=named.name, command=named.command, groups=named.groups | place)


def _innermost(log: Log, tests: list[FailedTest]) -> list[FailedTest]:
    """Drops a test that failed only because its subtest did."""
    tests = [test for test in tests if not _first(log, test.form.unless, test.lines)]
    parents = {test.name.rpartition("/")[0] for test in tests if test.form.runner == "go"}
    return [t for t in tests if t.name not in parents or _first(log, t.form.message, t.lines)]
