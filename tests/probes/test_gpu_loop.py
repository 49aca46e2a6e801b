import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpu_probes import launch


@pytest.mark.gpu
@pytest.mark.timeout(400)
def test_the_whole_loop_confirms_three_failures():
    if problem := launch.inspect_machine().problem:
        pytest.skip(f"needs a GPU: {problem}")
    if os.geteuid():
        pytest.skip("needs root, to replay as another user")
    command = [sys.executable, "-m", "examples.gpu_loop"]
    finished = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    before, _, after = finished.stdout.partition("after adding a runner")
    assert (before.count("(confirmed)"), after.count("(confirmed)")) == (0, 3)
