"""Remembers which servers have asked this process to wait, so that waiting tasks do not each ask them again."""

from datetime import datetime, timedelta

from app.core.clock import Clock


class Pauses:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._ends: dict[str, datetime] = {}

    def begin(self, server: str, seconds: float) -> None:
        self._ends[server] = self._clock.now() + timedelta(seconds=seconds)

    def seconds_left(self, server: str) -> float:
        end = self._ends.get(server)
        return max((end - self._clock.now()).total_seconds(), 0) if end else 0

    def sit_out(self, server: str) -> None:
        self._clock.sleep(self.seconds_left(server))
