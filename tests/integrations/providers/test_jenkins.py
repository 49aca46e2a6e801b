import pytest

from app.builds.repositories import fetch_project
from app.builds.tables import Execution, Run
from app.cli.demo.jenkins.state import USER_STOPPED
from app.integrations.providers.jenkins import provider
from app.integrations.providers.jenkins.links import build_at, path_of
from app.integrations.providers.jenkins.origins import only_node
from tests.logs import COMPILE_ERROR, CONDA, CUSPARSE, failing_test

ROOT = "https://ci.example.org/jenkins"
NAME = "ci/nightly-gpu"


@pytest.mark.parametrize(
    ("link", "path"),
    [
        (f"{ROOT}/job/a/job/b/12/display/redirect?page=tests", "/job/a/job/b/12"),
        (f"{ROOT}/view/all/job/repo/view/change-requests/job/PR-7-merge/3/", "/job/repo/job/PR-7-merge/3"),
        (f"{ROOT}/job/repo/job/feature%252Fx/3/", "/job/repo/job/feature%252Fx/3"),
        (f"{ROOT}/job/job/job/7/8", "/job/job/job/7/8"),
        (f"{ROOT}/blue/organizations/jenkins/a%2Fb/detail/feature%2Fx/3/pipeline", "/job/a/job/b/job/feature%252Fx/3"),
        (f"{ROOT}/blue/organizations/jenkins/a%2Fmy%20job/detail/my%20job/3/", "/job/a/job/my%20job/3"),
        ("https://CI.example.org:443/jenkins/job/a/1/", "/job/a/1"),
        (f"{ROOT}/job/a/job/b/display/redirect", None),
        (f"{ROOT}/job/%2E%2E/1/", None),
        (f"{ROOT}/job/a%2F..%2Fscript/1/", None),
        (f"{ROOT}-other/job/a/1/", None),
        ("http://ci.example.org/jenkins/job/a/1/", None),
        ("https://ci.example.org@example.net/jenkins/job/a/1/", None),
        ("https://ci.example.org:port/jenkins/job/a/1/", None),
    ],
)
def test_links(link, path):
    found = build_at(ROOT, link)
    assert (found and path_of(*found)) == path


def test_failure_comment_rerun_and_confirmation(on_each_database):
    world = on_each_database
    pull = world.repository().open_pull(fork=True)
    job = world.jenkins.pull_job(pull)
    build = job.start().fail(CONDA)
    assert world.verdict(pull, NAME) == "flaky tentative"
    assert "CondaHTTPError" in world.comment(pull) and f"{build.url}console" in world.comment(pull)

    pull.comment("contributor", "/ci rerun")
    assert world.verdict(pull) == "flaky checking"
    again = job.start()
    world.wait(minutes=30)
    assert world.verdict(pull) == "flaky checking"
    again.succeed()
    assert world.verdict(pull) == "flaky confirmed"
    assert "All green" in world.comment(pull)
    assert len(job.builds) == 2


def test_a_rebuild_on_a_newer_base_proves_nothing(world, repo, pull):
    job = world.jenkins.pull_job(pull)
    job.start().fail(COMPILE_ERROR)
    pull.comment("maintainer", "/ci rerun failed")
    world.settle()
    repo.push()
    job.start().succeed()
    failure = world.jobs(pull)[NAME]
    assert (failure["verdict"], failure["passed_on_rerun"], failure["replaced"]) == ("legit", False, True)
    world.wait(hours=1)
    assert len(job.builds) == 2


def test_a_rebuild_keeps_the_parameters_and_others_are_no_rerun(world, pull):
    job = world.jenkins.pull_job(pull)
    job.parameter_names = ("TESTS",)
    job.enqueue({"TESTS": "all"}).begin().fail(COMPILE_ERROR)
    pull.comment("maintainer", "/ci rerun failed")
    world.settle()
    assert [build.parameters for build in job.queued] == [{"TESTS": "all"}]
    job.enqueue({"TESTS": "none"}).begin().succeed()
    assert world.verdict(pull) == "legit tentative"
    job.start().fail(COMPILE_ERROR)
    assert (world.verdict(pull), world.jobs(pull)[NAME]["replaced"]) == ("legit confirmed", False)


@pytest.mark.parametrize("with_webhooks", [True, False])
def test_the_base_branchs_build_excuses(world, repo, pull, with_webhooks):
    repo.push()
    world.jenkins.branch_job(repo).start().fail(CUSPARSE)
    if not with_webhooks:
        world.take_webhooks()
    world.jenkins.pull_job(pull).start().fail(CUSPARSE)
    assert world.verdict(pull) == "upstream confirmed"


def test_a_build_is_no_base_evidence_unless_the_branch_has_its_commit(world, repo, pull):
    build = world.jenkins.branch_job(repo).start()
    build.sha = build.actions[0]["revision"]["hash"] = repo.open_pull(fork=True).sha
    build.fail(CUSPARSE)
    world.jenkins.pull_job(pull).start().fail(CUSPARSE)
    assert world.verdict(pull) == "legit tentative"
    assert [run.base_branch for run in world.rows(Run)] == [None, None]


@pytest.mark.parametrize("whose", ["another commit", "a private mirror", "a job with no checkout"])
def test_a_status_cannot_bring_in_anothers_log(world, repo, pull, whose):
    if whose == "another commit":
        build = world.jenkins.pull_job(repo.open_pull()).start()
    elif whose == "a private mirror":
        build = world.jenkins.pull_job(world.repository(private=True).open_pull(), "internal").start()
        build.actions[0]["revision"]["pullHash"] = pull.sha
    else:
        build = world.jenkins.job("deploy").enqueue({"SHA": pull.sha}).begin()
    world.settle()
    build.fail(CONDA)
    world.take_webhooks()
    repo.set_status(pull.sha, "borrowed", "failure", build.url)
    assert world.verdict(pull, "borrowed") == "unknown tentative"
    assert "Jenkins does not show the build to be" in world.comment(pull)
    assert [call for call in world.jenkins.calls if "console" in call.path] == []


