"""The demo's pull request that fails on GitHub Actions, CircleCI and Jenkins at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from app.cli.demo.circleci.server import CircleCIStandIn
from app.cli.demo.github.hub import Hub
from app.cli.demo.github.people import PullRequest, Repo
from app.cli.demo.jenkins.server import JenkinsStandIn
from app.cli.demo.samples import sample_log

MISSING_REF = "+ git merge upstream/develop\nfatal: upstream/develop - not something we can merge"
NO_SUCH_MEMBER = "src/spadd.cpp:88:17: error: 'struct CrsMatrix' has no member named 'row_map'"


@dataclass(frozen=True)
class OtherSystems:
    jenkins: JenkinsStandIn
    circleci: CircleCIStandIn

    @property
    def settings(self) -> dict[str, str]:
        return self.jenkins.settings | self.circleci.settings

    def finish_reruns(self) -> None:
        """Neither sample failure is one that a rerun cures."""
        for job in [job for job in self.jenkins.jobs.values() if job.queued]:
            job.start().fail(MISSING_REF)
        for workflow in [workflow for pipeline in self.circleci.pipelines for workflow in pipeline.workflows]:
            for name in [job.name for job in workflow.jobs if job.status == "running"]:
                workflow.fail(name, None, NO_SUCH_MEMBER, step="Compile")


@contextmanager
def other_systems(hub: Hub) -> Iterator[OtherSystems]:
    with JenkinsStandIn(hub) as jenkins, CircleCIStandIn(hub) as circleci:
        jenkins.shows_consoles = circleci.shows_jobs = True
        yield OtherSystems(jenkins, circleci)


def play_three_systems(systems: OtherSystems, repo: Repo, settle: Callable[[], None]) -> PullRequest:
    change = {"src/spadd.cpp": "@@ -88 +88 @@\n+    auto rows = a.row_map;"}
    pull = repo.open_pull("contributor", change, title="Sample: add two sparse matrices", fork=True)
    pull.start_run("docs").fail("docs", sample_log("conda"), step="Install dependencies")
    workflow = systems.circleci.start(pull, "cpu-build", "lint").succeed("lint")
    workflow.fail("cpu-build", None, NO_SUCH_MEMBER, step="Compile")
    systems.jenkins.pull_job(pull, "solver/cuda-tests").start().fail(MISSING_REF)
    settle()
    return pull
