"""The S3 log store, backup and restore, against MinIO."""

import io
import os
import zipfile
from contextlib import ExitStack

import pytest

from app.builds.finding_tables import StoredLog
from app.core.errors import LogStoreError
from tests.logs import COMPILE_ERROR, CONDA
from tests.real_programs.programs import free_port, program, running
from tests.web.browsing import operator
from tests.worker.test_backup import citriage

KEY = {"MINIO_ROOT_USER": "citriage", "MINIO_ROOT_PASSWORD": "for-this-test"}


class Minio(ExitStack):
    """`close` kills it, and `start` starts it on the same data."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.address = folder, f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"

    def start(self):
        command = [program("minio"), "server", "--quiet", "--address", self.address, "--certs-dir", "certs", "minio"]
        ready = f"{self.url}/minio/health/cluster"
        self.enter_context(running(command, ready, self.folder, **KEY, MINIO_BROWSER="off", MINIO_UPDATE="off"))

    def settings(self, prefix):
        return {"log_store_url": f"s3://logs/{prefix}", "log_store_endpoint": self.url}


@pytest.fixture
def minio(tmp_path, monkeypatch):
    import boto3

    aws = dict(zip(("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"), KEY.values(), strict=True))
    for name, value in (aws | {"EC2_METADATA_DISABLED": "true", "MAX_ATTEMPTS": "1"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with Minio(tmp_path) as server:
        server.start()
        boto3.client("s3", endpoint_url=server.url).create_bucket(Bucket="logs")
        yield server


def failing(world, output):
    pull = world.repository().open_pull()
    pull.start_run("build").fail("build", output)
    return pull


def test_logs_outlast_a_restart_and_move_with_a_backup(make_world, minio, tmp_path, monkeypatch):
    def run(folder, prefix, *arguments):
        with monkeypatch.context() as patch:
            for name, value in minio.settings(prefix).items():
                patch.setenv(f"CITRIAGE_{name.upper()}", value)
            return citriage(folder, None, *arguments, tmp_path / "saved.zip")

    world = make_world(**minio.settings("first"))
    pull = failing(world, "".join(f"Compiling {n:0200}\n" for n in range(12_000)) + COMPILE_ERROR)
    assert world.verdict(pull).startswith("legit")
    (log,) = world.rows(StoredLog)
    stored = [world.services.logs.get_range(log.key, *block[-2:]) for block in log.blocks]
    assert len(stored) > 1
    minio.close()
    minio.start()
    assert run(world.settings.data_dir, "first", "backup").exit_code == 0
    assert zipfile.ZipFile(tmp_path / "saved.zip").read(f"logs/{log.key}") == b"".join(stored)

    def die(*_):
        minio.close()
        return put(*_)

    put = type(world.services.logs).put
    with monkeypatch.context() as patch:
        patch.setattr(type(world.services.logs), "put", die)
        result = run(tmp_path / "restored", "second", "restore")
    assert (result.exit_code, "log store" in result.stderr) == (2, True)
    minio.start()
    assert run(tmp_path / "restored", "second", "restore").exit_code == 0
    restored = make_world(data_dir=tmp_path / "restored", **minio.settings("second"))
    assert [restored.services.logs.get_range(log.key, *block[-2:]) for block in log.blocks] == stored


def test_an_outage_in_mid_write_leaves_no_half_log_and_is_caught_up_on(make_world, minio):
    class Dying(io.BytesIO):
        def read(self, size=-1):
            if self.tell() > 17 << 20:
                minio.close()
            return super().read(size)

    world = make_world(**minio.settings("ci"))
    world.tasks_must_succeed, store = False, world.services.logs
    earlier = failing(world, COMPILE_ERROR)
    world.settle()
    with pytest.raises(LogStoreError, match="log store"):
        store.put("large", Dying(os.urandom(30 << 20)))
    pull = failing(world, CONDA)
    assert world.verdict(pull) == "unknown tentative" and "log store" in world.comment(pull)
    page, admin = f"/repos/{earlier.repo.state.full_name}/jobs/1", operator(world)
    assert "degree" in admin.read(page) and "log store" in admin.read(page)
    assert admin.get(f"{page}/log.txt").status_code == 503
    minio.start()
    with pytest.raises(FileNotFoundError):
        store.get_range("large", 0, 1)
    world.wait(minutes=5)
    assert world.verdict(pull) == "flaky tentative"
