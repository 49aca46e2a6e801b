import pytest

from tests.explanations.model import model_server
from tests.integrations.providers.systems import shared_world, world  # noqa: F401


@pytest.fixture
def model():
    with model_server() as server:
        yield server
