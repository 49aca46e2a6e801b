"""Evidence from the base branch, other pull requests, the diff and reruns, from webhook to verdict."""

import random

import pytest

from tests.logs import COMPILE_ERROR, CONDA, LOST_RUNNER, failing_test

FAILS = failing_test()


def history(repo, outcomes, output=FAILS, job="test", branch="main", **options):
    """A commit for each letter: its job Passed, Failed, is still Running, or did not run (-)."""
    commits = []
    for outcome in outcomes:
        commits.append(repo.push(branch))
        run = repo.start_run("other" if outcome == "-" else job, branch=branch, **options)
        if outcome == "F":
            run.fail(job, output)
        elif outcome != "R":
            run.succeed()
    return commits


def propose(repo, output=FAILS, job="test", runner=None, **options):
    pull = repo.open_pull(**options)
    return pull, pull.start_run(job).fail(job, output, runner=runner)


@pytest.mark.parametrize(
    ("outcomes", "verdict", "evidence"),
    [
        ("PF", "upstream confirmed", {"base_broken_here", "base_not_fixed"}),
        ("PFFR", "upstream tentative", {"base_broken", "base_not_fixed"}),
        ("P", "legit tentative", {"base_passed"}),
        ("PFP", "legit tentative", {"base_passed"}),
        ("--", "legit tentative", set()),
        ("FPFP", "flaky tentative", {"base_flaky"}),
        ("FPPF", "flaky tentative", {"base_flaky"}),
        ("FPFPFFF", "upstream confirmed", {"base_broken", "base_not_fixed"}),
        ("FFFPFFFP", "legit tentative", {"base_passed"}),
    ],
)
def test_the_base_branchs_story(world, repo, outcomes, verdict, evidence):
    history(repo, outcomes)
    world.settle()
    pull, _ = propose(repo)
    assert (world.verdict(pull), set(world.evidence(pull))) == (verdict, evidence)


def test_a_base_job_that_an_outage_stopped_neither_ends_nor_confirms_a_breakage(world, repo):
    history(repo, "PF")
    history(repo, "F", CONDA)
    assert world.verdict(propose(repo)[0]) == "upstream tentative"


def test_a_compile_error_that_came_and_went_twice_is_no_flake(world, repo):
    history(repo, "FPFP", COMPILE_ERROR)
    assert world.verdict(propose(repo, COMPILE_ERROR)[0]) == "legit tentative"


def test_the_base_is_fetched_when_the_service_was_not_there_and_the_first_comment_waits_for_it(world, repo):
    _, first_bad, _ = history(repo, "PFF")
    world.take_webhooks()
    pull, _ = propose(repo)
    assert f"has since `{first_bad.sha[:7]}`" in world.evidence(pull)["base_broken"]
    assert "1 upstream" in world.own_comments(pull)[0].versions[0]


def test_a_fix_on_the_base_is_announced_with_the_rebase_command(world, repo):
    history(repo, "PF")
    pull, run = propose(repo)
    world.settle()
    (fix,) = history(repo, "P")
    assert f"fixed on `main` as of `{fix.sha[:7]}`" in world.comment(pull)
    assert "git rebase origin/main" in world.comment(pull)
    run.rerun("test").fail("test", FAILS)
    assert world.verdict(pull) == "upstream confirmed"


@pytest.mark.parametrize(
    ("before_the_run", "after_it", "verdict"), [("PF", "", "upstream"), ("P", "F", "legit"), ("FP", "", "legit")]
)
def test_what_counts_is_the_base_that_the_tested_merge_included(world, repo, before_the_run, after_it, verdict):
    merge_base, *_ = history(repo, before_the_run)
    pull, _ = propose(repo, start=merge_base)
    history(repo, after_it)
    assert world.verdict(pull).split()[0] == verdict


def test_a_log_cannot_claim_a_base_that_came_later(world, repo):
    (good,) = history(repo, "P")
    pull, run = propose(repo)
    (broken,) = history(repo, "F")
    run.job("test").log = run.job("test").log.replace(good.sha.encode(), broken.sha.encode())
    assert world.verdict(pull) == "legit tentative"


def test_a_revert_that_is_still_running_already_ends_the_excuse(world, repo):
    history(repo, "PF")
    repo.push(message='Revert "Tidy up"')
    repo.start_run("test")
    assert world.verdict(propose(repo)[0]) == "legit tentative"


def test_a_change_is_not_excused_by_its_own_earlier_landing(world, repo):
    repo.push(message="Speed up (#1)")
    repo.start_run("test").fail("test", FAILS)
    assert world.verdict(propose(repo)[0]) == "legit tentative"


