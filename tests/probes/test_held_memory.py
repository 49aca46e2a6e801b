"""A process that fills a GPU: when it makes the machine sick, and which jobs it excuses."""

from datetime import timedelta

import pytest

from app.probes.tables import Runner
from tests.probes.test_draining import pool

NO_ROOM = "cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 8,000,000,000 bytes (allocated so far: 0 bytes)."
CRASH = "RuntimeError: CUDA error: unspecified launch failure"
# The job runs from an hour ago until half an hour ago.
BEFORE_THE_JOB, DURING_THE_JOB, AFTER_THE_JOB = (minutes * 60 for minutes in (90, 45, 15))


@pytest.fixture
def repo(world):
    return world.repository(config="[probes.drain]")


def fail(world, repo, runner, output=NO_ROOM, pull=None):
    pull = pull or repo.open_pull()
    run = pull.start_run("cuda")
    run.start("cuda", "gpu-01")
    world.clock.time += timedelta(minutes=30)
    run.fail("cuda", output)
    world.clock.time += timedelta(minutes=30)
    runner.register()
    return pull, run


def report(runner, seconds):
    """As an agent does whose GPU has been full for this long. Returns whether it was given `health`."""
    runner.world.settle()
    reply = runner.send("POST", "/held-memory", json={"seconds": seconds})
    if reply.status_code != 204:
        assert reply.json()["request"]["probe"] == "health"
        assert runner.deliver(reply.json(), measurements={"held_seconds": seconds}) == 204
        runner.world.settle()
    return reply.status_code == 200


def test_the_machine_is_drained_the_job_rerun_and_the_labels_restored_as_soon_as_it_lets_go(world, repo, runner):
    machine = pool(world, repo.state.full_name)[0]
    pull, run = fail(world, repo, runner)
    assert report(runner, BEFORE_THE_JOB)
    assert (world.verdict(pull).split()[0], machine.labels, run.run.attempt) == ("infra", [], 2)
    assert "Look for a larger tensor" not in world.comment(pull)
    assert not report(runner, BEFORE_THE_JOB)
    assert runner.answer("not_reproduced")["probe"] == "health"
    world.settle()
    assert machine.labels == ["h100", "gpu-01"]
    run.succeed("cuda", runner="gpu-02")
    assert "All green, after a rerun" in world.comment(pull)


@pytest.mark.parametrize(("output", "seconds"), [(NO_ROOM, DURING_THE_JOB), (CRASH, BEFORE_THE_JOB)])
def test_it_excuses_neither_the_job_that_left_it_nor_another_kind_of_error(world, repo, runner, output, seconds):
    machine = pool(world, repo.state.full_name)[0]
    pull, run = fail(world, repo, runner, output)
    assert report(runner, seconds)
    assert (world.verdict(pull), machine.labels, run.run.attempt) == ("legit tentative", [], 1)


@pytest.mark.parametrize(("left_by", "verdict"), [("job", "legit"), ("commit", "legit"), ("stranger", "infra")])
def test_nor_a_pull_request_whose_earlier_job_or_commit_left_it(world, repo, runner, left_by, verdict):
    pull = repo.open_pull()
    earlier = (repo.open_pull() if left_by == "stranger" else pull).start_run("serve", workflow="Serve")
    earlier.start("serve", "gpu-01")
    world.wait(minutes=60)
    earlier.succeed()
    fail(world, repo, runner, pull=pull.push() if left_by == "commit" else pull)
    assert report(runner, BEFORE_THE_JOB)
    assert world.verdict(pull).split()[0] == verdict


def test_another_sickness_does_not_excuse_running_out_of_memory(world, repo, runner):
    pull, _ = fail(world, repo, runner)
    assert runner.answer("reproduced")["probe"] == "health"
    assert world.verdict(pull) == "legit tentative"


def test_the_next_jobs_process_is_no_leftover_and_the_probe_waits_for_it(world, repo, runner):
    fail(world, repo, runner)
    assert not report(runner, AFTER_THE_JOB)
    assert runner.answer("not_reproduced")["probe"] == "health"


@pytest.mark.parametrize(("machine", "is_sick"), [("GPU-01", False), ("gpu-02", True)])
def test_nor_is_that_of_a_job_that_still_runs_there_for_any_repository(world, repo, runner, machine, is_sick):
    world.repository().start_run("train").start("train", machine)
    world.clock.time += timedelta(hours=1)
    fail(world, repo, runner)
    assert (report(runner, BEFORE_THE_JOB), bool(world.rows(Runner)[0].sick_since)) == (is_sick, is_sick)


@pytest.mark.parametrize("body", [{}, {"seconds": -1}, {"seconds": 10**30}, {"seconds": "long"}])
def test_a_bad_age_is_refused(runner, body):
    assert runner.send("POST", "/held-memory", json=body).status_code == 400
