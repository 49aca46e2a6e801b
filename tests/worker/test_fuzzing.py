"""schemathesis sends every documented route what its description allows and what it does not."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.logs import CUSPARSE
from tests.world import API_TOKEN, ProcessWorld

CONFIG = """
[parameters]
owner = "example"
repo = "solver-0"
"""


@pytest.mark.slow
# The stricter of the two about values.
@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_schemathesis_finds_no_server_error(make_world, database_url):
    world = make_world(ProcessWorld, database_url=database_url)
    pull = world.repository().open_pull()
    pull.start_run("build").fail("build", CUSPARSE)
    world.settle(0)
    (world.folder / "schemathesis.toml").write_text(CONFIG)
    options = ["--checks=not_a_server_error", "--phases=coverage,fuzzing", "--max-examples=10", "--seed=1"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{world.client.base_url}/openapi.json", *options]
    header = ["--header", f"Authorization: Bearer {API_TOKEN}"]
    result = subprocess.run([*command, *header], cwd=world.folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-2000:]
    assert "Traceback" not in world.server.output.read_text()
