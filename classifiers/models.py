"""What a diagnosis is made of."""

from dataclasses import dataclass, field
from enum import StrEnum


class Verdict(StrEnum):
    LEGIT = "legit"
    FLAKY = "flaky"
    UPSTREAM = "upstream"
    INFRA = "infra"
    UNKNOWN = "unknown"

    @property
    def excuses(self) -> bool:
        return self in (Verdict.FLAKY, Verdict.UPSTREAM, Verdict.INFRA)


class Kind(StrEnum):
    """What broke. Evidence reads differently for each: a repeated network error is infra, a repeated test legit."""

    TEST = "test"
    BUILD = "build"
    LINT = "lint"
    DEPENDENCY = "dependency"
    NETWORK = "network"
    MACHINE = "machine"
    SETUP = "setup"
    RUNTIME = "runtime"
    OTHER = "other"


class LogError(Exception):
    """The log cannot be read. The message names the cause."""


@dataclass(frozen=True)
class Excerpt:
    first_line: int
    last_line: int
    text: str


@dataclass(frozen=True)
class Finding:
    """One independent failure of a job."""

    line: int
    text: str
    verdict: Verdict
    signature: str
    excerpt: Excerpt
    rule: str | None = None
    title: str = ""
    kind: Kind = Kind.OTHER
    facts: dict[str, str] = field(default_factory=dict)
    remedy: str = ""
    # The text that the signature was computed from, kept so that it can be computed again.
    message: str = ""
    # Too unspecific to identify a failure, like an exit code: it never matches another job's.
    generic: bool = False
    step: str | None = None
    test: str | None = None
    test_command: str | None = None
    # False if that command runs other tests too.
    test_command_alone: bool = True
    # The deepest place in the project's own code that the report names, as the tool printed it.
    path: str | None = None
    path_line: int | None = None
    # The GPU probe that can test this finding; its parameters are among the facts.
    probe: str | None = None
    # The exception's class, or the tool's name for the error.
    error_type: str | None = None
    # What stands at `path`, where the report says.
    function: str | None = None
    statement: str | None = None
    # Further lines of the report: expected and actual values, notes.
    explanation: tuple[str, ...] = ()
    # The numbers that the signature leaves out of the message, in order, each with its unit.
    values: tuple[str, ...] = ()
    # How many different places or tests reported this error.
    occurrences: int = 1
    # Every test that this failure took down, `test` first.
    tests: tuple[str, ...] = ()
    # What people are shown: `title` says only the sort of failure, and this names the test or file and the error.
    headline: str = ""

    def __post_init__(self) -> None:
        if not self.headline:
            object.__setattr__(self, "headline", self.title)


@dataclass(frozen=True)
class Change:
    """A version that differs from the passing run's."""

    name: str
    before: str
    after: str


@dataclass(frozen=True)
class RunnerUp:
    """A line that is nearly as likely to be the cause as the first finding's."""

    line: int
    text: str


@dataclass(frozen=True)
class Diagnosis:
    verdict: Verdict
    # Every independent failure, the most likely cause first.
    findings: tuple[Finding, ...]
    failed_tests: tuple[str, ...] = ()
    # Versions that the log states, such as `image`, `driver`, `cuda` and `gpu`.
    environment: dict[str, str] = field(default_factory=dict)
    changes: tuple[Change, ...] = ()
    # Why tests may not have run, such as a collection error, `-x` or a crash.
    stopped_early: str | None = None
    # Empty unless the choice of the first finding was close.
    runners_up: tuple[RunnerUp, ...] = ()
