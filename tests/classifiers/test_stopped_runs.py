"""Real test runners that are killed after a failure, before they can name it."""

import subprocess
import sys

import pytest

SHUT_DOWN = "##[error]The runner has received a shutdown signal.\n##[error]The operation was canceled.\n"
TESTS = """\
import os, unittest

class Tests(unittest.TestCase):
    def test_a(self): pass
    def test_b(self): assert {passes}
    def test_c(self): pass
    def test_d(self): os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize("runner", ["pytest", "pytest -q", "unittest"])
@pytest.mark.parametrize(("passes", "verdict"), [(False, "unknown"), (True, "flaky")])
def test_a_lost_runner_excuses_only_a_run_that_was_passing(classify, tmp_path, runner, passes, verdict):
    (tmp_path / "test_a.py").write_text(TESTS.format(passes=passes))
    run = subprocess.run([sys.executable, "-m", *runner.split()], cwd=tmp_path, capture_output=True, text=True)
    assert classify(f"{run.stdout}{run.stderr}\n{SHUT_DOWN}").verdict == verdict
