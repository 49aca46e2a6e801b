"""A runner that answers what the test tells it to, through the real routes. No result here was measured."""

from datetime import timedelta

import pytest

from app.builds.repositories import fetch_project
from app.core.columns import Table
from app.probes.runners import add_runner
from gpu_probes.models import PROBES, Capabilities, Environment, Gpu, Outcome, ProbeResult
from tests.world import InlineWorld

ROUTE = "/api/v1/runner"


class ScriptedRunner:
    def __init__(self, world, *repos, name="gpu-01", cuda="13.0", gpu="NVIDIA H100 80GB HBM3", replays=True):
        self.world, self.name = world, name
        names = tuple(repo.state.full_name for repo in repos)
        self.token = add_runner(world.services, name, [fetch_project(world.services, name) for name in names])
        self.environment = Environment((Gpu(gpu, "9.0", 81559),), cuda=cuda)
        self.capabilities = Capabilities(self.environment, PROBES, (name,), names if replays else ())

    def send(self, method, path="", **content):
        return self.world.client.request(
            method, ROUTE + path, headers={"Authorization": f"Bearer {self.token}"}, **content
        )

    def register(self):
        assert self.send("PUT", json=self.capabilities.to_json()).status_code == 200
        return self

    def lease(self):
        self.world.settle()
        response = self.send("POST", "/leases")
        assert response.status_code in (200, 204), response.text
        return response.json() if response.status_code == 200 else None

    def heartbeat(self, lease, **content):
        return self.send("POST", f"/leases/{lease['lease']}/heartbeat", **content).status_code

    def result(self, lease, outcome="reproduced", summary="`it` was seen", **fields):
        fields = {"environment": self.environment, **fields}
        return ProbeResult(lease["request"]["probe"], Outcome(outcome), summary, **fields).to_json()

    def deliver(self, lease, *arguments, **fields):
        result = self.result(lease, *arguments, **fields)
        return self.send("PUT", f"/leases/{lease['lease']}/result", json=result).status_code

    def answer(self, *arguments, **fields):
        """Take the next probe, give it this result, and return what was asked."""
        lease = self.lease()
        assert lease, "no probe is waiting"
        assert self.deliver(lease, *arguments, **fields) == 204
        return lease["request"]


@pytest.fixture(scope="module")
def shared_world(tmp_path_factory):
    with InlineWorld(tmp_path_factory.mktemp("probes"), app=False, allowed_owners="example") as world:
        yield world


@pytest.fixture
def world(shared_world):
    """Emptied rather than built anew, which would take as long as the test."""
    shared_world.take_webhooks()
    shared_world.github.faults.clear()
    shared_world.clock.time += timedelta(days=1)
    with shared_world.database.write() as session:
        for table in reversed(Table.metadata.sorted_tables):
            session.execute(table.delete())
    return shared_world


@pytest.fixture
def make_runner(world):
    return lambda *repos, **options: ScriptedRunner(world, *repos, **options).register()


@pytest.fixture
def runner(make_runner, repo):
    return make_runner(repo)


@pytest.fixture
def propose(repo):
    """Opens a PR whose job fails with this output. Returns it and its run."""

    def propose(output, machine=None, where=repo, job="cuda", **options):
        pull = where.open_pull(**options)
        return pull, pull.start_run(job).fail(job, output, runner=machine)

    return propose
