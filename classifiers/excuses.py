"""When a flaky or infra line really explains a failed step, and which other lines it explains with it."""

import re
from itertools import zip_longest

from classifiers.clues import Clue
from classifiers.mentions import FailedTest
from classifiers.models import Kind, Verdict
from classifiers.rule import Role
from classifiers.survey import Survey
from classifiers.wording import ABOUT_FETCHING, Sort

# A tool that gives up on a download stops at once. A build on a broken machine may stumble on for a while.
_MAX_DISTANCE = {Kind.NETWORK: 40}
_DEFAULT_MAX_DISTANCE = 150
# An error further above the excuse than this did not stop the step.
_LINES_ABOVE, _LINES_ABOVE_IF_KNOWN = 8, 100
_CHAIN_LINES = 6
_NEAREST_EXCUSES = 20

_RETRY = re.compile(r"(?i)\b(?:retrying|retry scheduled|will (?:be )?retr|trying again|falling back|fall ?back to)")
_NOT_FATAL = re.compile(r"Exception in thread [^\"]|(?:future|task): <")
_TARGET_FAILED = re.compile(r"make(?:\[\d+\])?: \*\*\* \[")
_REFUSAL = re.compile(r"(?:^|[\s\[(])40[134](?:$|[\s\]):,])")
_COMPARISON = re.compile(r"(?i)assert(?:ion)?(?:error|\b)|^\W*(?:expected|actual|received|got|want)\b ?:")
# Mistakes in code, whatever they say.
_BUG = re.compile(r"(?:Assertion|Type|Key|Value|Name|Attribute|Index|Syntax|Reference|NullPointer)(?:Error|Exception)")
# What tools say as they pass on the failure of the machine, or of a test.
_ABOUT_THE_MACHINE = re.compile(
    r"(?i)\bwrit(?:e|ing)\b|\bcreat|\bclosing\b|killed|signal|memory|\bspace\b|I/O|internal|broken pipe|\bgpu|\bcuda"
)
_ABOUT_TESTS = re.compile(
    r"(?i)(?:test|spec|suite|check)s?\b.{0,80}(?:fail|error|not pass)"
    r"|(?:fail|error)\w*\b.{0,80}(?:test|spec|suite|check)|^FAIL\s+\S+(?:\s+\(?[\d.]+ ?s\)?)?$"
)


def standing_excuses(clues: list[Clue], survey: Survey) -> list[Clue]:
    """The excuses among the clues, less those that the job recovered from, or may have."""
    excuses = [clue for clue in clues if clue.verdict.excuses and _stands(clue, survey)]
    if excuses and (_was_retried(excuses[-1], survey) or _beside_a_refusal(excuses[-1], survey)):
        return [clue for clue in excuses if clue.kind is not Kind.NETWORK]
    return excuses


def innermost(excuses: list[Clue]) -> list[Clue]:
    """Where a tool indents an error's cause under it, the cause is the line that says what happened."""
    return [
        excuse
        for excuse, following in zip_longest(excuses, excuses[1:])
        if not (following and following.line - excuse.line <= _CHAIN_LINES and _is_under(following, excuse))
    ]


def _is_under(cause: Clue, error: Clue) -> bool:
    is_one_rule = cause.hit is not None and error.hit is not None and cause.hit.rule is error.hit.rule
    return is_one_rule and _indent(cause) > 0 and _indent(cause) >= _indent(error)


def unexplained(clue: Clue, excuses: list[Clue], survey: Survey) -> bool:
    """Whether a line that is no excuse may be a failure of its own, which the excuses must then not hide."""
    if not _may_be_a_failure(clue, excuses[0], survey):
        return False
    nearest = sorted(excuses, key=lambda excuse: abs(excuse.line - clue.line))[:_NEAREST_EXCUSES]
    return not any(_follows_from(clue, excuse, survey) for excuse in nearest)


def _stands(excuse: Clue, survey: Survey) -> bool:
    if survey.is_aside(excuse.line) or survey.also_in_passing_run(excuse.text):
        return False
    if excuse.line == survey.step.exit_line:
        return True
    if excuse.line < survey.progress_at or _COMPARISON.search(excuse.text) or _was_survived(excuse, survey):
        return False
    return survey.distance(excuse.line) <= _MAX_DISTANCE.get(excuse.kind, _DEFAULT_MAX_DISTANCE)


