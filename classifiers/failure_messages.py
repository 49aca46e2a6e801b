"""Reads a failed test's lines, to say why it failed."""

import re
from dataclasses import replace
from itertools import takewhile

from classifiers.clues import Clue, clue_of, clues_among, is_comparison, one_line
from classifiers.mentions import FailedTest, mocha_title_lines, running_at
from classifiers.models import Kind, Verdict
from classifiers.ranking import ranked
from classifiers.readers.cpp_tests import CPP
from classifiers.readers.exception_chains import PYTHON
from classifiers.readers.pytest_reports import read_one_line, read_section, read_summary
from classifiers.readers.report import Anchor, Numbered, Report, numbers
from classifiers.readers.stack_traces import error_type_in, frames_in, is_stack, marked_statement
from classifiers.readers.tracebacks import read_traceback
from classifiers.rule import Role
from classifiers.survey import Survey
from classifiers.wording import ABOUT_FETCHING, Sort, sort_of

_CAPTURED = re.compile(r"^-+ (?:Captured |>> begin captured)|^Std(?:out|err):$")
# Stack frames and source listings change with every edit, so they are no part of a message.
_TRACE = re.compile(
    r"(?i:^\s*stack ?(?:back)?(?:trace)?:)|\.\w+:\d+:(?:\d+$|in )|^\s*\d+\||FAILED|^\s*(?:# \S+:\d|note: )|^\W{20,}$"
)
# The test only saw its child or its server fail. What that printed tells two such failures apart.
_ABOUT_ANOTHER_PROCESS = re.compile(
    r"return_?code|exit_?code|status_code|Connection\w*Error|Disconnected|BrokenPipe|EOFError|\b50\d Server Error"
)
# Lines under the message that tell two failures of one test apart: the values, or the text of a panic.
_MORE_LINES = 6
# At most this many lines stand between what a dying test printed and its runner's report.
_HEADING_LINES = 40
# Of what a test printed, this much at each end is read for its wording. Rules see all of it.
_PRINTED_LINES = 150


def explain(test: FailedTest, survey: Survey, outside: list[Clue]) -> Clue:
    """A failed test is a real failure, unless what it died of is itself an excuse."""
    rows = [(line, survey.log.text(line)) for line in test.lines]
    own = list(takewhile(lambda row: not _CAPTURED.match(row[1]), rows))
    if test.form.chatty:
        first, *rest = _printed_failures(test, survey)
    else:
        told = (clue_of(survey, report) for report in _reports(test, own, survey))
        first, *rest = sorted(told, key=lambda clue: bool(ABOUT_FETCHING.search(clue.text)))
    if cause := _cause(test, first, numbers(rows[len(own) :]), survey, outside):
        frames = (*cause.report.frames, *first.report.frames)
        first = replace(cause, report=replace(cause.report, frames=frames), consequences=(cause,))
    elif _ABOUT_ANOTHER_PROCESS.search(" ".join(first.report.gist)):
        rest += _own_tracebacks(numbers(rows[len(own) :]), survey)[:1]
    if first.verdict.excuses and not _died_of(first, rest, test, own, survey):
        first = replace(first, hit=None, verdict=Verdict.LEGIT)
    verdict = first.verdict if first.verdict.excuses else Verdict.LEGIT
    return replace(first, test=test, verdict=verdict, generic=_says_too_little(first, test), peers=tuple(rest))


def _own_tracebacks(captured: tuple[int, ...], survey: Survey) -> list[Clue]:
    said = _clues_in(captured, survey)
    return [c for c in said if c.report.language and not c.verdict.excuses and survey.checkout.own_frame(c.frames)]


def _says_too_little(clue: Clue, test: FailedTest) -> bool:
    """The runner only named the test, or cut its message short."""
    if clue.line != test.line or clue.report.frames:
        return False
    return test.groups["message"].endswith("...") if "message" in test.groups else not clue.hit


def _reports(test: FailedTest, rows: list[Numbered], survey: Survey) -> list[Report]:
    """Never empty."""
    bounds = range(rows[0][0], rows[-1][0] + 1)
    if test.form.language == PYTHON:
        return _python_reports(test, rows, survey, bounds) or [_unstructured(test, rows, survey)]
    line = _message_line(test, rows, survey)
    if checks := [report for report in survey.reports_among(numbers(rows), bounds) if report.language == CPP]:
        return checks
    # The runner's heading may sound like an error too, but the stack is the message's.
    reports = survey.reports_among((number for number, _ in rows if number != test.line or number == line), bounds)
    traced = [report for report in reports if report.language and (_is_fatal(report) or line in report.lines)]
    return traced[:1] or [_unstructured(test, rows, survey)]


