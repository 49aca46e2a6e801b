"""A report, or a single line, that may be a job's failure."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from classifiers.hits import Hit
from classifiers.mentions import FailedTest
from classifiers.models import Kind, Verdict
from classifiers.readers.report import Frame, Report
from classifiers.rule import Role
from classifiers.survey import Survey
from classifiers.wording import ABOUT_FETCHING, ASSERTION, TROUBLE, Sort

# CMake and autoconf compile programs that are meant to fail, to see what the system has.
_FEATURE_CHECK = re.compile(r"CMakeScratch|CMakeTmp|\bconftest\.c")
_IO_ERROR = re.compile(r"(?i)http|url|connection|time(?:d)?out|socket|ssl|OSError|IOError|FileNotFound|Incomplete")


@dataclass(frozen=True, eq=False)
class Clue:
    line: int
    text: str
    report: Report
    verdict: Verdict = Verdict.UNKNOWN
    hit: Hit | None = None
    test: FailedTest | None = None
    # For a clue that no rule or test names.
    title: str = "An error that no rule knows"
    generic: bool = False
    # The same error in other places or tests. They are part of its signature.
    peers: tuple["Clue", ...] = ()
    # What failed only because of it.
    consequences: tuple["Clue", ...] = ()

    @property
    def role(self) -> Role | None:
        return self.hit.rule.role if self.hit else None

    @property
    def kind(self) -> Kind:
        """A failed test is a test failure, unless the network or the machine failed it."""
        if self.test and not self.verdict.excuses:
            return Kind.TEST
        return self.hit.rule.kind if self.hit else Kind.RUNTIME if self.report.language else Kind.OTHER

    @property
    def frames(self) -> tuple[Frame, ...]:
        """The report's, or else the place that the rule or the test runner gives."""
        places = (self.hit.facts if self.hit else {}, self.test.groups if self.test else {})
        return (*self.report.frames, *(Frame.of(place) for place in places if "path" in place))

    @property
    def in_source(self) -> bool:
        """A compiler's or linter's error at a place in a file. Those are rarely printed for show."""
        if self.kind not in (Kind.BUILD, Kind.LINT) or self.role is Role.WRAPPER or not self.frames:
            return False
        return not _FEATURE_CHECK.search(self.frames[0].path)

    @property
    def is_crash(self) -> bool:
        family = self.hit.rule.id.partition("/")[0] if self.hit else None
        return self.report.crash or family == "sanitizer" or (family == "crash" and not self.report.error_type)


def one_line(number: int, text: str) -> Report:
    return Report((number,), (number,), (text,))


def line_clue(survey: Survey, number: int, title: str) -> Clue:
    """For a line that tells little."""
    text = survey.log.text(number)
    return Clue(number, text, one_line(number, text), title=title, generic=True)


def clues_among(survey: Survey, lines: Iterable[int], reports: list[Report]) -> Iterator[Clue]:
    """One for each report, and one for each other line that a rule matches or that sounds like trouble."""
    reported = {line for report in reports for line in report.lines}
    alone = (line for line in lines if line not in reported and survey.sort(line) in TROUBLE)
    for report in sorted([*reports, *(one_line(line, _text(survey, line)) for line in alone)], key=lambda r: r.line):
        if (hit := survey.hits.get(report.line)) is None or hit.rule.role is not Role.NOISE:
            yield clue_of(survey, report)


def clue_of(survey: Survey, report: Report) -> Clue:
    """A clean-up that fails on the network or the machine must not hide the mistake that came before it."""
    clue, earlier = _own_clue(survey, report), report.interrupted
    is_secondary = clue.verdict.excuses or _IO_ERROR.search(report.error_type or "") or "previous error" in clue.text
    while earlier and is_secondary:
        if survey.checkout.own_frame(earlier.frames) and not _IO_ERROR.search(earlier.error_type or ""):
            return mistake if not (mistake := _own_clue(survey, earlier)).verdict.excuses else clue
        earlier = earlier.interrupted
    return clue


def _own_clue(survey: Survey, report: Report) -> Clue:
    """Rules see only a report's message, and never the source or the stack that it quotes."""
    if hit := _best_hit(survey, report):
        line, wrapper = hit.line if hit.rule.role is Role.CAUSE else report.line, hit.rule.role is Role.WRAPPER
        verdict = Verdict.UNKNOWN if wrapper and hit.rule.verdict.excuses else hit.rule.verdict
        return Clue(line, _text(survey, line), report, verdict, hit, generic=wrapper)
    text = survey.log.text(report.line)
    if report.error_type in ("KeyboardInterrupt", "SystemExit"):
        return Clue(report.line, text, report, title="The program was stopped", generic=True)
    if report.language or report.crash:
        verdict = Verdict.UNKNOWN if ABOUT_FETCHING.search(text) else Verdict.LEGIT
        return Clue(report.line, text, report, verdict, title="A crash" if report.crash else "An uncaught exception")
    if survey.sort(report.line) in (Sort.ERROR, Sort.DIAGNOSTIC):
        return Clue(report.line, text, report)
    return Clue(report.line, text, report, title="The most likely line", generic=True)


def is_comparison(report: Report) -> bool:
    """A test's own check failed. Whatever error it quotes is only a value."""
    return bool(ASSERTION.search(report.error_type or "\n".join(report.gist)))


def _best_hit(survey: Survey, report: Report) -> Hit | None:
    matched = (survey.hits.get(line) for line in (*report.message, *report.causes))
    hits = [hit for hit in (found and found.in_language(report.language) for found in matched) if hit]
    if len(report.lines) > 1 and is_comparison(report):
        hits = [hit for hit in hits if not _is_quoted(hit, report)]
    wrapper = next((hit for hit in hits if hit.rule.role is Role.WRAPPER and hit.line == report.line), None)
    evidence = (hit for hit in hits if hit.is_evidence and (hit.rule.role is Role.CAUSE or not wrapper))
    return min(evidence, key=lambda hit: _precedence(hit, report), default=wrapper)


def _is_quoted(hit: Hit, report: Report) -> bool:
    if hit.rule.verdict.excuses or hit.rule.kind is Kind.NETWORK:
        return True
    return hit.line != report.line and hit.rule.kind is not Kind.TEST


def _precedence(hit: Hit, report: Report) -> tuple[bool, ...]:
    rule = hit.rule
    return rule.role is not Role.CAUSE, rule.verdict.excuses, hit.line in report.causes, hit.line != report.line


def _text(survey: Survey, line: int) -> str:
    """A long line is shortened around what a rule matched."""
    return survey.hits[line].text if line in survey.hits else survey.log.text(line)
