"""The parts of GitHub's objects that we use. Lenient: GitHub adds fields and values, and leaves some out."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator

from app.core.errors import RemoteError

Id = Annotated[int, Field(ge=0, lt=2**63)]
Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]
Sha = Annotated[str, Field(pattern=r"^\w{1,64}$")]


class Payload(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


P = TypeVar("P", bound=Payload)


def describe(error: ValidationError) -> str:
    """Name the faults without quoting the input."""
    return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])


def parse(model: type[P], data: Any) -> P:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise RemoteError(f"GitHub sent a {model.__name__} that we cannot read: {describe(error)}") from None


class User(Payload):
    # GitHub's own name for a deleted account.
    login: str = "ghost"
    type: str = "User"


class App(Payload):
    id: Id
    slug: str
    owner: User = User()


class Installation(Payload):
    id: Id


class InstallationToken(Payload):
    token: str
    expires_at: Time


class Repository(Payload):
    id: Id
    full_name: Annotated[str, Field(pattern=r"^[\w.-]+/[\w.-]+$")]
    private: bool = True
    default_branch: str = ""
    html_url: str = ""


class RepositoryRef(Payload):
    id: Id | None = None
    full_name: str = ""


class Branch(Payload):
    ref: str = ""
    sha: Sha
    repo: RepositoryRef = RepositoryRef()


class Label(Payload):
    name: str


class PullRequest(Payload):
    number: Id
    title: str = ""
    state: str = "open"
    user: User = User()
    author_association: str = "NONE"
    head: Branch
    base: Branch
    labels: list[Label] = []
    html_url: str = ""
    created_at: Time | None = None
    updated_at: Time | None = None
    closed_at: Time | None = None
    # A list of pull requests has only the time.
    merged: bool = False
    merged_at: Time | None = None


class Review(Payload):
    user: User = User()
    state: str = ""
    commit_id: str = ""


class PullRef(Payload):
    number: Id


class HeadCommit(Payload):
    message: str = ""


class ReferencedWorkflow(Payload):
    path: str = ""


class Run(Payload):
    id: Id
    name: str = ""
    display_title: str = ""
    path: str = ""
    run_attempt: Id = 1
    event: str = ""
    status: str = ""
    conclusion: str = ""
    head_sha: Sha
    head_branch: str = ""
    head_commit: HeadCommit = HeadCommit()
    head_repository: RepositoryRef = RepositoryRef()
    pull_requests: list[PullRef | None] = []
    referenced_workflows: list[ReferencedWorkflow] = []
    check_suite_id: Id | None = None
    html_url: str = ""
    created_at: Time | None = None
    updated_at: Time | None = None


class Step(Payload):
    name: str = ""
    conclusion: str = ""


class Job(Payload):
    id: Id
    run_id: Id
    run_attempt: Id = 1
    name: str
    workflow_name: str = ""
    head_sha: Sha
    status: str = ""
    conclusion: str = ""
    steps: list[Step] = []
    labels: list[str] = []
    runner_name: str = ""
    html_url: str = ""
    check_run_url: str = ""
    created_at: Time | None = None
    started_at: Time | None = None
    completed_at: Time | None = None


class Annotation(Payload):
    path: str = ""
    start_line: int = 0
    annotation_level: str = ""
    message: str = ""


class AppRef(Payload):
    id: Id | None = None
    slug: str = ""


class CheckRun(Payload):
    id: Id
    name: str = ""
    head_sha: str = ""
    external_id: str = ""
    app: AppRef = AppRef()
    conclusion: str = ""
    details_url: str = ""
    html_url: str = ""
    started_at: Time | None = None
    completed_at: Time | None = None


class Status(Payload):
    id: Id = 0
    context: str = "default"
    state: str
    target_url: str = ""
    created_at: Time | None = None


class Comment(Payload):
    id: Id
    body: str = ""
    user: User = User()
    html_url: str = ""
    created_at: Time | None = None


class ChangedFile(Payload):
    filename: str
    previous_filename: str = ""
    patch: str = ""


class Signature(Payload):
    email: str = ""
    date: Time | None = None


class GitCommit(Payload):
    message: str = ""
    author: Signature = Signature()
    committer: Signature = Signature()


class Commit(Payload):
    sha: Sha
    commit: GitCommit = GitCommit()


class Comparison(Payload):
    merge_base_commit: Commit
    total_commits: int = 0
    commits: list[Commit] = []
    files: list[ChangedFile] = []
