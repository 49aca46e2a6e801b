"""A test that is absent or skipped has not passed. The outputs are those of the real tools."""

import sys

import pytest

from gpu_probes.empty_runs import ran_no_test
from gpu_probes.experiment import CannotTellError, Experiment
from gpu_probes.models import Environment, ProbeRequest
from gpu_probes.probes import bisect, replay, stress
from tests.gpu_probes.repositories import FAIL, PASS, POLICY, history

NO_GOOGLETEST = "[==========] 0 tests from 0 test suites ran. (0 ms total)\n[  PASSED  ] 0 tests.\n"
ABSENT = f"echo '{NO_GOOGLETEST}'"
CTEST_SKIP = "1/2 Test #2: sk ...............................***Skipped   0.00 sec\n"


@pytest.mark.parametrize(
    ("output", "is_empty"),
    [
        (NO_GOOGLETEST, True),
        (f"{NO_GOOGLETEST}[  PASSED  ] 1 test.\n", False),
        ("no tests ran in 0.03s\nERROR: not found: test_u.py::T::test_x\n", True),
        ("============================== 1 skipped in 0.04s ==============================\n", True),
        ("2 deselected, 1 warning in 0.03s\n", True),
        ("1 passed, 1 skipped in 0.04s\n", False),
        ("1 skipped, 1 xfailed in 0.04s\n", False),
        ("Ran 0 tests in 0.000s\n\nOK\n", True),
        ("Ran 1 test in 0.000s\n\nOK (skipped=1)\n", True),
        ("Ran 2 tests in 0.000s\n\nOK (skipped=1)\n", False),
        ("Test project /tmp/er\nNo tests were found!!!\n", True),
        (CTEST_SKIP, True),
        (f"{CTEST_SKIP}2/2 Test #1: ok ...............................   Passed    0.00 sec\n", False),
        ("No test cases matched 'nope'\nNo tests ran\n", True),
        ("[doctest] test cases: 0 | 0 passed | 0 failed | 1 skipped\n", True),
        ("[doctest] test cases: 1 | 1 passed | 0 failed | 0 skipped\n", False),
        ("", False),
    ],
)
def test_what_tools_say_when_they_ran_nothing(output, is_empty):
    assert ran_no_test(output, has_failed=False) is is_empty


def run(probe, folder, scripts, **more):
    params, shas = history(folder, scripts)
    request = ProbeRequest(probe.__name__.rpartition(".")[2], params | {"runs": 4} | more)
    return probe.run(Experiment(request, POLICY, Environment())), shas


@pytest.mark.parametrize("probe", [replay, stress, bisect])
def test_a_test_that_the_head_skips_is_not_cleared(tmp_path, probe):
    try:
        summary = run(probe, tmp_path, [PASS, ABSENT])[0].summary
    except CannotTellError as error:
        summary = str(error)
    assert summary == "At the head, the command found no such test, or skipped it"


def test_a_failed_googletest_also_says_that_none_passed(tmp_path):
    assert run(replay, tmp_path, [PASS, f"{ABSENT}; {FAIL}"])[0].replay.head.failures == 4


def test_a_new_test_has_no_failures_at_the_base_although_unittest_makes_one_up(tmp_path):
    source = "import unittest\nclass T(unittest.TestCase):\n    def {}(self): pass"
    scripts = [f"echo '{source.format(name)}' > t.py; {sys.executable} -S -m unittest $1" for name in ("old", "new")]
    assert "did not run at the base" in run(stress, tmp_path, scripts, test="t.T.new")[0].summary


def test_the_commit_that_adds_a_failing_test_is_the_culprit(tmp_path):
    result, shas = run(bisect, tmp_path, [ABSENT] * 5 + [FAIL] * 4)
    assert (result.culprit, "the test is absent or skipped at its parent" in result.summary) == (shas[5], True)
