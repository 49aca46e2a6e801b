"""The parts of Jenkins's objects that we use. Each field is one that its source, or a plugin's, marks `@Exported`."""

from datetime import UTC, datetime
from typing import Any

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from app.integrations.github.payloads import Payload
from app.integrations.providers.interface import State

# What to ask for: the whole of a build can run to megabytes.
_PARAMETERS = "parameters[name,value,jobName,number]"
_ACTIONS = (
    f"actions[{_PARAMETERS},causes[_class],revision[hash,pullHash],remoteUrls,lastBuiltRevision[SHA1,branch[name]]]"
)
BUILD_TREE = f"number,result,building,inProgress,queueId,timestamp,duration,builtOn,{_ACTIONS}"
JOB_TREE = "nextBuildNumber,lastBuild[number,building],actions[objectUrl],property[parameterDefinitions[name]]"
RECENT_TREE = f"builds[number,queueId,actions[{_PARAMETERS}]]"
# `builds` has only the newest RECENT_BUILDS. `allBuilds` makes Jenkins load the others from its disk.
RECENT_BUILDS = 100
ITEM_TREE = f"jobs[name],actions[objectUrl],builds[number,timestamp,{_ACTIONS}]"
ALL_BUILDS_TREE = f"allBuilds[number,timestamp,{_ACTIONS}]"
QUEUE_TREE = f"items[id,task[url],actions[{_PARAMETERS}]]"
_SUITES = "suites[cases[className,name,status,duration,errorDetails,errorStackTrace]]"
TESTS_TREE = f"{_SUITES},childReports[result[{_SUITES}]]"

_RESULTS = {"SUCCESS": State.PASSED, "NOT_BUILT": State.CANCELLED}
# A person stopped it, or a newer build did. A build that is aborted for any other cause, such as a time-out, failed.
_STOPPED_BY = ("$UserInterruption", "CancelledCause")


class Part(Payload):
    model_config = ConfigDict(alias_generator=to_camel)


class Named(Part):
    name: str = ""


class Typed(Part):
    """Jenkins gives an object's Java class whether or not it is asked for."""

    kind: str = Field(default="", alias="_class")


class Parameter(Named, Typed):
    value: Any = None
    # A parameter that names another build has these in place of a value.
    job_name: str = ""
    number: Any = None

    @property
    def text(self) -> str | None:
        """As `buildWithParameters` takes it. None for a password or a file, which cannot be read back."""
        if self.value is None:
            return f"{self.job_name}#{self.number}" if self.job_name else None
        return str(self.value).lower() if isinstance(self.value, bool) else str(self.value)


class Revision(Part):
    hash: str = ""
    pull_hash: str = ""


class Checkout(Part):
    sha: str = Field(default="", alias="SHA1")
    branch: list[Named] = Field(default=[])


class Action(Part):
    parameters: list[Parameter] = Field(default=[])
    causes: list[Typed] = Field(default=[])
    revision: Revision | None = None
    remote_urls: list[str] = Field(default=[])
    last_built_revision: Checkout | None = None
    object_url: str = ""


class WithActions(Part):
    all_actions: list[Action | None] = Field(default=[], alias="actions")

    @property
    def actions(self) -> list[Action]:
        return [action for action in self.all_actions if action]

    @property
    def parameters(self) -> dict[str, str]:
        return {p.name: p.text for action in self.actions for p in action.parameters if p.text is not None}

    @property
    def has_file_parameter(self) -> bool:
        return any(p.kind.endswith("FileParameterValue") for action in self.actions for p in action.parameters)


class Build(WithActions, Typed):
    number: int = 0
    result: str = ""
    building: bool = False
    in_progress: bool = False
    queue_id: int | None = None
    timestamp: int = 0
    duration: int = 0
    # A Pipeline build has none. A matrix build's is where it waited for its configurations.
    built_on: str = ""

    @property
    def is_pipeline(self) -> bool:
        return self.kind.endswith(".WorkflowRun")

    @property
    def is_matrix(self) -> bool:
        return self.kind.endswith(".MatrixBuild")

    @property
    def state(self) -> State:
        if self.building or self.in_progress or not self.result:
            return State.RUNNING
        causes = [cause.kind for action in self.actions for cause in action.causes]
        if self.result == "ABORTED" and any(cause.endswith(_STOPPED_BY) for cause in causes):
            return State.CANCELLED
        return _RESULTS.get(self.result, State.FAILED)

    @property
    def started_at(self) -> datetime | None:
        return datetime.fromtimestamp(self.timestamp / 1000, UTC) if self.timestamp else None

    @property
    def ended_at(self) -> datetime | None:
        return datetime.fromtimestamp((self.timestamp + self.duration) / 1000, UTC) if self.timestamp else None


class JobProperty(Part):
    parameter_definitions: list[Named] = Field(default=[])


class Job(WithActions):
    next_build_number: int = 1
    last_build: Build = Build()
    builds: list[Build] = Field(default=[])
    all_builds: list[Build] = Field(default=[])
    # What a folder or a multibranch project holds.
    jobs: list[Named] = Field(default=[])
    properties: list[JobProperty] = Field(default=[], alias="property")

    @property
    def parameter_names(self) -> set[str]:
        return {definition.name for part in self.properties for definition in part.parameter_definitions}


class Task(Typed):
    url: str = ""

    @property
    def is_job(self) -> bool:
        """The queue also holds each `node` step of a running Pipeline, under its build's address."""
        return not self.kind.endswith("$PlaceholderTask")


class QueueItem(WithActions):
    id: int = 0
    why: str = ""
    cancelled: bool = False
    task: Task = Task()
    executable: Build | None = None


class Queue(Part):
    items: list[QueueItem] = Field(default=[])


class Case(Part):
    class_name: str = ""
    name: str = ""
    status: str = ""
    duration: float = 0
    error_details: str = ""
    error_stack_trace: str = ""


class Suite(Part):
    cases: list[Case] = Field(default=[])


class TestResult(Part):
    suites: list[Suite] = Field(default=[])


class ChildReport(Part):
    result: TestResult = TestResult()


class TestReport(TestResult):
    # A matrix build has one for each configuration, and a Maven build one for each module, in place of `suites`.
    child_reports: list[ChildReport] = Field(default=[])

    @property
    def cases(self) -> list[Case]:
        results = [self, *(child.result for child in self.child_reports)]
        return [case for result in results for suite in result.suites for case in suite.cases]
