import pytest

from app.builds.tables import Execution, Job
from app.core.settings import Settings
from app.flaky_tests.tables import Reading, Source
from app.integrations.providers.buildkite import Buildkite
from app.web.health_checks import check_up
from tests.integrations.providers.buildkite_stand_in import INTERRUPTED, agent_log
from tests.integrations.providers.players import junit
from tests.integrations.providers.systems import posts
from tests.logs import COMPILE_ERROR, CONDA, NOTHING, failing_test

GATE = 'check = "gate"\n'
FULL_DISK = "OSError: [Errno 28] No space left on device"


@pytest.mark.parametrize(
    ("link", "token", "is_ours"),
    [
        ("https://buildkite.com/a/b/builds/1#0190046e", "token", True),
        ("https://buildkite.com.example.net/a/b/builds/1", "token", False),
        ("https://buildkite.com/a/b/builds/1", None, False),
    ],
)
def test_links(link, token, is_ours):
    assert Buildkite.owns(Settings(_env_file=None, buildkite_token=token), link) == is_ours


def test_a_link_cannot_choose_the_path_that_is_asked_for(world, repo, pull):
    repo.set_status(pull.sha, "odd", "failure", "https://buildkite.com/../user/builds/1")
    assert "its link names no Buildkite build" in world.comment(pull) and world.buildkite.calls == []


def test_a_soft_failure_is_allowed_even_in_a_build_that_fails(world):
    repo = world.repository(config=GATE)
    build = world.buildkite.start(pull := repo.open_pull(), "nightly", "docs")
    build.fail("nightly", COMPILE_ERROR, soft_failed=True).fail("docs", CONDA)
    assert {name: job["allowed_to_fail"] for name, job in world.jobs(pull).items()} == {"nightly": True, "docs": False}
    assert "none of these failures appear to be your fault" in world.comment(pull)
    build.retry("docs")
    build.succeed()
    assert world.check(repo, pull.sha)["conclusion"] == "success"


def test_automatic_retries_are_attempts_and_other_jobs_go_on(on_each_database):
    world = on_each_database
    build = world.buildkite.start(pull := world.repository().open_pull(), "docs", "slow")
    build.add("deploy", "waiting")
    for _ in range(2):
        build.fail("docs", CONDA).retry("docs")
    build.succeed("docs")
    world.wait(seconds=40)
    assert world.verdict(pull, "docs") == "flaky confirmed" and "1 job still running" in world.comment(pull)
    assert sorted(e.attempt for e in world.rows(Execution) if e.job.name == "docs") == [1, 2, 3]
    build.succeed().succeed()
    assert "All green" in world.comment(pull)


def test_jobs_are_rerun_while_the_build_goes_on_and_a_refusal_stops_no_other(world, pull):
    build = world.buildkite.start(pull, "a", "b", "c", "real", "slow")
    build.job("b").allows_retry = False
    build.fail("a", CONDA).fail("b", CONDA).fail("c", CONDA).fail("real", COMPILE_ERROR)
    world.wait(seconds=40)
    pull.comment("maintainer", "/ci rerun")
    world.wait(minutes=3)
    assert sorted(job.name for job in build.jobs if job.retried_in_job_id) == ["a", "c"]
    assert "not rerun: Buildkite answered 400" in world.comment(pull) and len(posts(world.buildkite)) <= 4


def test_an_outdated_commit_is_not_rerun_while_its_build_goes_on(world, pull):
    world.buildkite.start(pull, "docs", "slow").fail("docs", CONDA)
    world.wait(seconds=40)
    world.buildkite.misbehave("GET", "", status=429, headers={"RateLimit-Reset": "50"})
    pull.comment("maintainer", "/ci rerun")
    world.settle()
    pull.push()
    world.wait(minutes=3)
    assert posts(world.buildkite) == []


