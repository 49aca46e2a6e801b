"""What must hold for every CI system. A new one needs a player in players.py, and then passes all of this."""

import re

import pytest

from app.builds.tables import Execution, Run
from app.integrations.providers import registry
from app.web.health_checks import check_up
from tests.integrations.providers.players import JOB, PLAYERS
from tests.logs import COMPILE_ERROR, CONDA, CUSPARSE

# GitHub Actions needs no settings of its own, and tests/flaky_tests/ covers its artifacts.
outside_github = pytest.mark.parametrize("ci", [name for name in PLAYERS if name != "github"], indirect=True)


@pytest.fixture(params=PLAYERS)
def ci(request, world):
    return PLAYERS[request.param](world, getattr(world, request.param))


def test_every_provider_with_logs_has_a_player():
    asked = [p for p in registry.PROVIDERS if p.logs_come_by == "download" and not p.is_started_by_citriage]
    assert {provider.name.removesuffix("-actions") for provider in asked} == set(PLAYERS)


def test_failure_button_rerun_and_gate(world, ci):
    repo = world.repository(config='check = "gate"')
    pull = repo.open_pull(fork=True)
    run = ci.start(pull)
    assert world.check(repo, pull.sha)["status"] == "in_progress"
    ci.fail(run, CONDA)
    assert world.verdict(pull, JOB) == "flaky tentative"
    assert "CondaHTTPError" in world.comment(pull) and world.check(repo, pull.sha)["conclusion"] == "failure"
    repo.press(repo.checks(pull.sha)[-1], "rerun_flaky", "maintainer")
    assert (world.verdict(pull), len(ci.requests(*ci.rerun))) == ("flaky checking", 1)
    ci.succeed(run)
    assert world.verdict(pull) == "flaky confirmed"
    assert "All green" in world.comment(pull) and world.check(repo, pull.sha)["conclusion"] == "success"


def test_only_the_repositorys_own_branch_is_base_evidence(world, repo, ci):
    repo.push()
    ci.fail(ci.start(repo), CUSPARSE)
    world.take_webhooks()
    pull = repo.open_pull(fork=True, branch="main")
    ci.fail(ci.start(pull), CUSPARSE)
    assert world.verdict(pull) == "upstream confirmed"
    assert {run.head_sha for run in world.rows(Run) if run.base_branch} == {repo.state.branches["main"].sha}


def test_every_page_of_jobs_is_read(world, pull, ci, monkeypatch):
    monkeypatch.setattr("app.cli.demo.github.routing.LARGEST_PAGE", 2)
    run = ci.start(pull, "a", "b", "c", "d")
    ci.fail(run, COMPILE_ERROR)
    ci.succeed(run)
    world.take_webhooks()
    pull.comment("maintainer", "/ci refresh")
    assert "Jobs: 1 legit · 4 passed\n" in world.comment(pull)


def test_a_rate_limit_is_waited_out(world, pull, ci):
    ci.server.misbehave(*ci.log, status=429, headers=ci.pause)
    ci.fail(ci.start(pull), CONDA)
    world.wait(seconds=35)
    assert len(ci.requests(*ci.log)) == 1
    world.wait(seconds=10)
    assert world.verdict(pull) == "flaky tentative"


def test_a_missing_log_excuses_nothing(world, pull, ci):
    ci.fail(run := ci.start(pull), CONDA)
    ci.lose_log(run)
    assert world.verdict(pull) == "unknown tentative"
    assert "CI has no log for this job" in world.comment(pull)


def test_a_huge_log_excuses_nothing(world, pull, ci):
    world.change_settings(max_log_bytes=20_000)
    ci.fail(ci.start(pull), "Compiling the kernels\n" * 1000 + CONDA)
    assert world.verdict(pull) == "unknown tentative"
    assert "larger than the limit of 20,000 bytes" in world.comment(pull)


def test_an_outage_excuses_nothing_and_is_caught_up_on(world, pull, ci):
    outage = ci.server.misbehave("GET", ci.api, status=503, times=999)
    ci.fail(ci.start(pull), CONDA)
    world.wait(seconds=40)
    assert re.search(f"{ci.title} answered .*503", world.comment(pull))
    assert "flaky" not in [job["verdict"] for job in world.jobs(pull).values()]
    outage.times = 0
    world.wait(minutes=3)
    assert world.verdict(pull) == "flaky tentative" and "503" not in world.comment(pull)


@pytest.mark.parametrize("takes_effect", [True, False])
def test_a_rerun_with_an_unclear_answer_starts_once(world, pull, ci, takes_effect):
    ci.fail(run := ci.start(pull), CONDA)
    ci.server.misbehave(*ci.rerun, takes_effect=takes_effect)
    pull.comment("maintainer", "/ci rerun")
    world.wait(minutes=2)
    ci.succeed(run)
    assert world.verdict(pull) == "flaky confirmed"
    assert (len(world.rows(Execution)), len(ci.requests(*ci.rerun))) == (2, 1 if takes_effect else 2)


def test_a_refused_rerun_is_reported(world, pull, ci):
    ci.fail(ci.start(pull), CONDA)
    ci.server.misbehave(*ci.rerun, status=409)
    pull.comment("maintainer", "/ci rerun")
    assert re.search(f"not rerun: {ci.title} answered .*409", world.comment(pull))


@pytest.mark.parametrize("whose", ["a private mirror", "another commit"])
def test_a_status_cannot_bring_in_anothers_log(world, repo, pull, ci, whose):
    world.settle()
    other = world.repository(f"inner/{repo.state.id}", private=True) if whose == "a private mirror" else repo
    ci.fail(run := ci.start(other.open_pull()), CONDA)
    world.take_webhooks()
    if other is not repo:
        ci.move(run, pull.sha)
    repo.set_status(pull.sha, "borrowed", "failure", ci.link(run))
    assert world.verdict(pull, "borrowed") == "unknown tentative"
    assert "The job was not read, because" in world.comment(pull)
    assert ci.requests(*ci.log) == []


@outside_github
def test_a_redirect_is_not_followed_with_credentials(world, pull, ci):
    ci.server.misbehave(*ci.log, status=302, headers={"Location": f"{world.elsewhere.origin}/"}, times=99)
    ci.fail(ci.start(pull), CONDA)
    assert (world.verdict(pull), world.elsewhere.calls) == ("unknown tentative", [])


@outside_github
def test_a_flake_does_not_hide_a_failed_test_that_only_the_report_has(world, pull, ci):
    ci.report_failed_test(run := ci.start(pull), "test_empty")
    ci.fail(run, CONDA)
    assert world.verdict(pull).split()[0] in ("legit", "unknown")
    assert "test_empty" in world.comment(pull) and "test_full" not in world.comment(pull)


@outside_github
def test_a_wrong_token_is_named_by_doctor_and_in_the_comment(world, pull, ci):
    def doctor():
        return [(check.health, check.found) for check in check_up(world.services) if check.name == ci.title]

    assert doctor() == [("ok", "It answers.")]
    world.change_settings(**{f"{ci.title.lower()}_token": "stale"})
    assert doctor() == [("broken", f"{ci.title} answered 401 Unauthorized.")]
    ci.fail(ci.start(pull), CONDA)
    assert {job["verdict"] for job in world.jobs(pull).values()} == {"unknown"}
    assert f"{ci.title} answered 401" in world.comment(pull)
    world.change_settings(**dict.fromkeys(set(ci.server.settings) - {"circleci_url", "buildkite_api_url"}))
    assert doctor() == []
