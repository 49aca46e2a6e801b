import pytest

from app.builds.repositories import fetch_project
from app.builds.tables import Execution, Run
from tests.integrations.providers.gitlab_stand_in import runner_log
from tests.integrations.providers.systems import posts
from tests.logs import COMPILE_ERROR, CONDA, NOTHING

GATE = 'check = "gate"\n'
NO_POD = "ERROR: Job failed (system failure): prepare environment: timed out waiting for pod to start"
NO_IMAGE = "ERROR: Job failed (system failure): prepare environment: image pull failed: ImagePullBackOff"
TOO_LONG = "ERROR: Job failed: execution took longer than 1h0m0s seconds"


@pytest.mark.parametrize("form", ["/-/pipelines/{pipeline}", "/pipelines/{pipeline}/builds", "/-/jobs/{job}?x=1"])
def test_links(world, repo, pull, form):
    world.settle()
    pipeline = world.gitlab.start(pull, "test").fail("test", CONDA)
    world.take_webhooks()
    link = pipeline.project.url + form.format(pipeline=pipeline.id, job=pipeline.job("test").id)
    repo.set_status(pull.sha, "mirror", "failure", link)
    assert world.verdict(pull, "test") == "flaky tentative"


@pytest.mark.parametrize(
    ("path", "granted", "is_read"),
    [(None, None, True), ("hpc/ci", None, False), ("hpc/ci", ["HPC/ci"], True), (None, ["hpc/ci"], False)],
)
def test_a_project_that_is_pushed_to_has_the_repositorys_path_or_a_grant(world, repo, pull, path, granted, is_read):
    world.change_settings(gitlab_projects={repo.state.full_name: granted} if granted else {})
    project = world.gitlab.project(repo, path or repo.state.full_name, is_imported=False)
    world.gitlab.start(pull, "test", project=project).fail("test", CONDA)
    assert world.verdict(pull) == ("flaky tentative" if is_read else "unknown tentative")
    assert is_read or "GITLAB" in world.comment(pull)


def test_allow_failure_holds_nothing_up_and_a_retry_starts_the_skipped_jobs(world):
    repo = world.repository(config=GATE)
    pipeline = world.gitlab.start(pull := repo.open_pull(), "docs")
    pipeline.add("nightly", allow_failure=True)
    pipeline.add("deploy", "created")
    pipeline.fail("nightly", COMPILE_ERROR).fail("docs", CONDA)
    assert {name: job["allowed_to_fail"] for name, job in world.jobs(pull).items()} == {"nightly": True, "docs": False}
    pull.comment("contributor", "/ci rerun")
    world.settle()
    pipeline.succeed("docs")
    world.wait(minutes=1)
    assert world.check(repo, pull.sha)["status"] == "in_progress"
    pipeline.succeed("deploy")
    assert (world.verdict(pull, "docs"), world.check(repo, pull.sha)["conclusion"]) == ("flaky confirmed", "success")
    assert len(posts(world.gitlab)) == 1


@pytest.mark.parametrize("is_optional", [True, False])
def test_a_manual_job_holds_the_gate_unless_it_is_optional(world, is_optional):
    repo = world.repository(config=GATE)
    pipeline = world.gitlab.start(pull := repo.open_pull(), "docs")
    manual = pipeline.add("gpu", "manual", allow_failure=is_optional)
    pipeline.fail("docs", CONDA).retry("docs")
    pipeline.succeed()
    world.wait(minutes=1)
    assert world.check(repo, pull.sha).get("conclusion") == ("success" if is_optional else None)
    assert ("`gpu` ([open]" in world.comment(pull)) != is_optional
    manual.status = "running"
    pipeline.tell()
    world.wait(minutes=2)
    assert "1 job still running" in world.comment(pull)
    pipeline.succeed()
    assert world.check(repo, pull.sha)["conclusion"] == "success"


