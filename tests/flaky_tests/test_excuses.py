"""What test history excuses, and what it must not."""

import pytest

from app.builds.repositories import fetch_project
from app.cli.demo.flaky_samples import (
    CONVERGES,
    LINUX,
    OVERLAP,
    WINDOWS,
    finish,
    play_flaky_pull,
    play_unit_tests,
    pytest_log,
    pytest_report,
)
from app.cli.demo.github.artifacts_routes import upload_artifact
from app.flaky_tests.uploads import Claim, receive
from app.triage.case import RuleRecord
from app.triage.rule_records import flaky_rules, rule_record
from tests.flaky_tests.scenes import FLAKE, land, propose, states
from tests.logs import CONDA
from tests.world import InlineWorld


def fail(repo, log, report, job=LINUX):
    pull = repo.open_pull()
    upload_artifact(pull.start_run(job), job, "junit", {"a.xml": report}).fail(job, log)
    return pull


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    """The test has flaked once in 12 runs, in a job that passed by trying it again. So only its report tells."""
    with InlineWorld(tmp_path_factory.mktemp("world")) as world:
        repo = world.repository()
        for commit in range(12):
            repo.push()
            report = pytest_report(FLAKE if commit == 9 else {}).replace("<failure", "<flakyFailure")
            upload_artifact(repo.start_run(LINUX), LINUX, "junit", {"a.xml": report}).succeed()
        world.settle()
        yield world, repo


def test_a_known_flake_is_excused_and_confirmed_by_its_rerun(known):
    world, repo = known
    pull, run = propose(repo)
    assert world.verdict(pull) == "flaky tentative"
    assert "failed 1 of 12 runs on `main` this way" in world.comment(pull)
    finish(run.rerun(LINUX), LINUX, {})
    assert world.verdict(pull) == "flaky confirmed"


@pytest.mark.parametrize(
    "change",
    [
        {"failures": {OVERLAP: "assert 1 == 2"}},
        {"failures": {CONVERGES: FLAKE[OVERLAP]}},
        {"failures": FLAKE | {CONVERGES: "assert 1 == 2"}},
        {"files": {"tests/test_streams.py": "+    sleep(1)"}},
        {"job": WINDOWS},
    ],
    ids=["another message", "another test", "beside a real failure", "a changed test", "another environment"],
)
def test_what_a_known_flake_does_not_excuse(known, change):
    world, repo = known
    assert world.verdict(propose(repo, **change)[0]) == "legit tentative"


def test_a_flake_that_now_fails_far_more_often_is_not_excused(known):
    world, repo = known
    pull, _ = propose(repo)
    assert world.verdict(pull) == "flaky tentative"
    finish(pull.push().start_run(LINUX), LINUX, FLAKE)
    assert world.verdict(pull) == "legit tentative"
    assert "2 of 2 runs of this change" in world.evidence(pull)["test_surge"]


@pytest.mark.parametrize(
    ("log", "report", "text"),
    [
        (
            pytest_log(FLAKE),
            pytest_report(FLAKE | {CONVERGES: "assert 1 == 2"}),
            "test_converges[float32]: assert 1 == 2",
        ),
        (CONDA, pytest_report(FLAKE), "test_copy_overlaps_compute: TimeoutError"),
        (CONDA, pytest_report({})[:-30], "junit/a.xml: it is cut off"),
    ],
    ids=["beside a flake", "beside a network error", "a broken report"],
)
def test_a_failure_that_only_the_report_shows_is_never_excused(known, log, report, text):
    world, repo = known
    pull = fail(repo, log, report)
    assert world.verdict(pull) == "unknown tentative"
    assert text in world.comment(pull)
    assert not any("appear to be your fault" in version for version in world.own_comments(pull)[0].versions)


def test_a_go_test_is_matched_with_its_report_and_its_parent_adds_nothing(world, repo):
    log = "--- FAIL: TestSum (0.00s)\n    --- FAIL: TestSum/empty (0.00s)\n        sum_test.go:9: got 1\nFAIL"
    case = '<testcase classname="example.org/sums" name="{}"><failure message="Failed">{}</failure></testcase>'
    cases = case.format("TestSum", "") + case.format("TestSum/empty", "sum_test.go:9: got 1")
    (job,) = world.jobs(fail(repo, log, f"<testsuite>{cases}</testsuite>")).values()
    assert [finding["test"] for finding in job["findings"]] == ["TestSum/empty"]


