"""What every probe answers. A probe with a result of its own has a field under its name."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from gpu_probes.models.bisect import Bisection
from gpu_probes.models.environment import Environment
from gpu_probes.models.health import MAX_AGE_SECONDS
from gpu_probes.models.messages import MAX_TEXT, Message, one_line
from gpu_probes.models.replay import Replay
from gpu_probes.models.sanitize import Sanitized
from gpu_probes.models.stress import Stress


class Outcome(StrEnum):
    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not_reproduced"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Check(Message):
    name: str
    ok: bool
    detail: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "detail", self.detail[:MAX_TEXT])


@dataclass(frozen=True)
class ProbeResult(Message):
    probe: str
    outcome: Outcome
    # One line of Markdown.
    summary: str
    checks: tuple[Check, ...] = ()
    environment: Environment = field(default_factory=Environment)
    measurements: dict[str, Any] = field(default_factory=dict)
    replay: Replay | None = None
    bisect: Bisection | None = None
    stress: Stress | None = None
    sanitize: Sanitized | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "summary", one_line(self.summary))

    @property
    def culprit(self) -> str | None:
        return self.bisect.culprit if self.bisect and self.outcome is Outcome.REPRODUCED else None

    @property
    def held_seconds(self) -> int | None:
        """If `health` found a GPU that leftover processes fill: how long they had all been running."""
        seconds = self.measurements.get("held_seconds")
        return seconds if isinstance(seconds, int) and 0 <= seconds <= MAX_AGE_SECONDS else None

    @property
    def counts(self) -> Replay | None:
        """The test's runs alone on both sides, from a replay or a stress."""
        stress = self.stress
        return Replay(stress.head, stress.base) if stress and stress.base else self.replay

    def to_json(self) -> dict[str, Any]:
        # These have fields that are computed.
        own = {"replay": self.replay, "stress": self.stress, "sanitize": self.sanitize}
        computed = {name: result and result.to_json() for name, result in own.items()}
        return super().to_json() | computed | {"culprit": self.culprit}
