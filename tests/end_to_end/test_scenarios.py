"""Ways to excuse a real failure, or to blame an innocent change, from the webhook to the comment, on both databases."""

import pytest

from tests.conftest import empty_database
from tests.logs import COMPILE_ERROR, CONDA, NOTHING, failing_test
from tests.world import InlineWorld

NOT_YOUR_FAULT = "None of these failures appear to be your fault"


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def world(request, tmp_path_factory):
    with (
        empty_database(request.param) as url,
        InlineWorld(tmp_path_factory.mktemp("world"), database_url=url, writes_per_minute=1000) as world,
    ):
        yield world


def land(repo, output=None, job="test", message="Tidy up"):
    """A commit on main whose job passes, or fails with this output."""
    commit = repo.push(message=message)
    run = repo.start_run(job)
    run.succeed() if output is None else run.fail(job, output)
    return commit


def propose(repo, output, job="test", **options):
    pull = repo.open_pull(**options)
    return pull, pull.start_run(job).fail(job, output)


def make_known_flake(repo, output):
    _, run = propose(repo, output, author="someone-else")
    run.rerun("test").succeed()


def assert_not_excused(world, pull, verdict):
    assert world.verdict(pull).startswith(verdict)
    assert all(NOT_YOUR_FAULT not in version for version in world.own_comments(pull)[0].versions)


def test_a_bare_exit_code_here_and_on_the_base_is_not_excused(world, repo):
    land(repo, NOTHING)
    pull, _ = propose(repo, NOTHING)
    assert_not_excused(world, pull, "unknown")


def test_a_missing_log_is_not_excused(world, repo):
    land(repo, failing_test())
    pull, _ = propose(repo, None)
    world.deliver()
    world.settle(1)
    assert_not_excused(world, pull, "unknown")
    assert "CI has no log for this job" in world.comment(pull)


def test_a_failed_merge_base_look_up_is_not_excused(world, repo):
    world.github.misbehave("GET", f"{repo.state.full_name}/compare/", status=404, times=1000)
    land(repo, failing_test())
    pull, _ = propose(repo, failing_test())
    assert_not_excused(world, pull, "legit")


def test_a_known_flake_does_not_hide_a_new_failure_in_the_same_job(world, repo):
    make_known_flake(repo, failing_test())
    only_the_flake, _ = propose(repo, failing_test())
    both, _ = propose(repo, failing_test() + failing_test("test_fill_in", "assert 7 == 0"))
    assert world.verdict(only_the_flake) == "flaky tentative"
    assert_not_excused(world, both, "legit")
    findings = world.jobs(both)["test"]["findings"]
    assert [(f["test"].rpartition("::")[2], f["verdict"]) for f in findings] == [
        ("test_fill_in", "legit"),
        ("test_bandwidth", "flaky"),
    ]


def test_a_known_flaky_test_with_a_different_error_is_not_excused(world, repo):
    make_known_flake(repo, failing_test())
    pull, _ = propose(repo, failing_test(message="ZeroDivisionError: division by zero"))
    assert_not_excused(world, pull, "legit")


def test_a_reverted_change_that_lands_again_is_legit(world, repo):
    land(repo)
    broken = land(repo, failing_test(), message="Reorder by degree")
    land(repo, message=f'Revert "Reorder by degree"\n\nThis reverts commit {broken.sha}.')
    from_the_tip, _ = propose(repo, failing_test())
    from_the_breakage, _ = propose(repo, failing_test(), start=broken)
    assert_not_excused(world, from_the_tip, "legit")
    assert_not_excused(world, from_the_breakage, "legit")
    assert "base_reverted" in world.evidence(from_the_tip)


def test_a_test_that_never_failed_elsewhere_and_passes_on_rerun_is_a_new_intermittent_failure(world, repo):
    land(repo)
    pull, run = propose(repo, failing_test())
    run.rerun("test").succeed()
    assert_not_excused(world, pull, "legit")
    assert world.jobs(pull)["test"]["new_intermittent"]
    assert "New intermittent failure" in world.comment(pull)


def test_the_base_excuses_only_the_same_error_but_in_any_shard(world, repo):
    first, second = "test (default, 1, 2)", "test (default, 2, 2)"
    repo.start_run(first, second).fail(first, failing_test()).succeed(second)
    another_error, _ = propose(repo, COMPILE_ERROR, job=first)
    another_shard, _ = propose(repo, failing_test(), job=second)
    assert_not_excused(world, another_error, "legit")
    assert world.verdict(another_shard) == "upstream confirmed"
    assert NOT_YOUR_FAULT in world.comment(another_shard)


def test_the_verdict_turns_upstream_when_the_base_finishes_later(world, repo):
    base_run = repo.start_run("test")
    pull, _ = propose(repo, failing_test())
    assert "1 legit" in world.comment(pull)
    base_run.fail("test", failing_test())
    assert "1 upstream" in world.comment(pull)
    assert [past["verdict"] for past in world.jobs(pull)["test"]["history"]] == ["legit", "upstream"]


def test_a_conda_error_goes_tentative_checking_confirmed(world, repo):
    pull, run = propose(repo, CONDA)
    assert "probably flaky" in world.comment(pull)
    command = pull.comment(pull.state.author, "/ci rerun")
    assert "being checked" in world.comment(pull)
    assert (run.run.attempt, command.reactions) == (2, ["+1"])
    run.succeed()
    assert "All green, after a rerun of 1 job" in world.comment(pull)
    assert world.verdict(pull) == "flaky confirmed"


def test_a_stranger_reruns_nothing(world, repo):
    repo.state.roles["triager"] = "triage"
    pull, run = propose(repo, CONDA)
    command = pull.comment("stranger", "/ci rerun")
    pull.label("triager", "AT: RETEST")
    replies = world.replies(pull)
    assert (run.run.attempt, command.reactions, pull.state.labels) == (1, ["confused"], [])
    assert ["write access" in reply for reply in replies] == [True, True]


def test_a_forks_branch_called_main_is_no_base_evidence(world, repo):
    tip = repo.state.branches["main"]
    impostor = repo.open_pull("stranger", fork=True, branch="main")
    impostor.state.head = tip
    for event in ("pull_request", "push"):
        impostor.start_run("test", event=event).fail("test", failing_test())
    pull, _ = propose(repo, failing_test())
    assert_not_excused(world, pull, "legit")


def test_the_gate_stays_shut_when_a_mistyped_host_kept_the_tests_from_running(world):
    repo = world.repository(config='check = "gate"')
    mistyped = CONDA.replace("conda.example.org", "conda.exmaple.org")
    pull = repo.open_pull()
    run = pull.start_run("test").fail("test", mistyped, skipped=["Run the tests"])
    run.rerun("test").fail("test", mistyped, skipped=["Run the tests"])
    assert world.verdict(pull) == "infra confirmed"
    assert world.check(repo, pull.sha)["conclusion"] == "failure"
    sent = [e.request_body for e in world.github.exchanges if f"{repo.state.full_name}/check-runs" in e.path]
    assert {body.get("conclusion") for body in sent if body} <= {"failure", None}
