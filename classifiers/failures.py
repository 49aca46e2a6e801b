"""Reduces the clues of a failed step to its independent failures."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import PurePath

from classifiers.clues import Clue, clues_among, line_clue
from classifiers.excuses import innermost, standing_excuses, sums_up_tests, unexplained
from classifiers.failure_messages import explain
from classifiers.folding import fold_followers, folded, taken_down
from classifiers.mentions import running_at
from classifiers.models import Kind, Verdict
from classifiers.ranking import Ranking, ranked
from classifiers.readers.cpp_tests import CPP
from classifiers.readers.exception_chains import PYTHON
from classifiers.rule import Role
from classifiers.survey import Survey
from classifiers.wording import ABOUT_FETCHING, FAILED_TO_TIDY, TIDYING, Sort

MAX_FINDINGS = 100
# A message without a source location this close to a failure is part of that failure.
_SAME_FAILURE_LINES = 12
LAST_OUTPUT = "No error message, so this is the last output"
_MAX_MESSAGE_LINES = 20
_LATE_LINES = 100
_OF_TOOLS = (Kind.DEPENDENCY, Kind.BUILD, Kind.LINT)
# A shell reports a process's death, or a build gives up.
_COMMAND_ENDED = re.compile(
    r": line \d+: +\d+ [A-Z][a-z]|^ninja: build stopped|make: \*\*\* (?!Waiting)|\*\*\* .*  Stop\.$"
)


@dataclass
class Failures:
    # The most likely cause first. Never empty.
    clues: list[Clue]
    # How the first was chosen, unless it is an excuse.
    ranking: Ranking | None = None

    @property
    def say_nothing(self) -> bool:
        return self.clues[0].generic and not self.clues[0].test


def failures_of(survey: Survey) -> Failures:
    others = outside_tests(survey)
    tests = [explain(test, survey, others) for test in survey.failed.tests]
    explained = {cause for test in tests for cause in test.consequences}
    others = _without_echoes([clue for clue in others if clue not in explained], tests, survey)
    excuses = standing_excuses(others, survey)
    doubts = [clue for clue in others if not clue.verdict.excuses]
    tests = folded(tests, survey.checkout)
    excused_tests = [test for test in tests if test.verdict.excuses]
    if real_tests := [test for test in tests if not test.verdict.excuses]:
        failures = _with_tests(real_tests, doubts, survey)
        failures.clues += excused_tests
    elif excuses or tests:
        all_excuses = sorted(excuses + tests, key=lambda clue: clue.line)
        failures = _real_failures([clue for clue in doubts if unexplained(clue, all_excuses, survey)], survey)
        real, excused = failures.clues, tests + folded(_independent(innermost(excuses), tests, survey), survey.checkout)
        if not (real and _outweighs(real[0], all_excuses[0])):
            failures = Failures(excused + real)
        else:
            failures.clues += excused
    else:
        failures = _real_failures([_as_guess(clue) if clue.verdict.excuses else clue for clue in others], survey)
    if gaps := list(_unaccounted(survey)):
        # A gap says more than the last output, and would be dropped as its repeat if they shared a line.
        failures.clues = [clue for clue in failures.clues if clue.title != LAST_OUTPUT] + gaps
    return failures


def outside_tests(survey: Survey) -> list[Clue]:
    """Never empty: the step's last words are among them, whatever they say."""
    step, lines = survey.step, {*survey.sorts, *survey.hits} - survey.failed.lines
    clues = [
        c for c in clues_among(survey, lines, survey.reports) if c.line != step.exit_line or (c.hit and not c.generic)
    ]
    reported = survey.failed.lines.union(*(clue.report.lines for clue in clues))
    said = (n for n, sort in survey.sorts.items() if sort in (Sort.PLAIN, Sort.DETAIL) and n != step.exit_line)
    echoed = (n for n in range(step.last, step.first - 1, -1)[:200] if survey.log.text(n) and n != step.exit_line)
    last = next((n for n in said if n not in reported), None) or (step.first if step.name else next(echoed, step.last))
    return [*clues, line_clue(survey, last, LAST_OUTPUT)]


