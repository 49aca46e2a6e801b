"""Turns labelled logs into the choices that the ranking has to make."""

import copy
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

from benchmarks.planted.scoring import is_left_out
from classifiers.clues import Clue
from classifiers.diagnosis import read_outline
from classifiers.evaluation import labelled_line_test
from classifiers.failed_tests import FailedTests
from classifiers.failures import failures_of
from classifiers.log import Log
from classifiers.reading import read_log
from classifiers.ruleset import RuleSet, builtin_rules
from classifiers.signals import Signals, signals_of
from classifiers.survey import survey_step

# The rules were written with these logs in view. Hiding those that only one project needs shows what a stranger meets.
AS_IS, UNFAMILIAR = "as is", "unfamiliar"
_RUNNER = "runner "


@dataclass(frozen=True)
class Labelled:
    set: str
    project: str
    file: Path
    lines: list[range]


@dataclass(frozen=True)
class Choice:
    log: Labelled
    view: str
    signals: list[Signals]
    right: list[bool]
    # The rules and test runners that read a right clue.
    read_by: set[str]


def labelled_logs(folder: Path) -> Iterator[Labelled]:
    """A folder with labels.jsonl, or the planted benchmark's, whose left-out projects are not read."""
    planted = [file for file in sorted(folder.glob("*/labels.jsonl")) if not is_left_out(file.parent.name)]
    for labels in planted or [folder / "labels.jsonl"]:
        for row in map(json.loads, labels.read_text().splitlines()):
            if lines := [range(first, last + 1) for first, last in row.get("lines", []) + row.get("second_lines", [])]:
                yield Labelled(folder.name, row.get("project", row["file"]), labels.parent / row["file"], lines)


def choices_in(logs: list[Labelled]) -> list[Choice]:
    as_is = [_choice(log, AS_IS) for log in logs]
    users: dict[str, set[str]] = defaultdict(set)
    for choice in as_is:
        for reader in choice.read_by:
            users[reader].add(choice.log.project)
    unfamiliar = []
    for choice in as_is:
        hidden = frozenset(reader for reader in choice.read_by if len(users[reader]) == 1)
        unfamiliar.append(_choice(choice.log, UNFAMILIAR, hidden) if hidden else replace(choice, view=UNFAMILIAR))
    return as_is + unfamiliar


def _choice(labelled: Labelled, view: str, hidden: frozenset[str] = frozenset()) -> Choice:
    no_tests = mock.patch("classifiers.survey.find_failed_tests", return_value=FailedTests())
    hides_runner = any(name.startswith(_RUNNER) for name in hidden)
    with Log() as log, labelled.file.open("rb") as file, no_tests if hides_runner else nullcontext():
        outline, _, checkout = read_outline(log, read_log(file))
        surveys = [survey_step(log, step, checkout, _without(hidden), None) for step in outline.failed_steps()]
        survey, failures = min(((each, failures_of(each)) for each in surveys), key=lambda pair: pair[1].say_nothing)
        ranked = [clue for clue, _ in failures.ranking.chances] if failures.ranking else failures.clues[:1]
        clues, is_labelled = sorted(ranked, key=lambda clue: clue.line), labelled_line_test(labelled.lines, log)
        right = [is_labelled(clue.line) for clue in clues]
        read_by = {name for clue, is_right in zip(clues, right, strict=True) if is_right for name in _readers(clue)}
        return Choice(labelled, view, signals_of(clues, survey), right, read_by)


def _readers(clue: Clue) -> Iterator[str]:
    if clue.hit and clue.hit.is_evidence:
        yield clue.hit.rule.id
    if clue.test:
        yield _RUNNER + clue.test.form.runner


def _without(hidden: frozenset[str]) -> RuleSet:
    """The copy shares the scanner, which is slow to compile."""
    rules = copy.copy(builtin_rules())
    rules.rules = tuple(replace(rule, unless=".") if rule.id in hidden else rule for rule in rules)
    return rules
