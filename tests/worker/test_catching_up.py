"""What the service learns when webhooks are lost, or never come at all."""

import pytest

from app.cli.demo.github import polling_routes
from app.cli.demo.github.hub import Delivery as Webhook
from app.cli.demo.github.routing import ROUTES
from app.worker.tables import Delivery
from tests.integrations.github.openapi import exchange_faults
from tests.logs import COMPILE_ERROR, CONDA, failing_test
from tests.world import ADMIN


def without_webhooks(world):
    world.deliver = lambda: world.take_webhooks() and None
    world.start_schedule()
    return world


def is_served(world, repo):
    world.settle()
    return world.client.get(f"/api/v1/repos/{repo.state.full_name}/rules", headers=ADMIN).status_code == 200


def test_deliveries_missed_while_the_service_was_down_are_fetched_from_the_apps_log(world, repo):
    pull = repo.open_pull()
    run = pull.start_run("docs").fail("docs", CONDA)
    world.start_schedule()
    world.settle()
    repo.press(repo.checks(pull.sha)[0], "rerun_flaky", "maintainer")
    (missed,) = world.take_webhooks()
    world.clock.sleep(3 * 3600)
    world.settle()
    assert run.run.attempt == 2
    assert [delivery.guid for delivery in world.rows(Delivery)].count(missed.guid) == 1
    assert len(world.requests("GET", "/app/hook/deliveries/")) == 1


def test_with_a_token_no_comment_stays_pending_after_ci_has_ended(make_world):
    world = make_world(app=False)
    world.start_schedule()
    pull = world.repository().open_pull()
    run = pull.start_run("docs", "build").fail("docs", CONDA)
    assert "1 job still running" in world.comment(pull)
    run.fail("build", COMPILE_ERROR)
    world.take_webhooks()
    world.wait(minutes=6)
    assert "1 legit · 1 flaky\n" in world.comment(pull)


def test_installing_backfills_the_base_and_open_pull_requests_without_commenting(world):
    repo = world.repository(config="[reruns]\nautomatic = true")
    repo.start_run("test").fail("test", failing_test())
    pull = repo.open_pull()
    run = pull.start_run("test", "docs").fail("test", failing_test()).fail("docs", CONDA)
    world.take_webhooks()
    world.clock.sleep(3600)
    world.deliver(Webhook("installed", "installation", {"action": "created"}))
    assert world.verdict(pull, "test") == "upstream confirmed"
    assert [e.path for e in world.github.exchanges if e.method != "GET" and "/repos/" in e.path] == []

    run.rerun("docs").succeed()
    assert "1 upstream · 1 flaky" in world.comment(pull)


@pytest.mark.parametrize(
    "settings", [{"app": False, "repositories": "example/solver-0"}, {"app": False, "allowed_owners": "example"}]
)
def test_polling_needs_no_webhook_at_all(make_world, settings):
    world = make_world(poll=True, webhook_secret=None, **settings)
    repo = world.repository()
    assert world.settings.missing() == []
    without_webhooks(world).settle()
    pull = repo.open_pull(fork=True)
    run = pull.start_run("docs", "build")
    world.wait(seconds=35)
    run.fail("docs", CONDA)
    world.wait(seconds=35)
    assert "1 flaky · 1 still running" in world.comment(pull)

    pull.comment("contributor", "/ci rerun")
    run.fail("build", COMPILE_ERROR)
    world.wait(seconds=35)
    run.succeed()
    world.wait(seconds=35)
    assert world.verdict(pull, "docs") == "flaky confirmed"

    pull.label("maintainer", "AT: RETEST")
    world.wait(seconds=35)
    assert (run.run.attempt, pull.state.labels) == (3, [])


def test_an_uninstalled_repository_is_not_served_until_it_returns(world, repo):
    repo.open_pull()
    assert is_served(world, repo)
    for is_installed in (False, True):
        world.hub.app.is_installed = is_installed
        world.deliver(Webhook(str(is_installed), "installation_repositories", {}))
        assert is_served(world, repo) == is_installed


@pytest.mark.parametrize(("new_name", "served"), [("example/renamed", True), ("stranger/solver", False)])
@pytest.mark.parametrize("is_announced", [True, False])
def test_a_rename_is_followed_and_a_transfer_to_another_owner_ends_the_service(
    world, repo, new_name, served, is_announced
):
    pull, old_name = repo.open_pull(), repo.state.full_name
    world.start_schedule()
    world.settle()
    repo.state.former_names.append(old_name)
    repo.state.full_name = new_name
    if is_announced:
        pull.tell("edited")
    world.wait(minutes=0 if is_announced else 11)
    assert is_served(world, repo) == served
    assert world.client.get(f"/api/v1/repos/{old_name}/rules", headers=ADMIN).status_code == 404


def test_the_routes_for_catching_up_follow_githubs_description(make_world):
    exchanges = []
    for settings in ({}, {"app": False, "allowed_owners": "example"}):
        world = make_world(poll=True, **settings)
        pull = world.repository().open_pull()
        without_webhooks(world).settle()
        pull.label("maintainer", "AT: RETEST").comment("maintainer", "/ci help")
        world.wait(seconds=35)
        exchanges += world.github.exchanges
    routes = {(route.method, route.template) for route in ROUTES if route.handler.__module__ == polling_routes.__name__}
    assert routes - {(e.method, e.template) for e in exchanges if e.status == 200} == set()
    assert exchange_faults(exchanges) == []
