"""What a recipe is made of."""

import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from benchmarks.planted.checkout import Checkout

LEGIT = ("legit",)
OUTAGE = ("flaky", "infra")
INFRA = ("infra",)

# Any command may run inside these. Only a program or its tests run under a launcher.
WRAPPERS = ("docker build", "docker compose", "logging")
LAUNCHERS = ("ctest -V", "mpirun", "srun")
PYTHON_LAUNCHERS = (*LAUNCHERS, "torchrun")

# Given the command's output without colour codes, the indexes (from 0) of the lines that state the fault.
LineFinder = Callable[[Sequence[str]], Iterable[int]]
# Holds a server or a mount while the command runs, and gives the command environment variables that name it.
Surroundings = Callable[[Checkout], AbstractContextManager[Mapping[str, str]]]


@dataclass(frozen=True)
class Fault:
    kind: str
    lines: LineFinder
    # The whole new text of each file, by its path in the repository.
    edits: Mapping[str, str] = field(default_factory=dict)
    verdicts: tuple[str, ...] = LEGIT
    # The planted file. It enters the label only if the output names it.
    path: str | None = None
    surroundings: Surroundings | None = None


@dataclass(frozen=True)
class Case:
    # With its mode, such as "pytest --tb=short".
    tool: str
    # Run by bash in the checkout, and echoed in the log.
    command: str
    fault: Fault
    # Cases with the same place must be different faults. Each is the `other` of the one before.
    place: str | None = None
    # An independent fault in the same run. Its edits must be to other files.
    second: Fault | None = None
    # Harmless edits and variables, which the passing run has too.
    setup: Mapping[str, str] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)
    # For the passing run, where that is more than leaving the fault out.
    pass_command: str | None = None
    pass_surroundings: Surroundings | None = None
    stopped_early: bool | None = None
    retried_tests: tuple[str, ...] = ()
    # The prefixes that dressing may choose from.
    wrappers: tuple[str, ...] = WRAPPERS
    # Dress that the real run has already, such as "mpirun". Colour is noticed without this.
    dress: tuple[str, ...] = ()
    # Regular expressions and their replacements, such as a public-looking address for a loopback one.
    rewrites: Mapping[str, str] = field(default_factory=dict)
    timeout_seconds: float = 300


@dataclass(frozen=True)
class Project:
    name: str
    prepare: Callable[[Checkout], None]
    cases: Callable[[Checkout, random.Random], Iterable[Case]]
    # The second run is made in a copy of the checkout. Leave this off where a move would force a rebuild.
    movable: bool = False
    # Generated only when it is asked for by name.
    needs_gpu: bool = False


def matching(*patterns: str, then: str | None = None, unless: str | None = None) -> LineFinder:
    """The lines that match a pattern but not `unless`, each with the run of lines after it that match `then`."""

    def find(lines: Sequence[str]) -> Iterable[int]:
        inside = False
        for index, line in enumerate(lines):
            starts = any(re.search(pattern, line) for pattern in patterns)
            continues = inside and then is not None and re.search(then, line) is not None
            inside = (starts or continues) and not (unless and re.search(unless, line))
            if inside and line.strip():
                yield index

    return find


def with_line(text: str, number: int, inserted: str) -> str:
    """The text with `inserted` put in before its line `number`, counted from 1."""
    lines = text.split("\n")
    return "\n".join([*lines[: number - 1], inserted, *lines[number - 1 :]])
