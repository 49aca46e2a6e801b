"""What a long probe says while it runs."""

from dataclasses import dataclass

from gpu_probes.models.bisect import Bisection
from gpu_probes.models.messages import Message


@dataclass(frozen=True)
class Progress(Message):
    text: str
    # Given back to the probe, this resumes it.
    bisect: Bisection | None = None


@dataclass(frozen=True)
class Heartbeat(Message):
    progress: Progress | None = None
