"""Finds and starts the programs that `.ci/programs` installs."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.world import wait_for

FOLDER = Path(__file__).parents[2] / ".cache/programs"
PATH = os.pathsep.join([str(FOLDER / "bin"), str(FOLDER / "node_modules/.bin"), os.environ["PATH"]])


def program(name):
    return shutil.which(name, path=PATH) or pytest.skip(f"no {name}: `.ci/programs` installs it")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def running(command, ready_url, folder, **env):
    """Until the block ends, when it is killed without warning."""

    def is_ready():
        assert process.poll() is None, log.read_text()
        try:
            return httpx.get(ready_url, trust_env=False).status_code < 500
        except httpx.TransportError:
            return False

    log = folder / f"{Path(command[0]).name}.log"
    with log.open("ab") as file:
        process = subprocess.Popen(
            command, cwd=folder, env={**os.environ, "PATH": PATH, **env}, stdout=file, stderr=file
        )
    try:
        wait_for(is_ready, 90)
        yield process
    finally:
        process.kill()
        process.wait()
