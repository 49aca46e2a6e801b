import pytest

from app.core.errors import Postponed
from app.core.tables import OpenTask
from app.core.task_queue import RETRY_SECONDS
from app.core.tasks import Task

TASK = Task("count", 1, "a/b")


@pytest.fixture
def world(make_world, database_url):
    return make_world(database_url=database_url)


def schedule(world, seconds=0):
    with world.database.write() as session:
        world.services.queue.schedule(session, TASK, seconds)


def test_many_requests_give_one_run_and_one_during_it_one_more(world):
    runs = []

    def handler(task):
        runs.append(task)
        if len(runs) == 1:
            schedule(world)
            schedule(world)

    for _ in range(20):
        schedule(world)
    world.services.queue.drain(handler)
    assert (runs, world.rows(OpenTask)) == ([TASK, TASK], [])


def test_an_earlier_start_voids_the_later_ticket(world):
    tickets, runs = [], []
    world.services.queue.dispatch = lambda _session, _task, ticket, seconds: tickets.append((ticket, seconds))
    for seconds in (600, 900, 0):
        schedule(world, seconds)
    for ticket, _ in tickets:
        world.services.queue.run(TASK, ticket, runs.append)
    assert ([seconds for _, seconds in tickets], len(runs)) == ([600, 0], 1)


@pytest.mark.parametrize(("error", "runs"), [(ValueError("no"), len(RETRY_SECONDS) + 1), (Postponed("later", 5), 20)])
def test_failures_are_retried_a_bounded_number_of_times_and_waiting_is_no_failure(world, error, runs):
    seen = []

    def handler(task):
        seen.append(task)
        raise error

    schedule(world)
    for _ in range(20):
        world.services.queue.drain(handler)
        world.clock.sleep(max(RETRY_SECONDS))
    (row,) = world.rows(OpenTask)
    assert (len(seen), row.error) == (runs, None if isinstance(error, Postponed) else "ValueError: no")