def test_a_plain_job_that_the_operator_granted_is_read(world, repo, pull):
    world.change_settings(jenkins_jobs={repo.state.full_name.upper(): ["pr_*"]})
    build = world.jenkins.job("pr_cuda").enqueue({"SHA": pull.sha}).begin().fail(CUSPARSE)
    repo.set_status(pull.sha, "cuda", "error", build.url)
    assert world.verdict(pull, "pr_cuda") == "legit tentative"


@pytest.mark.parametrize(("cause", "verdicts"), [(USER_STOPPED, []), ("ExceededTimeout", ["unknown"])])
def test_an_aborted_build_failed_unless_someone_stopped_it(world, pull, cause, verdicts):
    world.jenkins.pull_job(pull).start().end("ABORTED", "Timeout has been exceeded", cause)
    assert [job["verdict"] for job in world.jobs(pull).values()] == verdicts


@pytest.mark.parametrize("kind", ["pipeline", "matrix", "maven"])
def test_a_flake_does_not_hide_a_failed_test_that_only_the_report_has(world, repo, pull, kind):
    job = world.jenkins.pull_job(pull)
    job.kind = kind
    build = job.start()
    build.tests = [("Spmv", "test_empty", "REGRESSION"), ("Spmv", "test_full", "FIXED"), ("Spmv", "big", "SKIPPED")]
    build.end("UNSTABLE", CONDA)
    assert world.verdict(pull) == "unknown tentative"
    assert "Failed tests: test_empty" in world.comment(pull)
    tests = fetch_project(world.services, repo.state.full_name).provider("jenkins").tests(f"{build.job.name}#1")
    assert [test.outcome for test in tests] == ["failed", "passed", "skipped"]


def test_a_failed_test_that_the_log_shows_counts_once(world, pull):
    build = world.jenkins.pull_job(pull).start()
    build.tests = [("tests.test_ordering", "test_bandwidth", "FAILED")]
    build.end("UNSTABLE", failing_test())
    assert [finding["verdict"] for finding in world.jobs(pull)[NAME]["findings"]] == ["legit"]


def test_a_status_that_comes_before_the_builds_end_is_followed_up(world, repo, pull):
    build = world.jenkins.pull_job(pull).start()
    repo.set_status(pull.sha, "continuous-integration/jenkins/pr-merge", "error", build.url)
    assert world.jobs(pull) == {}
    build.fail(CUSPARSE)
    world.take_webhooks()
    world.wait(minutes=1)
    assert world.verdict(pull) == "legit tentative"


@pytest.mark.parametrize(
    ("log", "node"),
    [
        ("[Pipeline] node\r\nRunning on gpu 3 in /w/a in b\r\n", "gpu 3"),
        ("[2026-01-02T03:04:05.678Z] [cuda] Running on win-1 in C:\\w\nRunning on win-1 in C:\\w@2\n", "win-1"),
        ("Running on gpu-3 in /w\nRunning on 4 GPUs in parallel\n+ echo Running on gpu-4 in /w\n", "gpu-3"),
        ("Running on Jenkins in /var/jenkins_home/w\nRunning on gpu-3 in /w\n", ""),
        ("Running in Durability level: MAX_SURVIVABILITY\n", ""),
    ],
)
def test_a_pipelines_log_names_its_node(log, node):
    assert only_node(log) == node


@pytest.mark.parametrize(
    ("kind", "output", "machine"),
    [
        ("pipeline", "", "gpu-3"),
        ("pipeline", "compiling\n" * 100 + "Running on gpu-4 in /w\n", ""),
        ("freestyle", "", "gpu-3"),
        ("matrix", "", ""),
    ],
    ids=["pipeline", "a second node past the limit", "freestyle", "matrix"],
)
def test_a_builds_machine(world, pull, monkeypatch, kind, output, machine):
    monkeypatch.setattr(provider, "SEARCHED_LOG_BYTES", 1000)
    job = world.jenkins.pull_job(pull)
    job.kind, job.node = kind, "gpu-3"
    job.start().fail(output + COMPILE_ERROR)
    world.settle()
    assert [execution.machine for execution in world.rows(Execution)] == [machine]


def test_a_running_pipelines_node_step_is_no_queued_build(world, repo):
    world.jenkins.job("folder/nightly", kind="pipeline").start().awaits_node = True
    world.jenkins.job("nightly")
    jenkins = fetch_project(world.services, repo.state.full_name).provider("jenkins")
    assert not any(jenkins.backlog(f"{job}#1").is_queued for job in ("nightly", "folder/nightly"))


def test_a_rebuild_names_the_same_upstream_build(world, pull):
    job = world.jenkins.pull_job(pull)
    job.parameter_names = ("WHEELS",)
    job.enqueue({"WHEELS": {"jobName": "ci/wheels", "number": "12"}}).begin().fail(CONDA)
    pull.comment("maintainer", "/ci rerun")
    world.settle()
    assert [build.parameters for build in job.queued] == [{"WHEELS": "ci/wheels#12"}]


def test_builds_that_were_given_files_may_have_tested_different_code(world, pull):
    job, patch = world.jenkins.pull_job(pull), {"PATCH": {"_class": "hudson.model.FileParameterValue"}}
    job.enqueue(patch).begin().fail(COMPILE_ERROR)
    world.settle()
    job.enqueue(patch).begin().succeed()
    assert not world.jobs(pull)[NAME]["passed_on_rerun"]
