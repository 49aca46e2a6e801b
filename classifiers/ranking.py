"""Which clue of a failed step most likely broke it: a weighted sum of its signals."""

import math
import tomllib
from dataclasses import dataclass
from pathlib import Path

from classifiers.clues import Clue
from classifiers.signals import Signals, signals_of
from classifiers.survey import Survey

WEIGHTS_FILE = Path(__file__).with_suffix(".toml")
WEIGHTS: dict[str, float] = tomllib.loads(WEIGHTS_FILE.read_text(encoding="utf-8"))
# A clue is a runner-up if it has this share of the best one's chance.
_CLOSE = 0.5
_MAX_RUNNERS_UP = 3


@dataclass(frozen=True)
class Ranking:
    # Each clue with the chance that it is the cause, the likeliest first.
    chances: list[tuple[Clue, float]]

    @property
    def best(self) -> Clue:
        return self.chances[0][0]

    @property
    def runners_up(self) -> list[Clue]:
        (_, most), *rest = self.chances
        return [clue for clue, chance in rest[:_MAX_RUNNERS_UP] if chance >= _CLOSE * most]


def ranked(clues: list[Clue], survey: Survey) -> Ranking:
    clues = sorted(clues, key=lambda clue: clue.line)
    odds = [math.exp(_score(signals)) for signals in signals_of(clues, survey)]
    total = sum(odds)
    return Ranking(sorted(zip(clues, (each / total for each in odds), strict=True), key=lambda pair: -pair[1]))


def _score(signals: Signals) -> float:
    return sum(WEIGHTS.get(name, 0) * value for name, value in signals.items())
