"""Finds the tests that failed in a step: each once, and none that then passed on a retry."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise, zip_longest

from classifiers.cleaning import clean
from classifiers.log import Log, clip
from classifiers.mentions import MAX_MENTIONS, FailedTest, entries, first_match, read_mentions
from classifiers.runners import FAILURE_MARKS, FORMS, RETRIES, RUNS, STOPS, TALLIES, Form, Retry, Stop
from classifiers.scanner import Scanner

MAX_TESTS = 3000

_Sought = Form | Retry | Stop | str
_Sighted = dict[_Sought, list[int]]
_FREE_FORMS = [form for form in FORMS if not form.after]
_HEADED_FORMS = [form for form in FORMS if form.after]
_OF_WHOLE_RUNS = [*TALLIES, *FAILURE_MARKS, *chain(*RUNS.values())]
_SOUGHT: list[_Sought] = [*_FREE_FORMS, *_HEADED_FORMS, *RETRIES, *STOPS, *_OF_WHOLE_RUNS]
_PATTERNS = [each if isinstance(each, str) else getattr(each, "after", None) or each.pattern for each in _SOUGHT]
_SCANNER = Scanner(_PATTERNS)


@dataclass
class FailedTests:
    tests: list[FailedTest] = field(default_factory=list)
    # Every line that names one of them or tells of its failure, and those of tests that then passed on a retry.
    lines: set[int] = field(default_factory=set)
    # A line showing that more tests failed than these.
    more_at: int | None = None
    # The lines on which runners count their failures.
    tallies: list[int] = field(default_factory=list)
    stop_reason: str | None = None
    run_starts: list[int] = field(default_factory=list)
    # Tests that are whole programs, as CTest's are, whether or not they are among `tests`.
    programs: list[FailedTest] = field(default_factory=list)


def find_failed_tests(log: Log, lines: range, stop: int | None = None) -> FailedTests:
    """No report that starts above `stop` runs on into it."""
    sighted, too_many_at = _sight(log, lines)
    mentions = [test for form in FORMS for test in read_mentions(log, lines, form, sighted[form])]
    mentions = [replace(m, lines=tuple(n for n in m.lines if not m.line < (stop or 0) <= n)) for m in mentions]
    retried = _retried(log, lines, sighted, mentions)
    starts = sorted(number for start, _ in RUNS.values() for number in sighted[start])
    runs = _by_run([test for test in mentions if test not in retried], sighted)
    merged = (test for run in runs for test in _merged(_with_one_line_reports(log, run)))
    found = _innermost(log, sorted(merged, key=lambda test: test.line))
    tests, drivers = _without_drivers(log, found[:MAX_TESTS])
    told = {test.line for test in mentions}.union(*(t.lines for t in (*mentions, *found) if t.key not in drivers))
    tallies = [(_count(log, tally, number), number) for tally in TALLIES for number in sighted[tally]]
    count, counted_at = max(tallies, default=(0, 0))
    if count > len(found) + len({test.key for test in retried}) or len(found) > MAX_TESTS:
        too_many_at = counted_at or found[-1].line
    counted, programs = [number for _, number in tallies], [test for test in found if test.form.chatty]
    more_at = too_many_at or _unreported_mark(sighted, [*counted, *(test.line for test in mentions)])
    return FailedTests(tests, told, more_at, counted, _stop_reason(sighted), starts, programs)


def _by_run(mentions: list[FailedTest], sighted: _Sighted) -> Iterable[list[FailedTest]]:
    """A step may run a test twice, as under two configurations, and it may fail differently each time."""
    runs: dict[tuple[str, int], list[FailedTest]] = defaultdict(list)
    starts = {runner: _separate_starts(sighted[start], sighted[end]) for runner, (start, end) in RUNS.items()}
    for test in mentions:
        runs[test.form.runner, bisect(starts.get(test.form.runner, []), test.line)].append(test)
    return runs.values()


def _separate_starts(starts: list[int], ends: list[int]) -> list[int]:
    """A run that starts before the last one ended, as another rank's does, is mixed with it and counts as the same."""
    return [start for last, start in pairwise(starts) if bisect(ends, last) < bisect(ends, start)]


def _sight(log: Log, lines: range) -> tuple[_Sighted, int | None]:
    """The lines that each pattern matches, and the line at which there were too many."""
    sighted: _Sighted = defaultdict(list)
    for number, sought in _matching_lines(log, lines):
        if len(sighted[sought]) >= MAX_MENTIONS:
            return sighted, number
        sighted[sought].append(number)
    return sighted, None


def _matching_lines(log: Log, lines: range) -> Iterator[tuple[int, _Sought]]:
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


def _unreported_mark(sighted: _Sighted, reported: list[int]) -> int | None:
    """A runner that shows only an `F` names the test at its end, which a stopped job never reaches."""
    last = max((number for mark in FAILURE_MARKS for number in sighted[mark]), default=0)
    return last if last > max(reported, default=0) else None


