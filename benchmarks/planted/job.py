"""A command's output on its way to becoming a CI log. Each line carries its label with it."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import Enum, auto


class Role(Enum):
    FAULT = auto()
    SECOND_FAULT = auto()


@dataclass(frozen=True)
class Line:
    text: str
    role: Role | None = None

    def prefixed(self, prefix: str) -> "Line":
        return Line(prefix + self.text, self.role)


@dataclass(frozen=True)
class Job:
    project: str
    command: str
    lines: list[Line]
    exit_code: int
    rng: random.Random


class Clock:
    """Starts at a seeded time, and moves on a little whenever it is read."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._start = self._now = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.uniform(0, 3e7))

    def now(self) -> datetime:
        self._now += timedelta(seconds=self._rng.expovariate(40))
        return self._now

    def elapsed(self) -> float:
        return (self.now() - self._start).total_seconds()


def plain(*texts: str) -> list[Line]:
    return [Line(part) for text in texts for part in text.split("\n")]


def hex_id(rng: random.Random, digits: int) -> str:
    return f"{rng.getrandbits(4 * digits):0{digits}x}"
