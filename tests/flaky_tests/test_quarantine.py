"""Quarantine, the gate, uploads and issues."""

import re
import socket
from contextlib import nullcontext
from datetime import timedelta
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from app.builds.repositories import fetch_project
from app.builds.tables import Execution
from app.cli.demo.flaky_samples import CONVERGES, OVERLAP, pytest_log, pytest_report
from app.cli.demo.github.artifacts_routes import upload_artifact
from app.cli.main import cli
from app.flaky_tests import rates
from app.flaky_tests.uploads import issue_token
from app.integrations.github.issues import issues_since, update_issue
from tests.flaky_tests.scenes import FLAKE, land, states, strips
from tests.integrations.github.openapi import exchange_faults
from tests.logs import CUSPARSE
from tests.world import ADMIN

OTHER = {CONVERGES: "assert 1 == 2"}


@pytest.fixture
def run(world, tmp_path, monkeypatch):
    """Runs a command against the world's service, with these files in the current folder."""
    monkeypatch.chdir(tmp_path)
    client = SimpleNamespace(request=lambda *given, timeout, **more: world.client.request(*given, **more))
    monkeypatch.setattr("app.core.http_client.http_client", lambda _: nullcontext(client))

    def invoke(repo, command, token="", **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)
        arguments = [*command.split(), "--server", "http://testserver/", "--repo", repo.state.full_name]
        return CliRunner().invoke(cli, arguments, env={"CITRIAGE_UPLOAD_TOKEN": token}, catch_exceptions=False)

    return invoke


def token_for(world, repo, trusted=False):
    return issue_token(fetch_project(world.services, repo.state.full_name), trusted)


def quarantine(world, repo, headers=ADMIN, **body):
    url = f"/api/v1/repos/{repo.state.full_name}/quarantine"
    return world.client.post(url, json={"test": OVERLAP, "reason": "A race", **body}, headers=headers)


def test_the_gate_opens_only_while_every_failure_is_quarantined(world, run):
    repo = world.repository(private=True)
    repo.state.files["CODEOWNERS"] = b"/tests/test_streams.py @example/streams"
    land(world, repo, "F")
    token = token_for(world, repo)

    def gate(failures, token=token):
        return run(repo, "gate a.xml --status 1", token, a_xml=pytest_report(failures)).exit_code

    assert gate(FLAKE) == 1
    assert quarantine(world, repo, {"Authorization": f"Bearer {token}"}).status_code == 401
    assert quarantine(world, repo, test="no such test").status_code == 404
    assert quarantine(world, repo, days=1).status_code == 201
    world.settle()
    assert [(row["owners"], row["reason"]) for row in world.get(repo, "quarantine")] == [
        (["@example/streams"], "A race")
    ]
    assert (gate(FLAKE), gate(FLAKE | OTHER), gate(FLAKE, token="")) == (0, 1, 2)
    for status in ("8", "100 --failure-code 100"):
        assert run(repo, f"gate a.xml --status {status}", token, a_xml=pytest_report(FLAKE)).exit_code == 0
    world.wait(days=1)
    assert gate(FLAKE) == 1