def test_another_platforms_failure_does_not_excuse_a_job_that_passed_on_the_base(world, repo):
    repo.start_run("test (cuda 11)", "test (cuda 12)").fail("test (cuda 11)", FAILS).succeed()
    assert world.verdict(propose(repo, job="test (cuda 12)")[0]) == "legit tentative"


@pytest.mark.parametrize("event", ["workflow_dispatch", "pull_request_target", "issue_comment"])
def test_only_push_and_schedule_runs_are_base_evidence(world, repo, event):
    history(repo, "F", event=event)
    assert world.verdict(propose(repo)[0]) == "legit tentative"


def test_another_error_on_the_base_may_only_hide_a_breakage(world, repo):
    history(repo, "PF")
    history(repo, "F", COMPILE_ERROR)
    pull, _ = propose(repo)
    assert world.verdict(pull) == "legit tentative"
    history(repo, "F")
    assert world.verdict(pull) == "upstream tentative"


def test_a_base_job_that_skipped_the_failing_step_has_no_result(world, repo):
    history(repo, "PF")
    repo.start_run("test", commit=repo.push()).fail("test", COMPILE_ERROR, step="Build", skipped=["Test"])
    pull = repo.open_pull()
    pull.start_run("test").fail("test", FAILS, step="Test")
    assert world.verdict(pull) == "upstream tentative"


def test_another_pull_request_on_the_same_commit_stands_in_for_a_base_without_a_result(world, repo):
    history(repo, "PF")
    history(repo, "F", COMPILE_ERROR)
    pull, _ = propose(repo)
    assert world.verdict(pull) == "legit tentative"
    propose(repo, author="someone-else")
    assert (world.verdict(pull), set(world.evidence(pull))) == ("upstream tentative", {"same_base", "base_seen"})


def test_a_stack_follows_its_bases_down(world, repo):
    history(repo, "PF")
    lower = repo.open_pull()
    middle = repo.open_pull(base=lower.state.branch)
    history(repo, "P")
    pull, _ = propose(repo, base=middle.state.branch)
    assert world.verdict(pull) == "upstream confirmed"
    assert "fixed on `main`" in world.evidence(pull)["base_fixed"]


def test_a_mapped_nightly_job_stands_for_the_pull_requests(world):
    repo = world.repository(config='[base_jobs]\n"quick test" = "full test"')
    history(repo, "P", job="full test", event="schedule", workflow="Nightly")
    world.take_webhooks()
    pull, _ = propose(repo, job="quick test")
    assert set(world.evidence(pull)) == {"base_passed"}
    history(repo, "F-", job="full test", event="schedule", workflow="Nightly")
    assert world.verdict(propose(repo, job="quick test")[0]) == "upstream tentative"


@pytest.mark.parametrize(
    ("other", "passes", "verdict"),
    [
        ({"author": "someone-else"}, True, "flaky"),
        ({"author": "someone-else"}, False, "legit"),
        ({"author": "contributor"}, True, "legit"),
        ({"author": "newcomer", "association": "FIRST_TIME_CONTRIBUTOR"}, True, "legit"),
        ({"author": "someone-else", "base": "change-1"}, True, "legit"),
    ],
)
def test_only_an_unrelated_trusted_pull_request_that_passed_on_rerun_excuses(world, repo, other, passes, verdict):
    pull, _ = propose(repo)
    world.settle()
    _, run = propose(repo, **other)
    if passes:
        run.rerun("test").succeed()
    assert f"1 {verdict}" in world.comment(pull)


def test_evidence_is_neither_old_nor_from_another_repository(world, repo):
    propose(repo, author="someone-else")[1].rerun("test").succeed()
    assert world.verdict(propose(world.repository())[0]) == "legit tentative"
    world.wait(days=15)
    assert world.verdict(propose(repo)[0]) == "legit tentative"


def test_a_known_flake_is_confirmed_by_a_pass_and_withdrawn_by_a_repeat(world, repo):
    propose(repo, author="someone-else")[1].rerun("test").succeed()
    (lucky, lucky_run), (unlucky, unlucky_run) = propose(repo), propose(repo)
    lucky_run.rerun("test").succeed()
    unlucky_run.rerun("test").fail("test", FAILS)
    assert (world.verdict(lucky), world.verdict(unlucky)) == ("flaky confirmed", "legit confirmed")


