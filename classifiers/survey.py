"""Everything that is known about the lines of one failed step."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from classifiers.baseline import Baseline
from classifiers.failed_tests import FailedTests, find_failed_tests
from classifiers.hits import Hit, find_hits
from classifiers.log import Log
from classifiers.models import Kind
from classifiers.passing_output import passing_output
from classifiers.paths import Checkout
from classifiers.readers.dispatch import read_reports
from classifiers.readers.report import Report
from classifiers.rule import Role
from classifiers.ruleset import RuleSet
from classifiers.steps import Step
from classifiers.wording import CARRIES_ON, TEST_PASSED, TIDYING, TROUBLE, Sort, innocent_sort, sort_of

# Rules see the whole step. Its wording is weighed only this close to the end, as a failure ends a step.
TAIL_LINES = 1500


@dataclass
class Survey:
    log: Log
    step: Step
    checkout: Checkout
    baseline: Baseline | None
    failed: FailedTests
    hits: dict[int, Hit]
    # A line where rules matched more than can be kept.
    overflow_at: int | None
    # The step's last lines, the very last first, without its clean-up.
    sorts: dict[int, Sort] = field(default_factory=dict)
    # Those outside the failed tests.
    reports: list[Report] = field(default_factory=list)
    # Lines that failed nothing: a passing test's, a tolerated command's, an error that the script then got past.
    passing: set[int] = field(default_factory=set)
    # The last line on which a test passed, the script ran its next command, or anything succeeded.
    test_passed_at: int = 0
    command_at: int = 0
    progress_at: int = 0
    distances: dict[int, int] = field(default_factory=dict)

    def distance(self, line: int) -> int:
        """How many ordinary lines follow. Errors, their details and the clean-up do not count."""
        if line in self.distances or not self.distances:
            return self.distances.get(line, 0)
        earliest = next(reversed(self.distances))
        return self.distances[earliest] + max(earliest - line, 0)

    @cached_property
    def tests_end(self) -> int:
        """Where the runners' account of the failed tests ends."""
        return max({*self.failed.lines, *self.failed.tallies} - self.passing, default=0)

    def is_aside(self, line: int) -> bool:
        return line in self.passing or line in self.step.cleanup

    def also_in_passing_run(self, text: str) -> bool:
        return self.baseline is not None and self.baseline.has(text)

    def sort(self, number: int) -> Sort:
        if number in self.sorts:
            return self.sorts[number]
        if hit := self.hits.get(number):
            return {Role.NOISE: Sort.DETAIL, Role.WRAPPER: Sort.CONSEQUENCE}.get(hit.rule.role, Sort.ERROR)
        line = self.log.line(number)
        sort = sort_of(line.text)
        if line.level == "error" and sort not in (Sort.BLANK, Sort.CONSEQUENCE):
            return Sort.ERROR
        return Sort.PLAIN if line.level == "info" and sort is Sort.COMPLAINT else sort

    def reports_among(self, lines: Iterable[int], bounds: range) -> list[Report]:
        return list(read_reports(self.log, (line for line in lines if self.sort(line) in TROUBLE), bounds))


def survey_step(log: Log, step: Step, checkout: Checkout, rules: RuleSet, baseline: Baseline | None) -> Survey:
    hits = find_hits(log, step.lines, rules, wanted=lambda hit: hit.rule.custom or not innocent_sort(hit.text))
    failed = find_failed_tests(log, step.lines, stop=step.cleanup.start or step.exit_line)
    survey = Survey(log, step, checkout, baseline, failed, hits.by_line, hits.overflow_at)
    tail = _tail(step)
    survey.sorts = {line: survey.sort(line) for line in tail}
    survey.reports = survey.reports_among({*tail, *survey.hits} - failed.lines, step.lines)
    survey.passing = passing_output(log, tail[::-1]).union(_got_past(survey), _ignored(survey))
    _measure(survey)
    return survey


def _tail(step: Step) -> list[int]:
    lines = range(step.lines.start, step.cleanup.start) if step.cleanup else step.lines
    after = range(step.cleanup.stop, step.lines.stop) if step.cleanup else range(0)
    return [*after[-TAIL_LINES:][::-1], *lines[-TAIL_LINES:][::-1]]


def _ignored(survey: Survey) -> Iterator[int]:
    """Python prints what a destructor or an exit handler raises, and goes on."""
    for report in survey.reports:
        if "Exception ignored " in survey.log.text(report.lines[0] - 1):
            yield from report.lines


def _got_past(survey: Survey) -> Iterator[int]:
    """Errors right after which the script says how it carries on. None that has a place in the project's code."""
    report_ending_at = {report.lines[-1]: report for report in survey.reports}
    for line, sort in survey.sorts.items():
        is_remark = sort in (Sort.PLAIN, Sort.DETAIL, Sort.WARNING, Sort.COMPLAINT, Sort.CONSEQUENCE)
        text = survey.log.text(line)
        if not (is_remark and not text[:1].isspace() and (said := CARRIES_ON.search(text))):
            continue
        error = next(survey.log.beside(line, range(line - 1, line - 4, -1)), (0, ""))[0]
        report, hit = report_ending_at.get(error), survey.hits.get(error)
        is_located = survey.checkout.own_frame(report.frames) if report else hit and "path" in hit.facts
        if not is_located and (not said["skips"] or (hit and hit.rule.kind in (Kind.SETUP, Kind.DEPENDENCY))):
            yield from report.lines if report else [error]


def _measure(survey: Survey) -> None:
    """A line of a report is never work that went on, whatever it looks like."""
    reported = {line for report in survey.reports for line in report.lines}
    reported.update(line for test in survey.failed.tests if not test.form.chatty for line in test.lines)
    distance = 0
    for line, sort in survey.sorts.items():
        survey.distances[line] = distance
        if line in reported or line in survey.passing:
            continue
        distance += sort in (Sort.PLAIN, Sort.SUCCESS, Sort.COMMAND, Sort.WARNING)
        if sort is Sort.SUCCESS:
            survey.progress_at = survey.progress_at or line
            if TEST_PASSED.search(survey.log.text(line)):
                survey.test_passed_at = survey.test_passed_at or line
        elif sort is Sort.COMMAND and not TIDYING.search(survey.log.text(line)):
            survey.progress_at, survey.command_at = survey.progress_at or line, survey.command_at or line
