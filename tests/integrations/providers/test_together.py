import pytest

from app.builds.finding_tables import StoredFinding
from app.builds.repositories import fetch_project
from app.builds.tables import Status
from app.cli.demo.provider_samples import OtherSystems, play_three_systems
from app.web.health_checks import check_up
from app.worker.triage_now import triage_pull
from tests.integrations.providers.systems import posts
from tests.logs import CONDA, CUSPARSE

GATE = 'check = "gate"\n'


def test_three_systems_get_one_comment(world, repo):
    pull = play_three_systems(OtherSystems(world.jenkins, world.circleci), repo, world.settle)
    verdicts = {name: job["verdict"] for name, job in world.jobs(pull).items()}
    assert verdicts == {"docs": "flaky", "cpu-build": "legit", "solver/cuda-tests": "infra"}
    assert all(f"`{name}`" in world.comment(pull) for name in verdicts)
    assert len(pull.state.comments) == 1


def test_they_are_seen_without_webhooks(world, repo):
    world.circleci.start(repo, "cpu-build").succeed()
    pull = play_three_systems(OtherSystems(world.jenkins, world.circleci), repo, world.take_webhooks)
    jobs = triage_pull(fetch_project(world.services, repo.state.full_name), pull.number).jobs
    assert [job.ruling.verdict for job in jobs] == ["legit", "infra", "flaky"]
    assert "base_passed" in {item.kind for item in jobs[0].ruling.evidence}


@pytest.mark.parametrize("is_check", [True, False])
def test_a_link_to_anywhere_else_is_listed_and_never_fetched(world, repo, pull, is_check):
    link = f"{world.elsewhere.origin}/jenkins/job/gpu/7/"
    if is_check:
        repo.set_check(world.hub.next_id(), "other-ci", pull.sha, "gpu", "failure", link)
    else:
        repo.set_status(pull.sha, "gpu", "error", link)
    assert world.verdict(pull, "gpu") == "unknown tentative"
    pull.comment("maintainer", "/ci rerun failed")
    assert f"]({link})" in world.comment(pull) and "rerun it in its own CI" in world.comment(pull)
    repo.set_status(pull.sha, "gpu", "success", None)
    assert "All green" in world.comment(pull)
    assert world.elsewhere.calls + world.jenkins.calls + world.circleci.calls == []


def test_a_system_that_is_down_delays_only_its_own_jobs(world, pull):
    outage = world.jenkins.misbehave("GET", "", status=503, times=999)
    world.jenkins.pull_job(pull).start().fail(CUSPARSE)
    world.circleci.start(pull, "docs").fail("docs", CONDA)
    pull.start_run("lint").fail("lint", CONDA)
    assert set(world.jobs(pull)) == {"docs", "lint"}
    assert "Too early to say" in world.comment(pull) and "Jenkins answered 503" in world.comment(pull)
    world.clock.sleep(3600)
    world.settle()
    outage.times = 0
    world.wait(minutes=11)
    assert world.verdict(pull, "ci/nightly-gpu") == "legit tentative"
    assert "503" not in world.comment(pull)


@pytest.mark.parametrize("passes", [True, False])
@pytest.mark.parametrize("system", ["jenkins", "circleci", "elsewhere"])
def test_the_gate_waits_for_and_is_held_by_every_system(world, system, passes):
    repo = world.repository(config=GATE)
    pull = repo.open_pull()
    world.settle()
    if system == "jenkins":
        build = world.jenkins.pull_job(pull).start()
    elif system == "circleci":
        workflow = world.circleci.start(pull, "test")
    else:
        repo.set_status(pull.sha, "gpu", "pending", world.elsewhere.origin)
    world.take_webhooks()
    pull.start_run("lint").succeed()
    assert world.check(repo, pull.sha)["status"] == "in_progress"
    if system == "jenkins":
        build.end("SUCCESS" if passes else "FAILURE", CUSPARSE)
    elif system == "circleci":
        workflow.end("test", "success" if passes else "failed")
    else:
        repo.set_status(pull.sha, "gpu", "success" if passes else "failure", world.elsewhere.origin)
    assert world.check(repo, pull.sha)["conclusion"] == ("success" if passes else "failure")


def test_our_own_statuses_and_checks_and_those_of_actions_are_no_jobs(world, repo, pull):
    pull.start_run("docs").fail("docs", CONDA)
    repo.set_status(pull.sha, "citriage/autotester", "failure", None)
    repo.set_check(world.hub.next_id(), "github-actions", pull.sha, "docs", "failure", world.elsewhere.origin)
    pull.comment("maintainer", "/ci refresh")
    assert (list(world.jobs(pull)), world.rows(Status)) == (["docs"], [])


@pytest.mark.parametrize("setting", ["excerpts", "hidden"])
def test_what_the_public_sees_of_an_outside_log(world, repo, pull, setting):
    world.change_settings(outside_logs=setting)
    world.jenkins.pull_job(pull).start().fail(f"+ curl -H 'Circle-Token: hunter2hunter2'\n{CUSPARSE}")
    pull.start_run("docs").fail("docs", CONDA)
    comment, check = world.comment(pull), repo.checks(pull.sha)[-1]
    public = world.client.get(f"/api/v1/repos/{repo.state.full_name}/pulls/{pull.number}").text
    for text in (comment, str(check.fields), public):
        assert ("cusparseScsrmm2" in text) == ("spmm.cu" in text) == (setting == "excerpts")
        assert "CondaHTTPError" in text and "hunter2" not in text
    assert bool(check.annotations) == (setting == "excerpts")
    # A signature would confirm a guess at the text, and a title says what the rule matched.
    stored = next(row for row in world.rows(StoredFinding) if "cusparse" in (row.rule or ""))
    page = world.client.get(f"/repos/{repo.state.full_name}/jobs/{stored.execution_id}")
    assert page.status_code == 200
    assert (stored.signature in public) == (setting == "excerpts")
    for text in (comment, public, page.text):
        assert (stored.finding.title in text or "is undefined" in text) == (setting == "excerpts")


def test_shadow_mode_reruns_nothing(world):
    pull = world.repository(config="shadow = true\n[reruns]\nautomatic = true").open_pull()
    world.jenkins.pull_job(pull).start().fail(CONDA)
    world.circleci.start(pull, "docs").fail("docs", CONDA)
    pull.comment("maintainer", "/ci rerun")
    assert len(world.jobs(pull)) == 2
    assert posts(world.jenkins) + posts(world.circleci) + world.own_comments(pull) == []


def test_an_ignored_status_neither_fails_nor_holds_the_gate(world):
    repo = world.repository(config=GATE + 'ignore_statuses = ["license/*"]')
    pull = repo.open_pull()
    world.settle()
    repo.set_status(pull.sha, "license/cla", "failure", world.elsewhere.origin)
    repo.set_status(pull.sha, "license/dco", "pending", world.elsewhere.origin)
    pull.start_run("lint").succeed()
    assert world.check(repo, pull.sha)["conclusion"] == "success"


def test_doctor_asks_each_configured_system(world):
    def found():
        return [(c.name, c.health, c.found) for c in check_up(world.services) if c.name in ("Jenkins", "CircleCI")]

    assert found() == [("Jenkins", "ok", "It answers."), ("CircleCI", "ok", "It answers.")]
    world.change_settings(jenkins_token="wrong", circleci_token=None)
    assert found() == [("Jenkins", "broken", "Jenkins answered 401 Unauthorized.")]
