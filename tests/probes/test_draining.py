"""A sick machine loses its labels, and gets them back whatever happens."""

import pytest

from app.cli.demo.github import probe_routes
from app.cli.demo.github.routing import ROUTES
from app.cli.demo.github.state import Machine
from app.cli.demo.samples import sample_log
from app.probes.runners import revoke_runner
from app.probes.tables import Drain
from tests.integrations.github.openapi import exchange_faults
from tests.logs import COMPILE_ERROR
from tests.probes.conftest import ScriptedRunner
from tests.web.browsing import PUBLIC_URL, signed_in
from tests.worker.servers import recording_server

NO_DEVICE = sample_log("no_device")


@pytest.fixture
def repo(world):
    return world.repository(config="[probes.drain]")


def pool(world, owner, size=4):
    machines = [Machine(f"gpu-0{number}", owner, ["h100", f"gpu-0{number}"]) for number in range(1, size + 1)]
    world.hub.machines = {world.hub.next_id(): machine for machine in machines}
    return machines


def fall_sick(world, repo, runner):
    pull = repo.open_pull()
    run = pull.start_run("cuda").fail("cuda", NO_DEVICE, runner=runner.name)
    assert runner.answer()["probe"] == "health"
    world.settle()
    return run


def recover(world, runner):
    world.wait(minutes=11)
    runner.register().answer("not_reproduced")
    world.settle()


def test_a_sick_machine_is_drained_its_job_rerun_and_its_labels_restored(make_world):
    with recording_server() as slack:
        world = make_world(alert_webhook_url=slack.url, public_url=PUBLIC_URL)
        world.hub.app.permissions["administration"] = "write"
        repo = world.repository(config="[probes.drain]")
        runner, machine = ScriptedRunner(world, repo).register(), pool(world, repo.state.full_name)[0]
        world.start_schedule()
        real = repo.open_pull().start_run("cuda").fail("cuda", COMPILE_ERROR, runner="gpu-01")
        eaten = fall_sick(world, repo, runner)
        assert (machine.labels, eaten.run.attempt, real.run.attempt) == ([], 2, 1)
        assert "gpu-01 was drained" in signed_in(world, "maintainer").read(f"/repos/{repo.state.full_name}/runners")
        machine.labels.append("added-meanwhile")
        recover(world, runner)
        world.wait(minutes=2)
    assert (machine.labels, world.rows(Drain)) == (["added-meanwhile", "h100", "gpu-01"], [])
    told = "\n".join(body["text"] for _, body in slack.received)
    assert "it lost the labels h100, gpu-01" in told and "has its labels back" in told


def test_the_requests_follow_githubs_description(world, repo, runner):
    for owner in ("example", repo.state.full_name):
        machine = pool(world, owner)[0]
        fall_sick(world, repo, runner)
        assert machine.labels == []
        recover(world, runner)
        world.wait(minutes=1)
    exchanges = (
        world.requests("GET", "/runners") + world.requests("POST", "/runners") + world.requests("DELETE", "/runners")
    )
    routes = {(r.method, r.template) for r in ROUTES if r.handler in (probe_routes.runners, probe_routes.change_labels)}
    assert routes == {(exchange.method, exchange.template) for exchange in exchanges}
    assert not exchange_faults(exchanges)


@pytest.mark.parametrize("config", ["", "shadow = true\n[probes.drain]"])
def test_it_is_opt_in(world, make_runner, config):
    repo = world.repository(config=config)
    machine = pool(world, repo.state.full_name)[0]
    run = fall_sick(world, repo, make_runner(repo))
    assert (machine.labels, run.run.attempt) == (["h100", "gpu-01"], 1)


@pytest.mark.parametrize(("size", "offline"), [(1, 0), (3, 0), (4, 1)])
def test_too_small_a_pool_is_left_alone(world, repo, runner, size, offline):
    machines = pool(world, repo.state.full_name, size)
    machines[-1].status = "offline" if offline else "online"
    run = fall_sick(world, repo, runner)
    assert (machines[0].labels, run.run.attempt) == (["h100", "gpu-01"], 1)
    assert "over 25%" in world.rows(Drain)[0].obstacle


def test_repositories_share_an_organisations_pool_and_the_next_machine_waits_its_turn(world, repo, runner, make_runner):
    first, second, *_ = pool(world, "example", 7)
    other = world.repository(config="[probes.drain]")
    fall_sick(world, repo, runner)
    fall_sick(world, other, make_runner(other, name="gpu-02"))
    assert (first.labels, second.labels) == ([], ["h100", "gpu-02"])
    recover(world, runner)
    world.wait(minutes=2)
    assert (first.labels, second.labels) == (["h100", "gpu-01"], [])


@pytest.mark.parametrize("ending", ["recovery", "revocation", "option"])
def test_the_labels_survive_lost_replies_and_come_back_however_it_ends(world, repo, runner, ending):
    machine = pool(world, repo.state.full_name)[0]
    world.github.misbehave("DELETE", "/labels$", status=502, takes_effect=True, times=3)
    fall_sick(world, repo, runner)
    assert (machine.labels, world.rows(Drain)[0].drained_at) == ([], None)
    world.github.misbehave("POST", "/labels$", status=404)
    if ending == "recovery":
        recover(world, runner)
    elif ending == "revocation":
        revoke_runner(world.services, runner.name)
    else:
        repo.configure("")
    world.wait(minutes=10)
    assert (machine.labels, world.rows(Drain)) == (["h100", "gpu-01"], [])


def test_a_missing_permission_is_named(make_world):
    world = make_world()
    repo = world.repository(config="[probes.drain]")
    pool(world, repo.state.full_name)
    fall_sick(world, repo, ScriptedRunner(world, repo).register())
    assert "Resource not accessible by integration" in world.rows(Drain)[0].obstacle
