"""The parameters and the result of `replay`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from urllib.parse import urlsplit

from gpu_probes.models.messages import MAX_ITEMS, InvalidValueError, Message
from gpu_probes.models.parameters import Parameter, Probe, argv, items, matching, number

# Five failures of five against none of five have a chance of 1 in 252; three of three, exactly this.
SIGNIFICANCE = 0.05
TEST_PLACEHOLDER = "{test}"


def _exit_codes(value: Any) -> list[int]:
    # From 125 up, the status is a wrapper's or a shell's own: it could not start the command.
    return sorted({number(1, 124)(code) for code in items(value)})


def clone_url(value: Any) -> str:
    pattern = r"(https?://[\w.-]+(:\d{1,5})?|file://)/[\w./~%+-]{1,500}"
    return matching(pattern, "an https://, http:// or file:// URL without credentials")(value)


def _command(value: Any) -> list[str]:
    words = argv(value)
    places = [index for index, word in enumerate(words) if TEST_PLACEHOLDER in word]
    if not places or places[0] == 0:
        raise InvalidValueError(f"expected {TEST_PLACEHOLDER} among the program's arguments")
    for index in places:
        if re.fullmatch(r"-[a-z]*c", words[index - 1]) or re.search(r"\s", words[index]):
            raise InvalidValueError(f"{TEST_PLACEHOLDER} must be an argument of its own, not part of a script")
    return words


def test_name(value: Any) -> str:
    # A leading dash makes an option; a leading @ makes pytest and compilers read options from a file.
    if not isinstance(value, str) or not value.isprintable() or not re.fullmatch(r"[^-@\s].{0,999}", value):
        raise InvalidValueError("expected one printable line that starts with neither - nor @")
    return value


repository_name = matching(r"\w[\w.-]{0,99}/[\w.-]{1,100}", "OWNER/NAME")
sha = matching(r"[0-9a-f]{40}|[0-9a-f]{64}", "a full commit SHA")


def check_same_repository(params: Mapping[str, Any]) -> None:
    """An operator allows a repository by name, so the name must be the one that is fetched."""
    repository, url = params["repository"], urlsplit(params["clone_url"])
    if url.scheme != "file" and not url.path.lower().removesuffix(".git").endswith(f"/{repository.lower()}"):
        raise InvalidValueError(f"clone_url does not end in /{repository}")


PROBE = Probe(
    "replay",
    {
        "repository": Parameter(repository_name, required=True),
        "clone_url": Parameter(clone_url, required=True),
        "head": Parameter(sha, required=True),
        "base": Parameter(sha, required=True),
        "command": Parameter(_command, required=True),
        "test": Parameter(test_name, required=True),
        "runs": Parameter(number(1, 50), 5),
        "setup": Parameter(argv),
        "failure_codes": Parameter(_exit_codes, "1"),
        "command_seconds": Parameter(number(1, 3600), 600),
    },
    check_same_repository,
    runs_code=True,
    needs_gpu=False,
)


class Reading(StrEnum):
    HEAD_ONLY = "head-only"
    BOTH = "both"
    MIXED = "mixed"
    HEAD_PASSES = "head-passes"


@dataclass(frozen=True)
class Side(Message):
    """The runs of a test at one commit."""

    runs: int
    failures: int
    # The end of the first failing run's output: the PR's own text, unmasked.
    output: str = ""

    def __post_init__(self) -> None:
        if not (0 <= self.failures <= self.runs and 1 <= self.runs <= MAX_ITEMS):
            raise InvalidValueError(f"{self.failures} failures in {self.runs} runs is impossible")


def read_replay(head: Side, base: Side) -> Reading:
    if head.failures == 0:
        return Reading.HEAD_PASSES
    if head.failures == head.runs and base.failures == 0:
        return Reading.HEAD_ONLY
    if head.failures == head.runs and base.failures == base.runs:
        return Reading.BOTH
    return Reading.MIXED


def chance_of_excess(head: Side, base: Side) -> float:
    """Fisher's exact test, one-sided: how often this many of the failures fall on the head by luck alone."""
    failures = head.failures + base.failures
    as_extreme = range(head.failures, min(head.runs, failures) + 1)
    ways = sum(math.comb(head.runs, count) * math.comb(base.runs, failures - count) for count in as_extreme)
    return ways / math.comb(head.runs + base.runs, failures)


@dataclass(frozen=True)
class Replay(Message):
    """Only the counts are read from a message; the reading is always computed from them."""

    head: Side
    base: Side

    @property
    def reading(self) -> Reading:
        return read_replay(self.head, self.base)

    @property
    def p_value(self) -> float:
        return chance_of_excess(self.head, self.base)

    @property
    def significant(self) -> bool:
        """Whether the head fails more often than the base, beyond luck."""
        return self.p_value < SIGNIFICANCE

    def to_json(self) -> dict[str, Any]:
        derived = {"reading": self.reading.value, "p_value": self.p_value, "significant": self.significant}
        return super().to_json() | derived
