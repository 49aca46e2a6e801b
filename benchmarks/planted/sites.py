"""Plants a statement where a pattern matches, in any language, and deals such plants out to a project's commands."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from benchmarks.planted.cases import LEGIT, Case, Fault, LineFinder
from benchmarks.planted.checkout import Checkout, RecipeError


@dataclass(frozen=True)
class Plant:
    kind: str
    # None stands for the site's own way to give a wrong result.
    statement: str | None
    lines: LineFinder
    # Imports and functions that the statement needs.
    preamble: str = ""
    verdicts: tuple[str, ...] = LEGIT


@dataclass(frozen=True)
class Site:
    path: str
    # The statement goes on a new line after the first match.
    opening: str
    wrong_result: str = ""
    preamble_after: str = r"\A"
    indent: str = "    "

    def fault(self, checkout: Checkout, plant: Plant) -> Fault:
        text = checkout.read(self.path)
        statement = self.wrong_result if plant.statement is None else plant.statement
        indented = "".join(f"\n{self.indent}{line}" for line in statement.split("\n"))
        text = self._inserted(text, self.opening, indented)
        if plant.preamble:
            text = self._inserted(text, self.preamble_after, f"{plant.preamble}\n")
        return Fault(plant.kind, plant.lines, {self.path: text}, plant.verdicts, self.path)

    def _inserted(self, text: str, after: str, addition: str) -> str:
        match = re.search(after, text, re.MULTILINE)
        if match is None:
            raise RecipeError(f"Nothing in {self.path} matches {after}")
        return text[: match.end()] + addition + text[match.end() :]


@dataclass(frozen=True)
class Mode:
    tool: str
    command: str
    # No two of these may be the same error with other values, since any two may meet as different faults.
    plants: Sequence[Plant]
    # How many of them to plant, at one site.
    count: int = 2
    # In place of the project's.
    sites: Sequence[Site] = ()
    setup: Mapping[str, str] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)
    retried_tests: tuple[str, ...] = ()
    dress: tuple[str, ...] = ()


def body_of(function: str) -> str:
    """The opening of a function's definition, in a language with braces."""
    return rf"^[^\n/*]*\b{re.escape(function)}\s*\([^;{{]*\{{"


def dealt(checkout: Checkout, rng: random.Random, sites: Sequence[Site], modes: Sequence[Mode]) -> Iterator[Case]:
    """Each mode gets the plants that the project has had least, so that few cases cover many faults."""
    uses: Counter[tuple[str, str | None]] = Counter()
    for number, mode in enumerate(modes):
        choices = mode.sites or sites
        site = choices[number % len(choices)]
        shuffled = rng.sample(mode.plants, len(mode.plants))
        for plant in sorted(shuffled, key=lambda plant: uses[plant.kind, plant.statement])[: mode.count]:
            uses[plant.kind, plant.statement] += 1
            yield Case(
                mode.tool,
                mode.command,
                site.fault(checkout, plant),
                place=f"mode {number}",
                setup=mode.setup,
                environment=mode.environment,
                retried_tests=mode.retried_tests,
                dress=mode.dress,
            )
