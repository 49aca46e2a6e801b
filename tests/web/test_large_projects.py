"""Pages of a project with more jobs than fit on a screen."""

import csv
import re
import time

import pytest

from app.web import branches, totals
from tests.logs import CONDA, CUSPARSE, failing_test
from tests.web.browsing import PUBLIC_URL, Person, signed_in

ROOT = "/repos/example/solver"
SHARDS = [f"test (shard {number})" for number in range(1, 15)]


@pytest.fixture
def repo(world):
    return world.repository("example/solver")


def jobs_in_grid(response):
    return re.findall(r'<th scope="row"><span>([^<]+)', response.text)


def test_the_grid_leads_with_what_failed_and_reaches_every_job(world, repo, monkeypatch):
    repo.start_run(*SHARDS).fail(SHARDS[-1], CUSPARSE).succeed()
    repo.push("release")
    repo.start_run("package", branch="release").succeed()
    repo.start_run("package", branch="release", workflow="Wheels").succeed()
    world.settle()
    monkeypatch.setattr(branches, "JOBS_PER_PAGE", 10)
    person, order = Person(world), [SHARDS[-1], *SHARDS[:-1]]
    assert jobs_in_grid(person.get(ROOT)) == order[:12] and "See all 14" in person.read(ROOT)
    assert [job for page in (1, 2) for job in jobs_in_grid(person.get(f"{ROOT}/branches", page=page))] == order
    assert jobs_in_grid(person.get(f"{ROOT}/branches", q="SHARD 4")) == [SHARDS[13], SHARDS[3]]
    assert jobs_in_grid(person.get(f"{ROOT}/branches", branch="release")) == ["CI / package", "Wheels / package"]
    assert re.findall(r'<option value="(\w+)"', person.get(f"{ROOT}/branches").text) == ["main", "release"]


def test_the_widest_cause_comes_first_and_queued_jobs_last(world, repo):
    pull = repo.open_pull()
    run = pull.start_run("a", "b", "c", *SHARDS).fail("a", failing_test()).fail("b", CONDA).fail("c", "Broken")
    run.fail(SHARDS[0], CUSPARSE).fail(SHARDS[1], CUSPARSE)
    world.wait(minutes=31)
    page = Person(world).read(f"{ROOT}/pulls/1")
    assert "4 causes legitspmm.cu: identifier" in page
    assert page.index("Process completed") < page.index("12 held up, waiting") < page.index("has been queued")
    comment = world.comment(pull)
    assert comment.index("cusparseScsrmm2") < comment.index("test_bandwidth")


def test_a_list_counts_each_job_once(world, repo):
    pull = repo.open_pull()
    pull.start_run(*SHARDS[:3]).fail(SHARDS[0], CONDA).succeed()
    run = pull.start_run(*SHARDS).succeed(*SHARDS[:8]).fail(SHARDS[8], CUSPARSE).fail(SHARDS[9], CUSPARSE)
    run.cancel(SHARDS[10]).start(SHARDS[11])
    repo.open_pull().start_run(*SHARDS).succeed()
    world.settle()
    listed = Person(world).read(f"{ROOT}/pulls")
    assert "14 passed" in listed and "2 legit 3 running 1 cancelled" in listed


def test_a_landed_commit_speaks_to_no_author(world, repo):
    commit = repo.push()
    repo.start_run("build").fail("build", CUSPARSE)
    world.settle()
    page = Person(world).read(f"{ROOT}/commits/{commit.sha}")
    assert "1 job failed for real." in page and "Possibly" not in page and "fault" not in page


def test_a_large_repositorys_totals_are_kept_for_a_minute_and_for_each_kind_of_visitor(make_world, monkeypatch):
    monkeypatch.setattr(totals, "LARGE_JOBS", 1)
    world = make_world(public_url=PUBLIC_URL, outside_logs="hidden")
    repo = world.repository()

    def fail(job):
        repo.open_pull().start_run(job).fail(job, CONDA)
        world.settle()

    def counted(person):
        return [
            row["jobs"]
            for row in csv.DictReader(person.get(f"/repos/{repo.state.full_name}/failures.csv").text.splitlines())
        ]

    fail("docs")
    fail("build")
    assert counted(Person(world)) == ["2"]
    fail("lint")
    assert (counted(Person(world)), counted(signed_in(world, "maintainer"))) == (["2"], ["3"])
    totals._kept.expire(time.monotonic() + totals.KEPT_SECONDS)
    assert counted(Person(world)) == ["3"]
