"""`citriage serve` as a process: what survives `kill -9`."""

import os
import signal
from pathlib import Path

import pytest
from dbos import DBOSClient, DBOSPortableJSONSerializer

from app.core.tasks import Work
from app.worker.tables import Delivery
from tests.logs import CUSPARSE
from tests.world import ProcessWorld, wait_for


@pytest.fixture
def world(make_world, database_url):
    return make_world(ProcessWorld, database_url=database_url)


def fail_a_job(world):
    pull = world.repository().open_pull(fork=True)
    pull.start_run("build").fail("build", CUSPARSE)
    # The failure alone: the service must find the run and the fork's PR by itself.
    (failure,) = [d for d in world.take_webhooks() if (d.event, d.payload["action"]) == ("workflow_job", "completed")]
    world.deliver(failure)
    return pull


def test_a_kill_at_any_point_still_gives_exactly_one_comment(world):
    """One PR is held in each of the dangerous places, and one kill hits them all."""
    posting = world.github.misbehave("POST", "/comments$", status=None, hold=True)
    unrecorded = fail_a_job(world)
    assert posting.reached.wait(30)
    downloading = world.github.misbehave("GET", "/blobs/", status=None, hold=True)
    half_read = fail_a_job(world)
    assert downloading.reached.wait(30)
    just_accepted = fail_a_job(world)
    world.kill()
    pulls = (unrecorded, half_read, just_accepted)
    assert [len(world.own_comments(pull)) for pull in pulls] == [1, 0, 0]

    world.start()
    for pull in pulls:
        assert "cusparseScsrmm2" in world.comment(pull)
    assert len(world.requests("POST", "/comments$")) == 3

    world.server.send_signal(signal.SIGTERM)
    assert world.server.wait(30) == 0
    assert "Traceback" not in world.server.output.read_text()


def test_a_delivery_is_answered_while_sqlite_is_locked_and_survives_a_kill(make_world):
    # An App would also get it from GitHub's log of deliveries.
    world = make_world(ProcessWorld, app=False)
    with world.database.write():
        pull = fail_a_job(world)
        world.kill()
    assert world.rows(Delivery) == []
    world.start()
    assert "cusparseScsrmm2" in world.comment(pull)
    assert [delivery.event for delivery in world.rows(Delivery)].count("workflow_job") == 1


def test_serve_replaces_its_worker_and_dbos_keeps_the_schedule(make_world):
    world = make_world(ProcessWorld)
    children = Path(f"/proc/{world.server.pid}/task/{world.server.pid}/children").read_text().split()
    os.kill(int(children[0]), signal.SIGKILL)
    pull = fail_a_job(world)
    wait_for(lambda: world.own_comments(pull))
    assert "The worker process has died" in world.server.output.read_text()

    world.settle(0)
    asked = len(world.requests("GET", "/app/hook/deliveries$"))
    dbos = DBOSClient(system_database_engine=world.database.engine, serializer=DBOSPortableJSONSerializer())
    dbos.trigger_schedule(Work.FETCH_MISSED_DELIVERIES)
    wait_for(lambda: len(world.requests("GET", "/app/hook/deliveries$")) > asked)
    assert "Traceback" not in world.server.output.read_text()


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_worker_takes_over_from_a_server_that_stays_dead(world):
    downloading = world.github.misbehave("GET", "/blobs/", status=None, hold=True)
    pull = fail_a_job(world)
    assert downloading.reached.wait(30)
    world.kill()
    world.spawn("worker", ready="Working")
    (comment,) = wait_for(lambda: world.own_comments(pull))
    assert "cusparseScsrmm2" in comment.body
