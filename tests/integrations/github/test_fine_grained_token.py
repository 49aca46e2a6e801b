"""GitHub refuses such a token the whole Checks API."""

import pytest

from app.web.health_checks import check_up
from tests.logs import COMPILE_ERROR, CONDA, LOST_RUNNER
from tests.world import TOKEN_LOGIN

TOKEN = "github_pat_" + "a" * 82


@pytest.fixture
def world(make_world):
    world = make_world(app=False, github_token=TOKEN)
    world.hub.tokens[TOKEN] = (TOKEN_LOGIN, None)
    return world


def test_failures_are_judged_rerun_and_confirmed(world):
    pull = world.repository(config='check = "gate"').open_pull()
    run = pull.start_run("build", "docs").fail("build", COMPILE_ERROR).fail("docs", CONDA)
    pull.comment("maintainer", "/ci rerun")
    world.settle()
    run.succeed()
    assert (world.verdict(pull, "docs"), "1 failure to fix" in world.comment(pull)) == ("flaky confirmed", True)
    assert {exchange.status for exchange in world.requests("GET", "/check-")} == {403}


def test_what_only_annotations_explain_is_unknown(world, repo):
    slow, lost = repo.open_pull(), repo.open_pull()
    slow.start_run("test").cancel("test", "The job has exceeded the maximum execution time of 60 minutes.")
    lost.start_run("test").end("test", "failure", annotations=[LOST_RUNNER])
    assert (world.verdict(slow), world.verdict(lost)) == ("unknown tentative", "unknown tentative")


def test_doctor_says_what_is_lost(world, make_world):
    def said(world):
        return [check.found for check in check_up(world.services) if check.name == "Checks"]

    assert "cannot use the Checks API" in said(world)[0]
    assert said(make_world(app=False)) == []