def _was_survived(excuse: Clue, survey: Survey) -> bool:
    """A traceback of a thread or a task, or one that the program logged before it went on."""
    if not excuse.report.language:
        return False
    above, below = survey.log.line(excuse.report.lines[0] - 1), survey.sorts.get(excuse.report.lines[-1] + 1)
    return bool(_NOT_FATAL.match(above.text)) or (above.level == "error" and below is Sort.PLAIN)


def _was_retried(last_excuse: Clue, survey: Survey) -> bool:
    """A retry was announced, and the error did not come back."""
    following = range(last_excuse.line, survey.step.lines.stop)
    retry = next((line for line in following[:4] if _RETRY.search(survey.log.text(line))), None)
    after = range(retry + 1, following.stop)[:50] if retry else range(0)
    went_on = (line for line in after if not survey.is_aside(line))
    return any(survey.sorts.get(line) is Sort.PLAIN or line == survey.command_at for line in went_on)


def _beside_a_refusal(excuse: Clue, survey: Survey) -> bool:
    """One of several addresses timed out, but another is gone or forbidden, which no rerun mends."""
    nearby = range(max(excuse.line - _LINES_ABOVE_IF_KNOWN, survey.progress_at + 1), survey.step.lines.stop)
    texts = (survey.log.text(line) for line in nearby if line in survey.sorts and line not in survey.hits)
    return any("://" in text and _REFUSAL.search(text) for text in texts)


def _may_be_a_failure(clue: Clue, first_excuse: Clue, survey: Survey) -> bool:
    if _TARGET_FAILED.search(clue.text) and survey.progress_at < clue.line < first_excuse.line:
        return not survey.is_aside(clue.line)  # make reports a target only after its output
    is_crash_in_passing = clue.is_crash and clue.line not in survey.step.cleanup
    if clue.role is Role.WRAPPER or (survey.is_aside(clue.line) and not is_crash_in_passing):
        return False
    if clue.in_source or clue.role is Role.CAUSE or clue.kind in (Kind.BUILD, Kind.LINT, Kind.TEST):
        return True
    sort = survey.sorts.get(clue.line)
    error = clue.hit is not None or clue.report.language is not None or sort in (Sort.ERROR, Sort.DIAGNOSTIC)
    if clue.line > first_excuse.line:
        return error or (sort is Sort.COMPLAINT and survey.distance(clue.line) == 0 and not _indent(clue))
    reach = _LINES_ABOVE_IF_KNOWN if clue.verdict is Verdict.LEGIT else _LINES_ABOVE
    near = survey.distance(clue.line) - survey.distance(first_excuse.line) <= reach
    return error and clue.line > survey.progress_at and (near or bool(_BUG.search(clue.text)))


def _follows_from(clue: Clue, excuse: Clue, survey: Survey) -> bool:
    if _TARGET_FAILED.search(clue.text):
        return clue.line > excuse.line
    if excuse.text.strip() in clue.text or (excuse.test and sums_up_tests(clue, excuse.test)):
        return True
    if (clue.role is Role.CAUSE and clue.verdict is Verdict.LEGIT) or _BUG.search(clue.text):
        return False
    if excuse.report.language and not clue.hit and clue.line == excuse.report.lines[0] - 1:
        return True  # what a program logs with the exception that it caught
    located = clue.in_source or survey.sorts.get(clue.line) is Sort.DIAGNOSTIC
    if excuse.kind is Kind.MACHINE and _is_symptom(clue, excuse, located):
        return True
    if located or clue.kind in (Kind.LINT, Kind.TEST):
        return False
    return bool(ABOUT_FETCHING.search(clue.text)) or (clue.verdict is Verdict.UNKNOWN and _is_one_message(clue, excuse))


def _is_symptom(clue: Clue, fault: Clue, located: bool) -> bool:
    """A broken machine makes any tool fail, in any words, but it does not put mistakes into source files."""
    if _ABOUT_THE_MACHINE.search(clue.text) or (clue.hit and clue.verdict is Verdict.UNKNOWN):
        return True
    return not located and (clue.line > fault.line or _is_one_message(clue, fault))


def sums_up_tests(clue: Clue, test: FailedTest) -> bool:
    return not clue.in_source and (
        test.groups.get("test", test.name) in clue.text or bool(_ABOUT_TESTS.search(clue.text))
    )


def _is_one_message(clue: Clue, excuse: Clue) -> bool:
    """One is indented just under the other, as with `error: ...`, `Caused by:` and the cause."""
    upper, lower = sorted((clue, excuse), key=lambda each: each.line)
    return lower.line - upper.line <= 3 and _indent(lower) > _indent(upper)


def _indent(clue: Clue) -> int:
    return len(clue.text) - len(clue.text.lstrip())
