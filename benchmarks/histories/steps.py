"""What a history is made of. Any of its steps can be left out, and the rest can still be played."""

from dataclasses import dataclass
from enum import StrEnum

from benchmarks.histories.catalogue import Output

MATRIX = ("test (18)", "test (22)")
SHARDS = ("unit (1, 2)", "unit (2, 2)")
JOBS = ("build", *MATRIX, *SHARDS)
RUNNERS = ("linux-01", "linux-02", "linux-03")


@dataclass(frozen=True)
class Fault:
    """One in the code."""

    output: Output
    # With `SHARDS`, the one that has its test.
    jobs: tuple[str, ...]
    # How often it fails a job.
    rate: float = 1
    # The file that a change touches to bring it.
    file: str = "src/change.txt"
    # Another fault in the same place, which no longer shows.
    hides: "Fault | None" = None

    def __repr__(self) -> str:
        how_often = f", {self.rate:.0%} of the time" if self.rate < 1 else ""
        return f"{self.output.name} in {' and '.join(self.jobs)}{how_often}"


class Action(StrEnum):
    LAND = "a commit lands on main"
    FIX = "main fixes its oldest bug"
    REVERT = "main reverts the last pull request that brought a fault"
    OPEN = "a pull request is opened"
    STACK = "a pull request is stacked on another"
    BRANCH = "a pull request is branched off another"
    RELAND = "a pull request lands the reverted one again"
    PUSH = "a pull request gets a commit"
    MEND = "a pull request mends its faults"
    REBASE = "a pull request is rebased"
    RUN_AGAIN = "a pull request gets a newer run"
    ENQUEUE = "a pull request enters the merge queue"
    MERGE = "a pull request is merged, whatever its checks say"
    OUTAGE = "an outage begins"
    SICKNESS = "a runner's disk fills up"


@dataclass(frozen=True)
class Step:
    # It names the pull request that the step opens, and seeds what is left to chance in it.
    id: int
    action: Action
    # The id of the step that opened the pull request which it is about.
    pull: int | None = None
    fault: Fault | None = None


class Script(StrEnum):
    """How a job goes on after a failure."""

    ONE_STEP = "commands follow each other in one step"
    STEPS = "a failed step skips the next"
    ALWAYS = "every step runs"


@dataclass(frozen=True)
class History:
    seed: int
    script: Script
    fail_fast: bool
    outage: Output
    full_disk: Output
    # On main from the start.
    flakes: tuple[Fault, ...]
    steps: tuple[Step, ...]

    def __str__(self) -> str:
        lines = [f"Seed {self.seed}: {self.script}{'; a failure cancels its matrix' if self.fail_fast else ''}"]
        lines += [f"  Flaky from the start: {flake}" for flake in self.flakes]
        for step in self.steps:
            about = f" (that of step {step.pull})" if step.pull is not None else ""
            lines.append(f"  {step.id}. {step.action}{about}{f', with {step.fault}' if step.fault else ''}")
        return "\n".join(lines)
