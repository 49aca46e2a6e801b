import gc
import os
from contextlib import ExitStack, contextmanager
from uuid import uuid4

import pytest

pytest.register_assert_rewrite("tests.world")

POSTGRES_URL = os.environ.get("TEST_POSTGRES_URL")


def pytest_configure():
    # A developer's own settings must not reach the service under test, and nothing may leave loopback by a proxy.
    for name in [name for name in os.environ if name.startswith("CITRIAGE_")]:
        del os.environ[name]
    os.environ["no_proxy"] = "*"


def pytest_collection_finish():
    # As the service does: otherwise every full collection walks all that has been imported.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("TEST_NO_SKIPS") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"Only GPU tests may skip in CI: {report.longrepr}"
    return report


@contextmanager
def empty_database(kind):
    """Its URL, which is None for the default SQLite file."""
    if kind == "sqlite":
        yield None
        return
    if not POSTGRES_URL:
        pytest.skip("no PostgreSQL: set TEST_POSTGRES_URL to a server where tests may create databases")
    import psycopg

    name = f"citriage_{uuid4().hex}"
    with psycopg.connect(POSTGRES_URL, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    yield f"{POSTGRES_URL.rpartition('/')[0]}/{name}"
    with psycopg.connect(POSTGRES_URL, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    with empty_database(request.param) as url:
        yield url


@pytest.fixture
def make_world(tmp_path):
    # Imported here, so that the probes' tests run on a GPU machine that lacks the service's packages.
    from tests.world import InlineWorld

    with ExitStack() as stack:
        yield lambda kind=InlineWorld, **options: stack.enter_context(kind(tmp_path / uuid4().hex[:8], **options))


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def repo(world):
    return world.repository()
