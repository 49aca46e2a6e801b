"""What speaks for a clue's being the cause, and what against. ranking.toml says how much each signal weighs."""

import math
import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import islice

from classifiers.clues import Clue
from classifiers.models import Kind
from classifiers.rule import Role
from classifiers.survey import Survey
from classifiers.wording import TROUBLE, WARNINGS_ARE_FATAL, Sort, sort_of

# Positive speaks for the clue, and negative against it.
Signals = dict[str, float]

_NEAR_LINES = 5
_FEW_WORDS = 4
_HEADING = re.compile(r"(?i)\b(?:fail\w*|errors?|problems?|violations?|went wrong)\b.{0,40}:$")


class Strength(IntEnum):
    """How much a clue tells. Each step up is a signal, so a stronger form is never worth less."""

    CONSEQUENCE = 0
    LAST_OUTPUT = 1
    COMPLAINT = 2
    PLACE_AND_MESSAGE = 3
    WORDED_AS_ERROR = 4
    KNOWN_FORM = 5
    KNOWN_MESSAGE = 6
    TEST_OR_SOURCE = 7


_BY_SORT = {
    Sort.ERROR: Strength.WORDED_AS_ERROR,
    Sort.DIAGNOSTIC: Strength.PLACE_AND_MESSAGE,
    Sort.COMPLAINT: Strength.COMPLAINT,
    Sort.CONSEQUENCE: Strength.CONSEQUENCE,
}


def signals_of(clues: list[Clue], survey: Survey) -> list[Signals]:
    """The clues are in the order of the log."""
    # The last clue so far that is at least this strong.
    latest: dict[Strength, Clue] = {}
    found = []
    for clue in clues:
        strength = _strength(clue, survey)
        reached = [step for step in Strength if 0 < step <= strength]
        signals = {step.name.lower(): 1.0 for step in reached}
        signals.update(_looks(clue, strength, survey))
        signals.update(_position(clue, strength, latest.get(strength), survey))
        if not (signals["printed_on_the_side"] or signals["in_the_passing_run"]):
            latest |= dict.fromkeys(reached, clue)
        found.append(signals)
    return found


def _strength(clue: Clue, survey: Survey) -> Strength:
    if clue.test or clue.in_source or any(each.test for each in clue.consequences):
        return Strength.TEST_OR_SOURCE
    if clue.role is Role.WRAPPER:  # some say no more than an exit code, and some name what could not be done
        return Strength.COMPLAINT if clue.is_crash or sort_of(clue.text) is Sort.ERROR else Strength.CONSEQUENCE
    if clue.role:
        return Strength.KNOWN_MESSAGE if clue.role is Role.CAUSE else Strength.KNOWN_FORM
    if survey.sort(clue.line) is Sort.WARNING and not clue.report.language:
        ending = map(survey.log.text, islice(survey.sorts, 2 * _NEAR_LINES))
        is_fatal = any(map(WARNINGS_ARE_FATAL.search, ending))
        return Strength.WORDED_AS_ERROR if is_fatal else Strength.LAST_OUTPUT if clue.frames else Strength.CONSEQUENCE
    return Strength.KNOWN_FORM if clue.report.language else _BY_SORT.get(survey.sort(clue.line), Strength.LAST_OUTPUT)


def _looks(clue: Clue, strength: Strength, survey: Survey) -> Iterator[tuple[str, float]]:
    above = [clue.line - n for n in range(1, _NEAR_LINES + 1)]
    below = [survey.sorts.get(clue.report.lines[-1] + n) for n in range(1, _NEAR_LINES + 1)]
    yield "has_a_report", len(clue.report.lines) > 1 or strength is Strength.TEST_OR_SOURCE
    yield "details_below", sum(sort in (Sort.DETAIL, Sort.QUOTE) for sort in below) / _NEAR_LINES
    yield "under_a_heading", any(_HEADING.search(survey.log.text(line)) for line in above)
    yield "trouble_above", -sum(survey.sorts.get(line) in TROUBLE for line in above) / _NEAR_LINES
    yield "few_words", -(len(clue.text.split()) < _FEW_WORDS and strength < Strength.KNOWN_FORM)
    yield "network_survived", -(clue.kind is Kind.NETWORK and survey.distance(clue.line) > 0)
    yield "in_the_passing_run", -(not clue.test and survey.also_in_passing_run(clue.text))


def _position(clue: Clue, strength: Strength, earlier: Clue | None, survey: Survey) -> Iterator[tuple[str, float]]:
    distance = math.log2(1 + survey.distance(clue.line) / _NEAR_LINES)
    # Test runners and parallel builds carry on after a failure.
    yield "distance", -distance * (strength < Strength.TEST_OR_SOURCE)
    yield "distance_if_unknown", -distance * (strength < Strength.KNOWN_MESSAGE)
    yield "work_went_on", -(clue.line < survey.progress_at and not clue.test)
    yield "printed_on_the_side", -survey.is_aside(clue.line)
    if earlier:
        is_one_run = bool(clue.test) or not earlier.line < survey.progress_at < clue.line
        yield "not_the_first_error", -(strength >= Strength.PLACE_AND_MESSAGE)
        yield "after_another_like_it", -(strength is Strength.TEST_OR_SOURCE and is_one_run)
