"""Jobs and builds, and the statuses that a multibranch project sets for them."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal
from urllib.parse import quote

from app.cli.demo.github.hub import Hub
from app.cli.demo.github.people import PullRequest, Repo

_STATES = {"SUCCESS": "success", "UNSTABLE": "failure"}
# What Jenkins prints before a script, after it, and then if it failed.
_FREESTYLE_LINES = (
    "[workspace] $ /bin/bash -xe /tmp/jenkins1.sh\n",
    "",
    "Build step 'Execute shell' marked build as failure\n",
)
_PIPELINE_LINES = (
    "[Pipeline] sh\n",
    "[Pipeline] }\n[Pipeline] // node\n[Pipeline] End of Pipeline\n",
    "ERROR: script returned exit code 1\n",
)
USER_STOPPED = "jenkins.model.CauseOfInterruption$UserInterruption"


@dataclass(eq=False)
class Job:
    hub: Hub
    root: str
    name: str
    parameter_names: tuple[str, ...] = ()
    # Set for a multibranch project's job, which builds a branch or a pull request.
    repo: Repo | None = None
    branch: str = ""
    pull: PullRequest | None = None
    # Those that are or were queued too.
    builds: list["Build"] = field(default_factory=list)
    why: str = "Waiting for next available executor"
    is_disabled: bool = False
    kind: Literal["freestyle", "pipeline", "matrix", "maven"] = "freestyle"
    # Where its next build runs.
    node: str = "agent-1"

    @property
    def url(self) -> str:
        return self.root + "".join(f"/job/{quote(name, safe='')}" for name in self.name.split("/")) + "/"

    @property
    def page(self) -> str | None:
        """Its branch or pull request on GitHub."""
        where = f"pull/{self.pull.number}" if self.pull else f"tree/{self.branch}"
        return f"{self.hub.shapes.web}/{self.repo.state.full_name}/{where}" if self.repo else None

    @property
    def queued(self) -> list["Build"]:
        return [build for build in self.builds if build.left_queue_at is None]

    @property
    def started(self) -> list["Build"]:
        return [build for build in self.builds if build.number]

    def enqueue(self, parameters: dict[str, Any] | None = None) -> "Build":
        with self.hub.lock:
            self.builds.append(Build(self, self.hub.next_id(), parameters or {}))
            return self.builds[-1]

    def start(self) -> "Build":
        """Give the first queued build an executor, or start a new one."""
        with self.hub.lock:
            return (self.queued or [self.enqueue()])[0].begin()


@dataclass(eq=False)
class Build:
    job: Job
    queue_id: int
    # A value that is no text stands for the fields that its kind of parameter has in place of `value`.
    parameters: dict[str, Any]
    left_queue_at: datetime | None = None
    number: int | None = None
    ended_at: datetime | None = None
    result: str | None = None
    sha: str | None = None
    console: str = ""
    actions: list[dict[str, Any]] = field(default_factory=list)
    # Class, name and status.
    tests: list[tuple[str, str, str]] = field(default_factory=list)
    ignores_stop: bool = False
    node: str = ""
    # A running Pipeline's `node` step may wait in the queue.
    awaits_node: bool = False

    @property
    def url(self) -> str:
        return f"{self.job.url}{self.number}/"

    def begin(self) -> "Build":
        self.number, self.left_queue_at = len(self.job.started) + 1, self.job.hub.tick()
        self.node, self.console = self.job.node, "Started by user citriage\n"
        if self.job.kind == "pipeline":
            self.console += "[Pipeline] Start of Pipeline\n[Pipeline] node\n"
            self.console += f"Running on {self.node} in /home/jenkins/workspace/build\n[Pipeline] {{\n"
        else:
            self.console += f"Building remotely on {self.node} (gpu) in workspace /home/jenkins/workspace/build\n"
        if self.job.repo:
            self._check_out(self.job.repo)
        self._report("pending")
        return self

    def end(self, result: str, output: str = "", cause: str | None = None) -> "Build":
        with self.job.hub.lock:
            self.result, self.ended_at = result, self.job.hub.tick()
            script, ending, failure = _PIPELINE_LINES if self.job.kind == "pipeline" else _FREESTYLE_LINES
            ending += failure if result == "FAILURE" else ""
            self.console += f"{script}{output.rstrip()}\n{ending}Finished: {result}\n"
            if cause:
                self.actions.append({"_class": "jenkins.model.InterruptedBuildAction", "causes": [{"_class": cause}]})
            self._report(_STATES.get(result, "error"))
            return self

    def fail(self, output: str) -> "Build":
        return self.end("FAILURE", output)

    def succeed(self) -> "Build":
        return self.end("SUCCESS")

    def _check_out(self, repo: Repo) -> None:
        """It takes the heads as they are now, and merges afresh."""
        if pull := self.job.pull:
            self.sha, base = pull.sha, repo.state.branches[pull.state.base_branch].sha
            built = hashlib.sha1(str(self.queue_id).encode(), usedforsecurity=False).hexdigest()
            self.console += (
                f"Merging remotes/origin/{pull.state.base_branch} commit {base} into PR head commit {self.sha}\n"
            )
        else:
            self.sha = built = repo.state.branches[self.job.branch].sha
        checkout = {
            "lastBuiltRevision": {"SHA1": built, "branch": [{"name": self.job.name.rpartition("/")[2]}]},
            "remoteUrls": [f"{repo.hub.shapes.web}/{repo.state.full_name}.git"],
        }
        self.actions += [
            {"_class": "jenkins.scm.api.SCMRevisionAction", "revision": {"pullHash" if pull else "hash": self.sha}},
            {"_class": "hudson.plugins.git.util.BuildData", **checkout},
        ]

    def _report(self, state: str) -> None:
        if self.job.repo and self.sha:
            context = f"continuous-integration/jenkins/{'pr-merge' if self.job.pull else 'branch'}"
            self.job.repo.set_status(self.sha, context, state, f"{self.url}display/redirect")