def _without_echoes(clues: list[Clue], tests: list[Clue], survey: Survey) -> list[Clue]:
    """Tools repeat an error, or the end of a report, in their summaries."""
    reported = {line for clue in tests if clue.test for line in (clue.line, *clue.test.lines[-100:])}
    in_tests = {survey.log.text(line).removeprefix("E ").strip() for line in reported}
    seen: dict[str, Clue] = {}
    for clue in clues:
        if clue.report.frames:
            seen.setdefault(clue.text.strip(), clue)

    def is_elsewhere(clue: Clue) -> bool:
        if not _ended_a_script(clue, survey):
            return False
        place = survey.checkout.own_frame(clue.frames) or clue.frames[0]
        return not any(PurePath(place.path).name in text and str(place.line) in text for text in in_tests)

    def is_echo(clue: Clue) -> bool:
        first = seen.get(clue.text.strip(), clue)
        is_cut_short = len(clue.report.lines) < len(first.report.lines) and clue.line > first.line
        return (clue.text.strip() in in_tests and not is_elsewhere(clue)) or (is_cut_short and not clue.verdict.excuses)

    return [clue for clue in clues[:-1] if not is_echo(clue)] + clues[-1:]


def _with_tests(tests: list[Clue], doubts: list[Clue], survey: Survey) -> Failures:
    doubts = [clue for clue in doubts if not _is_a_caught_signal(clue, tests, survey)]
    late = [clue for clue in doubts if _after_the_tests(clue, survey)]
    certain = [clue for clue in doubts if clue not in late and _beside_tests(clue, survey)]
    beside = _independent(certain, tests, survey) + _one_for_each_burst(late, survey)
    found = folded([*tests, *(_put_to_test(clue, survey) for clue in beside)], survey.checkout)
    ranking = ranked([clue for clue in found if clue.in_source or any(c.test for c in taken_down(clue))], survey)
    return Failures([ranking.best, *(clue for clue in found if clue is not ranking.best)], ranking)


def _is_a_caught_signal(clue: Clue, tests: list[Clue], survey: Survey) -> bool:
    """Catch2 and doctest report a signal and then die of it, which the shell reports again."""
    has_caught_one = any(test.test and test.test.form.language == CPP and test.is_crash for test in tests)
    is_next = 0 < clue.line - survey.tests_end <= _SAME_FAILURE_LINES
    return has_caught_one and is_next and clue.is_crash and not clue.frames


def _beside_tests(clue: Clue, survey: Survey) -> bool:
    """Tests print all sorts of errors. Only a broken build, a crash or a dead script is another failure."""
    if survey.is_aside(clue.line) or clue.generic:
        return False
    is_sanitized = clue.hit is not None and clue.hit.rule.id == "compute-sanitizer/error"
    is_crash = (clue.is_crash or is_sanitized) and not survey.also_in_passing_run(clue.text)
    # A coverage floor is printed above the summary, which may be the first to name the tests.
    is_late = clue.line > survey.failed.tests[0].line or clue.kind is Kind.LINT
    is_late = is_late and _ends_the_step(clue, survey) and _is_an_error(clue, survey)
    is_fatal = _ended_a_script(clue, survey) or _ended_a_tool(clue, survey) or _is_ahead_of_the_tests(clue, survey)
    return clue.in_source or is_crash or is_fatal or (is_late and clue.kind is not Kind.TEST)


def _is_ahead_of_the_tests(clue: Clue, survey: Survey) -> bool:
    """No test can have printed it."""
    return clue.line < min(survey.failed.run_starts, default=0) and _ended_a_program(clue, survey)


def _ended_a_program(clue: Clue, survey: Survey) -> bool:
    """A script without `set -e` goes on to its next command, and a shell without `-x` does not say so."""
    is_uncaught = _is_uncaught(clue) or (clue.report.language == "rust" and "thread 'main'" in clue.text)
    is_fatal = clue.is_crash or (is_uncaught and clue.verdict is Verdict.LEGIT)
    return (is_fatal and not clue.generic and _is_an_error(clue, survey)) or _ended_a_tool(clue, survey)


def _ended_a_tool(clue: Clue, survey: Survey) -> bool:
    """What an installer, a build or a linter says as it gives up."""
    is_known = clue.role is Role.CAUSE and clue.kind in _OF_TOOLS
    is_known |= clue.role is Role.ERROR and clue.kind in (Kind.BUILD, Kind.LINT) and not clue.frames
    is_known |= clue.report.error_type == "CMake Error"
    return is_known and clue.verdict is Verdict.LEGIT and _is_an_error(clue, survey)


def _ended_a_script(clue: Clue, survey: Survey) -> bool:
    is_own = _is_uncaught(clue) and bool(survey.checkout.own_frame(clue.report.frames[-1:]))
    return is_own and not survey.also_in_passing_run(clue.text)


def _is_uncaught(clue: Clue) -> bool:
    return clue.report.language == PYTHON and any(frame.function == "<module>" for frame in clue.report.frames[-1:])


