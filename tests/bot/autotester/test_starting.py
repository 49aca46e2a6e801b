import pytest

from app.builds.options import OptionsError, read_options
from app.integrations.providers.jenkins.provider import Jenkins
from tests.bot.autotester.bench import RETEST, Bench
from tests.integrations.providers.systems import posts
from tests.logs import COMPILE_ERROR, CONDA, CUSPARSE


def test_a_strangers_commit_waits_for_a_writers_approval_each_time(world):
    bench = Bench(world, before='check = "gate"')
    pull = bench.open("stranger", fork=True)
    pull.start_run("lint").succeed()
    pull.review("triager").review("maintainer", "COMMENTED").label("maintainer", RETEST)
    assert "once someone with write access approves" in world.comment(pull)
    assert (bench.job.builds, bench.status(pull)) == ([], "pending")
    assert world.check(bench.repo, pull.sha)["status"] == "in_progress"

    pull.review("maintainer")
    world.settle()
    old = bench.job.start()
    pull.push()
    assert "once someone with write access approves" in world.comment(pull)
    assert (old.result, bench.job.queued) == ("ABORTED", [])
    pull.review("maintainer")
    world.settle()
    assert bench.job.queued[0].parameters["SOURCE_SHA"] == pull.sha
    bench.run()
    assert world.check(bench.repo, pull.sha)["conclusion"] == "success"


def test_closing_stops_the_builds_even_a_stubborn_one(world):
    bench = Bench(world, ["gcc", "cuda"])
    pull = bench.open()
    build = bench.job.start()
    build.ignores_stop = True
    pull.close()
    bench.poll()
    assert (build.result, bench.jobs[1].queued, world.jobs(pull)) == ("ABORTED", [], {})


def test_the_label_forces_a_run_while_one_is_queued_and_after_a_pass(world):
    bench = Bench(world)
    pull = bench.open().label("maintainer", RETEST)
    world.settle()
    bench.run()
    pull.label("triager", RETEST)
    assert (bench.status(pull), len(bench.job.builds)) == ("success", 2)
    pull.label("maintainer", RETEST)
    assert (bench.status(pull), len(bench.job.queued), pull.state.labels) == ("pending", 1, [])


@pytest.mark.parametrize("fate", ["lost", "queued", "started", "forgotten"])
def test_a_crash_while_starting_neither_loses_a_build_nor_starts_it_twice(world, monkeypatch, fate):
    bench, start = Bench(world), Jenkins.start

    def crash(*arguments):
        monkeypatch.undo()
        if fate != "lost":
            start(*arguments)
        if fate in ("started", "forgotten"):
            bench.job.start()
        world.clock.sleep(600 if fate == "forgotten" else 0)
        raise OSError("the process died")

    monkeypatch.setattr(Jenkins, "start", crash)
    world.tasks_must_succeed = False
    pull = bench.open()
    bench.poll()
    (build,) = bench.job.builds
    (build if build.number else build.begin()).succeed()
    bench.poll()
    assert (bench.status(pull), len(posts(world.jenkins))) == ("success", 1)


def test_a_build_is_found_after_jenkins_was_away_for_longer_than_the_limit(world):
    bench = Bench(world, options="start_minutes = 6")
    pull = bench.open()
    outage = world.jenkins.misbehave("GET", "", status=503, times=999)
    bench.job.start().succeed()
    world.wait(minutes=8)
    assert "Jenkins answered 503" in world.comment(pull)
    outage.times = 0
    bench.poll()
    assert (bench.status(pull), len(bench.job.builds)) == ("success", 1)


def test_flaky_failures_are_retried_after_the_delay_a_bounded_number_of_times(world):
    bench = Bench(world, options="retries = 1")
    pull = bench.open()
    bench.run(CONDA)
    world.wait(minutes=145)
    assert bench.job.queued == []
    world.wait(minutes=5)
    bench.run(CONDA)
    assert "retries are used up" in world.comment(pull)
    world.wait(days=1)
    assert len(bench.job.builds) == 2


