import os
import subprocess
import sys
from pathlib import Path

import pytest

from examples import gpu_loop, spgemm_repository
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


@pytest.mark.slow
def test_the_loop_gets_as_far_as_a_runner_without_a_gpu(capsys):
    with gpu_loop.Loop() as loop:
        loop.start_service()
        samples = gpu_loop.open_samples(loop.hub, spgemm_repository.create(loop.folder / "spgemm"))[:4]
        loop.wait_until(lambda: all("probe_no_runner" in loop.kinds_of_evidence(s) and s.comment for s in samples))
        loop.show(samples[0])
    assert "#1 Use tensor cores: legit (tentative)" in capsys.readouterr().out