def _after_the_tests(clue: Clue, survey: Survey) -> bool:
    """No test is running any more, so an error is a failure of its own unless it only says that tests failed."""
    end = max(survey.tests_end, survey.test_passed_at)
    if clue.line <= end or not _is_an_error(clue, survey):
        return False
    is_next_command = end < survey.command_at < clue.line
    return is_next_command or clue.is_crash or not any(sums_up_tests(clue, test) for test in survey.failed.tests[:20])


def _is_an_error(clue: Clue, survey: Survey) -> bool:
    if survey.is_aside(clue.line) or survey.also_in_passing_run(clue.text):
        return False
    if (clue.generic and not clue.is_crash) or FAILED_TO_TIDY.search(clue.text):
        return False
    commands = (n for n in range(clue.line, 0, -1)[:_SAME_FAILURE_LINES] if survey.sorts.get(n) is Sort.COMMAND)
    return clue.is_crash or not TIDYING.search(survey.log.text(next(commands, 0)))


def _one_for_each_burst(clues: list[Clue], survey: Survey) -> list[Clue]:
    known = _independent([clue for clue in clues if clue.hit or clue.report.frames], [], survey)
    worded = [clue for clue in clues if not clue.hit and not clue.report.frames]
    worded = [clue for clue in worded if all(abs(clue.line - other.line) > _SAME_FAILURE_LINES for other in known)]
    return known + [_with_its_burst(first, worded, survey) for first in worded[:1]]


def _outweighs(doubt: Clue, excuse: Clue) -> bool:
    """A vague error above the excuse keeps the job from being excused, but is not the likelier cause."""
    return doubt.in_source or doubt.role is Role.CAUSE or doubt.line > excuse.line


def _real_failures(clues: list[Clue], survey: Survey) -> Failures:
    if not clues:
        return Failures([])
    clues = fold_followers(clues, survey.checkout)
    ranking = ranked(clues, survey)
    best, rest = ranking.best, [clue for clue in clues if clue is not ranking.best]
    first = _put_to_test(best, survey)
    if not first.hit and not first.generic and not first.report.language:
        first = _with_its_burst(first, rest, survey)
    if not first.hit and any(map(_says_a_program_failed, rest)) and not ABOUT_FETCHING.search(first.text):
        first = replace(first, verdict=Verdict.LEGIT)
    rest = [clue for clue in rest if not survey.is_aside(clue.line)]
    certain = [clue for clue in rest if clue.in_source or _ends_the_step(clue, survey)]
    late = [clue for clue in rest if clue not in certain and _after_the_failure(clue, first, survey)]
    certain += [clue for clue in rest if clue not in certain and clue not in late and _ended_a_program(clue, survey)]
    beside = _independent(certain, [first], survey) + _one_for_each_burst(late, survey)
    found = folded([first, *beside], survey.checkout)
    lead = next(clue for clue in found if any(each.line == first.line for each in taken_down(clue)))
    return Failures([lead, *(clue for clue in found if clue is not lead)], ranking)


def _says_a_program_failed(clue: Clue) -> bool:
    return clue.role is Role.WRAPPER and clue.verdict is Verdict.LEGIT and clue.kind in (Kind.RUNTIME, Kind.TEST)


def _after_the_failure(clue: Clue, first: Clue, survey: Survey) -> bool:
    """The script went on to another command, or another program left a stack of its own."""
    if clue.line <= first.report.lines[-1] or not _is_an_error(clue, survey):
        return False
    has_own_stack = clue.report.language is not None and survey.checkout.own_frame(clue.frames) is not None
    if clue.hit and clue.verdict is Verdict.LEGIT and first.report.lines[-1] < survey.progress_at < clue.line:
        return True
    return first.line < survey.command_at < clue.line or (has_own_stack and first.report.language is not None)


def _put_to_test(clue: Clue, survey: Survey) -> Clue:
    """A crash belongs to the test that was running."""
    may_be_a_crash = clue.kind in (Kind.RUNTIME, Kind.TEST) and (clue.is_crash or not clue.generic)
    test = running_at(survey.log, survey.step.lines, clue.line) if may_be_a_crash else None
    return replace(clue, test=test, generic=False) if test else clue


def _ends_the_step(clue: Clue, survey: Survey) -> bool:
    specific = clue.role is Role.CAUSE or (clue.role is Role.ERROR and clue.kind in (Kind.BUILD, Kind.LINT))
    late = clue.line > survey.progress_at and survey.distance(clue.line) <= _LATE_LINES
    return specific and late and not clue.generic and not survey.also_in_passing_run(clue.text)


