import json

import pytest
from scipy import stats
from typer.testing import CliRunner

from app.cli.main import cli
from app.flaky_tests.classification import Trial, classify
from app.flaky_tests.owners import CodeOwners
from app.flaky_tests.rates import interval, is_beyond_chance, passes_to_recover
from benchmarks.flaky_simulation import simulate


def story(text):
    """A word for each commit: `.` passes, a letter fails with that signature, `?` with none, `<` marks a revert."""
    return classify(
        [
            Trial(str(commit), mark != ".", mark if mark.isalpha() else None, is_revert="<" in word)
            for commit, word in enumerate(text.split())
            for mark in word.lstrip("<")
        ]
    )


@pytest.mark.parametrize(
    ("text", "health", "signatures"),
    [
        (". . .", "healthy", ""),
        ("a a aa", "broken", ""),
        (". a a a a . .", "healthy", ""),
        (". a . . a .", "healthy", ""),
        (". a . b . c .", "healthy", ""),
        (". a <. a <. a <.", "healthy", ""),
        (". a a a . a a a . a a a .", "healthy", ""),
        (". a. .", "flaky", "a"),
        (". .a", "flaky", "a"),
        (". ?. .", "flaky", ""),
        (". ...aaa", "broken", ""),
        (". .a......aaaa", "flaky", "a"),
        (". a . a a . a .", "flaky", "a"),
        (". a . a . b . a .", "flaky", "a"),
        (". a . b . c . d . e . f . g .", "healthy", ""),
        (". a . b . c . d . e . f . g . h .", "flaky", ""),
        (". " * 20 + "a. a", "flaky", "a"),
        (". " * 20 + "a. a a", "broken", "a"),
        ("a. " + ". " * 19, "flaky", "a"),
        ("a. " + ". " * 20, "recovered", "a"),
        ("a. " + ". " * 20 + "a .", "flaky", "a"),
        ("a" + "." * 4000, "flaky", "a"),
    ],
)
def test_states(text, health, signatures):
    assert (story(text).health, "".join(story(text).signatures)) == (health, signatures)


def test_a_long_breakage_does_not_raise_the_rate_of_a_flake_with_its_message():
    assert story("a. . a a a a a a a . .").signatures == {"a": 1}


def test_jobs_that_differ_do_not_flip_each_other():
    assert classify([Trial("1", True, "a", job=1), Trial("1", job=2)]).health == "broken"


@pytest.mark.parametrize(("failures", "runs"), [(0, 9), (14, 212), (9, 9), (2, 3)])
def test_the_statistics_agree_with_scipy(failures, runs):
    reference = stats.binomtest(failures, runs, 0.03, "greater")
    assert interval(failures, runs) == pytest.approx(
        stats.binomtest(failures, runs).proportion_ci(method="wilson"), abs=1e-4
    )
    assert is_beyond_chance(failures, runs, 0.03) == (reference.pvalue < 0.01)


def test_passes_to_recover():
    assert passes_to_recover(0.05) == 90 and 0.95**90 < 0.01 < 0.95**89


def test_the_simulation_reaches_its_targets():
    score = simulate(seed=7, rerun_share=0, tests=1500)
    assert score.precision >= 0.98 and score.recall >= 0.95


def rank(tmp_path, series):
    """`series` has a word for each report, for each test; `F` is a failed case."""
    for run in range(len(next(iter(series.values())).split())):
        marks = [(name, mark) for name, text in series.items() for mark in text.split()[run]]
        cases = "".join(f'<testcase name="{name}">{"<failure/>" * (mark == "F")}</testcase>' for name, mark in marks)
        (tmp_path / f"{run}.xml").write_text(f"<testsuite>{cases}</testsuite>")
    result = CliRunner().invoke(cli, ["tests", "flaky", "--json", str(tmp_path), str(tmp_path / "0.xml")])
    assert result.exit_code == 0
    return [(row["test"], row["failures"], row["runs"]) for row in map(json.loads, result.stdout.splitlines())]


def test_repeated_runs_are_ranked(tmp_path):
    series = {"sound": ". . .", "broken": "F F F", "rare": ". . F", "often": "F . F", "namesakes": "F. F. F."}
    assert rank(tmp_path, series) == [("often", 2, 3), ("rare", 1, 3)]


def test_values_make_no_second_failure_and_broken_tests_are_named(tmp_path):
    for run in range(3):
        failure = f'<failure message="assert 0.{run}3 &lt; 0.01"/>'
        cases = f'<testcase name="rare">{failure * bool(run)}</testcase><testcase name="dead">{failure}</testcase>'
        (tmp_path / f"{run}.xml").write_text(f"<testsuite>{cases}</testsuite>")
    printed = CliRunner().invoke(cli, ["tests", "flaky", str(tmp_path)]).stdout
    assert "  2 x assert 0.13 < 0.01\n" in printed
    assert "dead\n  fails every time: 3 of 3 runs\n  3 x assert" in printed


def test_a_run_in_which_most_tests_failed_is_left_out(tmp_path):
    assert rank(tmp_path, dict.fromkeys("abcdef", ". F .")) == []


def test_tests_that_always_fail_do_not_get_runs_left_out(tmp_path):
    assert rank(tmp_path, {**dict.fromkeys("abcdef", "F F F"), "g": ". F ."}) == [("g", 1, 3)]


@pytest.mark.parametrize(
    ("name", "file", "owners"),
    [
        ("tests.gpu.test_a.TestB.test_c[x.y]", "", ["@org/gpu", "@b"]),
        ("tests/gpu/test_a.py::test_c", "/home/runner/work/solver/solver/tests/gpu/test_a.py", ["@org/gpu", "@b"]),
        ("tests.test_a.test_c", "", ["@flat"]),
        ("tests.deep.test_a.test_c", "", ["@all"]),
        ("a.b.SumTest.adds", "", ["@java"]),
        ("x", "vendor/x.cpp", []),
    ],
)
def test_owners(name, file, owners):
    text = "\ufeff# Owners\r\n* @all\r\n/tests/gpu/ @org/gpu @b # note\r\ntests/* @flat\n*.java @java\nvendor/\n! @x\n"
    assert CodeOwners(text.encode()).of(name, file) == owners
