import pytest

from tests.logs import COMPILE_ERROR, CONDA, LOST_RUNNER, NOTHING, failing_test

AUTOMATIC = "[reruns]\nautomatic = true\n"


def queued(run):
    return sorted(job.name for job in run.run.latest_jobs if job.status != "completed")


def mixed_failures(repo):
    pull = repo.open_pull()
    run = pull.start_run("docs", "build", "lint").fail("docs", CONDA).fail("build", COMPILE_ERROR).succeed()
    return pull, run


def conda_failure(repo, author="contributor", output=CONDA):
    pull = repo.open_pull(author)
    return pull, pull.start_run("docs").fail("docs", output)


@pytest.mark.parametrize(
    ("login", "command", "rerun", "reply"),
    [
        ("maintainer", "/ci rerun", ["docs"], None),
        ("maintainer", "Let me see.\r\n/CI  Rerun failed \r\n", ["build", "docs"], None),
        ("maintainer", "/ci rerun `CI / build`", ["build"], None),
        ("maintainer", "/ci rerun lint", [], "No job called `lint` is failing"),
        ("maintainer", "/ci return", [], "There is no command `return`"),
        ("maintainer", "> /ci rerun\n```\n/ci rerun\n```\nUse /ci rerun", [], None),
        ("contributor", "/ci rerun", ["docs"], None),
        ("contributor", "/ci rerun build", [], "it is legit, so rerunning it needs write access"),
        ("contributor", "/ci rerun failed", ["docs"], "carried out in part"),
        ("contributor", "/ci mark build flaky I am sure", [], "Marking a job needs write access"),
        ("stranger", "/ci help", [], "/ci mark JOB"),
        ("citriage[bot]", "/ci rerun", [], None),
    ],
)
def test_who_may_ask_for_what(world, repo, login, command, rerun, reply):
    pull, run = mixed_failures(repo)
    pull.comment(login, command)
    replies = world.replies(pull)
    assert queued(run) == rerun
    assert [reply in text for text in replies] == ([True] if reply else [])


def test_the_label_reruns_failed_jobs_and_is_removed(world, repo):
    pull, run = mixed_failures(repo)
    pull.label("maintainer", "bug").label("maintainer", "AT: RETEST")
    world.settle()
    assert (queued(run), pull.state.labels) == (["build", "docs"], ["bug"])


def test_a_right_that_was_taken_away_is_gone(world, repo):
    pull, run = mixed_failures(repo)
    pull.comment("maintainer", "/ci refresh")
    world.settle()
    repo.state.roles.clear()
    pull.comment("maintainer", "/ci rerun failed")
    assert "refused" in world.replies(pull)[0] and queued(run) == []


def test_a_stranger_cannot_make_us_flood_the_pull_request(world, repo):
    pull, _ = mixed_failures(repo)
    for _ in range(8):
        pull.comment("stranger", "/ci rerun")
    assert len(world.replies(pull)) == 5


def test_a_double_click_and_a_repeated_delivery_give_one_rerun(world, repo):
    pull, run = mixed_failures(repo)
    world.settle()
    for _ in range(2):
        repo.press(repo.checks(pull.sha)[0], "rerun_flaky", "maintainer")
    clicks = world.take_webhooks()
    world.deliver(*clicks)
    world.settle()
    run.fail("docs", CONDA)
    world.deliver(*clicks)
    world.wait(minutes=30)
    assert len(world.requests("POST", "/rerun")) == 1


@pytest.mark.parametrize("takes_effect", [True, False])
def test_an_unclear_answer_gives_one_rerun(world, repo, takes_effect):
    pull, run = mixed_failures(repo)
    world.github.misbehave("POST", "/rerun", status=0, takes_effect=takes_effect)
    pull.comment("maintainer", "/ci rerun")
    world.settle(1)
    run.succeed()
    world.wait(minutes=30)
    assert run.run.attempt == 2


def test_reruns_wait_for_the_run_and_for_each_other_and_the_comment_says_so(world, repo):
    pull = repo.open_pull()
    run = pull.start_run("a", "b", "build", "slow").fail("a", CONDA).fail("b", CONDA).fail("build", COMPILE_ERROR)
    pull.comment("maintainer", "/ci rerun")
    assert world.comment(pull).count("rerun queued") == 2
    for expected in (["a"], ["b"]):
        run.succeed()
        world.settle()
        assert queued(run) == expected
    assert [exchange.status for exchange in world.requests("POST", "/rerun")] == [201, 201]


def test_a_refused_rerun_shows_githubs_reason(world, repo):
    pull, _ = conda_failure(repo)
    world.github.misbehave("POST", "/rerun", status=403, message="This workflow run cannot be retried")
    pull.comment("maintainer", "/ci rerun")
    assert "cannot be retried" in world.comment(pull)
    assert world.verdict(pull) == "flaky tentative"


def test_a_queued_rerun_is_dropped_when_a_newer_commit_comes(world):
    pull = world.repository(config=AUTOMATIC).open_pull()
    run = pull.start_run("docs", "slow").fail("docs", CONDA)
    assert "rerun queued" in world.comment(pull)
    pull.push()
    world.take_webhooks()
    run.succeed()
    world.settle()
    assert world.requests("POST", "/rerun") == []


def test_a_late_command_does_not_apply_to_a_newer_commit(world, repo):
    pull, _ = mixed_failures(repo)
    world.settle()
    pull.comment("maintainer", "/ci mark build flaky The cache was stale")
    late = world.take_webhooks()
    pull.push().start_run("build").fail("build", COMPILE_ERROR)
    world.settle()
    world.deliver(*late)
    assert world.verdict(pull) == "legit tentative"
    assert "newer commit" in world.replies(pull)[0]


