"""Which jobs count as failed, and how each is read."""

import gzip

import pytest

from app.worker import diagnose
from tests.logs import COMPILE_ERROR, CONDA, CUSPARSE, LOST_RUNNER, failing_test

TIME_OUT = "The job has exceeded the maximum execution time of 30m0s"


@pytest.fixture
def pull(repo):
    return repo.open_pull()


def texts(world, pull):
    return [finding["text"] for job in world.jobs(pull).values() for finding in job["findings"]]


def test_a_lost_runner_is_read_from_its_annotations(world, pull):
    pull.start_run("test").end("test", "failure", [("Test", None)], annotations=[LOST_RUNNER])
    assert world.verdict(pull) == "infra tentative"
    assert "lost communication" in world.comment(pull)


@pytest.mark.parametrize("has_log", [True, False])
def test_a_time_out_is_a_failure_although_github_says_cancelled(world, pull, has_log):
    job = pull.start_run("test").cancel("test", TIME_OUT).job("test")
    job.log = job.log if has_log else None
    assert texts(world, pull)[0] == TIME_OUT
    assert world.verdict(pull).split()[0] not in ("flaky", "infra")


def test_a_start_up_failure_is_reported_although_it_has_no_job(world, pull):
    pull.start_run().set_status("completed", "startup_failure")
    assert world.verdict(pull, "CI").split()[0] in ("unknown", "legit")
    assert "workflow file" in world.comment(pull)


def test_jobs_cancelled_by_a_sibling_or_a_newer_push_are_no_failures(world, repo, pull):
    run = pull.start_run("gcc", "clang").fail("gcc", COMPILE_ERROR)
    run.cancel("clang", 'The strategy configuration was canceled because "gcc" failed')
    superseded = repo.open_pull()
    superseded.start_run("gcc").cancel("gcc", "Canceling since a higher priority waiting request for ci exists")
    assert list(world.jobs(pull)) == ["gcc"]
    assert "1 legit · 1 cancelled" in world.comment(pull)
    assert (world.jobs(superseded), superseded.state.comments) == ({}, [])


def test_an_unknown_conclusion_is_a_failure(world, pull):
    pull.start_run("test").end("test", "exploded", log=COMPILE_ERROR.encode())
    assert world.verdict(pull) == "legit tentative"


def test_an_annotation_alone_does_not_excuse_a_job_whose_log_is_missing(world, pull):
    pull.start_run("test").end("test", "failure", [("Test", "failure")], annotations=[CONDA])
    assert world.verdict(pull) == "unknown tentative"


def test_a_log_that_appears_late_replaces_the_unknown_verdict(world, pull):
    world.github.misbehave("GET", "/blobs/", status=404, times=4)
    pull.start_run("test").fail("test", CONDA)
    world.settle(0)
    assert "1 unknown" in world.own_comments(pull)[0].body
    world.wait(minutes=1)
    assert "1 flaky" in world.comment(pull)


def test_a_download_that_keeps_breaking_off_is_not_excused_by_its_first_half(world, pull):
    world.github.misbehave("GET", "/blobs/", status=None, cut=True, times=1000)
    pull.start_run("test").fail("test", CONDA + "more\n" * 200 + COMPILE_ERROR)
    world.wait(hours=2)
    assert world.verdict(pull) == "unknown tentative"
    assert len(world.requests("GET", "/blobs/")) == 10


def test_a_log_past_the_limit_is_unknown_with_the_reason(make_world):
    world = make_world(max_log_bytes=500)
    pull = world.repository().open_pull()
    pull.start_run("test").fail("test", CONDA)
    assert world.verdict(pull) == "unknown tentative"
    assert "larger than the limit of 500 bytes" in world.comment(pull)


def test_a_classifier_that_raises_excuses_nothing(world, repo, pull, monkeypatch):
    monkeypatch.setattr(diagnose, "diagnose_log", lambda *_: 1 / 0)
    repo.start_run("test").fail("test", CONDA)
    pull.start_run("test").fail("test", CONDA)
    assert world.verdict(pull) == "unknown tentative"
    assert "ZeroDivisionError" in world.comment(pull)


def test_a_failed_step_without_a_finding_keeps_the_job_from_being_excused(world, pull):
    job = pull.start_run("test").fail("test", CONDA).job("test")
    world.take_webhooks()
    job.steps.append(("Run the tests", "failure"))
    pull.comment("maintainer", "/ci rerun")
    assert world.verdict(pull) == "unknown tentative"


def test_secrets_are_masked_before_anything_is_stored_or_shown(world, pull):
    token, password = "ghp_" + "s3cret" * 6, "correct-horse"
    output = f"+ git clone https://ci:{password}@example.org/x.git\nusing {token}\n{COMPILE_ERROR} {token}"
    pull.start_run("test").fail("test", output)
    shown = world.comment(pull) + str(world.jobs(pull)) + str(world.check(pull.repo, pull.sha))
    files = [path for path in world.settings.data_dir.rglob("*") if path.is_file()]
    stored = b"".join(gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in files)
    assert b"https://ci:***@example.org" in stored
    assert not any(secret in shown or secret.encode() in stored for secret in (token, password))


