import pytest

from app.cli.demo.flaky_samples import LINUX, OVERLAP, WINDOWS, finish, pytest_log, pytest_report
from app.cli.demo.github.artifacts_routes import upload_artifact
from app.flaky_tests.tables import KnownTest, Roster, StoredFailure
from tests.flaky_tests.scenes import FLAKE, details, land, propose, states, strips
from tests.world import ADMIN

NAME = "test_copy_overlaps_compute"


def test_history_is_kept_for_each_environment_without_a_row_for_a_pass(make_world, database_url):
    world = make_world(database_url=database_url)
    repo = world.repository()
    land(world, repo, ".R.", WINDOWS)
    land(world, repo, "..", LINUX)
    pull, _ = propose(repo, job=WINDOWS)
    propose(repo, {OVERLAP: "assert 1 == 2"}, job=WINDOWS)
    test = details(world, repo)
    assert strips(world, repo) == {f"CI / {WINDOWS}": ".F..", f"CI / {LINUX}": ".."}
    assert (test["state"], test["environments"], test["rate"]) == ("flaky", [f"CI / {WINDOWS}"], 0.25)
    assert test["pulls_blocked"] == [pull.number] and test["seconds_lost"] > 0
    assert test["first_flaky_sha"] == list(repo.state.commits)[2]
    assert [(way["failures"], way["is_flaky"]) for way in test["signatures"]] == [(2, True), (1, False)]
    assert [len(world.rows(table)) for table in (KnownTest, Roster, StoredFailure)] == [3, 1, 3]


def test_a_test_that_broke_and_was_fixed_is_not_flaky(world, repo):
    land(world, repo, ".FF")
    assert states(world, repo) == {NAME: "broken"}
    land(world, repo, ".")
    assert states(world, repo) == {}


def test_one_pull_request_never_makes_a_test_flaky(world, repo):
    for author, association in (("one", "MEMBER"), ("stranger", "NONE")):
        finish(propose(repo, author=author, association=association)[1].rerun(LINUX), LINUX, {})
    assert states(world, repo) == {}
    finish(propose(repo, author="two")[1].rerun(LINUX), LINUX, {})
    assert states(world, repo) == {NAME: "flaky"}


def test_a_forks_branch_called_main_is_not_the_base(world, repo):
    finish(propose(repo, fork=True, branch="main")[1].rerun(LINUX), LINUX, {})
    assert states(world, repo) == {}


def test_runs_in_which_most_tests_failed_are_left_out(world, repo):
    land(world, repo, ".R", failures={f"tests/test_a.py::test_{n}": "assert 1 == 2" for n in range(6)} | FLAKE)
    assert states(world, repo) == {}


def test_without_reports_failed_tests_come_from_the_log(world, repo):
    repo.start_run("test").succeed()
    repo.push()
    repo.start_run("test").fail("test", pytest_log(FLAKE)).rerun("test").succeed()
    assert states(world, repo) == {NAME: "flaky"}
    assert strips(world, repo) == {"CI / test": ".F."}


def test_passes_that_the_sample_leaves_out_are_still_counted(world):
    repo, jobs = world.repository(config="[tests]\nsample = 0"), [LINUX, WINDOWS]
    for failures in ({}, FLAKE, {}, {}):
        repo.push()
        finish(finish(repo.start_run(*jobs), LINUX, failures), WINDOWS, {})
    assert strips(world, repo) == {f"CI / {LINUX}": ".F.."}
    assert len(world.requests("GET", "/zip$")) == 1


def test_a_test_that_moves_between_shards_is_not_presumed_to_pass(world):
    repo, shards = world.repository(config="[tests]\nsample = 0"), ["test (1)", "test (2)"]
    for failing, other in (shards, shards[::-1], shards):
        repo.push()
        finish(finish(repo.start_run(*shards), failing, FLAKE), other, {})
    assert strips(world, repo) == {"CI / test (#)": "FFF"}


def test_a_failure_that_the_job_ignores_is_a_failure(world, repo):
    upload_artifact(repo.start_run("test"), "test", "out", pytest_report(FLAKE).encode()).succeed()
    assert states(world, repo) == {NAME: "broken"}


def test_a_large_commit_stays_within_the_budget(world, repo):
    jobs = [f"test (cuda12, {shard}, 300)" for shard in range(300)]
    run = repo.start_run(*jobs)
    for job in jobs:
        run.start(job)
    for shard, job in enumerate(jobs):
        failures = {f"tests/test_a.py::test_{shard}": "assert 1 == 2"} if shard < 15 else {}
        upload_artifact(run, job, f"test-reports-cuda12-{shard}-300", {"a.xml": pytest_report(failures)})
    for shard, job in enumerate(jobs):
        run.fail(job, "No test is named here") if shard < 15 else run.succeed(job)
    world.deliver(world.take_webhooks()[-1])
    assert states(world, repo) == {f"test_{shard}": "broken" for shard in range(15)}
    (way,) = details(world, repo, "tests/test_a.py::test_12")["signatures"]
    assert way["last_url"].endswith(str(run.job(jobs[12]).id))
    assert (len(world.requests("GET", "/artifacts$")), len(world.requests("GET", "/zip$"))) == (3, 15 + 8)


def test_what_is_plainly_no_report_is_not_downloaded(world, repo):
    run = repo.start_run("test")
    for name, size in (("wheels", 10), ("test-binaries", 10), ("build", 1 << 20), ("junit", 1 << 30)):
        upload_artifact(run, "test", name, b"x")
        run.run.artifacts[-1]["size_in_bytes"] = size
    run.fail("test", "Failed")
    world.settle()
    assert world.requests("GET", "/artifacts$") and not world.requests("GET", "/zip$")


@pytest.mark.parametrize(("jobs", "expected"), [(["lint", "test"], {NAME: "broken"}), (["one", "two"], {})])
def test_an_artifact_that_could_be_either_jobs_is_neithers(world, repo, jobs, expected):
    run = repo.start_run(*jobs)
    run.start(jobs[0])
    upload_artifact(run, jobs[1], "junit", {"a.xml": pytest_report(FLAKE)}).fail(jobs[1], "Failed").succeed()
    assert states(world, repo) == expected


def test_a_broken_file_is_named_and_the_others_are_read(world, repo):
    files = {"cut.xml": pytest_report({})[:-30], "whole.xml": pytest_report(FLAKE)}
    upload_artifact(repo.start_run("test"), "test", "junit", files).fail("test", "Failed")
    assert states(world, repo) == {NAME: "broken"}
    assert (
        "junit/cut.xml: it is cut off" in world.client.get(f"/repos/{repo.state.full_name}/tests", headers=ADMIN).text
    )


def test_a_download_that_fails_is_tried_again(world, repo):
    world.tasks_must_succeed = False
    world.github.misbehave("GET", "/zip", status=502, times=4)
    pull = repo.open_pull()
    upload_artifact(pull.start_run("test"), "test", "junit", {"a.xml": pytest_report(FLAKE)}).fail("test", "Failed")
    assert details(world, repo)["signatures"][0]["message"] == FLAKE[OVERLAP]