def test_a_mark_is_recorded_with_its_name_and_covers_that_commit_and_that_failure(world, repo):
    pull = repo.open_pull()
    name = "test (flaky suite, 2)"
    run = pull.start_run(name).fail(name, failing_test())
    pull.comment("maintainer", f"/ci mark {name} infra The GPU was flaky, says @someone")
    assert world.verdict(pull) == "infra confirmed"
    assert world.evidence(pull)["marked"] == "`maintainer` marked this job infra: The GPU was flaky, says @someone"
    run.rerun(name).fail(name, COMPILE_ERROR)
    assert world.verdict(pull).startswith("legit")
    pull.push().start_run(name).fail(name, failing_test())
    assert world.verdict(pull).startswith("legit")


def test_muting_one_pull_request_or_all_of_ones_own(world, repo):
    first, _ = conda_failure(repo)
    world.settle()
    first.comment("contributor", "/ci mute")
    assert "is muted" in world.comment(first)
    first.comment("contributor", "/ci unmute")
    assert "1 flaky" in world.comment(first)
    first.comment("contributor", "/ci mute all")
    world.settle()
    (second, _), (theirs, _) = conda_failure(repo), conda_failure(repo, "someone-else")
    assert "is muted" in world.comment(first) and "1 flaky" in world.comment(theirs)
    assert second.state.comments == []
    first.comment("contributor", "/ci unmute all")
    assert "1 flaky" in world.comment(second)


def test_refresh_finds_what_a_lost_webhook_said(world, repo):
    pull = repo.open_pull()
    run = pull.start_run("docs", "build", "slow").fail("docs", CONDA)
    world.settle()
    run.fail("build", COMPILE_ERROR)
    world.take_webhooks()
    pull.comment("contributor", "/ci refresh")
    assert "1 legit" in world.comment(pull)


def test_automatic_reruns_are_an_option_and_only_for_tentative_flakes(world, repo):
    _, by_default = conda_failure(repo)
    automatic = world.repository(config=AUTOMATIC)
    automatic.start_run("test").fail("test", failing_test())
    pull = automatic.open_pull()
    run = pull.start_run("docs", "build", "test", "gpu")
    run.fail("docs", CONDA).fail("build", COMPILE_ERROR).fail("test", failing_test())
    run.end("gpu", "failure", annotations=[LOST_RUNNER])
    world.settle()
    assert (queued(by_default), queued(run)) == ([], ["docs"])
    run.fail("docs", CONDA)
    assert (world.verdict(pull, "docs"), queued(run)) == ("infra confirmed", [])


def test_budgets_bind_automatic_reruns_and_authors_but_not_writers(world):
    repo = world.repository(config=f"{AUTOMATIC}per_job = 1\nper_day = 2")
    outputs = [CONDA.replace("scipy", name) for name in ("numpy", "cupy", "numba")]
    runs = []
    for output in outputs:
        runs.append(conda_failure(repo, output=output))
        world.settle()
    assert [queued(run) for _, run in runs] == [["docs"], ["docs"], []]
    pull, run = runs[0]
    run.fail("docs", outputs[1])
    pull.comment("contributor", "/ci rerun")
    assert "on this commit is used up" in world.replies(pull)[0] and queued(run) == []
    pull.comment("maintainer", "/ci rerun")
    world.settle()
    assert queued(run) == ["docs"]


def test_an_outage_holds_reruns_until_a_canary_passes(world):
    repo = world.repository(config=AUTOMATIC)
    failures = [conda_failure(repo, f"author-{number}") for number in range(5)]

    def rerunning():
        world.settle()
        return [run for _, run in failures if queued(run)]

    (canary,) = rerunning()
    assert all("There is an outage: 5 PRs" in world.comment(pull) for pull, _ in failures)
    canary.fail("docs", CONDA)
    assert rerunning() == []
    world.wait(minutes=11)
    (canary,) = rerunning()
    canary.succeed()
    assert len(rerunning()) == 4
    assert world.get(repo, "rules") == [{"rule": "conda/http-transient", "borne_out": 0, "refuted": 0, "excuses": True}]


def test_a_flakes_rerun_brings_what_it_cancelled_but_not_a_job_that_ran_out_of_time(world, repo):
    for why, expected in (
        ("The operation was canceled.", ["docs", "test"]),
        ("exceeded the maximum execution time", ["docs"]),
    ):
        pull = repo.open_pull()
        run = pull.start_run("docs", "test").fail("docs", CONDA).cancel("test", why)
        pull.comment("contributor", "/ci rerun")
        world.settle()
        assert queued(run) == expected


def test_a_rerun_that_keeps_getting_no_clear_answer_backs_off(world, repo):
    pull, _ = conda_failure(repo)
    world.github.misbehave("POST", "/rerun", times=1000)
    pull.comment("maintainer", "/ci rerun")
    world.wait(minutes=10)
    assert 3 < len(world.requests("POST", "/rerun")) < 10


def test_a_mark_on_an_unexplained_failure_does_not_cover_the_next_one(world, repo):
    pull, run = conda_failure(repo, output=NOTHING)
    pull.comment("maintainer", "/ci mark docs infra The disk was being swapped")
    assert world.verdict(pull) == "infra confirmed"
    run.rerun("docs").fail("docs", NOTHING)
    assert world.verdict(pull) == "unknown tentative"