def _is_fatal(report: Report) -> bool:
    """It fails whichever test it strikes in."""
    return report.crash or report.error_type == "data race"


def _python_reports(test: FailedTest, rows: list[Numbered], survey: Survey, bounds: range) -> list[Report]:
    if len(rows) == 1:
        number, text = rows[0]
        message = test.groups.get("message")
        if report := read_one_line(number, text):
            return [report]
        return [read_summary(number, message)] if message else []
    if test.form.runner != "unittest" and (section := read_section(rows)):
        return [section]
    reports: list[Report] = []
    for number, text in rows:
        if "Traceback (most" in text and not any(number in report.lines for report in reports):
            reports += filter(None, [read_traceback(Anchor(survey.log, number, bounds), to_the_end=True)])
    # A group only holds the exceptions that follow it.
    return [report for report in reports if not (report.error_type or "").endswith("ExceptionGroup")] or reports


def _unstructured(test: FailedTest, rows: list[Numbered], survey: Survey) -> Report:
    """A message in the runner's own form, the lines under it, and any stack after them."""
    line = _message_line(test, rows, survey)
    following = [(number, text) for number, text in rows if number > line and text.strip()]
    more = list(takewhile(lambda row: not _is_trace(row[1]), following[:_MORE_LINES]))
    language, frames = frames_in(following)
    if own := survey.checkout.own_frame(frames):
        frames = tuple(replace(f, statement=marked_statement(rows)) if f is own else f for f in frames)
    text = survey.log.text(line)
    gist = (test.groups.get("message", text) if line == test.line else text, *(text for _, text in more))
    language = test.form.language or language
    # Nothing says where the message ends, so a rule may find the cause further down.
    causes = tuple(number for number, _ in following[len(more) :] if number in survey.hits)
    return Report((line, *numbers(more)), numbers(rows), gist, error_type_in(text), frames, causes, language)


def _is_trace(text: str) -> bool:
    return sort_of(text) is Sort.QUOTE or is_stack(text) or bool(_TRACE.search(text))


def _message_line(test: FailedTest, rows: list[Numbered], survey: Survey) -> int:
    title = mocha_title_lines(survey.log, test.line) if test.form.runner == "mocha" else range(0)
    body = [(n, text) for n, text in rows if n != test.line and n not in title and any(map(str.isalnum, text))]
    marked = (number for number, text in body if test.form.message and re.search(test.form.message, text))
    return next(marked, body[0][0] if body else test.line)


def _printed_failures(test: FailedTest, survey: Survey) -> list[Clue]:
    """The runner only passes on what the test printed. The likeliest error first, then any crash after it."""
    printed = tuple(line for line in test.lines if line != test.line)
    vague = (Sort.WARNING, Sort.CONSEQUENCE, *([Sort.COMPLAINT] if "crashed" in test.groups else []))
    clues = [clue for clue in _clues_in(printed, survey) if clue.hit or survey.sort(clue.line) not in vague]
    marked = [clue for clue in clues if test.form.message and re.search(test.form.message, clue.text)]
    if marked:
        return marked[:1]
    if not clues:
        ending = clue_of(survey, one_line(test.line, survey.log.text(test.line)))
        running = running_at(survey.log, survey.step.lines, printed[-1]) if printed else None
        gist = (test.groups.get("ending", ending.text), *([running.name] if running else []))
        return [replace(ending, report=replace(ending.report, gist=gist, lines=test.lines, crash=bool(running)))]
    first = ranked(clues, survey).best
    return [first, *(clue for clue in clues if clue.line > first.line and _is_another(clue, first))]


def _is_another(clue: Clue, first: Clue) -> bool:
    is_specific = bool(clue.frames) or (clue.role is Role.CAUSE and first.verdict.excuses)
    return is_specific and not clue.generic and not clue.verdict.excuses


def _clues_in(lines: tuple[int, ...], survey: Survey) -> list[Clue]:
    if not lines:
        return []
    read = sorted({*lines[:_PRINTED_LINES], *lines[-_PRINTED_LINES:], *(n for n in lines if n in survey.hits)})
    clues = clues_among(survey, read, survey.reports_among(read, range(lines[0], lines[-1] + 1)))
    return [clue for clue in clues if clue.line not in survey.passing or clue.is_crash]


