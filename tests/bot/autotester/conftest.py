from tests.integrations.providers.systems import on_each_database, shared_world, world  # noqa: F401
