"""Against moto, a stand-in for S3."""

import pytest

from app.builds.finding_tables import StoredLog
from app.core.errors import UserError
from app.core.log_blocks import read_lines
from tests.logs import COMPILE_ERROR


@pytest.fixture
def endpoint(monkeypatch):
    from moto.server import ThreadedMotoServer

    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


def test_logs_live_in_a_bucket(make_world, endpoint):
    import boto3

    settings = {"log_store_url": "s3://logs/ci", "log_store_endpoint": endpoint}
    with pytest.raises(UserError, match="Cannot reach the bucket logs"):
        make_world(**settings)
    s3 = boto3.client("s3", endpoint_url=endpoint)
    s3.create_bucket(Bucket="logs")
    world = make_world(**settings)
    pull = world.repository().open_pull()
    pull.start_run("build").fail("build", COMPILE_ERROR)
    line = world.jobs(pull)["build"]["findings"][0]["line"]

    (log,), store = world.rows(StoredLog), world.services.logs
    assert [item["Key"] for item in s3.list_objects_v2(Bucket="logs")["Contents"]] == [f"ci/{log.key}"]
    assert COMPILE_ERROR.encode() in read_lines(store, log.packed, line, line)[0]
    store.delete(log.key)
    with pytest.raises(FileNotFoundError):
        store.get_range(log.key, 0, 1)
