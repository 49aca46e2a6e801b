"""What every probe is given, and how it answers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from gpu_probes.models import Check, Environment, Outcome, ProbeRequest, ProbeResult, Progress, Replay
from gpu_probes.policy import Policy


class CannotTellError(Exception):
    """The experiment could not be made. The text becomes the summary of an inconclusive result."""

    def __init__(self, summary: str, *checks: Check) -> None:
        super().__init__(summary)
        self.checks = checks


@dataclass
class Experiment:
    request: ProbeRequest
    policy: Policy
    environment: Environment
    # Names the GPU work that starts now, so that a hang can be laid at its door. None: the work is not the GPU's.
    begin: Callable[[str | None], None] = lambda step: None
    report: Callable[[Progress], None] = lambda progress: None
    # What an earlier attempt at this request last reported.
    saved: Progress | None = None

    def result(
        self,
        outcome: Outcome,
        summary: str,
        checks: Iterable[Check] = (),
        replay: Replay | None = None,
        **measurements: Any,
    ) -> ProbeResult:
        return ProbeResult(self.request.probe, outcome, summary, tuple(checks), self.environment, measurements, replay)
