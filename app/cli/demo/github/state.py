"""What the stand-in holds."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

BOT = "citriage[bot]"
APP_ID = 7001
INSTALLATION_ID = 7002


@dataclass(eq=False)
class Commit:
    sha: str
    parent: "Commit | None"
    message: str
    # Path to patch.
    files: dict[str, str]
    at: datetime
    # Set for a copy, such as a rebase makes.
    authored_at: datetime | None = None

    def ancestry(self) -> list["Commit"]:
        """Newest first."""
        commits = [self]
        while commits[-1].parent:
            commits.append(commits[-1].parent)
        return commits


@dataclass(eq=False)
class Comment:
    id: int
    login: str
    body: str
    at: datetime
    # Every body that it has had.
    versions: list[str]
    reactions: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Pull:
    number: int
    title: str
    author: str
    association: str
    branch: str
    head: Commit
    head_repository: "Repository"
    base_branch: str
    base: Commit
    created_at: datetime
    updated_at: datetime
    state: str = "open"
    labels: list[str] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    reviews: list[dict[str, Any]] = field(default_factory=list)
    events: list[dict[str, Any]] = field(default_factory=list)
    merge_commit: Commit | None = None

    @property
    def merged(self) -> bool:
        return self.merge_commit is not None


@dataclass(eq=False)
class Job:
    id: int
    name: str
    attempt: int
    created_at: datetime
    status: str = "queued"
    conclusion: str | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    runner: str | None = None
    steps: list[tuple[str, str | None]] = field(default_factory=list)
    log: bytes | None = None
    annotations: list[str] = field(default_factory=list)
    labels: tuple[str, ...] = ("linux", "gpu")
    # False with `continue-on-error`, and for a check run that a step made.
    decides_run: bool = True


@dataclass(eq=False)
class Run:
    id: int
    workflow: str
    event: str
    commit: Commit
    branch: str
    head_repository: "Repository"
    pull: Pull | None
    # The base commit that a pull_request run merges into.
    merged_into: Commit | None
    created_at: datetime
    updated_at: datetime
    attempt: int = 1
    status: str = "queued"
    conclusion: str | None = None
    jobs: list[Job] = field(default_factory=list)
    artifacts: list[dict[str, Any]] = field(default_factory=list)
    # What the workflow's `run-name` gives.
    name: str | None = None

    @property
    def latest_jobs(self) -> list[Job]:
        return [job for job in self.jobs if job.attempt == self.attempt]


@dataclass(eq=False)
class CheckRun:
    id: int
    at: datetime
    fields: dict[str, Any]
    annotations: list[dict[str, Any]] = field(default_factory=list)
    # The slug of the App that owns it, if that is another.
    other_app: str | None = None


@dataclass(eq=False)
class Machine:
    """A self-hosted runner."""

    name: str
    # A repository's full name, or an organisation's name.
    owner: str
    labels: list[str]
    status: str = "online"


@dataclass(eq=False)
class Repository:
    id: int
    full_name: str
    private: bool = False
    default_branch: str = "main"
    former_names: list[str] = field(default_factory=list)
    # On the default branch.
    files: dict[str, bytes] = field(default_factory=dict)
    # Login to admin, maintain, write, triage or read.
    roles: dict[str, str] = field(default_factory=dict)
    branches: dict[str, Commit] = field(default_factory=dict)
    commits: dict[str, Commit] = field(default_factory=dict)
    pulls: dict[int, Pull] = field(default_factory=dict)
    runs: dict[int, Run] = field(default_factory=dict)
    check_runs: dict[int, CheckRun] = field(default_factory=dict)
    # By commit, oldest first.
    statuses: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    issues: dict[int, dict[str, Any]] = field(default_factory=dict)
    # By commit and path.
    sources: dict[tuple[str, str], bytes] = field(default_factory=dict)

    @property
    def owner(self) -> str:
        return self.full_name.partition("/")[0]

    def compare(self, base: Commit, head: Commit) -> tuple[Commit, list[Commit]]:
        """The merge base, and the head's commits since, oldest first."""
        shared = set(base.ancestry())
        own = [commit for commit in head.ancestry() if commit not in shared]
        return next(commit for commit in head.ancestry() if commit in shared), own[::-1]
