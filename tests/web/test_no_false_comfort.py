"""Lists, the grid and a job's page must never look better than the verdicts."""

import re

import pytest

from tests.flaky_tests.scenes import land, propose
from tests.integrations.providers.systems import WiderWorld
from tests.logs import COMPILE_ERROR, CONDA, CUSPARSE
from tests.web.browsing import PUBLIC_URL, Person

ROOT = "/repos/example/solver"


@pytest.fixture
def repo(world):
    return world.repository("example/solver")


def state_of_main(world):
    world.settle()
    return re.search(r"nothing broken|\d+ jobs? broken now", Person(world).read(ROOT))[0]


def test_a_namesakes_pass_does_not_mend_a_job(world, repo):
    repo.start_run("test", "test").fail("test", CUSPARSE).succeed()
    assert state_of_main(world) == "1 job broken now"


def test_only_a_rerun_or_a_run_of_the_same_kind_mends_a_job(world, repo):
    run = repo.start_run("test").fail("test", CUSPARSE)
    repo.start_run("test", event="schedule").succeed()
    assert state_of_main(world) == "1 job broken now"
    run.rerun("test")
    assert state_of_main(world) == "1 job broken now"
    run.succeed()
    assert state_of_main(world) == "nothing broken" and 'aria-label="passed on rerun"' in Person(world).get(ROOT).text


def test_a_nightly_job_stays_broken_while_other_commits_land(make_world, database_url, monkeypatch):
    monkeypatch.setattr("app.web.grid.COMMITS", 2)
    world = make_world(public_url=PUBLIC_URL, database_url=database_url)
    repo = world.repository("example/solver")
    repo.start_run("gpu", "mended", event="schedule").fail("gpu", CUSPARSE).fail("mended", CUSPARSE)
    last = repo.push()
    repo.start_run("gpu", "mended", event="schedule").fail("gpu", CUSPARSE).succeed()
    for _ in range(2):
        repo.push()
        repo.start_run("lint").succeed()
    assert state_of_main(world) == "1 job broken now" and f"It last ran on {last.sha[:7]}" in Person(world).read(ROOT)
    world.clock.sleep(9 * 86400)
    assert state_of_main(world) == "nothing broken"


def test_a_workflow_that_could_not_start_is_mended_by_its_own_pass(world, repo):
    repo.start_run(workflow="Wheels").set_status("completed", "startup_failure")
    repo.push()
    repo.start_run("lint").succeed()
    assert state_of_main(world) == "1 job broken now"
    repo.start_run("package", workflow="Wheels").succeed()
    assert state_of_main(world) == "nothing broken"


def test_a_jobs_page_has_the_verdict_of_the_page_that_links_to_it(world, repo):
    repo.push("release")
    repo.start_run("build", branch="release").fail("build", CUSPARSE)
    pull = repo.open_pull(base="release", branch="develop")
    repo.start_run("build", branch="develop").fail("build", CUSPARSE)
    assert world.verdict(pull) == "upstream confirmed"
    person = Person(world)

    def linked_verdict(path):
        link = re.search(r'href="([^"]+/jobs/\d+)"', person.get(ROOT + path).text)[1]
        return re.search(r"(\w+) spmm.cu: identifier", person.read(link))[1]

    assert (linked_verdict("/pulls/1"), linked_verdict(f"/commits/{pull.sha}")) == ("upstream", "legit")
    assert f"{ROOT}/pulls/1/jobs/" in world.comment(pull) and person.get(f"{ROOT}/pulls/1/jobs/1").status_code == 404


def test_a_failure_whose_ci_system_is_down_shows_in_lists(make_world):
    world = make_world(WiderWorld, public_url=PUBLIC_URL)
    with world.connected():
        pull = world.repository("example/solver").open_pull(title="Unread")
        world.jenkins.misbehave("GET", "", status=503, times=999)
        world.jenkins.pull_job(pull).start().fail(CUSPARSE)
        pull.start_run("lint").succeed()
        world.settle()
        assert all(re.search("Unread .* 1 unknown", Person(world).read(ROOT + tab)) for tab in ("", "/pulls"))


def test_replaced_failures_do_not_crowd_out_a_real_one(world, repo, monkeypatch):
    monkeypatch.setattr("app.web.overview.SHOWN", 1)
    repo.open_pull(title="Really broken").start_run("build").fail("build", CUSPARSE)
    for _ in range(3):
        pull = repo.open_pull(title="Replaced")
        pull.start_run("build").fail("build", CONDA)
        world.settle()
        pull.start_run("build").succeed()
    world.settle()
    assert "Really broken" in Person(world).read(ROOT) and "Replaced" not in Person(world).read(ROOT)


def test_an_earlier_commits_excuse_does_not_cover_a_later_failure(world, repo):
    pull = repo.open_pull()
    run = pull.start_run("build", "docs").fail("build", CONDA).fail("docs", CONDA)
    world.settle()
    run.rerun("build")
    pull.push()
    world.settle()
    run.fail("build", CUSPARSE)
    world.settle()
    assert "1 legit 1 flaky" in Person(world).read(f"{ROOT}/pulls/1")


def test_the_overview_has_the_verdicts_of_the_pages_that_it_links_to(world):
    repo = world.repository("example/solver", config="[tests]\nquarantine = true")
    land(world, repo, "R.R.F")
    pull, _ = propose(repo)
    assert world.verdict(pull) == "flaky tentative" and world.get(repo, "quarantine")
    for page in (Person(world).read(ROOT), Person(world).read(f"{ROOT}/failures", verdict="flaky")):
        assert "overlap" in page.lower() and not re.search(r"(?<!verdict )legit|broken now", page)


def test_the_overview_shows_a_time_out_and_since_when_a_job_has_failed_that_way(world, repo):
    commits = []
    for output in (CUSPARSE, COMPILE_ERROR, COMPILE_ERROR):
        commits.append(repo.push())
        run = repo.start_run("build", "slow").fail("build", output)
        run.cancel("slow", "The job has exceeded the maximum execution time of 30m0s")
    assert state_of_main(world) == "2 jobs broken now"
    breakages, _, costliest = Person(world).read(ROOT).partition("Causes that cost the most")
    assert f"build has failed this way since {commits[1].sha[:7]}" in breakages
    assert f"slow has failed since at least {commits[0].sha[:7]}" in breakages
    assert "The job ran out of time" in costliest
