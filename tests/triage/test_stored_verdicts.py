"""One stored verdict for each failed job, which never opens the gate while it is stale."""

import pytest

from app.builds.repositories import open_project
from app.core.tasks import Work
from app.triage import stored_verdicts
from app.triage.tables import StoredVerdict
from app.worker.upgrade_findings import start_upgrade
from tests.logs import COMPILE_ERROR, failing_test

FAILS = failing_test()


@pytest.fixture
def repo(world):
    return world.repository(config='check = "gate"')


def run_tasks(world, without):
    """Do all that is due, except one kind of task, which is dropped."""
    world.deliver()
    world.services.queue.drain(lambda task: task.work == without or world._handle(task))


def job_of(world, pull):
    (job,) = world.get(pull.repo, f"pulls/{pull.number}")["jobs"]
    return job["verdict"], job["stale"]


def conclusions(repo, pull):
    return [check.fields.get("conclusion") for check in repo.checks(pull.sha)]


@pytest.fixture
def excused(world, repo):
    """A pull request that fails as its base does, and the base's run."""
    base = repo.start_run("test").fail("test", FAILS)
    pull = repo.open_pull()
    world.settle()
    pull.start_run("test").fail("test", FAILS)
    return pull, base


def test_a_branchs_commit_has_a_stored_verdict_too(world, repo, excused):
    world.settle()
    assert {row.subject: row.verdict for row in world.rows(StoredVerdict)} == {"branch": "legit", "pull/1": "upstream"}


def test_readers_get_the_stored_verdict_and_an_observation_marks_it_as_it_is_stored(world, repo, excused):
    pull, base = excused
    world.settle()
    assert job_of(world, pull) == ("upstream", False)
    base.rerun("test").succeed()
    world.deliver()
    world.services.queue.drain(lambda task: task.work == Work.READ_DELIVERIES and world._handle(task))
    assert job_of(world, pull) == ("upstream", True)
    assert not world.get(repo, "pulls/1")["finished"]


def test_a_verdict_that_went_stale_on_its_way_to_github_does_not_open_the_gate(world, repo, excused):
    pull, base = excused
    run_tasks(world, without=Work.PUBLISH_CHECK)
    assert job_of(world, pull) == ("upstream", False)
    base.rerun("test").succeed()
    run_tasks(world, without=Work.JUDGE)
    open_project(world.services, repo.state.id).schedule_alone(Work.PUBLISH_CHECK, pull.sha)
    run_tasks(world, without=Work.JUDGE)
    assert "success" not in conclusions(repo, pull)
    assert (world.verdict(pull), conclusions(repo, pull)[-1]) == ("flaky tentative", "failure")


def test_an_observation_that_comes_while_the_judge_is_at_work_leaves_the_verdict_stale(
    world, repo, excused, monkeypatch
):
    pull, base = excused
    judge_stale = stored_verdicts.StoredVerdicts.judge_stale

    def overtaken(self, *arguments):
        judge_stale(self, *arguments)
        if self.judged and base.run.attempt == 1:
            base.rerun("test").succeed()
            world.deliver()
            world.services.queue.drain(lambda task: task.work == Work.READ_DELIVERIES and world._handle(task))

    monkeypatch.setattr(stored_verdicts.StoredVerdicts, "judge_stale", overtaken)
    world.deliver()
    world.services.queue.drain(world._handle)
    assert job_of(world, pull) == ("upstream", True)
    assert "success" not in conclusions(repo, pull)
    assert world.verdict(pull) == "flaky tentative"


def test_a_failure_without_a_verdict_holds_the_gate(world, repo, excused):
    world.settle()
    with world.database.write() as session:
        session.query(StoredVerdict).delete()
    answer = world.get(repo, "pulls/1")
    assert (answer["jobs"], answer["answer"], answer["finished"]) == ([], "reading", False)


def test_new_options_have_live_verdicts_judged_again(world, repo):
    repo.start_run("test").succeed()
    pull = repo.open_pull()
    pull.start_run("test").fail("test", FAILS)
    world.settle()
    (before,) = [row.rules for row in world.rows(StoredVerdict) if row.sha == pull.sha]
    repo.configure('check = "gate"\nqueued_minutes = 5')
    world.wait(minutes=6)
    repo.open_pull().start_run("test")
    world.settle()
    (after,) = [row.rules for row in world.rows(StoredVerdict) if row.sha == pull.sha]
    assert (after != before, job_of(world, pull)) == (True, ("legit", False))


def test_another_release_judges_live_verdicts_again_and_leaves_history_alone(world, repo, excused, monkeypatch):
    pull, _ = excused
    closed = repo.open_pull()
    closed.start_run("test").fail("test", COMPILE_ERROR)
    closed.close()
    world.settle()
    monkeypatch.setattr(stored_verdicts, "_source_digest", lambda: "another release")
    assert job_of(world, pull) == ("upstream", True)
    start_upgrade(world.services)
    world.settle()
    assert (job_of(world, pull), job_of(world, closed)) == (("upstream", False), ("legit", True))


def test_the_judge_uses_no_network_and_a_passing_job_none_either(world, repo):
    repo.start_run("test", "docs").succeed()
    pull = repo.open_pull()
    run = pull.start_run("test", "docs", "slow").fail("test", FAILS)
    calls, handle = {}, world._handle

    def counted(task):
        before = len(world.github.exchanges)
        handle(task)
        calls[task.work] = calls.get(task.work, 0) + len(world.github.exchanges) - before

    world._handle = counted
    world.wait(minutes=1)
    assert calls[Work.JUDGE] == 0
    before = len(world.github.exchanges)
    run.succeed("docs")
    world.wait(minutes=1)
    assert {exchange.method for exchange in world.github.exchanges[before:]} == {"PATCH"}
    assert "1 passed" in world.comment(pull)
