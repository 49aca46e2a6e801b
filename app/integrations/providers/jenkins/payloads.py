"""The parts of Jenkins's objects that we use."""

from datetime import UTC, datetime
from typing import Any

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from app.integrations.github.payloads import Payload
from app.integrations.providers.interface import State

# What to ask for: the whole of a build can run to megabytes.
_PARAMETERS = "parameters[name,value]"
_ACTIONS = (
    f"actions[{_PARAMETERS},causes[_class],revision[hash,pullHash],remoteUrls,lastBuiltRevision[SHA1,branch[name]]]"
)
BUILD_TREE = f"number,result,building,inProgress,queueId,timestamp,duration,builtOn,{_ACTIONS}"
JOB_TREE = "nextBuildNumber,inQueue,lastBuild[number,building],actions[objectUrl],property[parameterDefinitions[name]]"
RECENT_TREE = f"builds[number,queueId,actions[{_PARAMETERS}]]"
# `builds` has only the newest RECENT_BUILDS. `allBuilds` makes Jenkins load the others from its disk.
RECENT_BUILDS = 100
ITEM_TREE = f"jobs[name],actions[objectUrl],builds[number,timestamp,{_ACTIONS}]"
ALL_BUILDS_TREE = f"allBuilds[number,timestamp,{_ACTIONS}]"
QUEUE_TREE = f"items[id,task[url],actions[{_PARAMETERS}]]"
TESTS_TREE = "suites[cases[className,name,status,duration,errorDetails,errorStackTrace]]"

_RESULTS = {"SUCCESS": State.PASSED, "NOT_BUILT": State.CANCELLED}
# A person stopped it, or a newer build did. A build that is aborted for any other cause, such as a time-out, failed.
_STOPPED_BY = ("$UserInterruption", "CancelledCause")


class Part(Payload):
    model_config = ConfigDict(alias_generator=to_camel)


class Named(Part):
    name: str = ""
    value: Any = None


class Cause(Part):
    kind: str = Field(default="", alias="_class")


class Revision(Part):
    hash: str = ""
    pull_hash: str = ""


class Checkout(Part):
    sha: str = Field(default="", alias="SHA1")
    branch: list[Named] = Field(default=[])


class Action(Part):
    parameters: list[Named] = Field(default=[])
    causes: list[Cause] = Field(default=[])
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
        """Without passwords and files, which cannot be read back."""
        given = (parameter for action in self.actions for parameter in action.parameters if parameter.value is not None)
        return {p.name: str(p.value).lower() if isinstance(p.value, bool) else str(p.value) for p in given}


class Build(WithActions):
    number: int = 0
    result: str = ""
    building: bool = False
    in_progress: bool = False
    queue_id: int | None = None
    timestamp: int = 0
    duration: int = 0
    built_on: str = ""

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
    in_queue: bool = False
    last_build: Build = Build()
    builds: list[Build] = Field(default=[])
    all_builds: list[Build] = Field(default=[])
    # What a folder or a multibranch project holds.
    jobs: list[Named] = Field(default=[])
    properties: list[JobProperty] = Field(default=[], alias="property")

    @property
    def parameter_names(self) -> set[str]:
        return {definition.name for part in self.properties for definition in part.parameter_definitions}


class Task(Part):
    url: str = ""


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


class TestReport(Part):
    suites: list[Suite] = Field(default=[])
