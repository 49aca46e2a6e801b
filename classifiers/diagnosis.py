"""Bytes in, findings out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

from classifiers.baseline import Baseline
from classifiers.clues import Clue, line_clue, one_line
from classifiers.commands import Commands
from classifiers.early_stops import stopped_early
from classifiers.environment import Environment, changes
from classifiers.excerpts import excerpt_lines
from classifiers.failures import MAX_FINDINGS, failures_of
from classifiers.findings import write_up
from classifiers.log import Log
from classifiers.masking import mask_text
from classifiers.models import Diagnosis, Finding, Kind, LogError, RunnerUp, Verdict
from classifiers.paths import Checkout
from classifiers.ruleset import RuleSet, builtin_rules
from classifiers.signatures import signature
from classifiers.steps import Outline, Step, told_apart
from classifiers.survey import Survey, survey_step

_TOO_MANY = "More failures than can be listed"
# Before repeats are dropped.
_MAX_WRITE_UPS = 10 * MAX_FINDINGS
# A job is excused only if every failure is.
_WORST_FIRST = (Verdict.LEGIT, Verdict.UNKNOWN, Verdict.INFRA, Verdict.FLAKY)


@dataclass
class _Examined:
    """One failed step."""

    findings: list[Finding]
    says_nothing: bool
    failed_tests: list[str]
    stopped_early: str | None
    runners_up: list[RunnerUp]


def diagnose(chunks: Iterable[bytes], rules: RuleSet | None = None, baseline: Baseline | None = None) -> Diagnosis:
    """Diagnose a failed job's log, given as `read_log` yields it. Safe to call from several threads."""
    with Log() as log:
        outline, environment, checkout = read_outline(log, chunks)
        versions = environment.versions()
        steps: list[_Examined] = []
        for step in told_apart(outline.failed_steps()):
            survey = survey_step(log, step, checkout, builtin_rules() if rules is None else rules, baseline)
            steps.append(_examine(survey, outline, versions, _MAX_WRITE_UPS - sum(len(s.findings) for s in steps)))
        # The first failed step leads, unless it says nothing and a later one does.
        steps.sort(key=lambda step: step.says_nothing)
        findings = list(chain.from_iterable(step.findings for step in steps))
        if gap := _gap(log, outline, findings):
            shown = excerpt_lines(gap, Step(None, 1, log.line_count), log)
            findings.append(write_up(gap, shown, None, log, checkout, versions))
    findings = _capped(_without_repeats(findings))
    tests = chain(*(step.failed_tests for step in steps), *(finding.tests for finding in findings))
    return Diagnosis(
        verdict=min(findings, key=_gravity).verdict,
        findings=tuple(findings),
        failed_tests=tuple(dict.fromkeys(tests)),
        environment=versions,
        changes=changes(baseline.environment, versions) if baseline else (),
        stopped_early=next(filter(None, (step.stopped_early for step in steps)), None),
        runners_up=tuple(steps[0].runners_up),
    )


def read_outline(log: Log, chunks: Iterable[bytes]) -> tuple[Outline, Environment, Checkout]:
    """Fills the log, noting on the way what concerns the whole job."""
    outline, environment, checkout = Outline(), Environment(), Checkout()
    for block in log.load(chunks):
        outline.read(block)
        environment.read(block)
        checkout.read(block)
    if not log.line_count:
        raise LogError("the log is empty")
    outline.close(log.line_count)
    return outline, environment, checkout


def _examine(survey: Survey, outline: Outline, versions: dict[str, str], room: int) -> _Examined:
    log, step, failures, room = survey.log, survey.step, failures_of(survey), max(room, 1)
    clues = failures.clues[:room] + [line_clue(survey, clue.line, _TOO_MANY) for clue in failures.clues[room:][:1]]
    findings, commands = [], Commands(survey)
    for clue in clues:
        shown = excerpt_lines(clue, step, log, failures.ranking)
        finding = write_up(clue, shown, step.name or outline.name_at(clue.line), log, survey.checkout, versions)
        if offer := clue.test and commands.offer(clue.test):
            finding = replace(finding, test_command=mask_text(offer.text), test_command_alone=offer.alone)
        findings.append(finding)
    close = failures.ranking.runners_up if failures.ranking else []
    return _Examined(
        findings,
        failures.say_nothing,
        [mask_text(test.name) for test in survey.failed.tests],
        stopped_early(survey, clues),
        [RunnerUp(clue.line, mask_text(clue.text)) for clue in close if all(clue.line != f.line for f in findings)],
    )


def _without_repeats(findings: list[Finding]) -> list[Finding]:
    """A repeat is dropped, but never in favour of an excuse, and what it adds is kept."""
    kept: dict[str, Finding] = {}
    for finding in findings:
        if (first := kept.setdefault(finding.signature, finding)) is not finding:
            kept[finding.signature] = replace(
                min(first, finding, key=_gravity),
                tests=tuple(dict.fromkeys(first.tests + finding.tests)),
                values=first.values + finding.values * (finding.values != first.values),
                occurrences=max(first.occurrences, finding.occurrences),
            )
    return list(kept.values())


def _gravity(finding: Finding) -> int:
    return _WORST_FIRST.index(finding.verdict)


def _gap(log: Log, outline: Outline, findings: list[Finding]) -> Clue | None:
    """A part of the job that was not seen, where any failure may hide."""
    if outline.unlisted_line:
        line, title = outline.unlisted_line, "More steps failed than can be listed"
    elif outline.truncated_line:
        line, title = outline.truncated_line, "The CI system cut the log short"
    elif outline.stops_early and not any(
        finding.kind is Kind.MACHINE and finding.verdict.excuses for finding in findings
    ):
        line, title = log.line_count, "The log ends before the job does"
    else:
        return None
    return Clue(line, log.text(line), one_line(line, title), title=title, generic=True)


def _capped(findings: list[Finding]) -> list[Finding]:
    if len(findings) <= MAX_FINDINGS:
        return findings
    cut = findings[MAX_FINDINGS]
    rest = Finding(cut.line, cut.text, Verdict.UNKNOWN, signature(""), cut.excerpt, title=_TOO_MANY, generic=True)
    return [*findings[:MAX_FINDINGS], rest]
