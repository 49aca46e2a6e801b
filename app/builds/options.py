"""A repository's own options, from `.github/citriage.toml` on its default branch."""

import re
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from app.integrations.github.payloads import describe
from app.integrations.providers.jenkins.links import is_job_name
from classifiers.ruleset import RuleError, parse_config, rules_with
from gpu_probes.models import PARAMETERS
from gpu_probes.models.stress import check_takes_many


class Section(BaseModel):
    # A mistyped key must not silently switch a gate off.
    model_config = ConfigDict(extra="forbid", frozen=True)


class JobMachine(Section):
    """What a job runs on, for when its log does not say."""

    cuda: str | None = Field(default=None, pattern=r"^[0-9]{1,3}\.[0-9]{1,3}(\.[0-9]+)?$")
    gpu: str | None = Field(default=None, pattern=r"^[A-Za-z0-9][\w .-]{0,59}$")


class Replay(Section):
    command: list[str]
    setup: list[str] | None = None
    # With fewer than four runs a side, no difference between the sides is significant.
    runs: int = Field(default=5, ge=4)
    failure_codes: list[int] = [1]
    command_seconds: int = 600
    jobs: list[str] = ["*"]

    @field_validator("command", "setup", "runs", "failure_codes", "command_seconds", mode="before")
    @classmethod
    def _as_a_runner_reads_it(cls, value: Any, info: ValidationInfo) -> Any:
        return PARAMETERS["replay"][str(info.field_name)].read(value)


class LongProbe(Section):
    """It runs a test as `Replay` says. What is left out has the probe's own default."""

    probe: ClassVar[str]
    automatic: bool = True
    runs: int | None = None
    # The service gives a probe six hours.
    budget_seconds: int | None = Field(default=None, le=5 * 3600)

    @field_validator("*", mode="before")
    @classmethod
    def _as_a_runner_reads_it(cls, value: Any, info: ValidationInfo) -> Any:
        parameter = PARAMETERS[cls.probe].get(str(info.field_name))
        return parameter.read(value) if parameter else value

    @property
    def params(self) -> dict[str, Any]:
        return self.model_dump(include=set(PARAMETERS[self.probe]))


class Bisect(LongProbe):
    probe = "bisect"
    max_builds: int | None = None
    confidence: int | None = None
    # On the culprit's pull request.
    comment: bool = False


class Stress(LongProbe):
    probe = "stress"
    shuffles: int | None = None
    collect: list[str] | None = None
    # How many of the tests that a commit adds or changes get one.
    tests: int = Field(default=3, ge=0, le=20)


class Sanitize(LongProbe):
    probe = "sanitize"
    tools: list[str] | None = None


class Drain(Section):
    # Of the machines that have the same labels.
    max_percent: int = Field(default=25, ge=1, le=50)


class Probes(JobMachine):
    automatic: bool = True
    # By a pattern of job names. The first that matches holds.
    jobs: dict[str, JobMachine] = {}
    replay: Replay | None = None
    bisect: Bisect | None = None
    stress: Stress | None = None
    sanitize: Sanitize | None = None
    drain: Drain | None = None

    def long_probe(self, name: str) -> LongProbe | None:
        return {"bisect": self.bisect, "stress": self.stress, "sanitize": self.sanitize}.get(name)

    def runs_tests_with(self, name: str) -> bool:
        return self.replay is not None and (name == "replay" or self.long_probe(name) is not None)

    def is_automatic(self, name: str) -> bool:
        table = self.long_probe(name)
        return self.automatic and (table is None or table.automatic)

    @model_validator(mode="after")
    def _say_how_to_run_a_test(self) -> Self:
        if self.replay is None and (name := next(filter(self.long_probe, PARAMETERS), None)):
            raise ValueError(f"[probes.{name}] needs [probes.replay], which says how to run a test")
        if self.replay and self.stress and self.stress.collect:
            check_takes_many(self.replay.command)
        return self


