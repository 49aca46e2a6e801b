"""`citriage pr` and `citriage mcp`, run where a real git has a branch checked out."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from app.cli.checkout import read_checkout
from app.cli.main import cli
from app.cli.targets import settings_for
from app.core.errors import UserError
from tests.logs import COMPILE_ERROR, CONDA, failing_test
from tests.web.agents.calling import connected
from tests.web.browsing import served
from tests.world import API_TOKEN


def git(command):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *command.split()], text=True).strip()


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    git("init --quiet --initial-branch change-1")
    git("commit --quiet --allow-empty -m First")
    git("remote add origin git@github.com:example/solver-0.git")


@pytest.fixture
def world(make_world):
    return make_world(app=False)


@pytest.fixture
def credentials(world):
    return {f"CITRIAGE_{name.upper()}": world.given[name] for name in ("github_api_url", "github_token")}


@pytest.fixture
def pr(world, credentials, monkeypatch):
    """Each of `meanwhile` happens during one pause of --wait."""
    monkeypatch.setattr("app.builds.services.Clock", lambda: world.clock)

    def run(*arguments, meanwhile=(), **env):
        events = list(meanwhile)

        class Pausing:
            now = world.clock.now

            def sleep(self, seconds):
                world.clock.sleep(seconds)
                if events:
                    events.pop(0)()

        monkeypatch.setattr("app.cli.pull.Clock", Pausing)
        result = CliRunner().invoke(cli, ["pr", *arguments], env=credentials | env, catch_exceptions=False)
        assert not events
        return result

    return run


FORK, UPSTREAM = (
    "remote set-url origin https://me:secret@github.com/me/fork",
    "remote add upstream ssh://git@ssh.github.com:443/example/solver-0.git",
)


@pytest.mark.parametrize(
    ("commands", "repositories", "head", "pull"),
    [
        ([], ["example/solver-0"], "example:change-1", None),
        ([FORK, UPSTREAM, "remote add deploy https://git.example.org/a/b.git"], ["me/fork"], "me:change-1", None),
        (
            ["config branch.change-1.remote origin", "config branch.change-1.merge refs/heads/main"],
            ["example/solver-0"],
            "example:change-1",
            None,
        ),
        (
            [
                "config branch.change-1.remote origin",
                "config branch.change-1.merge refs/heads/fix",
                "config push.default upstream",
            ],
            ["example/solver-0"],
            "example:fix",
            None,
        ),
        # The two ways in which `gh pr checkout` notes a fork's branch.
        (
            [
                "config branch.change-1.remote https://github.com/me/fork.git",
                "config branch.change-1.merge refs/heads/main",
            ],
            ["example/solver-0", "me/fork"],
            "me:main",
            None,
        ),
        (
            ["config branch.change-1.remote origin", "config branch.change-1.merge refs/pull/7/head"],
            ["example/solver-0"],
            "example:refs/pull/7/head",
            7,
        ),
    ],
)
def test_the_branch_is_found_however_it_was_set_up(commands, repositories, head, pull):
    for command in commands:
        git(command)
    found = read_checkout()
    expected = ["example/solver-0"] * (UPSTREAM in commands) + repositories
    assert (found.host, found.repositories, found.head, found.pull) == ("github.com", expected, head, pull)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("switch --quiet --detach", "No branch is checked out"),
        ("switch --quiet --create other", "No open pull request from example:other"),
        ("remote remove origin", "no remote on GitHub"),
    ],
)
def test_a_checkout_without_a_pull_request_says_so(repo, pr, command, cause):
    git(command)
    result = pr("--exit-status")
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_waiting_ends_at_the_first_failure_that_is_the_authors(repo, pr):
    git(FORK.replace("me/", "contributor/"))
    git(UPSTREAM)
    repo.start_run("test").fail("test", failing_test())
    run = repo.open_pull(fork=True).start_run("test", "build", "slow")
    events = [lambda: run.fail("test", failing_test()), lambda: run.fail("build", COMPILE_ERROR)]
    result = pr("--wait", "--json", "--exit-status", meanwhile=events)
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["jobs"]) == (1, {"legit": 1, "upstream": 1, "running": 1})
    assert "Jobs: 3 running." in result.stderr and "Jobs: 1 upstream, 2 running." in result.stderr


def test_waiting_follows_a_push_and_outlasts_an_outage(world, repo, pr):
    pull = repo.open_pull()
    runs = [pull.start_run("build")]
    events = [
        lambda: world.github.misbehave("GET", "/pulls/1$", times=3),
        lambda: runs.append(pull.push().start_run("build")),
        lambda: runs[0].fail("build", COMPILE_ERROR) and runs[1].succeed(),
    ]
    result = pr("--wait", "--exit-status", meanwhile=events)
    assert (result.exit_code, "All green" in result.stdout, pull.sha[:7] in result.stdout) == (0, True, True)


def test_a_wait_that_runs_out_is_undecided(repo, pr):
    repo.open_pull().start_run("build")
    result = pr("--wait", "--timeout", "1", "--exit-status")
    assert (result.exit_code, "Undecided: No failures so far" in result.stderr) == (3, True)


def test_the_commit_before_a_push_does_not_pass_for_it(repo, pr):
    pull = repo.open_pull()
    repo.state.commits[git("rev-parse HEAD")] = pull.state.head
    pull.state.head.sha = git("rev-parse HEAD")
    pull.start_run("build").succeed()
    git("update-ref refs/remotes/origin/change-1 HEAD")
    git("commit --quiet --allow-empty -m Second")
    result = pr("--exit-status")
    assert (result.exit_code, "checked out" in result.stderr) == (0, True)
    git("update-ref refs/remotes/origin/change-1 HEAD")
    result = pr("--exit-status")
    assert (result.exit_code, result.stdout, "does not have your last push" in result.stderr) == (2, "", True)


def test_a_service_is_asked_in_place_of_github(make_world):
    with served(make_world) as world:
        repo = world.repository(private=True)
        repo.start_run("test").fail("test", failing_test())
        repo.open_pull().start_run("test").fail("test", failing_test())
        world.settle()

        def pr(*arguments, token=API_TOKEN):
            env = {"CITRIAGE_SERVER": world.settings.public_url, "CITRIAGE_TOKEN": token}
            return CliRunner().invoke(cli, ["pr", "--exit-status", *arguments], env=env, catch_exceptions=False)

        result = pr()
        assert (result.exit_code, "Nothing for you to fix: 1 broken upstream" in result.stdout) == (0, True)
        assert [job["name"] for job in json.loads(pr("--all").stdout)["untrusted_jobs"]] == ["test"]
        for result, cause in [
            (pr(token="citriage_personal_gone"), "Is CITRIAGE_TOKEN set"),
            (pr(token=""), "is visible to you"),
            (pr("--post"), "posts its own"),
        ]:
            assert (result.exit_code, cause in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("api", "token"),
    [
        ("https://api.github.com", "for--hostname=github.com"),
        ("https://git.example.org/api/v3", "for--hostname=git.example.org"),
        ("http://api.github.com", None),
    ],
)
def test_gh_is_asked_only_for_the_token_of_the_host_that_gets_it(api, token, tmp_path, monkeypatch):
    (gh := tmp_path / "gh").write_text(
        '#!/bin/sh\n[ "$1 $2" = "auth token" ] && echo "${GH_ENTERPRISE_TOKEN:-for$3}"\n'
    )
    gh.chmod(0o755)
    given = {"PATH": str(tmp_path), "CITRIAGE_GITHUB_API_URL": api, "GH_ENTERPRISE_TOKEN": "for-any-host"}
    for name, value in (given | dict.fromkeys(("GITHUB_TOKEN", "GH_TOKEN", "GH_HOST"), "")).items():
        monkeypatch.setenv(name, value)
    if token:
        assert settings_for(None).github_token.get_secret_value().strip() == token
        gh.unlink()
    with pytest.raises(UserError, match="gh auth login"):
        settings_for(None)


def test_an_agent_needs_no_service_over_standard_input(world, repo, credentials, tmp_path):
    from mcp import Client, StdioServerParameters

    repo.start_run("test").fail("test", failing_test())
    repo.push()
    repo.start_run("test").succeed()
    pull = repo.open_pull()
    run = pull.start_run("build", "docs", "slow").fail("build", COMPILE_ERROR).fail("docs", CONDA)
    (tmp_path / "job.log").write_text(f"{COMPILE_ERROR} ghp_{'a' * 36}")
    env = {**credentials, "no_proxy": "*", "TMPDIR": str(tmp_path)}
    server = StdioServerParameters(command=sys.executable, args=["-m", "citriage", "mcp"], env=env, cwd=tmp_path)
    with connected(Client(server)) as agent:
        first = agent.ask("what_failed")
        assert (first["pull"], first["outcome"], first["jobs"]) == (1, "yours", {"legit": 1, "flaky": 1, "running": 1})
        job_id = first["causes"][0]["job_id"]
        assert agent.ask("get_failure", job_id=job_id)["failures"][0]["untrusted"]["reproduce"] == "./ci/run.sh"
        assert COMPILE_ERROR in agent.text("read_log", job_id=job_id, search="degree")
        assert "ask again when its run has ended" in agent.text("rerun") and not world.requests("POST", "/rerun")
        run.succeed()
        assert agent.ask("rerun") == {"accepted": True, "jobs_being_rerun": 1}
        assert (run.job("docs").status, run.job("build").status) == ("queued", "completed")
        run.succeed()
        assert agent.ask("what_failed", commit=pull.sha)["causes"][1]["passed_on_rerun"]
        history = agent.ask("test_history", test="tests/test_ordering.py::test_bandwidth")
        assert [each["latest"] for each in history["on_the_default_branch"]] == ["F."]
        local = agent.text("classify_log", path="job.log")
        assert json.loads(local)["verdict"] == "legit" and "ghp_" not in local
        assert "is not a file" in agent.refusal("classify_log", path="absent.log")
        assert "needs a running citriage service" in agent.refusal("start_probe")
    assert pull.state.comments == [] and not list(tmp_path.glob("citriage-*"))
