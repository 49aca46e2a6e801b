"""Reads one test's story in one environment of the base branch. Pure."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby, takewhile

from app.flaky_tests.rates import is_beyond_chance, passes_to_recover

# A flake fails a commit or two and is gone.
BRIEF = 2
# A change that is landed, fixed, and landed again breaks a test twice. This many brief spells alike are no such story.
BRIEF_SPELLS = 3
# Nor are this many of any length, whatever their messages.
ANY_SPELLS = 8


class Health(StrEnum):
    """Worst first."""

    BROKEN = "broken"
    FLAKY = "flaky"
    RECOVERED = "recovered"
    HEALTHY = "healthy"


@dataclass(frozen=True, slots=True)
class Trial:
    """One run of the test."""

    sha: str
    failed: bool = False
    signature: str | None = None
    # It failed, and passed when its runner tried again.
    retried: bool = False
    # Only trials of one commit that agree in this ran the same code in the same way.
    job: object = None
    # The commit undoes another.
    is_revert: bool = False
    url: str = ""
    execution_id: int = 0
    # The whole numbers in its message, where the signature leaves them out.
    counts: tuple[str, ...] = ()

    @property
    def way(self) -> "_Way":
        """Bugs that trip one assertion in turn, each with a number of its own, do not add up to a flake."""
        return self.signature, self.counts


@dataclass(frozen=True)
class Story:
    health: Health
    runs: int
    failures: int
    # The failures that were flakes, oldest first.
    flakes: tuple[Trial, ...] = ()
    # How many of those had each signature that it is known to flake with.
    signatures: dict[str, int] = field(default_factory=dict)
    # Passes in a row since its last flake, on newer code, and how many make it recovered.
    passes: int = 0
    passes_needed: int | None = None
    # The flakes that failed in a way that it is known to flake in.
    sure_flakes: tuple[Trial, ...] = ()


# The positions of failures on neighbouring commits, a list for each commit.
_Spell = list[list[int]]
_Way = tuple[str | None, tuple[str, ...]]


def classify(trials: Sequence[Trial], flips_elsewhere: bool = False) -> Story:
    """`trials` are oldest first, a commit's together. `flips_elsewhere`: it failed and passed on unrelated PRs."""
    failures = sum(trial.failed for trial in trials)
    flips = _flips(trials)
    spells, current = _spells(trials, flips)
    recurring, known = _recurring(trials, spells, flips)
    flakes = sorted(flips | recurring)
    if not flakes:
        health = Health.BROKEN if current else Health.FLAKY if flips_elsewhere else Health.HEALTHY
        return Story(health, len(trials), failures)
    rate = len(flakes) / (flakes[-1] + 1)
    last_sha, needed = trials[flakes[-1]].sha, passes_to_recover(rate)
    passes = sum(1 for _ in takewhile(lambda trial: not trial.failed and trial.sha != last_sha, reversed(trials)))
    sure = tuple(trials[index] for index in flakes if trials[index].way in known)
    signatures = dict(Counter(trial.signature for trial in sure if trial.signature))
    streak = sum(map(len, current))
    if is_beyond_chance(streak, streak, len(flakes) / (len(trials) - streak)):
        health = Health.BROKEN
    else:
        health = Health.RECOVERED if passes >= needed and not flips_elsewhere else Health.FLAKY
    return Story(health, len(trials), failures, tuple(trials[i] for i in flakes), signatures, passes, needed, sure)


def _flips(trials: Sequence[Trial]) -> set[int]:
    """The failures of code that also passed."""
    same_code: dict[tuple[str, object], list[int]] = defaultdict(list)
    for index, trial in enumerate(trials):
        same_code[trial.sha, trial.job].append(index)
    flips: set[int] = set()
    for group in same_code.values():
        if passes := [index for index in group if not trials[index].failed or trials[index].retried]:
            failed = [index for index in group if trials[index].failed]
            # Nightly runs of one commit that pass and then only fail were broken from outside, as by a dependency.
            if len(failed) <= BRIEF or failed[0] <= passes[-1]:
                flips.update(failed)
    return flips


def _spells(trials: Sequence[Trial], flips: set[int]) -> tuple[list[_Spell], _Spell]:
    """Those that ended by themselves, as far as we can tell, and the one that goes on."""
    ended: list[_Spell] = []
    current: _Spell = []
    for _, group in groupby(range(len(trials)), key=lambda index: trials[index].sha):
        indexes = list(group)
        if failed := [index for index in indexes if trials[index].failed and index not in flips]:
            current.append(failed)
        elif current:
            if not trials[indexes[0]].is_revert:
                ended.append(current)
            current = []
    return ended, current


def _recurring(trials: Sequence[Trial], spells: list[_Spell], flips: set[int]) -> tuple[set[int], set[_Way]]:
    """The failures that keep coming and going, and the ways that are surely a flake's."""

    def ways(spell: _Spell) -> set[_Way]:
        return {trials[index].way for commit in spell for index in commit}

    brief = [spell for spell in spells if len(spell) <= BRIEF]
    in_brief = Counter(way for spell in brief for way in ways(spell))
    in_any = Counter(way for spell in spells for way in ways(spell))
    constant = {way for way, count in in_any.items() if count >= ANY_SPELLS}
    known = {trials[index].way for index in flips} | constant
    known |= {way for way, count in in_brief.items() if way[0] and count >= BRIEF_SPELLS}
    # A flake's message may hold a value that is never the same twice.
    is_restless = len(spells) >= ANY_SPELLS and 2 * len(brief) >= len(spells)
    recurring = {
        index
        for spell in spells
        for commit in spell
        for index in commit
        if (is_restless or trials[index].way in known if len(spell) <= BRIEF else trials[index].way in constant)
    }
    return recurring, known
