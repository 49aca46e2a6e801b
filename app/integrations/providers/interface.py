"""What the rest of the service knows about a CI system."""

from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import IO, Any, ClassVar, Literal, TypeVar, cast

from app.core.errors import RemoteError
from app.core.pauses import Pauses
from app.core.settings import Settings
from app.integrations.github.repository import RepositoryApi

# Begins the id of a job that any pull request could have reported, as with an ordinary upload token.
UNTRUSTED = "untrusted-upload/"
# Begins the id of a job with no log, which stands in for a run that could not start or that went on elsewhere.
START_UP = "start-up-"
# Called only when needed, because finding a repository's installation may take a request.
GetApi = Callable[[], RepositoryApi]
_REMEMBERED = 256

T = TypeVar("T")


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
    # The CI system says that its failure does not fail the run.
    may_fail: bool = False


@dataclass(frozen=True)
class ReportedTest:
    suite: str
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    file: str = ""
    message: str = ""
    details: str = ""
    seconds: float = 0


@dataclass(frozen=True)
class ReportFile:
    """A file that a job uploaded, which may hold test reports."""

    id: str
    path: str
    size: int


@dataclass(frozen=True)
class Backlog:
    """What a CI system is doing with a job that it was asked to build anew."""

    next_number: int
    is_queued: bool
    is_building: bool


class NotOurs(RemoteError):
    """A status's link leads to nothing that belongs to this repository and commit."""

    def __init__(self, message: str) -> None:
        super().__init__(message, 403)


class Provider:
    """A CI system, for one repository. Methods raise RemoteError or Postponed.

    This class itself is a system that cannot be asked anything. A subclass declares what it can do, and implements
    the methods that go with that.
    """

    # Stored with each job, so it never changes.
    name: ClassVar[str] = ""
    # As people write it.
    title: ClassVar[str] = "CI"

    # It has `run` and `jobs`, and can be followed while it runs. Otherwise a run is stored whole, once it has ended.
    lists_jobs: ClassVar[bool] = False
    # It has `past_links`, so `citriage backtest` covers it. GitHub's own runs are listed without this.
    lists_past_runs: ClassVar[bool] = False
    # "attempt" takes `rerun` and needs `lists_jobs`. "rebuild" takes `rebuild` and `backlog`.
    # "job" is like "attempt", but each job is retried alone, even while the run goes on. A job's attempt then counts
    # its own tries, and the run's rises with every retry. `RetriesJobs` does the counting.
    reruns_by: ClassVar[Literal["attempt", "job", "rebuild"] | None] = None
    # While nothing has failed, it is asked about a commit no more often than this.
    seconds_between_looks: ClassVar[int] = 2
    # With None, a job's `notes_id` is the sentence that says why it has no log.
    logs_come_by: ClassVar[Literal["download", "upload"] | None] = "download"
    # GitHub has all that there is: its logs are as public as the repository, and no other system need be up.
    is_on_github: ClassVar[bool] = False
    # Its test reports are a run's artifacts on GitHub, and do not come from `tests`.
    reports_are_artifacts: ClassVar[bool] = False
    # Its test reports come from `report_files` and `download_report`, and not from `tests`.
    has_report_files: ClassVar[bool] = False
    # Some of its jobs are UNTRUSTED. These are evidence only for this provider's other jobs.
    has_untrusted_jobs: ClassVar[bool] = False
    # citriage starts its builds, so it reruns them and says what they wait for by itself.
    is_started_by_citriage: ClassVar[bool] = False
    # A job that failed in a run that passed was allowed to fail.
    allows_failures: ClassVar[bool] = False
    # A newer run always has the newer result. Not so where builds join runs by what they tested.
    has_ordered_runs: ClassVar[bool] = False
    # A later pass of the run, or the jobs that a matrix expands to, make up for a cancelled job.
    replaces_cancelled_jobs: ClassVar[bool] = False
    # A run's name may differ from run to run, so its workflow is known by the first of its `files`.
    knows_workflows_by_file: ClassVar[bool] = False
    # Check runs that a job's steps made are listed among the jobs.
    lists_checks_as_jobs: ClassVar[bool] = False

    def __init__(self, settings: Settings, repository: str, repository_id: int, github: GetApi, pauses: Pauses) -> None:
        self.settings, self.github, self.pauses = settings, github, pauses
        self.repository, self.repository_id = repository.lower(), repository_id
        self._replies: dict[Hashable, Any] = {}

    def remembered(self, key: Hashable, ask: Callable[[], T]) -> T:
        """A provider lives for one task, in which many statuses may lead to the same request."""
        if key not in self._replies:
            self._replies[key] = ask()
            if len(self._replies) > _REMEMBERED:
                del self._replies[next(iter(self._replies))]
        return cast(T, self._replies[key])

    @classmethod
    def owns(cls, settings: Settings, link: str) -> bool:
        """Whether a status's link leads to the configured system. If so, `follow` gets it."""
        return False

    @classmethod
    def is_one_of_many(cls, link: str) -> bool:
        """Whether it is a single job's link. That such a job has passed can wait for the next look."""
        return False

    @classmethod
    def ping(cls, settings: Settings) -> bool:
        """For `doctor`: one request with the credentials. False if the system is not configured."""
        return False

    def follow(self, link: str, sha: str) -> tuple[RunReport, list[JobReport]] | None:
        """None if it is too early to say. Raises NotOurs unless the run is this repository's and this commit's."""
        raise self._cannot("follow links")

    def past_links(self, since: datetime) -> Iterator[tuple[str, str]]:
        """What `follow` takes, for each of the repository's runs since then. Nothing if it is not configured."""
        raise self._cannot("list past runs")

    def run(self, run_id: str) -> RunReport:
        raise self._cannot("list runs")

    def jobs(self, run_id: str) -> list[JobReport]:
        """The executions of every attempt."""
        raise self._cannot("list jobs")

    def failure_without_job(self, run_id: str, jobs: list[JobReport]) -> list[JobReport]:
        """A START_UP job, for a failed run whose `jobs` do not explain the failure."""
        return []

    def download_log(self, job_id: str, file: IO[bytes], max_bytes: int) -> None:
        raise self._cannot("download logs")

    def notes(self, notes_id: str) -> list[str]:
        """What the CI system itself says went wrong. It explains jobs that left no log."""
        return []

    def is_time_out(self, notes: list[str]) -> bool:
        """Whether a cancelled job with these notes really failed."""
        return False

    def tests(self, job_id: str) -> list[ReportedTest]:
        """What the CI system's own test endpoint has for a job."""
        return []

    def report_files(self, job_id: str) -> list[ReportFile]:
        raise self._cannot("list the files of jobs")

    def download_report(self, file_id: str, file: IO[bytes], max_bytes: int) -> None:
        raise self._cannot("download the files of jobs")

    def rerun(self, run_id: str, job_names: list[str], failed_names: Collection[str] = ()) -> list[str]:
        """Start a new attempt with the first of these jobs, or all if it can. Return those started.

        No other job of `failed_names` is started, whatever CI itself calls its result.
        """
        raise self._cannot("rerun jobs")

    def rebuild(self, job_id: str, before_sending: Callable[[int], None]) -> None:
        """Build anew the job of a build whose id is `JOB#NUMBER`. `before_sending` gets the next build's number."""
        raise self._cannot("rerun jobs")

    def backlog(self, job_id: str) -> Backlog:
        raise self._cannot("rerun jobs")

    def _cannot(self, what: str) -> RemoteError:
        return RemoteError(f"citriage cannot {what} of this CI system", 410)