@pytest.mark.parametrize(
    ("command", "report", "cause"),
    [
        ("a.xml missing.xml", pytest_report({}), "missing.xml: No such file"),
        ("a.xml", "", "empty"),
        ("a.xml", "<testsuites/>", "no test that ran"),
        ("a.xml", "<testsuite><testcase><skipped/></testcase></testsuite>", "no test that ran"),
        ("a.xml", '<testsuite failures="1"><testcase name="a"/></testsuite>', "names no failed test"),
        (
            "a.xml",
            '<testsuite><testcase name="a"><skipped message="Unable to find executable"/></testcase></testsuite>',
            "could not start",
        ),
        ("a.xml --status 1", pytest_report({}), "show no failure"),
        ("a.xml --status 139", pytest_report(FLAKE), "did not finish"),
        ("a.xml --status 2", pytest_report(FLAKE), "did not finish"),
        ("a.xml --status 1 --failure-code 2", pytest_report(FLAKE), "did not finish"),
        ("a.xml full.xml", '<testsuites><testsuite tests="0"/></testsuites>', "a.xml: it lists no test"),
    ],
)
def test_doubt_never_opens_the_gate(tmp_path, monkeypatch, command, report, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.xml").write_text(report)
    (tmp_path / "full.xml").write_text(pytest_report({}))
    result = CliRunner().invoke(cli, ["gate", *command.split()])
    assert result.exit_code == 2 and cause in result.stderr


def test_an_unreachable_service_changes_no_result(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        options = ["--repo", "a/b", "--server", f"http://127.0.0.1:{closed.getsockname()[1]}"]
        for failures, code in (({}, 0), (FLAKE, 2)):
            (tmp_path / "a.xml").write_text(pytest_report(failures))
            assert CliRunner().invoke(cli, ["gate", str(tmp_path), *options]).exit_code == code


def test_the_policy_covers_only_known_flakes_and_ends_when_the_test_breaks(world, run):
    repo = world.repository(config="[tests]\nquarantine = true")
    land(world, repo, "....R")
    assert run(repo, "gate a.xml", a_xml=pytest_report(FLAKE)).exit_code == 0
    assert run(repo, "gate a.xml", a_xml=pytest_report({OVERLAP: "assert 1 == 2"})).exit_code == 1
    land(world, repo, "FFF")
    assert world.get(repo, "quarantine") == []


def test_the_policy_does_not_renew_what_expired_or_was_released(world):
    repo = world.repository(config="[tests]\nquarantine = true")
    land(world, repo, "R")
    (row,) = world.get(repo, "quarantine")
    world.client.delete(f"/api/v1/repos/{repo.state.full_name}/quarantine/{row['id']}", headers=ADMIN)
    land(world, repo, "R")
    assert world.get(repo, "quarantine") == []


def test_an_uploaded_log_is_diagnosed_and_counts_once(world, repo, run):
    pull, token = repo.open_pull(), token_for(world, repo)
    command = f"upload --job build --sha {pull.sha} --status failed --log job.log"
    assert run(repo, command, token, job_log=CUSPARSE).exit_code == 0
    assert "uploaded before" in run(repo, command, token).stdout
    assert world.verdict(pull, "build") == "legit tentative"
    assert "cusparseScsrmm2" in world.comment(pull)
    assert len(world.rows(Execution)) == 1
    assert world.get(repo, f"pulls/{pull.number}")["head_sha"] == pull.sha


def test_only_a_trusted_token_supplies_the_base_branchs_results(world, repo, run):
    common = f"upload --job test --sha {repo.push().sha} --run 7 --branch main a.xml --status"
    files = {"a_xml": pytest_report(FLAKE), "job_log": pytest_log(FLAKE)}
    stale, ordinary, trusted = (token_for(world, repo, kind) for kind in (False, False, True))
    foreign = token_for(world, world.repository(), True)
    for token, status in ((ordinary, 403), (stale, 401), (foreign, 401), ("", 401)):
        assert f"answered {status}" in run(repo, f"{common} failed", token, **files).stderr
    assert run(repo, f"{common} failed --log job.log", trusted).exit_code == 0
    assert run(repo, f"{common} passed --attempt 2", trusted, a_xml=pytest_report({})).exit_code == 0
    assert strips(world, repo) == {"CI / test": "F."}
    assert list(states(world, repo).values()) == ["flaky"]


def test_an_upload_names_what_it_could_not_read_and_still_reports_the_job(world, repo, run):
    pull = repo.open_pull()
    command = f"upload --job test --sha {pull.sha} --status failed --log gone.log a.xml b.xml"
    result = run(repo, command, token_for(world, repo), a_xml=pytest_report(FLAKE), b_xml="<testsuite>")
    assert result.exit_code == 2 and "Failed: 1" in result.stdout
    assert "gone.log: No such file" in result.stderr and "b.xml: it is cut off" in result.stderr
    assert world.verdict(pull) == "unknown tentative"


def test_an_issue_is_opened_once_closed_on_recovery_and_reopened_on_relapse(world, monkeypatch):
    repo = world.repository(config="[tests]\nissues = true")
    world.tasks_must_succeed = False
    world.github.misbehave("POST", "/issues$", status=502, takes_effect=True)
    land(world, repo, "R", failures={f"{OVERLAP}": "Timeout for @everyone"})
    (issue,) = repo.state.issues.values()
    assert issue["title"] == "Flaky test: tests/test_streams.py::test_copy_overlaps_compute"
    assert "```text\nTimeout for @everyone\n```" in issue["body"]
    monkeypatch.setattr(rates, "MIN_PASSES_TO_RECOVER", 1)
    land(world, repo, "." * 7)
    assert issue["state"] == "closed"
    land(world, repo, "R")
    assert [issue["state"] for issue in repo.state.issues.values()] == ["open"]


def test_artifacts_and_issues_fit_githubs_description(world):
    repo = world.repository(config="[tests]\nissues = true")
    land(world, repo, "R")
    api = fetch_project(world.services, repo.state.full_name).api
    (issue,) = issues_since(api, "citriage[bot]", world.clock.now() - timedelta(days=1))
    update_issue(api, issue.number, "Recovered", is_open=False)
    exchanges = [e for e in world.github.exchanges if re.search("/(artifacts|issues)", e.template or "")]
    assert len({(exchange.method, exchange.template) for exchange in exchanges}) == 5
    assert exchange_faults(exchanges) == []


def test_issues_are_grouped_and_capped_per_day(world):
    repo = world.repository(config="[tests]\nissues = true\nissues_per_day = 1")
    tests = ["tests/test_a.py::test_b[1]", "tests/test_a.py::test_b[2]", OVERLAP]
    repo.push()

    report = pytest_report(dict.fromkeys(tests, "was late")).replace("<failure", "<flakyFailure")
    upload_artifact(repo.start_run("test"), "test", "junit", {"a.xml": report}).succeed()
    world.wait(hours=20)
    assert len(repo.state.issues) == 1
    world.wait(days=2)
    assert len(repo.state.issues) == 2
