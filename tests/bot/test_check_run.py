import pytest

from tests.bot.rendered import Rendered
from tests.logs import COMPILE_ERROR, CONDA, CUSPARSE, failing_test


@pytest.fixture
def gated(world):
    return world.repository(config='check = "gate"')


def state(world, repo, sha):
    check = world.check(repo, sha)
    return check.get("conclusion") or check["status"]


def test_it_is_neutral_with_the_comments_summary_and_each_annotation_once(world, repo):
    world.tasks_must_succeed = False
    pull = repo.open_pull()
    world.github.misbehave("POST", "/check-runs$", takes_effect=True)
    run = pull.start_run("cuda", "cpu", "docs").fail("cuda", CUSPARSE)
    world.settle()
    world.github.misbehave("PATCH", "/check-runs/", takes_effect=True)
    run.fail("cpu", COMPILE_ERROR).fail("docs", CONDA)
    body = world.comment(pull)
    (check,) = repo.checks(pull.sha)
    assert check.fields["conclusion"] == "neutral"
    assert Rendered(check.fields["output"]["summary"]).lines == Rendered(body).lines
    assert check.fields["output"]["title"] == "2 failures to fix, 1 flaky"
    assert [(note["path"], note["start_line"]) for note in check.annotations] == [
        ("src/spmm.cu", 57),
        ("src/graph.cpp", 12),
    ]


@pytest.mark.parametrize(("app", "config"), [(False, ""), (True, 'check = "off"')])
def test_there_is_none_without_an_app_or_when_it_is_off(make_world, app, config):
    world = make_world(app=app)
    pull = world.repository(config=config).open_pull()
    pull.start_run("build").fail("build", COMPILE_ERROR)
    assert "1 legit" in world.comment(pull)
    assert world.requests("POST", "/check-runs") == []


def test_a_gate_opens_only_when_all_of_ci_has_finished(world, gated):
    pull = gated.open_pull()
    assert state(world, gated, pull.sha) == "in_progress"
    unheard_of = pull.start_run("gpu", workflow="GPU")
    world.take_webhooks()
    pull.start_run("build").succeed()
    assert state(world, gated, pull.sha) == "in_progress"
    unheard_of.succeed()
    assert state(world, gated, pull.sha) == "success"
    assert pull.state.comments == []


def test_a_gate_needs_a_flake_to_pass_on_rerun(world, gated):
    pull = gated.open_pull()
    run = pull.start_run("docs").fail("docs", CONDA)
    assert state(world, gated, pull.sha) == "failure"
    gated.press(gated.checks(pull.sha)[-1], "rerun_flaky", pull.state.author)
    assert state(world, gated, pull.sha) == "in_progress"
    run.succeed()
    assert state(world, gated, pull.sha) == "success"


def test_a_new_intermittent_failure_holds_the_gate_until_a_writer_marks_it(world, gated):
    pull = gated.open_pull()
    pull.start_run("test").fail("test", failing_test()).rerun("test").succeed()
    assert state(world, gated, pull.sha) == "failure"
    pull.comment("maintainer", "/ci mark test flaky The seed is random")
    assert state(world, gated, pull.sha) == "success"


@pytest.mark.parametrize(
    ("skipped_steps", "sibling", "conclusion"),
    [
        ((), "success", "success"),
        (["Test"], "success", "failure"),
        ((), "skipped", "failure"),
        ((), "cancelled", "failure"),
    ],
)
def test_upstream_opens_a_gate_only_if_it_kept_nothing_from_running(world, gated, skipped_steps, sibling, conclusion):
    gated.start_run("build").fail("build", COMPILE_ERROR)
    pull = gated.open_pull()
    pull.start_run("build", "test").fail("build", COMPILE_ERROR, skipped=skipped_steps).end("test", sibling)
    assert world.verdict(pull) == "upstream confirmed"
    assert state(world, gated, pull.sha) == conclusion


def test_tentative_upstream_does_not_open_a_gate(world, gated):
    gated.start_run("build").fail("build", COMPILE_ERROR)
    gated.push()
    gated.start_run("build")
    pull = gated.open_pull()
    pull.start_run("build").fail("build", COMPILE_ERROR)
    assert (world.verdict(pull), state(world, gated, pull.sha)) == ("upstream tentative", "failure")


@pytest.mark.parametrize(("output", "conclusion"), [(None, "success"), (COMPILE_ERROR, "failure")])
def test_a_gate_reports_on_a_merge_queues_commit(world, gated, output, conclusion):
    commit, branch = gated.enqueue(gated.open_pull())
    assert state(world, gated, commit.sha) == "in_progress"
    run = gated.start_run("build", commit=commit, branch=branch, event="merge_group")
    run.fail("build", output) if output else run.succeed()
    assert state(world, gated, commit.sha) == conclusion


