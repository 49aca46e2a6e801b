import json

import pytest

from app.builds.tables import Execution
from app.core.settings import Settings
from app.integrations.providers.circleci.provider import CircleCI
from tests.integrations.providers.systems import posts
from tests.logs import COMPILE_ERROR, CONDA, CUSPARSE, failing_test


@pytest.mark.parametrize(
    ("link", "token", "is_ours"),
    [
        ("https://ci.example.org/gh/a/b/1", "token", True),
        ("https://app.ci.example.org/workflow/1", "token", True),
        ("https://ci.example.org.example.net/gh/a/b/1", "token", False),
        ("https://ci.example.org/gh/a/b/1", None, False),
    ],
)
def test_links(link, token, is_ours):
    assert (
        CircleCI.owns(Settings(_env_file=None, circleci_url="https://ci.example.org", circleci_token=token), link)
        == is_ours
    )


@pytest.mark.parametrize("event", ["status", "check_run", "both"])
def test_statuses_and_checks_describe_one_job(world, repo, event):
    pull = repo.open_pull(fork=True)
    world.circleci.start(pull, "test", "lint", "docs").fail("test", CUSPARSE, step="Compile").succeed()
    world.deliver(*(delivery for delivery in world.take_webhooks() if event in (delivery.event, "both")))
    (finding,) = world.jobs(pull)["test"]["findings"]
    assert (finding["rule"], finding["step"]) == ("cuda/cusparse-undefined", "Compile")
    assert "Jobs: 1 legit · 2 passed\n" in world.comment(pull)


def test_failure_comment_rerun_and_confirmation(world, pull):
    workflow = world.circleci.start(pull, "docs", "lint", blocked=("deploy",)).fail("docs", CONDA)
    assert world.verdict(pull) == "flaky tentative"
    assert "1 job still running" in world.comment(pull)
    pull.comment("contributor", "/ci rerun")
    assert (world.verdict(pull), posts(world.circleci)) == ("flaky checking", [])
    workflow.succeed("lint")
    world.settle()
    assert [json.loads(call.body) for call in posts(world.circleci)] == [{"from_failed": True}]
    workflow.latest.succeed().begin("deploy").succeed()
    assert world.verdict(pull) == "flaky confirmed"
    assert "All green" in world.comment(pull)
    assert [execution.job.name for execution in world.rows(Execution)].count("lint") == 1


def test_only_the_flaky_job_is_rerun_and_once(world, pull):
    workflow = world.circleci.start(pull, "docs", "build").fail("docs", CONDA).fail("build", COMPILE_ERROR)
    world.circleci.misbehave("POST", "/rerun", takes_effect=True)
    pull.comment("contributor", "/ci rerun")
    world.wait(minutes=2)
    assert [json.loads(call.body) for call in posts(world.circleci)] == [{"jobs": [workflow.job("docs").id]}]
    workflow.latest.succeed()
    assert (world.verdict(pull, "docs"), world.verdict(pull, "build")) == ("flaky confirmed", "legit tentative")


@pytest.mark.parametrize(
    ("nodes", "verdict"),
    [
        ((None, CONDA, None), "flaky"),
        ((CONDA, CONDA), "flaky"),
        ((CONDA, None, failing_test()), "legit"),
        ((failing_test(), CONDA), "legit"),
        (("Running the checks", CONDA), "unknown"),
    ],
)
def test_a_job_is_as_bad_as_its_worst_node(world, pull, nodes, verdict):
    world.circleci.start(pull, "test").fail("test", *nodes)
    assert world.verdict(pull) == f"{verdict} tentative"
    assert world.circleci.storage.calls and not any("Circle-Token" in c.headers for c in world.circleci.storage.calls)


def test_a_failed_step_that_printed_nothing_is_not_excused(world, pull):
    steps = ("Install", [(CONDA, True)]), ("Check", [("", True)])
    world.circleci.start(pull, "test").end("test", "failed", *steps)
    assert world.verdict(pull) == "unknown tentative"


def test_a_failed_test_on_the_last_page_is_seen(world, pull):
    workflow = world.circleci.start(pull, "test")
    workflow.job("test").tests = [("a", "one", "success"), ("a", "two", "skipped"), ("a", "test_three", "failure")]
    workflow.fail("test", CONDA)
    assert "Failed tests: test_three" in world.comment(pull)


def test_circlecis_own_failure_is_infra(world, pull):
    world.circleci.start(pull, "test").end("test", "infrastructure_fail")
    assert world.verdict(pull) == "infra tentative"


def test_a_project_on_circlecis_github_app_is_read(world, pull):
    workflow = world.circleci.start(pull, "test")
    world.take_webhooks()
    workflow.pipeline.uses_github_app = True
    workflow.fail("test", CUSPARSE)
    assert world.verdict(pull, "test") == "legit tentative"


def test_a_flake_in_a_truncated_output_excuses_nothing(world, pull):
    workflow = world.circleci.start(pull, "test")
    workflow.job("test").is_truncated = True
    workflow.fail("test", CONDA)
    assert world.verdict(pull) == "unknown tentative"
