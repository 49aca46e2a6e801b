import csv
import re

from app.bot.tables import Command
from app.builds.repositories import fetch_project
from app.cli.demo.flaky_samples import OVERLAP
from app.cli.demo.github.artifacts_routes import upload_artifact
from app.flaky_tests.uploads import Claim, receive
from classifiers.reports.identity import identify
from tests.flaky_tests.scenes import land
from tests.web.browsing import PUBLIC_URL, Person, signed_in

NAME = "=1+<b>x</b>"
REPORT = '<testsuite><testcase name="=1+&lt;b>x&lt;/b>"><flakyFailure message="&lt;i>was late"/></testcase></testsuite>'


def test_a_writer_quarantines_a_test_whose_name_stays_text(make_world):
    world = make_world(public_url=PUBLIC_URL)
    repo = world.repository()
    upload_artifact(repo.start_run("test"), "test", "junit", {"a.xml": REPORT}).succeed()
    world.settle()
    writer, tests = signed_in(world, "maintainer"), f"/repos/{repo.state.full_name}/tests"
    page = f"{tests}/{identify(NAME)}"
    assert NAME in writer.read(tests, show="flaky") and NAME not in writer.read(tests, show="broken")
    assert "<i>was late" in writer.read(page)
    assert writer.post(f"{page}/quarantine", reason="A race", days="900").status_code == 422
    assert "A race Until" in writer.submit(f"{page}/quarantine", reason="A race", days="7")
    (row,) = csv.DictReader(writer.get(f"{tests}/export.csv").content.decode("utf-8-sig").splitlines())
    assert (row["test"], row["state"], bool(row["quarantined_until"])) == (f"'{NAME}", "flaky", True)
    assert "A race" not in writer.submit(f"{page}/release")


def test_a_quarantine_needs_write_access_at_that_moment_and_is_recorded(make_world):
    world = make_world(public_url=PUBLIC_URL)
    repo = world.repository()
    upload_artifact(repo.start_run("test"), "test", "junit", {"a.xml": REPORT}).succeed()
    world.settle()
    writer, root, key = signed_in(world, "maintainer"), f"/repos/{repo.state.full_name}", identify(NAME)
    writer.submit(f"{root}/tests/{key}/quarantine", reason="A race", days="7")
    repo.state.roles["maintainer"] = "read"
    assert writer.post(f"{root}/tests/{key}/release").status_code == 403
    assert len(world.get(repo, "quarantine")) == 1
    assert {(row.login, row.text, row.accepted) for row in world.rows(Command)} == {
        ("maintainer", f"quarantine {key} A race", True),
        ("maintainer", f"unquarantine {key}", False),
    }
    assert f"quarantine {key} A race" in writer.read(f"{root}/activity")


def test_every_environment_of_a_test_can_be_reached(make_world):
    world = make_world(public_url=PUBLIC_URL)
    repo = world.repository()
    for job, pattern in (("arm", "."), ("linux", "R."), ("mac", "."), ("windows", "RR.")):
        land(world, repo, pattern, job)
    page = f"/repos/{repo.state.full_name}/tests/{identify(OVERLAP)}"

    def shown(**query):
        return re.findall(r"<h3>CI / (\w+)", Person(world).get(page, **query).text)

    assert shown() == ["linux", "windows"] and "2 other environments CI / arm CI / mac" in Person(world).read(page)
    assert shown(environment="CI / mac") == ["mac", "linux"]
    assert "CI / windows 2 of 5 runs failed flaky" in Person(world).read(page, environment="CI / mac")


def test_another_cis_names_and_messages_are_hidden_with_its_logs(make_world, tmp_path):
    world = make_world(public_url=PUBLIC_URL, outside_logs="hidden")
    repo = world.repository(config="[tests]\nissues = true\nquarantine = true")
    project, tests = fetch_project(world.services, repo.state.full_name), f"/repos/{repo.state.full_name}/tests"
    upload_artifact(repo.start_run("test"), "test", "junit", {"a.xml": suite('<testcase name="open"/>')}).succeed()
    world.settle()
    case = '<testcase name="{}"><flakyFailure message="was late"/></testcase>'
    (report := tmp_path / "a.xml").write_text(suite(case.format("embargoed") + case.format("open")))
    claim = Claim(sha=repo.push().sha, job="gpu", run="1", status="passed", branch="main")
    receive(project, claim, True, None, [(report, "a.xml")])
    world.settle()
    writer, reader = signed_in(world, "maintainer"), Person(world)
    for path in (tests, f"{tests}/export.csv", f"/api/v1{tests}", f"/api/v1{tests}".replace("/tests", "/quarantine")):
        assert "embargoed" in writer.get(path).text
        assert "embargoed" not in reader.get(path).text and identify("open") in reader.get(path).text
    (issue,) = repo.state.issues.values()
    assert issue["title"] == "Flaky test: open" and "was late" not in issue["body"]
    for root in (tests, f"/api/v1{tests}"):
        assert [reader.get(f"{root}/{name}").status_code for name in ("embargoed", "open")] == [404, 200]
        assert "was late" in writer.get(f"{root}/open").text and "was late" not in reader.get(f"{root}/open").text


def suite(cases):
    return f"<testsuite>{cases}</testsuite>"