def test_a_real_failure_beside_a_flake_is_not_retried(world):
    bench = Bench(world, ["gcc", "cuda"])
    pull = bench.open()
    bench.run(CUSPARSE, CONDA)
    world.wait(days=1)
    assert (bench.status(pull), len(bench.job.builds)) == ("failure", 1)


@pytest.mark.parametrize(("change", "is_rerun"), [(None, True), ("base", False), ("unpinned", False)])
def test_a_retest_is_a_rerun_only_on_the_same_commits(world, change, is_rerun):
    bench = Bench(world, parameters={"SHA": "{source_sha}"}) if change == "unpinned" else Bench(world)
    pull = bench.open()
    bench.run(COMPILE_ERROR)
    if change == "base":
        bench.repo.push()
    pull.comment("maintainer", "/ci rerun failed")
    world.settle()
    bench.run()
    assert world.verdict(pull) == ("flaky confirmed" if is_rerun else "legit tentative")


@pytest.mark.parametrize(
    ("fault", "said", "status"),
    [
        ("not granted", "may not start `PR/gcc`", "error"),
        ("branch", "name may have only letters", "error"),
        ("parameter", "has no parameter SOURCE_SHA", "failure"),
        ("disabled", "Jenkins answered 409", "failure"),
        ("deleted", "Jenkins has no such job", "failure"),
    ],
)
def test_what_keeps_a_job_from_starting_is_named(world, fault, said, status):
    bench = Bench(world)
    if fault == "not granted":
        world.change_settings(jenkins_jobs={"example/other": ["*"], bench.repo.state.full_name: ["Nightly/*"]})
    elif fault == "parameter":
        bench.job.parameter_names = tuple(set(bench.job.parameter_names) - {"SOURCE_SHA"})
    elif fault == "deleted":
        world.jenkins.jobs.clear()
    bench.job.is_disabled = fault == "disabled"
    pull = bench.open(branch="fix;$(date)" if fault == "branch" else None)
    assert said in world.comment(pull)
    assert (bench.status(pull), bench.job.builds) == (status, [])


@pytest.mark.parametrize(("before", "options"), [("shadow = true", ""), ("", 'branches = ["develop"]')])
def test_in_shadow_mode_and_on_other_branches_nothing_happens(world, before, options):
    bench = Bench(world, options=options, before=before)
    pull = bench.open().label("maintainer", RETEST)
    bench.poll()
    assert (world.jenkins.calls, world.own_comments(pull), bench.repo.state.statuses) == ([], [], {})


def test_hidden_logs_stay_out_of_the_comment(world):
    world.change_settings(outside_logs="hidden")
    bench = Bench(world)
    pull = bench.open()
    bench.run(CUSPARSE)
    assert "❌ Failed" in world.comment(pull) and "cusparse" not in world.comment(pull).replace("cuda/cusparse", "")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('jobs = ["a"]\nparameters = {BRANCH = "{source_branch}"}', "must have {source_sha}"),
        ('jobs = ["a"]\nparameters = {SHA = "{sha}"}', "no placeholder {sha}"),
        ('jobs = ["../script"]', "FOLDER/NAME"),
    ],
)
def test_bad_options_are_named(config, message):
    with pytest.raises(OptionsError, match=message):
        read_options(f"[autotester]\n{config}".encode())


@pytest.mark.parametrize("fate", ["queued", "ended", "forgotten", "renumbered"])
def test_a_strangers_build_that_got_our_id_is_not_taken_for_ours(world, fate):
    bench = Bench(world)
    pull = bench.open()
    (foreign,) = bench.job.queued
    if fate == "renumbered":
        foreign.begin()
        bench.poll()
    foreign.parameters = foreign.parameters | {"SOURCE_SHA": "0" * 40}
    if fate != "queued":
        (foreign if foreign.number else foreign.begin()).succeed()
    world.clock.sleep(600 if fate == "forgotten" else 0)
    bench.poll()
    _, own = bench.job.builds
    assert (bench.status(pull), own.parameters["SOURCE_SHA"]) == ("pending", pull.sha)
    own.begin().succeed()
    bench.poll()
    assert (bench.status(pull), len(bench.job.builds)) == ("success", 2)
