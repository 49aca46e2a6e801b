import pytest

from app.cli.demo.github import status_routes
from app.cli.demo.github.routing import ROUTES
from tests.bot.autotester.bench import AUTOMERGE, RETEST, Bench
from tests.integrations.github.openapi import exchange_faults, webhook_faults
from tests.logs import failing_test


@pytest.fixture
def bench(world):
    world.hub.app.permissions["contents"] = "write"
    return Bench(world, options="automerge = true")


def merges(world):
    return [exchange.request_body for exchange in world.requests("PUT", "/merge$")]


@pytest.mark.parametrize("is_unclear", [False, True])
def test_exactly_the_tested_and_approved_commit_is_merged_once(world, bench, is_unclear):
    pull = bench.open().review("reviewer").push()
    world.settle()
    bench.run()
    pull.label("maintainer", AUTOMERGE)
    assert "tested, but not approved" in world.comment(pull)
    if is_unclear:
        world.github.misbehave("PUT", "/merge$", takes_effect=True)
        world.tasks_must_succeed = False
    pull.review("reviewer")
    assert "It has been merged" in world.comment(pull)
    assert merges(world) == [{"sha": pull.sha, "merge_method": "merge"}]


@pytest.mark.parametrize(
    ("obstacle", "said"),
    [
        ("off", "It must be merged by hand**."),
        ("triager", "counts only if a writer sets it"),
        ("objection", "`maintainer` has asked for changes"),
        ("red", "`lint` has not passed"),
        ("running", "Other CI has not finished"),
        ("intermittent", "failed earlier on this commit, and nothing excuses that"),
        ("unheard push", "The jobs are running"),
    ],
)
def test_what_holds_a_merge(world, bench, obstacle, said):
    bench = Bench(world) if obstacle == "off" else bench
    pull = bench.open()
    if obstacle == "intermittent":
        bench.run(failing_test())
        pull.label("maintainer", RETEST)
    pull.review("reviewer").label("triager" if obstacle == "triager" else "maintainer", AUTOMERGE)
    if obstacle == "objection":
        pull.review("maintainer", "CHANGES_REQUESTED")
    elif obstacle == "red":
        pull.start_run("lint").fail("lint", failing_test())
    world.settle()
    if obstacle == "running":
        bench.repo.set_status(pull.sha, "gpu", "pending", world.elsewhere.origin)
    elif obstacle == "unheard push":
        pull.push()
    world.take_webhooks()
    bench.run()
    assert said in world.comment(pull)
    assert merges(world) == []


def test_a_refused_merge_is_reported_and_tried_again(world, bench):
    world.hub.app.permissions["contents"] = "read"
    pull = bench.open().review("reviewer").label("maintainer", AUTOMERGE)
    bench.run()
    assert "Resource not accessible" in world.comment(pull)
    world.hub.app.permissions["contents"] = "write"
    world.wait(minutes=6)
    assert pull.state.merged


def test_the_stand_ins_routes_and_webhooks_follow_githubs_description(world, bench):
    pull = bench.open().review("reviewer").label("maintainer", AUTOMERGE)
    world.circleci.start(pull, "lint").succeed()
    deliveries = list(world.hub.outbox)
    bench.run()
    exchanges = world.github.exchanges
    routes = {(route.method, route.template) for route in ROUTES if route.handler.__module__ == status_routes.__name__}
    assert routes <= {(exchange.method, exchange.template) for exchange in exchanges if exchange.status < 300}
    # The description marks this field nullable beside an `allOf`, which the validator does not honour.
    faults = [fault for fault in exchange_faults(exchanges) if ".archived_by: None" not in fault]
    assert faults + webhook_faults(deliveries) == []


def test_the_label_must_be_set_again_after_the_target_branch_changes(world, bench):
    bench.repo.state.branches["release"] = bench.repo.state.branches["main"]
    pull = bench.open("stranger").review("reviewer").label("maintainer", AUTOMERGE)
    world.settle()
    pull.state.base_branch = "release"
    pull.state.events.append({"event": "base_ref_changed", "actor": {"login": "stranger"}})
    pull.tell("edited")
    world.settle()
    bench.poll()
    bench.run()
    assert "after any change of the target branch" in world.comment(pull)
    assert merges(world) == []
    pull.state.labels.clear()
    pull.label("maintainer", AUTOMERGE)
    assert "It has been merged" in world.comment(pull)


def test_a_token_that_cannot_read_check_runs_merges_nothing(world, bench, monkeypatch):
    monkeypatch.setattr("app.integrations.github.client.GitHub.is_fine_grained", True)
    pull = bench.open().review("reviewer").label("maintainer", AUTOMERGE)
    bench.run()
    assert "cannot read check runs" in world.comment(pull) and merges(world) == []
