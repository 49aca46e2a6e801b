"""One stored verdict for each failed job, which never opens the gate while it is stale."""

from collections import Counter
from datetime import timedelta

import pytest

from app.builds.repositories import open_project
from app.cli.demo.flaky_samples import CONVERGES, MESSAGES, OVERLAP, pytest_log, pytest_report
from app.cli.demo.github.artifacts_routes import upload_artifact
from app.core.errors import Postponed
from app.core.tables import OpenTask
from app.core.tasks import Task, Work
from app.triage import stored_verdicts
from app.triage.tables import StoredVerdict
from app.worker import collect_test_results
from app.worker.upgrade_findings import start_upgrade
from tests.logs import COMPILE_ERROR, failing_test
from tests.triage.test_wrong_excuses import FULL_DISK

FAILS, FLAKE = failing_test(), {OVERLAP: MESSAGES[OVERLAP]}


@pytest.fixture
def repo(world):
    return world.repository(config='check = "gate"')


def run_tasks(world, without):
    """Do all that is due, except one kind of task, which is dropped."""
    world.deliver()
    world.services.queue.drain(lambda task: task.work == without or world._handle(task))


def run_only(world, *works):
    """Do what is due of these kinds, and leave the rest waiting."""
    world.deliver()
    while due := [
        row
        for row in world.rows(OpenTask)
        if row.waiting_ticket and Task.from_key(row.key).work in works and row.due_at <= world.clock.now()
    ]:
        world.services.queue.run(Task.from_key(due[0].key), due[0].waiting_ticket, world._handle)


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


def test_a_sibling_shards_late_log_takes_an_excuse_away(world, repo):
    one, two = "test (shard 1)", "test (shard 2)"
    repo.start_run(one, two).fail(one, FAILS).succeed(two)
    pull = repo.open_pull()
    world.settle()
    run = pull.start_run(one, two)
    fault = world.github.misbehave("GET", f"/jobs/{run.job(one).id}/logs$", status=404, times=1000)
    run.fail(one, FAILS).fail(two, FAILS)
    world.settle()
    fault.times = 0
    world.wait(minutes=10)
    assert (world.verdict(pull, two), conclusions(repo, pull)[-1]) == ("legit tentative", "failure")


def test_a_gate_shuts_while_the_options_cannot_be_read_again(world, repo):
    base = repo.start_run("test").fail("test", FAILS)
    pull, other = repo.open_pull(), repo.open_pull("someone")
    pull.start_run("test").fail("test", FAILS)
    world.wait(minutes=10)
    assert conclusions(repo, pull)[-1] == "success"
    world.tasks_must_succeed = False
    other.comment("someone", "/ci refresh")
    run_only(world, Work.READ_DELIVERIES, Work.OBEY_COMMANDS)
    fault = world.github.misbehave("GET", "/contents/", times=1000)
    base.rerun("test").succeed()
    world.settle()
    fault.times = 0
    world.wait(minutes=10)
    assert conclusions(repo, pull)[-1] == "failure"


def test_the_gate_waits_until_the_finished_runs_reports_are_listed(world, repo, monkeypatch):
    jobs = ("alpha", "beta", "gamma", "delta")
    base = repo.start_run(*jobs)
    for job in jobs:
        base.fail(job, pytest_log(FLAKE))
    pull = repo.open_pull()
    run = pull.start_run(*jobs, "slow")
    for job in jobs:
        if job == "delta":
            upload_artifact(run, job, "junit-delta", {"junit.xml": pytest_report(FLAKE | {CONVERGES: "assert 1 == 2"})})
        run.fail(job, pytest_log(FLAKE))
        world.wait(minutes=1)
    run.succeed()
    collect, seen = collect_test_results.collect, []

    def beside_the_judge(project, sha):
        if sha == pull.sha and not seen:
            project.schedule_alone(Work.JUDGE, sha)
            run_only(world, Work.JUDGE, Work.PUBLISH_CHECK)
            seen.append(conclusions(repo, pull)[-1])
        collect(project, sha)

    monkeypatch.setattr(collect_test_results, "collect", beside_the_judge)
    world.wait(minutes=1)
    assert (seen, conclusions(repo, pull)[-1]) == ([None], "failure")


def test_a_late_pass_on_the_machine_takes_its_excuse_away(world, repo):
    repo.start_run("build").succeed("build", runner="linux-03")
    repo.start_run("docs").fail("docs", FULL_DISK, runner="linux-02")
    world.wait(minutes=5)
    green, pull = repo.open_pull("someone"), repo.open_pull()
    world.settle()
    green.start_run("build").succeed("build", runner="linux-02")
    late = world.take_webhooks()
    world.wait(minutes=1)
    pull.start_run("build").fail("build", FULL_DISK, runner="linux-02")
    world.wait(minutes=1)
    world.deliver(*late)
    world.wait(minutes=10)
    assert world.verdict(pull) == "unknown tentative"


def test_waiting_for_the_base_ends_although_no_log_can_be_read(world, repo, monkeypatch):
    counts, handle = Counter(), world._handle

    def limited(task):
        counts[task.work] += 1
        if task.work == Work.DIAGNOSE:
            raise Postponed("GitHub's rate limit is used up", 3000)
        handle(task)

    monkeypatch.setattr(world, "_handle", limited)
    repo.start_run("test").fail("test", FAILS)
    repo.open_pull().start_run("test").fail("test", FAILS)
    world.clock.time = world.hub.tick() + timedelta(minutes=2)
    world.settle()
    counts.clear()
    world.wait(seconds=60)
    assert counts[Work.FETCH_CONTEXT] < 10, counts
