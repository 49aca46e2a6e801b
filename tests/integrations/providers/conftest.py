import pytest

from tests.integrations.providers.systems import on_each_database, shared_world, world  # noqa: F401


@pytest.fixture
def pull(repo):
    return repo.open_pull()