@pytest.mark.parametrize("waits", [True, False])
def test_child_pipelines_are_part_of_their_parent(world, waits):
    repo = world.repository(config=GATE)
    parent = world.gitlab.start(pull := repo.open_pull(), "test")
    child = world.gitlab.trigger(parent, "gpu", waits_for_downstream=waits)
    grandchild = world.gitlab.trigger(child, "a100", "test", waits_for_downstream=waits)
    parent.succeed()
    assert world.check(repo, pull.sha)["status"] == "in_progress"
    grandchild.fail("test", CONDA)
    assert (list(world.jobs(pull)), world.check(repo, pull.sha)["conclusion"]) == (["gpu / a100 / test"], "failure")
    pull.comment("maintainer", "/ci rerun")
    world.settle()
    grandchild.succeed()
    assert (world.verdict(pull), world.check(repo, pull.sha)["conclusion"]) == ("flaky confirmed", "success")
    assert (len(world.rows(Run)), len(world.rows(Execution))) == (1, 3)


def test_a_pipeline_that_it_triggers_in_another_project_is_not_read(world, pull):
    parent = world.gitlab.start(pull)
    other = world.gitlab.project(world.repository(private=True))
    world.gitlab.trigger(parent, "deploy", "secret", project=other).fail("secret", CONDA)
    assert world.verdict(pull, "deploy") == "unknown tentative" and "CondaHTTPError" not in world.comment(pull)


@pytest.mark.parametrize("is_child", [True, False])
def test_a_pipeline_that_fails_without_a_failed_job_is_unknown(world, pull, is_child):
    pipeline = world.gitlab.start(pull)
    pipeline.add("nightly", allow_failure=True)
    broken = world.gitlab.trigger(pipeline, "gpu") if is_child else pipeline
    broken.yaml_errors = "jobs config should contain at least one visible job"
    pipeline.fail("nightly", CONDA)
    assert [job["verdict"] for job in world.jobs(pull).values() if not job["allowed_to_fail"]] == ["unknown"]


@pytest.mark.parametrize(
    ("reason", "log", "verdict"),
    [
        ("runner_system_failure", runner_log(None, NO_POD), "infra"),
        ("runner_system_failure", runner_log(None, NO_IMAGE), "unknown"),
        ("runner_system_failure", "", "infra"),
        ("scheduler_failure", "", "infra"),
        ("runner_interrupted", runner_log(NOTHING, ""), "infra"),
        ("runner_interrupted", runner_log(COMPILE_ERROR, ""), "legit"),
        ("job_execution_timeout", runner_log(CONDA, TOO_LONG), "unknown"),
        ("stuck_or_timeout_failure", runner_log(CONDA, ""), "unknown"),
        ("stuck_pending_no_matching_runners", "", "unknown"),
        ("script_failure", "", "unknown"),
        ("a_reason_of_the_future", runner_log(CONDA), "unknown"),
    ],
    ids=lambda value: value if len(value) < 40 else "log",
)
def test_gitlabs_reason_excuses_only_what_no_change_can_cause(world, pull, reason, log, verdict):
    world.gitlab.start(pull, "test").end("test", "failed", log, reason)
    assert world.verdict(pull) == f"{verdict} tentative"


def test_a_job_gets_no_failed_test_of_another_shard_or_try(world, repo, pull):
    def outcomes(job):
        provider = fetch_project(world.services, repo.state.full_name).provider("gitlab")
        return [test.outcome for test in provider.tests(f"{pipeline.project.id}/{pipeline.id}/{job.id}")]

    pipeline = world.gitlab.start(pull, "test 1/2", "test 2/2")
    first, second = pipeline.jobs
    first.tests, second.tests = [("a", "one", "success")], [("a", "two", "failed")]
    pipeline.succeed(first.name).fail(second.name, NOTHING)
    assert (outcomes(first), outcomes(second)) == (["passed"], ["passed", "failed"])
    again = pipeline.retry(first.name)
    again.tests = [("a", "one", "failed")]
    pipeline.fail(first.name, NOTHING)
    assert (outcomes(first), outcomes(again), outcomes(second)) == ([], [], [])


def test_a_report_that_gitlab_cannot_parse_excuses_nothing(world, pull):
    pipeline = world.gitlab.start(pull)
    pipeline.add("test", tests=[], suite_error="JUnit XML parsing failed: 1:1: FATAL: Document is empty")
    pipeline.fail("test", CONDA)
    assert world.verdict(pull) == "unknown tentative" and "could not parse" in world.comment(pull)
