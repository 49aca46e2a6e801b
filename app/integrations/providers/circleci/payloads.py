"""The parts of CircleCI's objects that we use, from its OpenAPI description of v2 and its reference for v1.1."""

from typing import Annotated, Generic, TypeVar

from pydantic import Field

from app.integrations.github.payloads import Payload, Time

Key = Annotated[str, Field(pattern=r"^[\w-]+$")]
Item = TypeVar("Item", bound=Payload)


class Page(Payload, Generic[Item]):
    items: list[Item] = Field(default=[])
    next_page_token: str = ""


class Commit(Payload):
    subject: str = ""


class Vcs(Payload):
    revision: str = ""
    branch: str = ""
    origin_repository_url: str = ""
    target_repository_url: str = ""
    commit: Commit = Commit()


class Git(Payload):
    checkout_sha: str = ""
    checkout_url: str = ""
    repo_url: str = ""
    branch: str = ""


class TriggerParameters(Payload):
    git: Git = Git()


class Trigger(Payload):
    type: str = ""


class Pipeline(Payload):
    id: Key
    project_slug: str = ""
    created_at: Time | None = None
    trigger: Trigger = Trigger()
    vcs: Vcs = Vcs()
    # A project that uses CircleCI's GitHub App may have these in place of `vcs`.
    trigger_parameters: TriggerParameters = TriggerParameters()

    @property
    def sha(self) -> str:
        return self.vcs.revision or self.trigger_parameters.git.checkout_sha

    @property
    def branch(self) -> str:
        return self.vcs.branch or self.trigger_parameters.git.branch

    @property
    def repository_url(self) -> str:
        git = self.trigger_parameters.git
        return self.vcs.target_repository_url or git.checkout_url or git.repo_url


class Workflow(Payload):
    id: Key
    name: str
    pipeline_id: Key
    pipeline_number: int = 0
    project_slug: str = ""
    status: str = ""
    created_at: Time
    stopped_at: Time | None = None


class Job(Payload):
    id: str = ""
    name: str
    status: str = ""
    project_slug: str = ""
    # An approval has none, nor has a job that has not begun.
    job_number: int | None = None
    started_at: Time | None = None
    stopped_at: Time | None = None


class WorkflowRef(Payload):
    id: Key


class JobDetails(Payload):
    latest_workflow: WorkflowRef


class Action(Payload):
    """One step on one of a job's parallel nodes."""

    index: int = 0
    status: str = ""
    failed: bool = False
    timedout: bool = False
    infrastructure_fail: bool = False
    exit_code: int = 0
    truncated: bool = False
    output_url: str = ""

    @property
    def is_lost(self) -> bool:
        return self.infrastructure_fail or self.status == "infrastructure_fail"

    @property
    def has_failed(self) -> bool:
        return self.failed or self.timedout or self.is_lost or self.status in ("failed", "timedout")


class Step(Payload):
    name: str = ""
    actions: list[Action] = Field(default=[])


class Build(Payload):
    outcome: str = ""
    steps: list[Step] = Field(default=[])


class Output(Payload):
    message: str = ""
    truncated: bool = False


class Test(Payload):
    name: str = ""
    classname: str = ""
    file: str = ""
    result: str = ""
    message: str = ""
    run_time: float | str = 0
