"""The parameters and the result of `bisect`."""

from dataclasses import dataclass, replace

from gpu_probes.models import replay
from gpu_probes.models.messages import MAX_ITEMS, InvalidValueError, Message
from gpu_probes.models.parameters import Parameter, matching, number

PROBE = replace(
    replay.PROBE,
    name="bisect",
    parameters=replay.PROBE.parameters
    | {
        "match": Parameter(matching(r"\S[^\n\0]{0,199}", "one line of up to 200 characters")),
        "confidence": Parameter(number(50, 99), 99),
        "max_builds": Parameter(number(2, MAX_ITEMS), 40),
        "budget_seconds": Parameter(number(1, 86_400), 3000),
    },
)


@dataclass(frozen=True)
class Tried(Message):
    """The runs at one commit."""

    sha: str
    builds: int = 0
    passes: int = 0
    failures: int = 0
    # Runs in which the test failed, but not with the failure that is sought.
    other_failures: int = 0
    # Why the commit cannot be tested.
    skipped: str = ""
    # Its passes are runs in which the test was absent or skipped.
    lacks_test: bool = False

    def __post_init__(self) -> None:
        if not all(0 <= count < 10**9 for count in (self.builds, self.passes, self.failures, self.other_failures)):
            raise InvalidValueError("a count of runs or builds is impossible")


@dataclass(frozen=True)
class Bisection(Message):
    """A bisection's result, and also all that is needed to resume one."""

    # A hash of the parameters that give the runs their meaning.
    question: str
    # The text that marks the failure. None until the head has failed; empty if any failure of the test counts.
    sought: str | None = None
    commits: tuple[Tried, ...] = ()
    # The end of the output of the earliest commit that failed, unmasked.
    output: str = ""
    culprit: str | None = None
    parent: str | None = None
    # Without a culprit: the commits that it is among, oldest first, if they are few enough to list.
    suspects: tuple[str, ...] = ()
    # The probability that the culprit is right, or that it is among the suspects.
    confidence: float = 0.0

    def __post_init__(self) -> None:
        if self.culprit is not None:
            replay.sha(self.culprit)

    @property
    def builds(self) -> int:
        return sum(commit.builds for commit in self.commits)