def test_a_gate_does_not_open_while_ci_cannot_be_listed(world, gated):
    pull = gated.open_pull()
    run = pull.start_run("build")
    world.settle()
    fault = world.github.misbehave("GET", "/actions/runs$", times=1000)
    run.succeed()
    assert state(world, gated, pull.sha) == "in_progress"
    fault.times = 0
    world.wait(minutes=1)
    assert state(world, gated, pull.sha) == "success"


def test_a_gate_does_not_open_while_a_failed_jobs_reports_are_unread(world, gated):
    world.tasks_must_succeed = False
    gated.start_run("build").fail("build", COMPILE_ERROR)
    pull = gated.open_pull()
    run = pull.start_run("build")
    world.settle()
    fault = world.github.misbehave("GET", f"/{run.run.id}/artifacts$", times=1000)
    run.fail("build", COMPILE_ERROR)
    assert (world.verdict(pull), state(world, gated, pull.sha)) == ("upstream confirmed", "in_progress")
    fault.times = 0
    world.wait(minutes=5)
    assert state(world, gated, pull.sha) == "success"


MATRIX = "test (${{ matrix.os }})"


@pytest.mark.parametrize("how", ["rerun", "newer run"])
def test_cancelled_work_is_made_up_for_by_a_green_run(world, gated, how):
    pull = gated.open_pull()
    run = pull.start_run("build", MATRIX, "notify").cancel("build").cancel_unstarted(MATRIX).cancel_unstarted("notify")
    assert state(world, gated, pull.sha) == "failure"
    jobs = ("build", "test (linux)", "test (macos)", "notify")
    run = run.rerun(*jobs, instead_of=MATRIX) if how == "rerun" else pull.start_run(*jobs)
    run.end("notify", "skipped").succeed()
    assert state(world, gated, pull.sha) == "success"


def test_a_matrix_that_has_since_expanded_speaks_for_itself_and_other_cancelled_work_still_holds(world, gated):
    gated.start_run("test (linux)").fail("test (linux)", COMPILE_ERROR)
    pull = gated.open_pull()
    run = pull.start_run(MATRIX, "docs").cancel_unstarted(MATRIX).cancel_unstarted("docs")
    run.rerun("test (linux)", instead_of=MATRIX).fail("test (linux)", COMPILE_ERROR)
    assert "which tested nothing: `docs`." in world.check(gated, pull.sha)["output"]["summary"]


def test_a_check_that_only_reports_a_jobs_tests_is_no_job(world, gated):
    pull = gated.open_pull()
    run = pull.start_run("test")
    run.start("test")
    run.publish_report("Test results", "failure").fail("test", CONDA)
    assert list(world.jobs(pull)) == ["test"]
    run.rerun("test").succeed()
    assert state(world, gated, pull.sha) == "success"

    # The job passes whatever its tests do, so only the report knows.
    run = pull.start_run("lenient", workflow="Lenient")
    run.start("lenient")
    run.publish_report("Lenient results", "failure").succeed()
    assert (world.verdict(pull, "Lenient results"), state(world, gated, pull.sha)) == ("unknown tentative", "failure")


def test_a_job_that_is_allowed_to_fail_is_shown_and_holds_nothing(world, gated):
    pull = gated.open_pull()
    run = pull.start_run("nightly compiler", "test").allow_to_fail("nightly compiler")
    run.fail("nightly compiler", COMPILE_ERROR)
    assert state(world, gated, pull.sha) == "failure"
    run.succeed()
    assert state(world, gated, pull.sha) == "success" and world.jobs(pull)["nightly compiler"]["allowed_to_fail"]
    comment = world.comment(pull)
    assert "Allowed to fail: 1 job</summary>\n\n- `nightly compiler`" in comment and "All green" not in comment


def test_a_pass_in_a_newer_run_counts_and_a_new_intermittent_failure_stays_visible(world, gated):
    pull = gated.open_pull()
    pull.start_run("test", "docs").fail("test", failing_test()).fail("docs", CONDA)
    pull.start_run("test", "docs").end("test", "skipped").succeed()
    assert state(world, gated, pull.sha) == "failure"
    pull.start_run("test", "docs").succeed()
    assert state(world, gated, pull.sha) == "success"
    comment = world.comment(pull)
    assert (
        "a new intermittent failure: `" in comment
        and "1 new intermittent failure" in comment
        and "All green" not in comment
    )
