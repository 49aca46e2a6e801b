"""`passed` and `excused` give exit status 0, so each needs all of its evidence."""

import pytest

from tests.logs import COMPILE_ERROR, CONDA, NOTHING, failing_test
from tests.world import ADMIN


@pytest.fixture
def pull(repo):
    return repo.open_pull()


@pytest.fixture
def brief(world, pull):
    return lambda include="nothing": world.get(pull.repo, f"pulls/{pull.number}/brief?include={include}")


@pytest.fixture
def outcome(world, brief):
    def settled():
        world.settle()
        return brief()["outcome"]

    return settled


@pytest.fixture
def broken_base(repo, pull):
    repo.start_run("test").fail("test", failing_test())
    return pull.start_run("test", "docs").fail("test", failing_test())


def test_passed_needs_every_job(pull, outcome):
    assert outcome() == "pending"
    run = pull.start_run("build", "test").succeed("build")
    assert outcome() == "pending"
    run.succeed()
    assert outcome() == "passed"


@pytest.mark.parametrize("log", [COMPILE_ERROR, NOTHING])
def test_an_unexcused_failure_need_not_wait_for_the_rest(pull, outcome, log):
    pull.start_run("build", "test").fail("build", log)
    assert outcome() == "yours"


def test_excused_waits_for_the_rest(broken_base, outcome):
    assert outcome() == "pending"
    broken_base.succeed()
    assert outcome() == "excused"


def test_a_flake_waits_for_its_rerun(pull, outcome):
    pull.repo.configure("[reruns]\nautomatic = true")
    run = pull.start_run("docs").fail("docs", CONDA)
    assert outcome() == "pending"
    run.succeed()
    assert outcome() == "passed"


def test_a_new_intermittent_failure_is_the_authors(pull, outcome):
    pull.start_run("test").fail("test", failing_test()).rerun("test").succeed()
    assert outcome() == "yours"


def test_cancelled_jobs_tested_nothing(broken_base, outcome):
    broken_base.cancel("docs")
    assert outcome() == "untested"


def test_a_stale_excuse_is_not_shown_as_one(broken_base, outcome, brief, monkeypatch):
    broken_base.succeed()
    assert outcome() == "excused"
    monkeypatch.setattr("app.triage.stored_verdicts._source_digest", lambda: "another release")
    answer = brief("jobs")
    (cause,), (job,) = answer["causes"], answer["untrusted_jobs"]
    assert (answer["outcome"], cause["verdict"], cause["stale"], job["verdict"]) == (
        "pending",
        "unknown",
        True,
        "unknown",
    )
    assert "upstream" not in str(brief()) and "Nothing for you" not in str(brief("comment"))


def test_a_failure_with_no_verdict_yet_is_pending(world, broken_base, outcome, brief):
    outcome()
    broken_base.fail("docs", COMPILE_ERROR)
    world.deliver()
    assert brief()["outcome"] == "pending"
    assert outcome() == "yours"


def test_lost_webhooks_do_not_make_a_commit_pass(world, pull, outcome, brief):
    pull.start_run("build").succeed()
    world.settle()
    pull.start_run("lint", workflow="Lint").fail("lint", COMPILE_ERROR)
    world.take_webhooks()
    assert brief()["outcome"] == "pending"
    assert outcome() == "yours"


def test_an_unannounced_push_does_not_pass_with_the_old_commit(world, pull, outcome, brief):
    pull.start_run("build").succeed()
    assert outcome() == "passed"
    pull.push()
    assert (brief()["outcome"], brief()["commit"]) == ("pending", pull.sha)


def test_nothing_passes_while_github_cannot_be_asked(world, pull, outcome):
    pull.start_run("build").succeed()
    assert outcome() == "passed"
    world.github.misbehave("GET", "/pulls/1$", times=100)
    assert world.client.get("/api/v1/repos/example/solver-0/pulls/1/brief", headers=ADMIN).status_code == 503
