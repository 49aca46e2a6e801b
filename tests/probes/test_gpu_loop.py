import os
import subprocess
import sys
from pathlib import Path

import pytest

from examples import gpu_loop, spgemm_repository
from examples.loop import Loop, comment_on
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
    with Loop() as loop:
        loop.start_service()
        samples = gpu_loop.open_samples(loop.hub, spgemm_repository.create(loop.folder / "spgemm"))[:4]
        loop.wait_until(lambda: all("probe_no_runner" in loop.evidence(s.pull) and comment_on(s.pull) for s in samples))
        gpu_loop.show(loop, samples[0].pull)
    assert "#1 Use tensor cores: legit (tentative)" in capsys.readouterr().out


@pytest.mark.slow
def test_real_bisections_through_the_service_name_their_culprits():
    command = [sys.executable, "-m", "benchmarks.probe_trials", "bisect-seeds", "--seeds", "2", "--patience", "60"]
    finished = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert "2 right, 0 wrong" in finished.stdout, finished.stdout + finished.stderr
