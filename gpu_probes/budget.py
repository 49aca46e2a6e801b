"""The time that a long probe may take."""

import time
from dataclasses import dataclass
from typing import Self

from gpu_probes.experiment import Experiment

# Of the operator's time limit. The rest is for cleaning up and answering before the probe is ended.
_SHARE_OF_LIMIT = 0.9


class BudgetSpentError(Exception):
    """The text names the budget."""


@dataclass(frozen=True)
class Budget:
    ends_at: float
    name: str

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        asked, limit = experiment.request.params["budget_seconds"], experiment.policy.seconds_for(experiment.request)
        if asked <= limit * _SHARE_OF_LIMIT:
            return cls(time.monotonic() + asked, f"The budget of {asked} s")
        return cls(time.monotonic() + limit * _SHARE_OF_LIMIT, f"The runner's time limit of {limit:g} s")

    def left(self) -> float:
        """Raises BudgetSpentError if nothing is."""
        if (seconds := self.ends_at - time.monotonic()) <= 0:
            raise BudgetSpentError(self.name)
        return seconds

    def share(self, fraction: float) -> Self:
        return type(self)(time.monotonic() + fraction * self.left(), self.name)


UNLIMITED = Budget(float("inf"), "No budget")
