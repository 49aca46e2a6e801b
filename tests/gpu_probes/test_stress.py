"""The search for a polluter on made-up suites, and the probe with real git and real processes."""

import random
import sys

import pytest
from scipy.stats import binom

from gpu_probes.experiment import Experiment
from gpu_probes.models import Environment, InvalidValueError, Outcome, ProbeRequest, ProbeResult, Side
from gpu_probes.models.stress import rate_ruled_out
from gpu_probes.pollution import PolluterSearch
from gpu_probes.probes import stress
from tests.gpu_probes.repositories import FAIL, PASS, POLICY, history

EVERY_FIFTH = f"echo >> count; test $(($(wc -l < count) % 5)) != 0 && exit; {FAIL}"
POLLUTED = 'case "$*" in *"test_dirty[a, b]"*test_lower) echo FAILED test_lower; exit 1;; esac'


def run(params):
    return stress.run(Experiment(ProbeRequest("stress", {"runs": 10} | params), POLICY, Environment()))


def polluters(fails, seed=0):
    search = PolluterSearch(lambda tests: "failed" if fails(tests) else None, "it", Side(20, 0))
    search.shuffle([f"t{number}" for number in range(30)], 20, seed)
    return set(search.polluters)


@pytest.mark.parametrize(
    ("fails", "named"),
    [
        (lambda tests: {"t7", "it"} <= set(tests), {"t7"}),
        (lambda tests: {"t7", "t9", "it"} <= set(tests), {"t7", "t9"}),
        (lambda tests: "t3" in tests or {"t7", "it"} <= set(tests), {"t7"}),
        (lambda tests: [test for test in tests if test in ("t7", "t8", "it")][-2:] == ["t7", "it"], {"t7"}),
        (lambda tests: "t3" in tests, set()),
    ],
    ids=["one", "two together", "beside a broken test", "unless another cleans up", "only a broken test"],
)
def test_the_polluter_is_named(fails, named):
    assert polluters(fails) == named


def test_a_flaky_neighbour_is_not_taken_for_a_polluter():
    luck = random.Random(1)
    assert not any(polluters(lambda tests: "t3" in tests and luck.random() < 0.4, seed) for seed in range(50))


def test_the_rate_that_is_ruled_out_would_pass_every_run_once_in_twenty():
    assert binom.pmf(0, 200, rate_ruled_out(200)) == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("base", "head", "outcome", "words"),
    [
        (PASS, EVERY_FIFTH, Outcome.REPRODUCED, "failed 2 of 10 runs at the head and 0 of 10 at the base"),
        ("exit 4", PASS, Outcome.NOT_REPRODUCED, "did not run at the base. That rules out a failure rate of 25.9%"),
        (PASS, "test -e ran && exit 4; touch ran", Outcome.INCONCLUSIVE, "ended with status 4"),
    ],
)
def test_runs_alone(tmp_path, base, head, outcome, words):
    result = run(history(tmp_path, [base, head])[0])
    assert (result.outcome, words in result.summary) == (outcome, True)
    assert ("FAILED" in result.stress.head.output) == (outcome is Outcome.REPRODUCED)
    assert ProbeResult.from_json(result.to_json()) == result


def test_a_test_that_fails_only_after_another(tmp_path):
    result = run(history(tmp_path, [PASS, POLLUTED])[0] | {"others": "test_a\ntest_dirty[a, b]\ntest_lower\n"})
    assert (result.outcome, result.stress.polluters) == (Outcome.REPRODUCED, ("test_dirty[a, b]",))
    assert result.summary.startswith("After `test_dirty[a, b]`, the test failed 10 of 10 runs. Alone, it failed 0")


def test_a_polluter_in_another_file_of_a_real_pytest_suite(tmp_path):
    files = """echo 'import os\ndef test_lower(): assert "DIRTY" not in os.environ' > test_a.py
    echo 'import os, pytest\n@pytest.mark.parametrize("x", ["", "a b"])\ndef test_set(x):
        if x: os.environ["DIRTY"] = x' > test_b.py"""
    pytest = f"env PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
    params = {"setup": "sh check.sh", "command": f"{pytest} {{test}}", "collect": f"{pytest} --collect-only"}
    result = run(history(tmp_path, ["exit 1", files])[0] | params | {"test": "test_a.py::test_lower"})
    assert result.stress.polluters == ("test_b.py::test_set[a b]",), result


def test_a_suite_too_large_for_one_run_takes_turns():
    search = PolluterSearch(lambda tests: "failed" if {"t1777", "it"} <= set(tests) else None, "it", Side(20, 0))
    search.shuffle([], 4, 0, [f"t{number}" for number in range(2000)])
    assert search.polluters == ("t1777",)


@pytest.mark.parametrize("collect", ["sh -c 'echo test_a; exit 2'", "echo no tests ran", "echo --pdb"])
def test_a_list_of_tests_that_is_none_is_not_a_clean_result(tmp_path, collect):
    result = run(history(tmp_path, [PASS, PASS])[0] | {"collect": collect})
    assert (result.outcome, "gave no list of tests" in result.summary) == (Outcome.INCONCLUSIVE, True)


def test_a_spent_budget_is_not_a_clean_result(tmp_path):
    result = run(history(tmp_path, ["exit 4", "test -e ran && sleep 100; touch ran"])[0] | {"budget_seconds": 2})
    assert (result.outcome, result.stress.head.runs) == (Outcome.INCONCLUSIVE, 1)
    assert result.summary.startswith("The budget of 2 s is spent")


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"others": "a\n--pdb"}, "neither - nor @"), ({"others": "a", "command": "t --only={test}"}, "whole argument")],
)
def test_the_other_tests_are_only_ever_arguments(tmp_path, change, cause):
    with pytest.raises(InvalidValueError, match=cause):
        ProbeRequest("stress", history(tmp_path, [PASS])[0] | change)