def _with_its_burst(first: Clue, rest: list[Clue], survey: Survey) -> Clue:
    """Without a rule, nothing says which errors are separate. All go into the signature, so one more is noticed."""
    errors = {clue.line for clue in rest if survey.sorts.get(clue.line) in (Sort.ERROR, Sort.DIAGNOSTIC)}
    errors = {clue.line for clue in rest if clue.line in errors and _is_an_error(clue, survey)}
    details = takewhile(lambda line: survey.sorts.get(line) is Sort.DETAIL, range(first.line + 1, first.line + 4))
    more = [survey.log.text(line) for line in sorted(errors.union(details)) if line > first.line]
    vague = len(more) > _MAX_MESSAGE_LINES or len(" ".join([first.text, *more]).split()) < 4
    report = replace(first.report, gist=(*first.report.gist, *more[:_MAX_MESSAGE_LINES]))
    return replace(first, report=report, generic=vague or bool(re.match("(?i)diff ", first.text)))


def _independent(clues: list[Clue], known: list[Clue], survey: Survey) -> list[Clue]:
    kept: list[Clue] = []
    for clue in sorted(clues, key=lambda clue: (clue.role is not Role.CAUSE and not clue.in_source, clue.line)):
        if clue.in_source or not any(_same_failure(clue, other, survey) for other in (*known, *kept[-MAX_FINDINGS:])):
            kept.append(clue)
    return kept


def _same_failure(clue: Clue, other: Clue, survey: Survey) -> bool:
    if (other.verdict is not Verdict.LEGIT and clue.verdict is Verdict.LEGIT) or not clue.hit:
        return False
    if clue.report.frames and other.report.frames:
        return False
    if clue.is_crash and other.is_crash:  # the shell, the launcher and the runner each report it again
        return not _has_moved_on_between(clue, other, survey)
    if other.hit and clue.hit.rule is other.hit.rule:
        named = {name: fact for name, fact in clue.hit.facts.items() if name != "line"}
        is_alike = clue.role is Role.CAUSE and named.items() <= other.hit.facts.items()
        is_another_symbol = clue.report.error_type == "linker error" and clue.report.gist != other.report.gist
        return clue.verdict.excuses or (is_alike and not is_another_symbol)
    separate = other.in_source and clue.role is Role.CAUSE and not clue.text[:1].isspace()
    gap = max(clue.report.lines[0] - other.report.lines[-1], other.report.lines[0] - clue.report.lines[-1])
    # Python exits with a code, not with a signal.
    separate |= any(_is_uncaught(a) and not a.is_crash and b.is_crash for a, b in ((clue, other), (other, clue)))
    if gap > _SAME_FAILURE_LINES or separate or other.test:
        return False
    return not (_are_of_two_programs(clue, other, survey) or _has_moved_on_between(clue, other, survey))


def _are_of_two_programs(clue: Clue, other: Clue, survey: Survey) -> bool:
    """A tool that has stated its error does not also crash or leave a stack, though a build's driver may."""
    tool, program = (clue, other) if clue.kind in _OF_TOOLS and not clue.report.language else (other, clue)
    if tool.kind not in _OF_TOOLS or tool.report.language or program.role is Role.WRAPPER:
        return False
    is_own = program.report.language is not None and survey.checkout.own_frame(program.report.frames) is not None
    families = {each.hit.rule.id.partition("/")[0] for each in (tool, program) if each.hit}
    is_another_tool = len(families) > 1 and all(
        each.in_source or _ended_a_tool(each, survey) for each in (tool, program)
    )
    return program.is_crash or is_own or is_another_tool or (_is_uncaught(program) and tool.kind is not Kind.BUILD)


def _has_moved_on_between(clue: Clue, other: Clue, survey: Survey) -> bool:
    """Something succeeded, or a command has ended."""
    first, last = sorted((clue, other), key=lambda each: each.line)
    if _COMMAND_ENDED.search(first.text) and not last.generic and first.text != last.text:
        return True
    between = survey.log.beside(last.line, range(last.line - 1, first.line, -1)[:_LATE_LINES])
    return any(survey.sorts.get(line) is Sort.SUCCESS or _COMMAND_ENDED.search(text) for line, text in between)


def _as_guess(excuse: Clue) -> Clue:
    return replace(excuse, verdict=Verdict.UNKNOWN, generic=True)


def _unaccounted(survey: Survey) -> Iterator[Clue]:
    if line := survey.failed.more_at:
        yield line_clue(survey, line, "Tests failed that the log does not name")
    if line := survey.overflow_at:
        yield line_clue(survey, line, "More failures than can be listed")
