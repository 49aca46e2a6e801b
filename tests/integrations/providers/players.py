"""Plays one job on each CI system in the same words, so that one suite can test them all."""

import re

JOB = "test"


class Player:
    """`log` and `rerun` are requests, as a method and a pattern for the path. `api` finds a request about the job."""

    api = ""
    # The headers with which it asks for a pause of 40 seconds.
    pause = {"Retry-After": "40"}  # noqa: RUF012

    def __init__(self, world, server):
        self.world, self.server = world, server

    def requests(self, method, pattern):
        return [call for call in self.server.calls if call.method == method and re.search(pattern, call.path)]

    def lose_log(self, run):
        self.server.misbehave(*self.log, status=404, times=99)

    def fail(self, run, output):
        run.fail(JOB, output)

    def succeed(self, run):
        run.succeed()

    def link(self, run):
        return run.url


class Actions(Player):
    title = "GitHub"
    api, log, rerun = "/actions/jobs/", ("GET", "/logs$"), ("POST", "/rerun")

    def requests(self, method, pattern):
        return self.world.requests(method, pattern)

    def start(self, on, *others):
        return on.start_run(JOB, *others)

    def link(self, run):
        return f"{self.world.hub.shapes.web}/{run.repo.full_name}/actions/runs/{run.run.id}/job/{run.job(JOB).id}"

    def move(self, run, sha):
        """A status never leads to a job of Actions, so its commit does not matter."""


class Jenkins(Player):
    title = "Jenkins"
    log, rerun = ("GET", "/consoleText$"), ("POST", "/build$")

    def start(self, on, *others):
        def job(name):
            repo = getattr(on, "repo", on)
            where = self.server.branch_job if on is repo else self.server.pull_job
            return where(on, project=name if repo.state.full_name.startswith("example/") else f"other/{name}")

        self._others = [job(name).start() for name in others]
        return job(JOB).start()

    def fail(self, run, output):
        run.fail(output)

    def succeed(self, run):
        for build in [run.job.start() if run.result and run.job.queued else run, *self._others]:
            if not build.result:
                build.succeed()

    def move(self, run, sha):
        run.actions[0]["revision"]["pullHash"] = sha

    def report_failed_test(self, run, name):
        run.tests = [("Spmv", "test_full", "PASSED"), ("Spmv", "test_big", "SKIPPED"), ("Spmv", name, "FAILED")]


class CircleCI(Player):
    title = "CircleCI"
    log, rerun = ("GET", r"/v1\.1/"), ("POST", "/rerun$")

    def start(self, on, *others):
        return self.server.start(on, JOB, *others)

    def succeed(self, run):
        run.latest.succeed()

    def link(self, run):
        return f"{self.server.origin}/workflow/{run.id}"

    def move(self, run, sha):
        run.pipeline.sha = sha

    def report_failed_test(self, run, name):
        run.job(JOB).tests = [("a", "test_full", "success"), ("a", "test_big", "skipped"), ("a", name, "failure")]


class Buildkite(Player):
    title = "Buildkite"
    log, rerun = ("GET", r"/log\.txt$"), ("PUT", "/retry$")
    pause = {"RateLimit-Reset": "3", "RateLimit-User-Reset": "40"}  # noqa: RUF012

    def start(self, on, *others):
        return self.server.start(on, JOB, *others)

    def move(self, run, sha):
        run.sha = sha

    def report_failed_test(self, run, name):
        run.job(JOB).artifacts = {"a.png": "", "b.png": "", "build/junit.xml": junit(name)}


class GitLab(Player):
    title = "GitLab"
    log, rerun = ("GET", "/trace$"), ("POST", "/retry$")
    pause = {"Retry-After": "40", "RateLimit-Reset": "1767225640"}  # noqa: RUF012

    def start(self, on, *others):
        return self.server.start(on, JOB, *others)

    def lose_log(self, run):
        run.job(JOB).log = ""

    def move(self, run, sha):
        run.sha = sha

    def report_failed_test(self, run, name):
        run.job(JOB).tests = [("a", "test_full", "success"), ("a", "test_big", "skipped"), ("a", name, "error")]


def junit(failed=None):
    failure = f'<testcase classname="a" name="{failed}"><failure message="assert 3 == 4"/></testcase>' if failed else ""
    return f'<testsuite name="a"><testcase classname="a" name="test_full"/>{failure}</testsuite>'


# By the name of the world's stand-in.
PLAYERS = {"github": Actions, "jenkins": Jenkins, "circleci": CircleCI, "buildkite": Buildkite, "gitlab": GitLab}