MAX_QUARANTINE_DAYS = 90


class Tests(Section):
    # Patterns for the names of the artifacts that hold reports. Without any, they are recognised by name and size.
    artifacts: list[str] = Field(default=[], max_length=50)
    # How many of a run's passing jobs have their reports read.
    sample: int = Field(default=8, ge=0)
    quarantine: bool = False
    quarantine_days: int = Field(default=14, ge=1, le=MAX_QUARANTINE_DAYS)
    issues: bool = False
    issues_per_day: int = Field(default=3, ge=1, le=100)
    issue_labels: list[str] = ["flaky test"]


PLACEHOLDER = re.compile(r"\{(\w+)\}")
PLACEHOLDERS = (
    *(f"{side}_{part}" for side in ("source", "target") for part in ("repository", "branch", "sha")),
    "pull_number",
    "labels",
)
_WEEK_MINUTES = 7 * 24 * 60


class AutoTester(Section):
    # It is on once there is one.
    jobs: list[str] = Field(default=[], max_length=50)
    parameters: dict[str, str] = Field(default={}, max_length=50)
    # The target branches that it tests. None means all.
    branches: list[str] = []
    start_minutes: int = Field(default=60, ge=1, le=_WEEK_MINUTES)
    retry_minutes: int = Field(default=150, ge=1, le=_WEEK_MINUTES)
    retries: int = Field(default=2, ge=0, le=20)
    automerge: bool = False
    automerge_label: str = "AT: AUTOMERGE"
    merge_method: Literal["merge", "squash", "rebase"] = "merge"

    @property
    def placeholders(self) -> set[str]:
        return {name for template in self.parameters.values() for name in PLACEHOLDER.findall(template)}

    @field_validator("jobs")
    @classmethod
    def _are_job_names(cls, jobs: list[str]) -> list[str]:
        if not all(map(is_job_name, jobs)):
            raise ValueError("write each job as NAME or FOLDER/NAME")
        return list(dict.fromkeys(jobs))

    @model_validator(mode="after")
    def _name_the_commit(self) -> Self:
        if unknown := sorted(self.placeholders - set(PLACEHOLDERS)):
            raise ValueError(f"there is no placeholder {{{unknown[0]}}}; there are {', '.join(PLACEHOLDERS)}")
        if self.jobs and "source_sha" not in self.placeholders:
            raise ValueError(
                "one parameter must have {source_sha}, or the jobs may build a commit that nobody approved"
            )
        return self


CONFIG_PATH = ".github/citriage.toml"


class OptionsError(Exception):
    pass


class Reruns(Section):
    automatic: bool = False
    per_job: int = Field(default=2, ge=0)
    per_day: int = Field(default=50, ge=0)
    label: str = "AT: RETEST"


class Options(Section):
    shadow: bool = False
    check: Literal["advisory", "gate", "off"] = "advisory"
    queued_minutes: int = Field(default=30, ge=1, le=10_000)
    # Send failures and the diff to the operator's language model, if there is one.
    explain: bool = False
    reruns: Reruns = Reruns()
    probes: Probes = Probes()
    tests: Tests = Tests()
    autotester: AutoTester = AutoTester()
    base_jobs: dict[str, str] = {}
    # Names of statuses and checks that are not CI, with * for any text.
    ignore_statuses: list[str] = []
    # These two are the classifier's, which checks them.
    rule: list[Any] = []
    disable_rules: list[Any] = []

    def rules_config(self) -> dict[str, Any]:
        return self.model_dump(include={"rule", "disable_rules"}, exclude_defaults=True)


def read_options(data: bytes) -> Options:
    try:
        options = Options.model_validate(parse_config(data))
        if config := options.rules_config():
            rules_with(config)
    except RuleError as error:
        raise OptionsError(str(error)) from None
    except ValidationError as error:
        raise OptionsError(describe(error).replace("Extra inputs are not permitted", "no such option")) from None
    return options
