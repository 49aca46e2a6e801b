"""A world with every CI system's stand-in, and one more host that nobody should call."""

from contextlib import ExitStack, contextmanager

import pytest
import sqlalchemy as sa

from app.builds.tables import Repository
from app.cli.demo.circleci.server import CircleCIStandIn
from app.cli.demo.github.hub import AppSettings
from app.cli.demo.jenkins.server import JenkinsStandIn
from app.cli.demo.loopback import Loopback
from app.core.settings import Settings
from app.core.tables import OpenTask
from app.worker.tables import Delivery
from tests.integrations.providers.buildkite_stand_in import BuildkiteStandIn
from tests.integrations.providers.gitlab_stand_in import GitLabStandIn
from tests.world import InlineWorld


class WiderWorld(InlineWorld):
    @contextmanager
    def connected(self):
        """With new CI systems and nothing left of an earlier test, which is much faster than a new world."""
        with self.database.write() as session:
            for table in (OpenTask, Delivery, Repository):
                session.execute(sa.delete(table))
        for record in (self.hub.outbox, self.github.exchanges, self.github.faults):
            record.clear()
        self.hub.app, self.tasks_must_succeed, self._changes = AppSettings(), True, {}
        self.clock.sleep(3600)
        with ExitStack() as stack:
            self.jenkins = stack.enter_context(JenkinsStandIn(self.hub))
            self.circleci = stack.enter_context(CircleCIStandIn(self.hub))
            self.buildkite = stack.enter_context(BuildkiteStandIn(self.hub))
            self.gitlab = stack.enter_context(GitLabStandIn(self.hub))
            self.elsewhere = stack.enter_context(Loopback(self.hub))
            systems = (self.jenkins, self.circleci, self.buildkite, self.gitlab)
            self.change_settings(**{name: value for system in systems for name, value in system.settings.items()})
            yield self

    def change_settings(self, **settings):
        self._changes |= settings
        self.settings = self.services.settings = Settings(_env_file=None, **self.given | self._changes)


@pytest.fixture(scope="session")
def shared_world(tmp_path_factory):
    with WiderWorld(tmp_path_factory.mktemp("wider")) as world:
        yield world


@pytest.fixture
def world(shared_world):
    with shared_world.connected():
        yield shared_world


@pytest.fixture
def on_each_database(request, make_world, database_url):
    if database_url is None:
        return request.getfixturevalue("world")
    world = make_world(WiderWorld, database_url=database_url)
    return world.enter_context(world.connected())


def posts(system):
    return [call for call in system.calls if call.method != "GET"]
