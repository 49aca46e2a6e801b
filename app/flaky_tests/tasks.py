"""The tasks about tests, and the environments that they work on."""

import json
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.tables import Job

# Many jobs of one environment end within moments of each other.
_GATHER_SECONDS = 2


class FlakeWork(StrEnum):
    READ_REPORTS = "read_test_reports"  # a run's id
    CLASSIFY = "classify_tests"  # an environment
    APPLY_POLICY = "apply_test_policy"  # nothing
    KEEP_ISSUES = "keep_test_issues"  # nothing


class Environment(NamedTuple):
    """A job with all its shards."""

    workflow: str
    family: str

    @classmethod
    def of(cls, job: Job) -> "Environment":
        return cls(job.workflow, job.family)

    @property
    def label(self) -> str:
        return f"{self.workflow} / {self.family}"


def mark_environment(project: Project, session: Session, environment: Environment) -> None:
    project.schedule(session, FlakeWork.CLASSIFY, json.dumps(environment), _GATHER_SECONDS)
