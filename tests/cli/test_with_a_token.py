"""`citriage pr` and `citriage backtest`, which get no webhooks."""

import json
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from app.cli import backtest_fetch
from app.cli.demo.circleci.server import CircleCIStandIn
from app.cli.demo.github import actions_routes
from app.cli.demo.jenkins.server import JenkinsStandIn
from app.cli.main import cli
from app.cli.targets import parse_pull
from tests.integrations.providers.buildkite_stand_in import BuildkiteStandIn
from tests.integrations.providers.gitlab_stand_in import GitLabStandIn
from tests.logs import COMPILE_ERROR, CONDA, failing_test


@pytest.fixture
def world(make_world):
    return make_world(app=False)


@pytest.fixture
def citriage(world, monkeypatch):
    monkeypatch.chdir(world.folder)
    monkeypatch.setattr("app.builds.services.Clock", lambda: world.clock)
    given = {f"CITRIAGE_{name.upper()}": world.given[name] for name in ("github_api_url", "github_token")}
    return lambda *arguments, **env: CliRunner().invoke(cli, arguments, env=given | env)


@pytest.mark.parametrize(
    ("text", "host"),
    [
        ("example/sol.ver#12", None),
        (" https://github.com/example/sol.ver/pull/12/files?w=1#diff-1 ", "github.com"),
        ("github.example.org/example/sol.ver/pull/12", "github.example.org"),
    ],
)
def test_a_pull_request_is_named_in_several_ways(text, host):
    assert parse_pull(text) == (host, "example/sol.ver", 12)


def test_pr_prints_the_comment_and_posts_only_when_asked(world, repo, citriage):
    repo.start_run("test").fail("test", failing_test())
    pull = repo.open_pull(fork=True)
    pull.start_run("test", "build").fail("test", failing_test()).fail("build", COMPILE_ERROR)
    name = f"{repo.state.full_name}#1"
    printed = citriage("pr", name)
    assert (printed.exit_code, "1 legit · 1 upstream" in printed.stdout) == (0, True)
    assert pull.state.comments == []
    for _ in range(2):
        assert (
            "Posted: " in citriage("pr", pull.repo.hub.shapes.pull(repo.state, pull.state)["html_url"], "--post").stderr
        )
    assert [comment.body.strip() for comment in pull.state.comments] == [printed.stdout.strip()]


@pytest.mark.parametrize(
    ("target", "env", "cause"),
    [
        ("nonsense", {}, "Write OWNER/REPO#NUMBER"),
        ("example/absent#1", {}, "no repository example/absent"),
        ("example/solver-0#9", {}, "has no pull request #9"),
        ("example/solver-0#1", {"CITRIAGE_GITHUB_TOKEN": ""}, "Set CITRIAGE_GITHUB_TOKEN"),
        ("example/solver-0#1", {"CITRIAGE_GITHUB_TOKEN": "wrong"}, "Bad credentials"),
        ("example/solver-0#1", {"CITRIAGE_GITHUB_API_URL": "api"}, "CITRIAGE_GITHUB_API_URL: must start with http"),
    ],
)
def test_pr_names_what_is_wrong(repo, citriage, target, env, cause):
    result = citriage("pr", target, **env)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_pr_does_not_say_all_is_well_when_it_cannot_list_the_jobs(world, repo, citriage):
    repo.open_pull().start_run("build").fail("build", COMPILE_ERROR)
    world.github.misbehave("GET", "/jobs$", times=100)
    result = citriage("pr", "example/solver-0#1")
    assert (result.exit_code, result.stdout) == (2, "")


def past_failures(world, repo):
    def fail(output, rerun, author):
        pull = repo.open_pull(author)
        run = pull.start_run("test")
        run.start("test")
        world.clock.sleep(1800)
        run.fail("test", output)
        if rerun:
            run.rerun("test").succeed() if rerun == "passes" else run.rerun("test").fail("test", output)
        pull.push().close()
        world.clock.sleep(timedelta(days=1).total_seconds())

    repo.start_run("test").succeed()
    fail(failing_test(), "passes", "first")
    fail(failing_test(), "fails", "second")
    fail(CONDA, "passes", "third")
    fail(COMPILE_ERROR, None, "fourth")


def test_backtest_judges_on_what_was_known_at_the_time(world, repo, citriage):
    past_failures(world, repo)
    outcome = json.loads(citriage("backtest", "example/solver-0", "--json").stdout)
    # The test was unheard of when it first failed, and a known flake the second time.
    assert outcome["sequels"]["legit"] == {"passed": 1, "failed_again": 0, "not_rerun": 1}
    assert outcome["sequels"]["flaky"] == {"passed": 1, "failed_again": 1, "not_rerun": 0}
    assert [(t["pull_number"], t["verdict"], t["verdict_now"]) for t in outcome["wrong_excuses"]] == [
        (2, "flaky", "legit")
    ]
    assert (outcome["top_causes"][0]["jobs"], round(outcome["hours_lost"], 1)) == (2, 1.0)
    assert [e for e in world.github.exchanges if e.method != "GET"] == []


