import re

import pytest

from app.probes.tables import Grant, Runner
from app.worker.alerts import alert_on_backlog
from app.worker.deliveries import store_delivery
from tests.logs import COMPILE_ERROR, CONDA
from tests.worker.servers import recording_server


@pytest.fixture
def slack():
    with recording_server() as server:
        yield server


@pytest.fixture
def world(make_world, slack):
    world = make_world(alert_webhook_url=slack.url)
    world.start_schedule()
    return world


@pytest.fixture
def news(world, slack):
    def since_last_time():
        world.wait(minutes=2)
        texts, slack.received = [body["text"] for _, body in slack.received], []
        return texts

    return since_last_time


def test_a_broken_base_is_announced_once_and_so_is_its_recovery(repo, news):
    name = "build <!channel> @here"
    repo.start_run(name, "docs").fail("docs", CONDA).succeed()
    assert news() == []
    for expected in (1, 0):
        repo.push()
        repo.start_run(name).fail(name, COMPILE_ERROR)
        texts = news()
        assert len(texts) == expected
        assert all("main is broken" in text and "<!" not in text and "@here" not in text for text in texts)
    repo.push()
    repo.start_run(name).succeed()
    assert [text.partition(" It broke")[0] for text in news()] == ["✅ example/solver-0: main is green again."]


def test_a_break_names_its_cause_and_commits_and_only_a_pass_ends_it(world, repo, news):
    repo.start_run("build", commit=repo.push(message="Innocent")).succeed()
    repo.start_run("docs", commit=repo.push(message="Not built\n\nBody"), workflow="Docs").succeed()
    repo.start_run("build", commit=(last := repo.push(message="Built"))).fail("build", COMPILE_ERROR)
    (text,) = news()
    assert re.findall(r"• \w{7} ([\w ]*\w)", text) == ["Built", "Not built"]
    assert f"broken at {last.sha[:7]}" in text and "degree" in text.splitlines()[1]
    repo.start_run("build", commit=repo.push()).fail("build", CONDA)
    assert news() == []
    world.clock.sleep(5 * 86400)
    assert [text for text in news() if "main" in text] == []


def test_a_message_that_was_refused_is_sent_again(world, repo, slack, news):
    world.tasks_must_succeed, slack.status = False, 503
    repo.start_run("build").fail("build", COMPILE_ERROR)
    assert news()
    slack.status = 200
    assert (len(news()), news()) == (1, [])


def test_an_outage(repo, news):
    runs = [repo.open_pull(f"author-{number}").start_run("docs").fail("docs", CONDA) for number in range(3)]
    assert ["An outage has hit 3 pull requests" in text for text in news()] == [True]
    runs[0].rerun("docs").succeed()
    assert ["The outage is over" in text for text in news()] == [True]


def test_a_stuck_queue(world, news):
    run = world.repository(config="queued_minutes = 3").open_pull().start_run("gpu-test")
    assert news() == []
    assert ["gpu-test has waited over 3 minutes" in text for text in news() + news()] == [True]
    run.start("gpu-test")
    assert ["moving again" in text for text in news()] == [True]


def test_a_sick_runner(world, repo, news):
    world.settle()
    with world.database.write() as session:
        runner = Runner(name="gpu-03", token_hash="hash", created_at=world.clock.now(), sick_since=world.clock.now())
        session.add(runner)
        session.flush()
        session.add(Grant(runner_id=runner.id, repository_id=repo.state.id))
    assert ["gpu-03 failed its health probe" in text for text in news()] == [True]
    with world.database.write() as session:
        session.get_one(Runner, runner.id).sick_since = None
    assert ["gpu-03 is healthy again" in text for text in news()] == [True]


def test_its_own_backlog(world, slack, news):
    store_delivery(world.services, "1", "ping", 0, b"{}")
    world.clock.sleep(11 * 60)
    alert_on_backlog(world.services)
    assert [text.partition(": ")[2][:16] for text in news()] == ["Its own queue is", "It has caught up"]
