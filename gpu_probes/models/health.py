"""The parameters of `health`, and what an agent says of a GPU that is full."""

from dataclasses import dataclass

from gpu_probes.models.messages import Message
from gpu_probes.models.parameters import Parameter, Probe, number

MIN_FREE_PERCENT = 10
MAX_AGE_SECONDS = 999_999_999
_age = number(0, MAX_AGE_SECONDS)

PROBE = Probe(
    "health",
    {
        "gpus": Parameter(number(1, 1024)),
        "min_free_percent": Parameter(number(0, 100), MIN_FREE_PERCENT),
        "leftover_seconds": Parameter(_age),
    },
)


@dataclass(frozen=True)
class HeldMemory(Message):
    # How long the processes that fill the GPU have all been running.
    seconds: int

    def __post_init__(self) -> None:
        _age(self.seconds)
