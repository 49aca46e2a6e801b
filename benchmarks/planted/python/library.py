"""A surveyed library, and what every family of cases needs from it."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from benchmarks.planted.cases import PYTHON_LAUNCHERS, WRAPPERS, Case, Fault
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.python.plants import Plant
from benchmarks.planted.python.reported_lines import stating
from benchmarks.planted.python.survey import Function, Site

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Library:
    name: str
    checkout: Checkout
    sites: list[Site]
    environment: Mapping[str, str]
    rng: random.Random

    def site(self, most_callers: int = 6, where: Callable[[Site], object] = lambda site: True) -> Site | None:
        """A test file first and then one of its functions, so that a large file does not get every plant."""
        fitting = [site for site in self.sites if len(site.callers) <= most_callers and where(site)]
        if not fitting:
            return None
        file = self.rng.choice(sorted({site.file for site in fitting}))
        return self.rng.choice([site for site in fitting if site.file == file])

    def case(self, tool: str, command: str, fault: Fault, place: str | None, **options: Any) -> Case:
        """Faults are in the same place only if the command is the same too."""
        options.setdefault("wrappers", WRAPPERS + PYTHON_LAUNCHERS)
        environment = {**self.environment, **options.pop("environment", {})}
        place = place and f"{command} {place}"
        return Case(tool, command, fault, place, environment=environment, timeout_seconds=_TIMEOUT_SECONDS, **options)


def raising(function: Function, plant: Plant, flags: str = "") -> Fault:
    path = None if "--tb=no" in flags else function.path
    return Fault(plant.kind, stating(plant, "--tb=line" in flags), function.starting_with(plant.code), path=path)


def place_of(function: Function) -> str:
    return f"{function.path}:{function.node.lineno}"
