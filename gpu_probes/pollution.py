"""Finds the tests after which another one fails, knowing only whether each run as a whole passed. Pure."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice

from gpu_probes.models import Side
from gpu_probes.models.replay import chance_of_excess

_CONFIRMING_RUNS = 10
_DRAWN_TESTS = 500
# Stricter than usual, because every failed shuffle is another chance to accuse a test by luck.
_SIGNIFICANCE = 0.001


@dataclass
class PolluterSearch:
    # Runs these tests in this order, in one process, and gives the output if that failed.
    failure_of: Callable[[Sequence[str]], str | None]
    test: str
    # The test's runs on its own.
    alone: Side
    shuffles: int = 0
    failed_shuffles: int = 0
    polluters: tuple[str, ...] = ()
    polluted: Side | None = None
    # They fail without the test, and would hide its failure.
    left_out: list[str] = field(default_factory=list)

    def shuffle(self, others: Sequence[str], rounds: int, seed: int, suite: Sequence[str] = ()) -> None:
        """The test comes last, since only what runs before it can harm it. A large suite takes turns."""
        generator = random.Random(seed)
        turns = cycle(generator.sample(suite, len(suite)))
        while self.shuffles < rounds and not self.polluters:
            drawn = dict.fromkeys([*others, *islice(turns, _DRAWN_TESTS)])
            order = [other for other in drawn if other != self.test and other not in self.left_out]
            if not order:
                return
            generator.shuffle(order)
            has_failed = self._fails([*order, self.test])
            self.shuffles += 1
            if has_failed:
                self.failed_shuffles += 1
                self._explain(order)

    def _explain(self, order: list[str]) -> None:
        if self._fails(order):
            self.left_out.append(shrink(order, self._fails)[-1])
        elif self._fails([*order, self.test]):
            self._confirm(shrink(order, lambda before: self._fails([*before, self.test])))

    def _confirm(self, suspects: list[str]) -> None:
        """Together they must fail more often than the test does alone, and more often than the suspects do."""
        together = self._repeat([*suspects, self.test])
        beats_alone = chance_of_excess(together, self.alone) < _SIGNIFICANCE
        if beats_alone and not self._repeat(suspects).failures:
            self.polluters, self.polluted = tuple(suspects), together

    def _repeat(self, tests: Sequence[str]) -> Side:
        outputs = [output for _ in range(_CONFIRMING_RUNS) if (output := self.failure_of(tests)) is not None]
        return Side(_CONFIRMING_RUNS, len(outputs), outputs[0] if outputs else "")

    def _fails(self, tests: Sequence[str]) -> bool:
        return self.failure_of(tests) is not None


def shrink(tests: list[str], fails: Callable[[list[str]], bool]) -> list[str]:
    """Drops ever smaller stretches of the tests, for as long as the rest still fails."""
    size = len(tests)
    while size > 1:
        size, start = (size + 1) // 2, 0
        while start < len(tests):
            rest = tests[:start] + tests[start + size :]
            if rest and fails(rest):
                tests = rest
            else:
                start += size
    return tests
