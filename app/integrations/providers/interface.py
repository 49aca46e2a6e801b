"""What the rest of the service knows about a CI system."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import IO, Literal, Protocol

from app.core.errors import RemoteError


class State(StrEnum):
    """In the order that a job moves through them."""

    WAITING = "waiting"  # for a person's approval
    QUEUED = "queued"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"

    @property
    def is_final(self) -> bool:
        return self not in (State.WAITING, State.QUEUED, State.RUNNING)


@dataclass(frozen=True)
class RunReport:
    """One start of a workflow on a commit, at its latest attempt."""

    provider: str
    id: str
    workflow: str
    attempt: int
    state: State
    event: str
    head_sha: str
    head_branch: str
    head_repository_id: int | None
    head_owner: str
    url: str
    created_at: datetime | None
    updated_at: datetime | None
    # The files that define the workflow, its own first.
    files: tuple[str, ...] = ()
    # PRs that may have started it.
    pull_numbers: tuple[int, ...] = ()
    commit_message: str = ""
    # Whether `workflow` names only this run.
    has_own_name: bool = False


@dataclass(frozen=True)
class JobReport:
    """One execution of a job. Jobs that a rerun only carries over are not reported."""

    provider: str
    id: str
    run_id: str
    attempt: int
    workflow: str
    name: str
    head_sha: str
    state: State
    url: str
    machine: str = ""
    labels: tuple[str, ...] = ()
    failed_steps: tuple[str, ...] = ()
    # Steps that did not run because an earlier one failed.
    skipped_steps: tuple[str, ...] = ()
    # What `Provider.notes` needs to find this job's notes.
    notes_id: str = ""
    created_at: datetime | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    # The base commit that it merged with, where the CI system says so.
    tested_base_sha: str | None = None


@dataclass(frozen=True)
class ReportedTest:
    suite: str
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    file: str = ""
    message: str = ""
    details: str = ""
    seconds: float = 0


class NotOurs(RemoteError):
    """A status's link leads to nothing that belongs to this repository and commit."""

    def __init__(self, message: str) -> None:
        super().__init__(message, 403)


class Provider(Protocol):
    """A CI system, for one repository. Methods raise RemoteError or Postponed."""

    def download_log(self, job_id: str, file: IO[bytes], max_bytes: int) -> None: ...

    def notes(self, notes_id: str) -> list[str]:
        """What the CI system itself says went wrong. It explains jobs that left no log."""

    def tests(self, job_id: str) -> list[ReportedTest]:
        """What the CI system's own test endpoint has for a job, if it has one."""

    def is_time_out(self, notes: list[str]) -> bool:
        """Whether a cancelled job with these notes really failed."""


class Workflows(Provider, Protocol):
    """One that keeps a run's attempts together."""

    def run(self, run_id: str) -> RunReport: ...

    def jobs(self, run_id: str) -> list[JobReport]:
        """The executions of every attempt."""

    def rerun(self, run_id: str, job_names: list[str], failed_names: Collection[str] = ()) -> list[str]:
        """Start a new attempt with the first of these jobs, or all if it can, in one request. Return those started.

        No other job of `failed_names` is started, whatever CI itself calls its result.
        """


class Followed(Provider, Protocol):
    """One that is found by the links of a commit's statuses."""

    def follow(self, link: str, sha: str) -> tuple[RunReport, list[JobReport]] | None:
        """None if it is too early to say. Raises NotOurs."""
