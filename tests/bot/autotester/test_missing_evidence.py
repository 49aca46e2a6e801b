"""The AutoTester, while something that a merge must rest on has yet to be read."""

from collections import Counter

from app.cli.demo.flaky_samples import CONVERGES, LINUX, pytest_report
from app.cli.demo.github.artifacts_routes import upload_artifact
from app.core.errors import Postponed
from app.core.tasks import Work
from tests.bot.autotester.bench import AUTOMERGE, Bench
from tests.logs import COMPILE_ERROR, CONDA, failing_test


def approved(world):
    world.hub.app.permissions["contents"] = "write"
    bench = Bench(world, options="automerge = true")
    return bench, bench.open().review("reviewer")


def merges(world, bench):
    return world.requests("PUT", f"{bench.repo.state.full_name}/.*/merge$")


def test_a_failed_run_that_only_the_pre_merge_inspection_finds_is_judged(world):
    bench, pull = approved(world)
    world.settle()
    bench.run()
    world.wait(minutes=1)
    run = pull.start_run("lint")
    run.fail("lint", COMPILE_ERROR)
    world.take_webhooks()
    pull.label("maintainer", AUTOMERGE)
    world.wait(minutes=5)
    assert (world.verdict(pull), merges(world, bench)) == ("legit tentative", [])


def test_nothing_merges_while_a_failed_jobs_reports_are_unread(world, monkeypatch):
    monkeypatch.setattr(world, "tasks_must_succeed", False)
    bench, pull = approved(world)
    pull.label("maintainer", AUTOMERGE)
    run = pull.start_run(LINUX)
    upload_artifact(run, LINUX, f"junit-{LINUX}-1", {"junit.xml": pytest_report({CONVERGES: "assert 1 == 2"})})
    world.github.misbehave("GET", f"/{run.run.id}/artifacts$", times=1000)
    run.fail(LINUX, CONDA).rerun(LINUX).succeed()
    world.settle()
    bench.run()
    assert merges(world, bench) == []


def test_the_judge_and_the_autotester_do_not_wake_each_other_while_the_context_is_missing(world, monkeypatch):
    bench, pull = approved(world)
    world.settle()
    bench.run(failing_test())
    counts, handle = Counter(), world._handle

    def slow_context(task):
        counts[task.work] += 1
        if task.work == Work.FETCH_CONTEXT or counts[task.work] > 60:
            raise Postponed("still fetching", 3000)
        handle(task)

    monkeypatch.setattr(world, "_handle", slow_context)
    pull.close()
    pull.state.state = "open"
    pull.tell("reopened")
    world.settle()
    assert 0 < counts[Work.JUDGE] < 10