def test_quarantine_excuses_nothing(world, repo):
    land(world, repo, ".")
    pull, _ = propose(repo)
    world.settle()
    pull.comment("contributor", f"/ci quarantine {OVERLAP} it annoys me")
    assert "needs write access" in world.replies(pull)[-1]
    pull.comment("maintainer", f"/ci quarantine `{OVERLAP}` a race in the driver")
    assert world.verdict(pull) == "legit tentative"
    assert [(row["by"], row["reason"]) for row in world.get(repo, "quarantine")] == [
        ("maintainer", "a race in the driver")
    ]
    pull.comment("maintainer", f"/ci unquarantine {OVERLAP}")
    assert states(world, repo) == {}


@pytest.mark.parametrize(("trusted", "verdict"), [(False, "legit tentative"), (True, "flaky tentative")])
def test_an_ordinary_upload_token_cannot_supply_another_pull_requests_excuse(world, repo, tmp_path, trusted, verdict):
    other, (pull, _) = repo.open_pull("someone-else"), propose(repo)
    world.settle()
    (log := tmp_path / "job.log").write_text(pytest_log(FLAKE))
    for attempt, status in enumerate(("failed", "passed"), 1):
        claim = Claim(sha=other.sha, job="test", run="1", attempt=attempt, status=status)
        receive(fetch_project(world.services, repo.state.full_name), claim, trusted, log, [])
    assert world.verdict(pull) == verdict


def test_a_surge_is_counted_over_every_environment_in_which_the_test_is_flaky(world, repo):
    for job in (LINUX, WINDOWS):
        land(world, repo, "." * 11 + "R", job)
    pull, _ = propose(repo)
    assert world.verdict(pull) == "flaky tentative"
    finish(pull.start_run(WINDOWS, workflow="Windows"), WINDOWS, FLAKE)
    assert "2 of 2 runs of this change" in world.evidence(pull)["test_surge"]


def test_ordinary_uploads_do_not_thin_out_a_surge(known):
    world, repo = known
    pull, _ = propose(repo)
    world.settle()
    finish(pull.push().start_run(LINUX), LINUX, FLAKE)
    project = fetch_project(world.services, repo.state.full_name)
    for run in range(6):
        receive(project, Claim(sha=pull.sha, job=LINUX, run=str(run), status="passed"), False, None, [])
    assert "2 of 2 runs of this change" in world.evidence(pull)["test_surge"]


def test_ordinary_uploads_count_in_a_rules_record_only_for_uploads(world, repo, tmp_path):
    pull, project = repo.open_pull(), fetch_project(world.services, repo.state.full_name)
    (log := tmp_path / "job.log").write_text(CONDA)
    for attempt, status in enumerate(("failed", "passed"), 1):
        receive(project, Claim(sha=pull.sha, job="test", run="1", attempt=attempt, status=status), False, log, [])
    world.settle()
    with project.read() as session:
        (rule,) = flaky_rules(project, session)
        records = [rule_record(project, session, rule, project.now(), None, kind) for kind in (False, True)]
    assert records == [RuleRecord(), RuleRecord(borne_out=1)]


@pytest.mark.parametrize(
    ("name", "fate", "cause"),
    [
        ("junit", 403, "junit: GitHub answered 403"),
        ("junit", "large", "junit: it is larger than the limit"),
        ("junit", 410, None),
        ("wheels", "large", None),
        ("pr-number", 403, None),
    ],
)
def test_a_report_that_cannot_be_downloaded_may_hide_failures(world, repo, name, fate, cause):
    pull = repo.open_pull()
    workflow = upload_artifact(pull.start_run(LINUX), LINUX, name, {"a.xml": pytest_report({})})
    if fate == "large":
        workflow.run.artifacts[0]["size_in_bytes"] = 200 << 20
    else:
        world.github.misbehave("GET", "/zip$", status=fate, times=9)
    workflow.fail(LINUX, CONDA)
    assert world.verdict(pull).startswith("unknown" if cause else "flaky")
    assert not cause or cause in world.comment(pull)


def test_the_demos_samples(world, repo):
    for commit in range(10):
        repo.push()
        play_unit_tests(repo, commit)
        world.settle()
    play_flaky_pull(repo, world.settle)
    assert list(states(world, repo).values()) == ["flaky", "broken", "flaky"]
    assert world.get(repo, "pulls/1")["jobs"][0]["verdict"] == "flaky"