def test_the_last_pass_on_the_base_shows_what_changed_and_is_fetched_once(world, repo):
    passing = repo.start_run("build").succeed(output="-- The CUDA compiler identification is NVIDIA 10.2.89")
    pulls = [repo.open_pull(), repo.open_pull()]
    for pull in pulls:
        pull.start_run("build").fail("build", CUSPARSE)
        (change,) = world.jobs(pull)["build"]["changes"]
        assert (change["name"], change["before"][:4], change["after"][:4]) == ("cuda", "10.2", "12.4")
        assert "Changed since it last passed" in world.comment(pull)
    assert len(world.requests("GET", f"/blobs/{passing.job('build').id}")) == 1


def test_a_job_that_is_only_carried_into_a_new_attempt_has_not_run_again(world, pull):
    run = pull.start_run("test", "docs").fail("test", failing_test()).fail("docs", CONDA)
    run.rerun("docs").succeed()
    assert (world.verdict(pull, "test"), world.verdict(pull, "docs")) == ("legit tentative", "flaky confirmed")


def test_a_namesakes_pass_is_not_a_rerun(world, pull):
    run = pull.start_run("test", "test").fail("test", CONDA).succeed()
    run.rerun("test", "test").fail("test", CONDA).succeed()
    world.settle()
    jobs = world.get(pull.repo, "pulls/1")["jobs"]
    assert [(job["standing"], job["passed_on_rerun"]) for job in jobs] == [("tentative", False)] * 2


def test_a_pass_in_a_newer_run_is_on_other_code_and_confirms_nothing(world, repo, pull):
    pull.start_run("test").fail("test", CONDA)
    repo.push()
    pull.start_run("test").succeed()
    assert world.verdict(pull) == "flaky tentative"
    assert "All green" in world.comment(pull)


def test_a_real_failure_is_not_forgotten_when_its_rerun_dies_earlier_of_a_flake(world, pull):
    pull.start_run("test").fail("test", failing_test()).rerun("test").fail("test", CONDA)
    assert world.verdict(pull) == "legit tentative"


def test_a_commit_that_heads_two_pull_requests_gets_a_comment_on_each(world, repo, pull):
    repo.push("release")
    other = repo.open_pull(base="release")
    other.state.head = pull.state.head
    other.tell("synchronize")
    pull.start_run("build").fail("build", COMPILE_ERROR)
    assert "1 legit" in world.comment(pull) and "1 legit" in world.comment(other)


def test_a_repositorys_own_rules_apply_and_a_bad_file_leaves_them_in_force(world, repo):
    repo.configure(
        '[[rule]]\nid = "ours/licence"\ntitle = "The licence server is down"\nverdict = "infra"\nkind = "setup"\n'
        'pattern = "no licence for solver"\nremedy = "Restart it."\nmatch = ["no licence for solver"]\n'
    )
    for is_faulty in (False, True):
        pull = repo.open_pull()
        pull.start_run("test").fail("test", "no licence for solver")
        assert world.verdict(pull) == "infra tentative"
        assert ("chek: no such option" in world.comment(pull)) == is_faulty
        repo.configure('chek = "gate"')


def test_a_run_that_fails_although_no_job_does_is_a_failure(world, pull):
    run = pull.start_run("matrix").fail("matrix", CONDA).rerun("matrix").succeed()
    world.hub.outbox.pop()
    run.set_status("completed", "failure")
    assert world.verdict(pull, "CI").split()[0] in ("unknown", "legit")
    assert "All green" not in world.comment(pull)


def test_a_real_failure_stands_until_a_newer_run_has_a_result_and_is_not_excused_by_it(world, pull):
    pull.start_run("docs", workflow="Docs").fail("docs", CONDA)
    pull.start_run("build").fail("build", COMPILE_ERROR)
    newer = pull.start_run("build")
    assert "1 legit" in world.comment(pull)
    newer.fail("build", CONDA)
    assert "your fault" not in world.comment(pull)


def test_a_workflow_cancelled_before_it_had_jobs_is_not_green(world, pull):
    pull.start_run("lint").fail("lint", COMPILE_ERROR)
    world.settle()
    pull.push().start_run("lint").succeed()
    pull.start_run(workflow="Tests").set_status("completed", "cancelled")
    assert "No job failed ·" in world.comment(pull)


def test_a_cancellation_that_cannot_be_explained_may_be_a_time_out(world, repo, pull):
    world.github.misbehave("GET", "/annotations$", status=403, times=100)
    pull.start_run("test").cancel("test", TIME_OUT)
    with_a_sibling = repo.open_pull()
    with_a_sibling.start_run("gcc", "clang").fail("gcc", COMPILE_ERROR).cancel("clang")
    assert (world.verdict(pull), list(world.jobs(with_a_sibling))) == ("unknown tentative", ["gcc"])


def test_a_matrix_that_one_failure_cancelled_costs_few_requests_and_hides_no_time_out(world, pull):
    names = [f"job{number}" for number in range(40)]
    run = pull.start_run("first", *names, "hung")
    run.start("hung")
    run.fail("first", COMPILE_ERROR)
    for name in names:
        run.cancel(name)
    run.cancel("hung", TIME_OUT)
    assert set(world.jobs(pull)) == {"first", "hung"}
    assert len(world.requests("GET", "/annotations$")) == 6
