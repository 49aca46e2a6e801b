"""GitHub allows 5,000 requests and 500 writes an hour."""

import pytest

from app.core.errors import RateLimited
from app.core.tasks import LANES, Task, Work
from app.integrations.github.ledger import Ledger
from app.integrations.github.limits import HOURLY_EDITS, HOURLY_WRITES, Allowance, background_work
from tests.logs import COMPILE_ERROR, CONDA, failing_test


def test_a_commit_of_300_jobs_with_15_failures_costs_100_requests_and_15_writes(world, repo):
    names = [f"job-{letter}{number}" for letter in "abc" for number in range(100)]
    repo.start_run(*names).succeed()
    # The dearest case: the base was never heard of, and the commit's jobs end one by one over an hour.
    world.take_webhooks()
    pull = repo.open_pull()
    run = pull.start_run(*names)

    def pass_two_minutes():
        # The start of a job costs no request, and 600 more deliveries would only slow the test.
        world.deliver(
            *[w for w in world.take_webhooks() if w.event != "workflow_job" or w.payload["action"] == "completed"]
        )
        world.wait(minutes=2)

    outputs = [CONDA, COMPILE_ERROR, *(failing_test(f"test_{number}") for number in range(13))]
    for index, output in enumerate(outputs):
        failing, *passing = names[index * 20 : index * 20 + 20]
        run.fail(failing, output)
        pass_two_minutes()
        run.succeed(*passing)
        pass_two_minutes()
        if index == 0:
            assert "1 flaky" in world.comment(pull)

    assert "14 legit · 1 flaky · 285 passed" in world.comment(pull)
    assert "285 passed" in world.check(repo, pull.sha)["output"]["summary"]
    # Signed links are not the API's. Replies of 304 are free, but are counted here.
    requests = [exchange for exchange in world.github.exchanges if not exchange.path.startswith("/blobs/")]
    writes = [exchange for exchange in requests if exchange.method != "GET" and "/repos/" in exchange.path]
    print(f"{len(requests)} requests, {len(writes)} writes")
    assert len(requests) <= 100 and len(writes) <= 15


def allowance_with(world, remaining):
    allowance = Allowance(world.clock)
    reset = int(world.clock.now().timestamp()) + 1200
    headers = {"x-ratelimit-limit": "5000", "x-ratelimit-remaining": str(remaining), "x-ratelimit-reset": str(reset)}
    for repository in ["example/busy"] * 9 + ["example/quiet"]:
        allowance.wait_for_turn("GET", repository)
    allowance.note_reply("GET", 200, headers, "")
    return allowance


def is_allowed(allowance, method="GET", repository="example/quiet", can_wait=False):
    try:
        with background_work(can_wait):
            allowance.wait_for_turn(method, repository)
    except RateLimited:
        return False
    return True


@pytest.mark.parametrize(
    ("remaining", "background", "busiest"), [(2000, True, True), (900, False, True), (400, False, False)]
)
def test_a_low_budget_goes_to_new_failures_and_quiet_repositories_until_it_resets(
    world, remaining, background, busiest
):
    allowance = allowance_with(world, remaining)
    assert is_allowed(allowance)
    assert is_allowed(allowance, can_wait=True) == background
    assert is_allowed(allowance, repository="example/busy") == busiest
    world.clock.sleep(1200)
    assert is_allowed(allowance, repository="example/busy", can_wait=True)


def test_all_processes_together_keep_to_the_hours_writes_and_save_the_last_for_new_comments(world):
    ledger = Ledger(world.database, "installation 1")
    another_process = Allowance(world.clock, ledger)
    ledger.note(world.clock.now(), HOURLY_EDITS, None)
    assert (is_allowed(another_process, "PATCH"), is_allowed(another_process, "POST")) == (False, True)
    ledger.note(world.clock.now(), HOURLY_WRITES - HOURLY_EDITS - 1, None)
    assert (is_allowed(another_process, "POST"), is_allowed(another_process, "GET")) == (False, True)
    world.clock.sleep(62 * 60)
    assert is_allowed(another_process, "PATCH")


def test_a_backlog_fills_only_its_own_repositorys_lanes():
    busy = {Task(Work.DIAGNOSE, 1, str(number)).lane for number in range(500)}
    assert len(busy) == LANES and Task(Work.DIAGNOSE, 2, "0").lane not in busy
    assert Task(Work.DIAGNOSE, 1, "jenkins/0").lane not in busy