@pytest.mark.parametrize(
    ("output", "files", "verdict"),
    [
        (FAILS, {"tests/test_ordering.py": "+x"}, "legit"),
        (CONDA, {"environment.yml": "+scipy"}, "legit"),
        (CONDA, {".github/workflows/ci.yml": "+x"}, "legit"),
        (CONDA, {"tools/fetch.py": "+URL = 'https://conda.example.org/linux-64'"}, "legit"),
        (CONDA, {".github/workflows/release.yml": "+x", "tests/test_ordering.py": "+x"}, "flaky"),
        (CONDA, {f"data/{number}.txt": "+x" for number in range(3001)}, "unknown"),
    ],
    ids=["test", "dependencies", "workflow", "host", "unrelated", "too large"],
)
def test_the_diff_can_take_an_excuse_away(world, repo, output, files, verdict):
    propose(repo, output, author="someone-else")[1].rerun("test").succeed()
    assert world.verdict(propose(repo, output, files=files)[0]) == f"{verdict} tentative"


def test_a_diff_that_cannot_be_read_excuses_nothing_until_it_can(world, repo):
    fault = world.github.misbehave("GET", "/files$", times=1000)
    pull, _ = propose(repo, CONDA)
    assert (world.verdict(pull), set(world.evidence(pull))) == ("unknown tentative", {"diff_unknown"})
    fault.times = 0
    world.wait(minutes=1)
    assert "1 flaky" in world.comment(pull)


def test_a_repeat_on_a_machine_that_fails_unrelated_pull_requests_proves_nothing(world, repo):
    history(repo, "FPFP")
    for author in ("one", "another"):
        propose(repo, COMPILE_ERROR, runner="gpu-03", author=author)
    pull, run = propose(repo, runner="gpu-01")
    run.rerun("test").fail("test", FAILS, runner="gpu-03")
    assert world.verdict(pull) == "flaky tentative"
    assert "`gpu-03`" in world.evidence(pull)["rerun_sick_machine"]


def test_a_job_that_loses_one_runner_after_another_is_not_excused(world, repo):
    pull = repo.open_pull()
    run = pull.start_run("test").end("test", "failure", annotations=[LOST_RUNNER], runner="gpu-01")
    run.rerun("test").end("test", "failure", annotations=[LOST_RUNNER], runner="gpu-02")
    assert world.verdict(pull) == "unknown tentative"


def test_a_rule_that_keeps_being_wrong_stops_excusing_in_that_repository(world, repo):
    for _ in range(3):
        pull, run = propose(repo, CONDA)
        assert world.verdict(pull) == "flaky tentative"
        run.rerun("test").fail("test", CONDA)
        world.wait(hours=1)
    pull, _ = propose(repo, CONDA)
    assert world.verdict(pull) == "unknown tentative"
    assert "only 0 of 3" in world.evidence(pull)["rule_distrusted"]
    assert world.get(repo, "rules") == [
        {"rule": "conda/http-transient", "borne_out": 0, "refuted": 3, "excuses": False}
    ]
    assert world.verdict(propose(world.repository(), CONDA)[0]) == "flaky tentative"


@pytest.mark.parametrize("seed", range(6))
def test_any_order_and_repetition_of_events_ends_in_the_same_verdicts(make_world, seed):
    world = make_world()
    repo = world.repository()
    history(repo, "PFF", COMPILE_ERROR, job="build")
    propose(repo, author="someone-else")[1].rerun("test").succeed()
    pull = repo.open_pull(fork=True)
    pull.start_run("test").fail("test", new := failing_test("test_fill_in"))
    run = pull.push().start_run("build", "test", "docs", "new", "repeat", "cancelled")
    run.fail("build", COMPILE_ERROR).fail("test", FAILS).fail("docs", CONDA).fail("new", new)
    run.fail("repeat", CONDA.replace("scipy", "numpy")).cancel("cancelled")
    run.rerun("docs", "new", "repeat").fail("repeat", CONDA.replace("scipy", "numpy")).succeed()

    chance, webhooks = random.Random(seed), world.take_webhooks()
    webhooks += chance.choices(webhooks, k=len(webhooks) // 2)
    chance.shuffle(webhooks)
    for webhook in webhooks:
        world.deliver(webhook)
        if chance.random() < 0.15:
            world.settle(chance.choice([0, 5]))

    assert {name: world.verdict(pull, name) for name in world.jobs(pull)} == {
        "new": "legit tentative",
        "build": "upstream confirmed",
        "repeat": "infra confirmed",
        "docs": "flaky confirmed",
        "test": "flaky tentative",
    }
    assert "1 legit · 1 upstream · 1 infra · 2 flaky · 1 cancelled" in world.comment(pull)


def test_a_job_that_checked_out_the_head_tested_the_merge_base(world, repo):
    broken, _ = history(repo, "FP")
    pull = repo.open_pull(start=broken)
    run = pull.start_run("test")
    run.run.merged_into = None
    run.fail("test", FAILS)
    assert (world.verdict(pull), "base_fixed" in world.evidence(pull)) == ("upstream confirmed", True)
