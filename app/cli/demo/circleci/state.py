"""Pipelines, workflows and jobs. Each job sets a status, and each workflow a check."""

from dataclasses import dataclass, field
from datetime import datetime
from uuid import uuid4

from app.cli.demo.github.people import Repo

_STATES = {"running": "pending", "success": "success", "failed": "failure"}
_CONCLUSIONS = {"success": "success", "failed": "failure", "canceled": "cancelled"}


@dataclass(eq=False)
class Job:
    name: str
    number: int | None = None
    id: str = field(default_factory=lambda: str(uuid4()))
    status: str = "blocked"
    started_at: datetime | None = None
    stopped_at: datetime | None = None
    # Each step's name, with its output and whether it failed on each parallel node.
    steps: list[tuple[str, list[tuple[str, bool]]]] = field(default_factory=list)
    # Class, name and result.
    tests: list[tuple[str, str, str]] = field(default_factory=list)
    # Whether only the beginning of each step's output is served.
    is_truncated: bool = False


@dataclass(eq=False)
class Pipeline:
    root: str
    repo: Repo
    number: int
    sha: str
    branch: str
    # The repository that the branch is in.
    source: str
    created_at: datetime
    id: str = field(default_factory=lambda: str(uuid4()))
    workflows: list["Workflow"] = field(default_factory=list)
    # A project that was set up through CircleCI's GitHub App has an opaque slug, and its pipelines have no `vcs`.
    uses_github_app: bool = False

    @property
    def slug(self) -> str:
        return (
            f"circleci/org/project{self.repo.state.id}" if self.uses_github_app else f"gh/{self.repo.state.full_name}"
        )

    def start(self, name: str, jobs: list[Job], begin: list[str]) -> "Workflow":
        with self.repo.hub.lock:
            self.workflows.append(Workflow(self, name, jobs, self.repo.hub.tick(), self.repo.hub.next_id()))
            return self.workflows[-1].begin(*begin)


@dataclass(eq=False)
class Workflow:
    pipeline: Pipeline
    name: str
    jobs: list[Job]
    created_at: datetime
    check_id: int
    id: str = field(default_factory=lambda: str(uuid4()))

    @property
    def status(self) -> str:
        statuses = {job.status for job in self.jobs}
        is_red = bool(statuses & {"failed", "infrastructure_fail"})
        if "running" in statuses or ("blocked" in statuses and not is_red):
            return "failing" if is_red else "running"
        return "failed" if is_red else "canceled" if "canceled" in statuses else "success"

    @property
    def stopped_at(self) -> datetime | None:
        return max(job.stopped_at for job in self.jobs if job.stopped_at) if self.status in _CONCLUSIONS else None

    @property
    def latest(self) -> "Workflow":
        """Its newest rerun."""
        return [workflow for workflow in self.pipeline.workflows if workflow.name == self.name][-1]

    def job(self, name: str) -> Job:
        return next(job for job in self.jobs if job.name == name)

    def begin(self, *names: str) -> "Workflow":
        hub = self.pipeline.repo.hub
        for job in map(self.job, names):
            job.number, job.status, job.started_at = hub.next_id() % 1_000_000, "running", hub.tick()
            self._report(job)
        return self

    def end(self, name: str, status: str, *steps: tuple[str, list[tuple[str, bool]]]) -> "Workflow":
        job, hub = self.job(name), self.pipeline.repo.hub
        with hub.lock:
            job.status, job.stopped_at, job.steps = status, hub.tick(), list(steps)
            self._report(job)
        return self

    def fail(self, name: str, *nodes: str | None, step: str = "Run tests") -> "Workflow":
        """One output for each parallel node. None is a node that passed."""
        script = "#!/bin/bash -eo pipefail\r\n./ci/run.sh\r\n"
        ending = "\r\n\r\nExited with code exit status 1\r\nCircleCI received exit code 1\r\n"
        outputs = [(script + ("All passed" if text is None else text + ending), text is not None) for text in nodes]
        return self.end(name, "failed", ("Checkout code", [("Cloning\r\n", False)] * len(nodes)), (step, outputs))

    def succeed(self, *names: str) -> "Workflow":
        for name in names or [job.name for job in self.jobs if job.status == "running"]:
            self.end(name, "success", ("Run tests", [("All passed\r\n", False)]))
        return self

    def rerun(self, names: list[str]) -> "Workflow":
        """A new workflow, in which the other jobs keep their numbers and results."""
        jobs = [Job(job.name) if job.name in names or job.status == "blocked" else job for job in self.jobs]
        return self.pipeline.start(self.name, jobs, names)

    def _report(self, job: Job) -> None:
        pipeline, repo = self.pipeline, self.pipeline.repo
        link = f"{pipeline.root}/{pipeline.slug}/{job.number}?utm_campaign=vcs-integration-link"
        repo.set_status(pipeline.sha, f"ci/circleci: {job.name}", _STATES.get(job.status, "error"), link)
        link = f"{pipeline.root}/pipelines/{pipeline.slug}/{pipeline.number}/workflows/{self.id}"
        repo.set_check(self.check_id, "circleci-checks", pipeline.sha, self.name, _CONCLUSIONS.get(self.status), link)
