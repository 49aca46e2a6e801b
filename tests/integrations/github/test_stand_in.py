from dataclasses import replace

from app.builds.approvals import approving_writer
from app.builds.repositories import fetch_project
from app.cli.demo.github import actions_routes, repository_routes
from app.cli.demo.github.routing import ROUTES
from tests.integrations.github.openapi import exchange_faults, webhook_faults
from tests.logs import CONDA, CUSPARSE


def test_replies_requests_and_webhooks_follow_githubs_description(make_world):
    world, with_token = make_world(), make_world(app=False)
    repo = world.repository(config='check = "gate"')
    pull = repo.open_pull()
    run = pull.start_run("build", "docs", "lint").queue("deploy", status="waiting")
    run.fail("build", CUSPARSE).fail("docs", CONDA).cancel("lint").succeed()
    pull.start_run(workflow="Broken").set_status("completed", "startup_failure")
    pull.comment("maintainer", "/ci rerun docs")
    deliveries = list(world.hub.outbox)
    world.github.misbehave("POST", "/check-runs$", takes_effect=True)
    world.tasks_must_succeed = False
    world.settle()
    run.succeed()
    repo.press(repo.checks(pull.sha)[-1], "refresh", "maintainer")
    pull.label("maintainer", "AT: RETEST").review("maintainer")
    repo.open_pull().start_run("build")
    deliveries += world.hub.outbox
    world.settle()
    project = fetch_project(world.services, repo.state.full_name)
    assert approving_writer(project, pull.number, pull.sha) == "maintainer"
    project.api.delete_comment(world.own_comments(pull)[0].id)
    list(project.api.pulls())
    with_token.services.github.login()
    repo.enqueue(pull.push())
    pull.close()
    deliveries += world.hub.outbox

    exchanges = world.github.exchanges + with_token.github.exchanges
    modules = (actions_routes.__name__, repository_routes.__name__)
    routes = {(route.method, route.template) for route in ROUTES if route.handler.__module__ in modules}
    assert routes - {(e.method, e.template) for e in exchanges if e.status < 303} == set()
    faults = exchange_faults(exchanges) + webhook_faults(deliveries)
    assert not faults, "\n".join(faults)

    broken = replace(world.requests("GET", r"/pulls/1$")[0], body={"number": "1"})
    assert any("number" in fault for fault in exchange_faults([broken]))