def _stop_reason(sighted: _Sighted) -> str | None:
    is_unfinished = any(sighted[start][-1:] > sighted[end][-1:] for start, end in RUNS.values())
    reasons = (stop.reason for stop in STOPS if sighted[stop])
    return next(reasons, "The run ended before its summary" if is_unfinished else None)


def _retried(log: Log, lines: range, sighted: _Sighted, mentions: list[FailedTest]) -> set[FailedTest]:
    """Only the runner's own word counts: the same name may pass in another configuration."""
    passed_at = {
        (retry.runner, found["test"]): number
        for retry in RETRIES
        for number in entries(log, lines, retry, sighted[retry])
        for found in re.finditer(retry.each or retry.pattern, log.text(number))
    }
    # A report's heading may name a test more briefly. It goes too, unless it could be that of another test.
    named = [test for test in mentions if test.line < passed_at.get((test.form.runner, test.name), 0)]
    spellings, names = {(test.key, test.form) for test in named}, {test.name for test in named}
    shared = {test.key for test in mentions if (test.key, test.form) in spellings and test.name not in names}
    until = {test.key: passed_at[test.form.runner, test.name] for test in named if test.key not in shared}
    final = {test.key for test in mentions if test.form.final}
    with_a_final_list = {runner for runner, _ in final}
    retried = set(named) | {
        test
        for test in mentions
        if test.line < until.get(test.key, 0) or (test.form.runner in with_a_final_list and test.key not in final)
    }
    # The cases that failed inside a program that was run again.
    printed = {line for test in retried if test.form.chatty for line in test.lines}
    return retried | {test for test in mentions if test.line in printed}


def _with_one_line_reports(log: Log, mentions: list[FailedTest]) -> list[FailedTest]:
    """`pytest --tb=line` prints a line for each failure, with no name, in the order of its summary."""
    unnamed = [test for test in mentions if test.form.unnamed]
    named = [test for test in mentions if not test.form.unnamed]
    of_pytest = [test for test in named if test.form.runner == "pytest" and "ERROR" not in log.text(test.line)]
    if not unnamed or any(len(test.lines) > 1 for test in of_pytest):
        return named
    summary = [test for test in named if log.text(test.line).startswith("FAILED ") and test.line > unnamed[0].line]
    if len(summary) != len(unnamed):
        return named
    told = dict(zip(summary, unnamed, strict=True))
    return [replace(test, line=told[test].line, lines=told[test].lines) if test in told else test for test in named]


def _without_drivers(log: Log, tests: list[FailedTest]) -> tuple[list[FailedTest], set[tuple[str, str]]]:
    """A CTest test whose output names the cases that failed is not one more failure, unless it then crashed."""
    inner = {line for test in tests if not test.form.chatty for line in (test.line, *test.lines)}
    kept, drivers = [], set()
    for test in tests:
        if not (test.form.chatty and (cases := inner.intersection(test.lines))):
            kept.append(test)
            continue
        drivers.add(test.key)
        if "crashed" in test.groups and not first_match(log, r"\bSIG[A-Z]{3}", cases):
            last = max(cases)
            kept.append(replace(test, lines=(test.line, *(n for n in test.lines if n > last and n != test.line))))
    return kept, drivers


def _merged(mentions: list[FailedTest]) -> Iterator[FailedTest]:
    """One entry for each report, and one for each named test that has none."""
    by_key: dict[tuple[str, str], list[FailedTest]] = defaultdict(list)
    for mention in mentions:
        by_key[mention.key].append(mention)
    for same in by_key.values():
        first_form = (m for m in reversed(same) if m.form is same[0].form)
        named = list({(m.name, m.groups.get("message")): m for m in first_form}.values())[::-1]
        reports = sorted((m for m in same if m.form.until or m.form.since), key=lambda m: m.line)
        reports = [m for m in reports if m.lines != (m.line,) or m.form.complete] or reports[: len(named)]
        for test, report in zip_longest(sorted(named, key=lambda m: m.line), reports):
            test = test or named[0]
            if report and report.form is test.form:
                yield report
            else:
                yield _joined(test, report) if report else test


def _joined(named: FailedTest, report: FailedTest) -> FailedTest:
    place = {key: value for key, value in report.groups.items() if key != "test"}
    return replace(report, name=named.name, groups=named.groups | place)


def _innermost(log: Log, tests: list[FailedTest]) -> list[FailedTest]:
    """Drops a test that failed only because its subtest did."""
    tests = [test for test in tests if not first_match(log, test.form.unless, test.lines)]
    parents = {test.name.rpartition("/")[0] for test in tests if test.form.runner == "go"}
    return [t for t in tests if t.name not in parents or first_match(log, t.form.message, t.lines)]
