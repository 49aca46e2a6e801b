"""Draws a history from a seed."""

import random
from dataclasses import replace

from benchmarks.histories.catalogue import Catalogue, Output
from benchmarks.histories.steps import JOBS, MATRIX, SHARDS, Action, Fault, History, Script, Step

STEPS = 40
# Commits that main has before the first pull request. Without a past, every flake would be new.
PAST = 10
_ACTIONS = {
    Action.LAND: 12,
    Action.FIX: 5,
    Action.REVERT: 3,
    Action.OPEN: 28,
    Action.STACK: 4,
    Action.BRANCH: 4,
    Action.RELAND: 3,
    Action.PUSH: 8,
    Action.MEND: 3,
    Action.REBASE: 5,
    Action.RUN_AGAIN: 3,
    Action.ENQUEUE: 4,
    Action.MERGE: 6,
    Action.OUTAGE: 2,
    Action.SICKNESS: 2,
}
_OPENING = (Action.OPEN, Action.STACK, Action.BRANCH, Action.RELAND)
_WITHOUT_PULL = (Action.LAND, Action.FIX, Action.REVERT, Action.OPEN, Action.RELAND, Action.OUTAGE, Action.SICKNESS)
# What a pull request's commit brings.
_CHANGES = {"nothing": 55, "bug": 20, "race": 12, "spread": 5, "variation": 5, "full disk": 1, "bad mirror": 2}
_LANDED_BUGS = 0.35
_PLACES = (("build",), MATRIX, MATRIX[:1], MATRIX[1:], SHARDS, JOBS[:3])
_MIN_BUGS = 5


def generate(catalogue: Catalogue, seed: int, length: int = STEPS, past: int = PAST) -> History:
    rng = random.Random(seed)
    bugs = rng.choice([bugs for _, bugs in sorted(catalogue.bugs.items()) if len(bugs) >= _MIN_BUGS])
    faults = _Faults(rng, bugs, rng.choice(catalogue.outages), rng.choice(catalogue.full_disks))
    flakes = tuple(filter(None, (faults.race(0.1, 0.35) for _ in range(rng.randint(0, 2)))))
    steps, pulls = [Step(number, Action.LAND) for number in range(past)], list[int]()
    for number in range(past, past + length):
        (action,) = rng.choices(list(_ACTIONS), list(_ACTIONS.values()))
        if action not in _WITHOUT_PULL and not pulls:
            action = Action.OPEN
        # Work goes on with the latest pull requests.
        pull = None if action in _WITHOUT_PULL else rng.choice(pulls[-3:])
        steps.append(Step(number, action, pull, faults.brought_by(action)))
        if action in _OPENING:
            pulls.append(number)
    script, fail_fast = rng.choice(list(Script)), rng.random() < 0.25
    return History(seed, script, fail_fast, faults.outage, faults.full_disk, flakes, tuple(steps))


class _Faults:
    """Each planted bug is used once, so that two faults fail alike only where that is meant."""

    def __init__(self, rng: random.Random, bugs: list[Output], outage: Output, full_disk: Output) -> None:
        self._rng, self._unused = rng, rng.sample(bugs, len(bugs))
        self.outage, self.full_disk = outage, full_disk
        self._landed: Fault | None = None

    def brought_by(self, action: Action) -> Fault | None:
        if action == Action.LAND and self._rng.random() < _LANDED_BUGS:
            self._landed = self._take(self._unused)
            return self._landed
        if action in (Action.OPEN, Action.STACK, Action.BRANCH, Action.PUSH):
            return self._change(self._rng.choices(list(_CHANGES), list(_CHANGES.values()))[0])
        return None

    def race(self, least: float, most: float) -> Fault | None:
        fault = self._take([output for output in self._unused if output.can_race])
        return fault and replace(fault, rate=round(self._rng.uniform(least, most), 2))

    def _change(self, kind: str) -> Fault | None:
        landed = self._landed
        match kind:
            case "bug":
                return self._take(self._unused)
            case "race":
                return self.race(0.2, 0.6)
            case "spread" if landed and landed.jobs in (MATRIX[:1], MATRIX[1:]):
                # What fails on main in one version now fails in the other too.
                return Fault(landed.output, tuple(job for job in MATRIX if job not in landed.jobs))
            case "variation" if landed:
                nearby = [output for output in self._unused if output.path == landed.output.path]
                fault = self._take(nearby or self._unused)
                return fault and replace(fault, jobs=landed.jobs, hides=landed)
            case "full disk":
                return Fault(self.full_disk, ("build",))
            case "bad mirror":
                return Fault(self.outage, JOBS[:3], file="requirements.txt")
        return None

    def _take(self, choices: list[Output]) -> Fault | None:
        if not choices:
            return None
        output = choices[0]
        self._unused.remove(output)
        fault = Fault(output, self._rng.choice(_PLACES))
        # A test also fails in code that the change did not touch, but a header is missed where it is included.
        is_named = "missing header" in output.name or self._rng.random() < 0.5
        return replace(fault, file=output.path) if output.path and is_named else fault
