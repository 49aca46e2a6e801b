"""The parameters and the result of `stress`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from gpu_probes.models import replay
from gpu_probes.models.messages import MAX_ITEMS, InvalidValueError, Message
from gpu_probes.models.parameters import Parameter, argv, items, number
from gpu_probes.models.replay import Side


def _test_names(value: Any) -> list[str]:
    # One a line, because a test's name may hold commas and spaces.
    names = [line.strip() for line in value.splitlines() if line.strip()] if isinstance(value, str) else value
    return list(dict.fromkeys(map(replay.test_name, items(names))))


def _check(params: Mapping[str, Any]) -> None:
    replay.PROBE.check(params)
    if has_others(params):
        check_takes_many(params["command"])


def has_others(params: Mapping[str, Any]) -> bool:
    return "others" in params or "collect" in params


def check_takes_many(command: list[str]) -> None:
    if replay.TEST_PLACEHOLDER not in command:
        raise InvalidValueError(f"with other tests, {replay.TEST_PLACEHOLDER} must be a whole argument of the command")


PROBE = replace(
    replay.PROBE,
    name="stress",
    parameters=replay.PROBE.parameters
    | {
        "runs": Parameter(number(1, MAX_ITEMS), 200),
        "others": Parameter(_test_names),
        "collect": Parameter(argv),
        "shuffles": Parameter(number(1, MAX_ITEMS), 20),
        "seed": Parameter(number(0, 999_999_999), 0),
        "budget_seconds": Parameter(number(1, 86_400), 1800),
    },
    check=_check,
)


def rate_ruled_out(clean_runs: int) -> float:
    """A test that fails this often or more would pass so many runs only once in twenty tries."""
    return float(1 - replay.SIGNIFICANCE ** (1 / clean_runs))


@dataclass(frozen=True)
class Stress(Message):
    # The test alone. `base` is None if it could not run there, as for a new test.
    head: Side
    base: Side | None = None
    # Runs at the head after the other tests, in shuffled order, and how many of them failed in any test.
    shuffles: int = 0
    failed_shuffles: int = 0
    # The test fails after these, in this order. `polluted` has those runs.
    polluters: tuple[str, ...] = ()
    polluted: Side | None = None

    @property
    def rules_out(self) -> float | None:
        return None if self.head.failures else rate_ruled_out(self.head.runs)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"rules_out": self.rules_out}