def test_parallel_jobs_are_shards_and_namesakes_are_not_retries(world, repo):
    def start(on):
        build = world.buildkite.start(on)
        return build, [build.add("python", parallel_group_index=n, parallel_group_total=2) for n in range(2)]

    repo.push()
    build, shards = start(repo)
    build.fail(shards[0], failing_test()).succeed()
    build, shards = start(pull := repo.open_pull())
    build.fail(shards[1], failing_test()).fail(build.add("lint"), failing_test("test_style")).add("lint")
    build.succeed()
    assert world.verdict(pull, "python (shard 2/2)") == "upstream confirmed"
    assert (world.verdict(pull, "lint"), world.jobs(pull)["lint"]["passed_on_rerun"]) == ("legit tentative", False)
    assert {job.family for job in world.rows(Job) if "shard" in job.name} == {"python (shard#/#)"}


@pytest.mark.parametrize(
    ("state", "log", "fields", "verdict", "says"),
    [
        ("failed", agent_log(NOTHING, INTERRUPTED), {"signal_reason": "agent_stop"}, "infra", "agent was stopped"),
        ("failed", agent_log(failing_test(), INTERRUPTED), {"signal_reason": "agent_stop"}, "legit", "31 == 12"),
        ("failed", agent_log(CONDA), {}, "unknown", "agent was lost"),
        ("failed", "", {"signal_reason": "signature_rejected"}, "unknown", "signature rejected"),
        ("timed_out", agent_log(CONDA, INTERRUPTED), {}, "unknown", "maximum execution time"),
        ("timed_out", agent_log(FULL_DISK, INTERRUPTED), {}, "unknown", "maximum execution time"),
        ("expired", None, {}, "unknown", "no agent took it"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_buildkites_reason_excuses_only_what_no_change_can_cause(world, pull, state, log, fields, verdict, says):
    world.buildkite.start(pull, "test").end("test", state, log, exit_status=-1, **fields)
    assert world.verdict(pull) == f"{verdict} tentative" and says in world.comment(pull)


@pytest.mark.parametrize(
    ("output", "verdict"),
    [
        ("tests/test_a.py::test_x FAILED [ 10%]\ntests/test_a.py::test_y PASSED [ 20%]", "legit"),
        ("1/9 Test #1: spmv .............***Failed    0.10 sec\n    Start 2: spmm", "legit"),
        ("[ RUN      ] A.b\n[  FAILED  ] A.b (0 ms)\n[ RUN      ] A.c", "legit"),
        ("===== 2 failed, 3 passed in 1.2s =====\nuploading", "unknown"),
        ("tests/test_a.py ..F.. [ 10%]\ntests/test_b.py ...", "unknown"),
        ("tests/test_a.py ..F..", "unknown"),
        ("tests/test_a.py ..... [ 10%]\ntests/test_b.py ...", "infra"),
    ],
    ids=["pytest -v", "ctest", "gtest", "a count", "a mark", "a mark in the last line", "no failure"],
)
@pytest.mark.parametrize("ending", [INTERRUPTED, ""], ids=["interrupted", "cut off"])
def test_a_stopped_agent_does_not_excuse_a_test_that_failed_before(world, pull, output, verdict, ending):
    log = agent_log(output, ending)
    world.buildkite.start(pull, "test").end("test", "failed", log, exit_status=-1, signal_reason="agent_stop")
    assert world.verdict(pull) == f"{verdict} tentative"


def test_a_lost_agent_is_excused_once_the_retry_passes(world, pull):
    build = world.buildkite.start(pull, "test").end("test", "failed", agent_log(NOTHING), exit_status=-1)
    build.retry("test")
    build.succeed()
    assert world.verdict(pull) == "flaky confirmed"


@pytest.mark.parametrize("options", [{}, {"blocked_state": "running"}, {"publish_blocked_as_pending": True}])
def test_a_block_step_holds_the_gate_if_buildkite_says_so(world, options):
    repo = world.repository(config=GATE)
    build = world.buildkite.start(pull := repo.open_pull(), "lint", **options)
    steps = build.add("", "", "waiter"), build.add("Run on GPUs", "blocked", "manual"), build.add("gpu", "blocked")
    build.succeed()
    world.wait(seconds=40)
    assert world.check(repo, pull.sha).get("conclusion") == (None if options else "success")
    steps[0].state, steps[1].state, steps[2].state = "", "unblocked", "running"
    build.tell(steps[2])
    world.wait(minutes=1)
    assert world.check(repo, pull.sha)["status"] == "in_progress"
    build.fail("gpu", COMPILE_ERROR)
    assert "Jobs: 1 legit · 1 passed\n" in world.comment(pull)


def test_a_trigger_step_is_unknown_until_its_build_passes(world, pull):
    build = world.buildkite.start(pull)
    build.end(trigger := build.add("downstream", type="trigger"), "failed")
    assert world.verdict(pull) == "unknown tentative" and "the build that it triggers" in world.comment(pull)
    build.end(trigger, "passed")
    assert world.jobs(pull)["downstream"]["replaced"]


def test_a_build_of_300_jobs_stays_within_50_requests_a_minute(world, pull):
    build = world.buildkite.start(pull, *(f"job {n}" for n in range(300)))
    build.sets_a_status_for_each_job = True
    for tenth in range(10):
        build.succeed(*build.jobs[30 * tenth + 24 : 30 * tenth + 27])
        for job in build.jobs[30 * tenth : 30 * tenth + 24]:
            job.state = "passed"
        world.wait(seconds=6)
    assert len(world.buildkite.calls) <= 3
    build.sets_a_status_for_each_job = False
    for job in [job for job in build.jobs if job.state == "running"]:
        build.fail(job, COMPILE_ERROR)
    build.succeed()
    world.wait(minutes=2)
    assert "Jobs: 30 legit · 270 passed\n" in world.comment(pull)
    # Each failed job costs its log and the list of its files. After one refusal, no task asks until the minute is up.
    assert world.buildkite.refused <= 1 < 2 * 30 <= len(world.buildkite.calls) <= 2 * 30 + 10


def test_a_sample_of_the_branchs_reports_is_read(world, repo):
    repo.push()
    build = world.buildkite.start(repo, *(f"job {n}" for n in range(12)))
    for job in build.jobs:
        job.artifacts = {"junit.xml": junit(), "coverage.xml": "<coverage/>"}
    build.succeed()
    world.settle()
    assert sum(bool(row.roster_id) for row in world.rows(Reading)) == len(world.buildkite.storage.calls) == 8
    assert sum(row.source == Source.PRESUMED for row in world.rows(Reading)) == 4
    assert not any("Authorization" in call.headers for call in world.buildkite.storage.calls)


@pytest.mark.parametrize("fault", ["cut off", "too many", "kept elsewhere"])
def test_a_report_that_cannot_be_read_excuses_nothing(world, pull, fault):
    build = world.buildkite.start(pull, "test")
    files = {f"{n}.xml": junit() for n in range(11 if fault == "too many" else 1)}
    build.job("test").artifacts = {"junit.xml": junit("test_a")[:-40]} if fault == "cut off" else files
    if fault == "kept elsewhere":
        moved = {"Location": world.elsewhere.origin.replace("http:", "https:")}
        world.buildkite.misbehave("GET", "/download$", status=302, headers=moved, times=9)
    build.fail("test", CONDA)
    assert world.verdict(pull) == "unknown tentative"
    assert {"cut off": "junit.xml", "too many": "limit of 10", "kept elsewhere": "not http"}[fault] in world.comment(
        pull
    )


def test_doctor_names_a_missing_scope(world):
    world.buildkite.scopes.remove("read_build_logs")
    assert "Buildkite's token lacks read_build_logs." in [check.found for check in check_up(world.services)]