def test_backtest_waits_out_a_rate_limit_and_resumes_after_a_stop(world, repo, citriage):
    past_failures(world, repo)
    world.github.misbehave(
        "GET", "/jobs$", status=403, message="API rate limit exceeded", headers={"Retry-After": "900"}
    )
    world.github.misbehave("GET", "/pulls$", times=3)
    stopped = citriage("backtest", "example/solver-0", "--days", "10")
    assert (stopped.exit_code, "used up. Waiting" in stopped.stderr, "Listing runs" in stopped.stderr) == (
        2,
        True,
        True,
    )
    listed = len(world.requests("GET", "/jobs$"))
    resumed = citriage("backtest", "example/solver-0", "--days", "10")
    assert "4 failed jobs" in resumed.stdout and "#2 test: called flaky, now legit" in resumed.stdout
    # Only the base's run is new.
    assert len(world.requests("GET", "/jobs$")) == listed + 1


def test_backtest_splits_a_day_with_more_runs_than_github_lists(world, repo, citriage, monkeypatch):
    for module in (backtest_fetch, actions_routes):
        monkeypatch.setattr(module, "MAX_FILTERED_RUNS", 2)
    for _ in range(5):
        repo.open_pull().start_run("build").fail("build", COMPILE_ERROR)
    world.clock.sleep(600)
    assert "5 failed jobs" in citriage("backtest", "example/solver-0", "--days", "1").stdout


def test_backtest_covers_jenkins_and_circleci(world, repo, citriage, monkeypatch):
    monkeypatch.setattr("app.integrations.providers.jenkins.payloads.RECENT_BUILDS", 2)
    jenkins, circleci = (world.enter_context(system(world.hub)) for system in (JenkinsStandIn, CircleCIStandIn))
    env = {f"CITRIAGE_{name.upper()}": value for name, value in (jenkins.settings | circleci.settings).items()}
    old = repo.open_pull()
    jenkins.pull_job(old).start().fail(COMPILE_ERROR)
    circleci.start(old, "test").fail("test", COMPILE_ERROR)
    world.clock.sleep(timedelta(days=3).total_seconds())
    jenkins.pull_job(world.repository().open_pull(), "ci/another").start().fail(COMPILE_ERROR)
    job = jenkins.pull_job(repo.open_pull())
    job.start().fail(CONDA)
    job.start().succeed()
    circleci.start(repo.open_pull(fork=True), "test").fail("test", CONDA).rerun(["test"]).succeed()
    circleci.start(repo.open_pull(), "test").fail("test", COMPILE_ERROR)
    world.clock.sleep(600)
    for _ in range(2):
        jenkins.calls.clear()
        outcome = json.loads(citriage("backtest", "example/solver-0", "--days", "1", "--json", **env).stdout)
        sequels = outcome["sequels"]
        assert (outcome["failed_jobs"], sequels["flaky"]["passed"], sequels["legit"]["not_rerun"]) == (3, 2, 1)
    assert [call.path for call in jenkins.calls if "console" in call.path] == []


@pytest.mark.parametrize("stand_in", [BuildkiteStandIn, GitLabStandIn])
def test_backtest_and_pr_cover_systems_that_retry_single_jobs(world, repo, citriage, stand_in):
    ci = world.enter_context(stand_in(world.hub))
    env = {f"CITRIAGE_{name.upper()}": value for name, value in ci.settings.items()}
    ci.start(repo.open_pull(), "test").fail("test", COMPILE_ERROR)
    world.clock.sleep(timedelta(days=3).total_seconds())
    ci.start(world.repository().open_pull(), "test").fail("test", COMPILE_ERROR)
    flaky = ci.start(repo.open_pull(fork=True), "test").fail("test", CONDA)
    flaky.retry("test")
    flaky.succeed()
    ci.start(repo.open_pull(), "test").fail("test", COMPILE_ERROR)
    world.clock.sleep(600)
    outcome = json.loads(citriage("backtest", "example/solver-0", "--days", "1", "--json", **env).stdout)
    sequels = outcome["sequels"]
    assert (outcome["failed_jobs"], sequels["flaky"]["passed"], sequels["legit"]["not_rerun"]) == (2, 1, 1)
    assert "1 failure to fix" in citriage("pr", "example/solver-0#3", **env).stdout