def _needs_a_cause(clue: Clue) -> bool:
    """It only passes on another failure, or is a symptom that many faults share."""
    if not clue.hit or clue.verdict.excuses or (is_comparison(clue.report) and clue.role is not Role.WRAPPER):
        return False
    return clue.role is Role.WRAPPER or clue.hit.rule.generic or clue.verdict is Verdict.UNKNOWN


def _cause(test: FailedTest, own: Clue, captured: tuple[int, ...], survey: Survey, outside: list[Clue]) -> Clue | None:
    """The last error that the test printed, whether the runner captured it or not."""
    if own.report.error_type == "signal" or (test.form.language == CPP and test.lines == (test.line,)):
        return _last_words(test, survey, outside)
    if not _needs_a_cause(own):
        return None
    if crash := next((clue for clue in outside if _struck_in(clue, test)), None):
        return crash
    said = _clues_in(captured, survey) or _printed_while_running(test, survey, outside)
    errors = [clue for clue in said if clue.role is not Role.WRAPPER and survey.sort(clue.line) is Sort.ERROR]
    if own.role is not Role.WRAPPER:
        errors = [clue for clue in errors if clue.role is Role.CAUSE and not (clue.hit and clue.hit.rule.generic)]
        errors = [clue for clue in errors if clue.kind is Kind.MACHINE or not clue.verdict.excuses]
    real = [clue for clue in errors if clue.in_source or (clue.role is Role.CAUSE and not clue.verdict.excuses)]
    return next(iter(real or errors[-1:]), None)


def _struck_in(clue: Clue, test: FailedTest) -> bool:
    name = re.findall(r"\w+", test.name.partition("[")[0])[-1:]
    is_fatal = clue.is_crash or _is_fatal(clue.report)
    return is_fatal and any([(frame.function or "").rpartition(".")[2]] == name for frame in clue.frames)


def _last_words(test: FailedTest, survey: Survey, outside: list[Clue]) -> Clue | None:
    """C++ runners may name a test only afterwards: in brief mode, or once they have caught its signal."""
    since = max([other.line for other in survey.failed.tests if other.line < test.line] + [test.line - _HEADING_LINES])
    said = (clue for clue in outside if since < clue.line < test.line)
    return next((clue for clue in said if clue.is_crash or clue.report.language == CPP), None)


def _printed_while_running(test: FailedTest, survey: Survey, outside: list[Clue]) -> list[Clue]:
    """Without a line that names the test, nothing says whose output it is, unless no other test failed."""
    above = range(test.lines[0] - 1, survey.step.lines.start - 1, -1)[: 10 * _PRINTED_LINES]
    start = next((line for line in above if survey.log.text(line).startswith(test.name)), None)
    if start is None:
        near = [clue for clue in outside if clue.line in above[:50] and clue.kind is Kind.MACHINE]
        return near if len(survey.failed.tests) == 1 else []
    following = range(start + 1, test.lines[0])
    end = next((n for n in following if re.match(r"FAILED|ERROR$|\S+::\S", survey.log.text(n))), following.stop)
    return [clue for clue in outside if start <= clue.line < end]


def _died_of(excuse: Clue, rest: list[Clue], test: FailedTest, rows: list[Numbered], survey: Survey) -> bool:
    # A test that needs what the job was never given may simply be in the wrong job.
    if rest or (excuse.hit and excuse.hit.rule.kind is Kind.SETUP) or any("mock.py" in text for _, text in rows):
        return False
    if test.form.language == PYTHON:
        return True
    # Where output and failure are mixed, the excuse must be the last error.
    told = [(n, text.replace(test.groups.get("test", test.name), "")) for n, text in rows if n != test.line]
    if is_comparison(
        Report((), (), tuple(text for n, text in told if survey.sort(n) is not Sort.DETAIL or n not in survey.hits))
    ):
        return False
    return not any(_is_a_further_error(n, text, test, survey) for n, text in told if n > excuse.line)


def _is_a_further_error(number: int, text: str, test: FailedTest, survey: Survey) -> bool:
    if hit := survey.hits.get(number):
        return hit.is_evidence and not hit.rule.verdict.excuses
    went_on = test.form.chatty and sort_of(text) is Sort.PLAIN
    return went_on or sort_of(text) is Sort.ERROR or bool(test.form.message and re.search(test.form.message, text))
