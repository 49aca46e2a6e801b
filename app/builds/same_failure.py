"""Decides whether evidence shows the same failure. Pure.

A signature leaves out a message's numbers, and a finding can stand for many tests. So equal signatures only say that
two failures are the same error; the rest is compared here.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from classifiers.models import Finding, Kind
from classifiers.reports.identity import identify
from classifiers.signatures import VERSION, signature

# No two runs take the same time, and a few samples do not show by how much they can differ.
TIMING_NOISE = 0.25

_QUANTITY = re.compile(r"(?P<number>[-+]?\d{1,30}(?:\.\d{1,30})?(?:[eE][-+]?\d{1,2})?) ?(?P<unit>[A-Za-zµ%]*)")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "millisecond": 1e-3, "s": 1, "sec": 1, "second": 1}
_SECONDS |= {"min": 60, "minute": 60, "hour": 3600}
_BYTES = {"b": 1, "byte": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12}
_BYTES |= {"kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40}
_WHOLE_NUMBER = re.compile(r"[-+]?\d+")


@dataclass(frozen=True)
class Symptom:
    """What is compared of a finding."""

    # The signature that it would have without a test. None if it cannot be told from other failures.
    error: str | None = None
    # The ids of the tests that it took down.
    tests: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    occurrences: int = 1
    # A fault of the network or the machine, whose numbers say nothing about the code.
    is_outside: bool = False

    @classmethod
    def of(cls, finding: Finding) -> "Symptom":
        names = dict.fromkeys(filter(None, (finding.test, *finding.tests)))
        error = signature(finding.message) if finding.test else finding.signature
        return cls(
            error=None if finding.generic or is_outdated(finding) else error,
            tests=tuple(map(identify, names)),
            values=finding.values,
            occurrences=max(finding.occurrences, len(names)),
            is_outside=finding.verdict.excuses and finding.kind in (Kind.NETWORK, Kind.MACHINE),
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any] | None) -> "Symptom":
        if stored is None:
            return cls()
        return cls(**{**stored, "tests": tuple(stored["tests"]), "values": tuple(stored["values"])})

    def of_test(self, name: str) -> "Symptom":
        """The part that is about one of its tests."""
        return replace(self, tests=(identify(name),), occurrences=1 + _further_places(self))


@dataclass(frozen=True)
class Difference:
    """What a failure shows, and what the evidence shows instead."""

    own: str
    other: str


def is_outdated(finding: Finding) -> bool:
    """An earlier release signed it, and its signature may stand for several of today's."""
    return not finding.signature.startswith(f"v{VERSION}-")


def signature_for(finding: Finding, test: str) -> str:
    """What its signature would be if this were its only test."""
    return finding.signature if test == finding.test else signature(finding.message, test)


def is_same_error(one: Symptom, other: Symptom) -> bool:
    """Whatever its values. That is enough to take an excuse away, and never enough to give one."""
    return one.error is not None and one.error == other.error and _share_a_test(one, other)


def may_be_repeat(one: Finding, other: Finding) -> bool:
    """For two attempts of a job, of which an earlier release read at least one. In doubt, the failure came back."""
    if one.generic or other.generic or not (is_outdated(one) or is_outdated(other)):
        return False
    is_alike = one.signature == other.signature or (one.rule == other.rule and bool(one.rule or one.test))
    return is_alike and _share_a_test(Symptom.of(one), Symptom.of(other))


def is_covered(own: Symptom, evidence: Iterable[Symptom]) -> bool:
    """Whether all that `own` shows is in the evidence."""
    seen = [other for other in evidence if is_same_error(own, other)]
    return bool(seen) and difference(own, seen, seen) is None


def difference(own: Symptom, seen: Sequence[Symptom], sample: Sequence[Symptom]) -> Difference | None:
    """Both are of the same error as `own`. `sample` includes `seen`, and shows how far the values vary."""
    if lacking := set(own.tests).difference(*(other.tests for other in seen)):
        known = len(own.tests) - len(lacking)
        return Difference(f"{len(own.tests)} tests", f"{known} of them")
    if own.is_outside and any(other.is_outside for other in seen):
        return None
    most = max(seen, key=_further_places)
    if _further_places(own) > _further_places(most):
        return Difference(f"{own.occurrences} occurrences", str(most.occurrences))
    return _value_difference(own, seen, sample)


def counts(values: Iterable[str]) -> tuple[str, ...]:
    """The whole numbers without a unit. Two bugs at one assertion differ in these; a flake's measurements vary."""
    return tuple(value for value in values if _WHOLE_NUMBER.fullmatch(value))


def may_be_one_flake(own: Symptom, other: Symptom, has_passed: bool) -> bool:
    """Whether `other` can show how `own` varies. Another count can only if the same code `has_passed` too."""
    return has_passed or own.is_outside or counts(own.values) == counts(other.values)


def _share_a_test(one: Symptom, other: Symptom) -> bool:
    return one.tests == other.tests or not set(one.tests).isdisjoint(other.tests)


def _further_places(symptom: Symptom) -> int:
    return symptom.occurrences - max(len(symptom.tests), 1)


def _value_difference(own: Symptom, seen: Sequence[Symptom], sample: Sequence[Symptom]) -> Difference | None:
    if any(other.values == own.values for other in seen):
        return None

    def comparable(symptoms: Sequence[Symptom]) -> list[tuple[str, ...]]:
        # A 404 is not among the variations of a 429 and a 503.
        return [s.values for s in symptoms if len(s.values) == len(own.values) and not s.is_outside]

    near, far = comparable(seen), comparable(sample)
    if not near:
        return Difference(", ".join(own.values) or "no value", ", ".join(seen[-1].values) or "none")
    for place, value in enumerate(own.values):
        if not _fits(value, [values[place] for values in near], [values[place] for values in far]):
            return Difference(value, near[-1][place])
    return None


def _fits(value: str, seen: list[str], sample: list[str]) -> bool:
    # A value that mostly repeats does not vary by itself: where it changed, a commit changed it.
    distinct = len(set(sample))
    varies = distinct > 1 and 2 * distinct > len(sample)
    # Unless it keeps coming back to earlier ones.
    if value in seen or (value in sample and len(list(groupby(sample))) > distinct + 1):
        return True
    if (quantity := _quantity(value)) is None:
        return False
    amount, unit = quantity
    if varies and (amounts := _amounts(sample, unit)):
        spread = max(amounts) - min(amounts)
        if min(amounts) - spread <= amount <= max(amounts) + spread:
            return True
    is_timing = unit == "s" and (distinct > 1 or len(sample) == 1)
    return is_timing and any(abs(amount - other) <= TIMING_NOISE * other for other in _amounts(seen, unit))


def _amounts(values: list[str], unit: str) -> list[float]:
    return [quantity[0] for quantity in map(_quantity, values) if quantity and quantity[1] == unit]


def _quantity(value: str) -> tuple[float, str] | None:
    """Times in seconds and sizes in bytes."""
    if (match := _QUANTITY.fullmatch(value)) is None:
        return None
    amount, unit = float(match["number"]), match["unit"].lower()
    for base, factors in (("s", _SECONDS), ("b", _BYTES)):
        if factor := factors.get(unit) or factors.get(unit.removesuffix("s")):
            return amount * factor, base
    return amount, unit
