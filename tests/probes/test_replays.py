"""Whose code may be replayed, and what a replay's counts may excuse."""

import subprocess
import sys

import pytest

from app.probes.planning import MAX_REPLAYS_PER_COMMIT
from app.probes.tables import Probe
from gpu_probes.launch import run_probe
from gpu_probes.models import ProbeRequest, Replay, Side
from tests.gpu_probes.repositories import POLICY, history
from tests.logs import failing_test

SAME, OTHER = failing_test(), failing_test(message="ZeroDivisionError: division by zero")


@pytest.fixture
def repo(world):
    return world.repository(config='[probes.replay]\ncommand = "pytest {test}"\njobs = ["cuda*"]')


def counts(head, base, head_output=SAME, base_output=SAME):
    return Replay(Side(5, head, head_output if head else ""), Side(5, base, base_output if base else ""))


@pytest.mark.parametrize(
    ("replay", "verdict", "kind"),
    [
        (counts(5, 0), "legit confirmed", "replay_introduced"),
        (counts(5, 5), "upstream confirmed", "replay_broken_on_base"),
        (counts(5, 5, base_output=OTHER), "legit tentative", "replay_other_error"),
        (None, "legit tentative", "probe_inconclusive"),
    ],
)
def test_what_the_counts_show(world, runner, propose, replay, verdict, kind):
    pull, _ = propose(SAME, author="maintainer")
    runner.answer(replay=replay)
    assert world.verdict(pull) == verdict
    assert kind in world.evidence(pull)


def test_a_real_run_of_one_test_matches_its_failure_in_the_whole_suite(world, runner, propose, tmp_path):
    def run(folder, *arguments):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "test_rows.py").write_text("def test_a(): pass\ndef test_b(): assert [0, 0] == [0, 3]\n")
        command = [sys.executable, "-m", "pytest", *arguments]
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=tmp_path / folder, env=env, capture_output=True, text=True).stdout

    pull, _ = propose(run("job"), author="maintainer")
    alone = run("replay", "-q", "test_rows.py::test_b")
    assert runner.answer(replay=counts(5, 5, alone, alone))["params"]["test"] == "test_rows.py::test_b"
    assert world.verdict(pull) == "upstream confirmed"


def test_a_real_replay_matches_the_job_although_its_checkout_lies_elsewhere(world, runner, propose, tmp_path):
    source = "import unittest\nclass Rows(unittest.TestCase):\n    def test_b(self): self.assertEqual(0, 3)"
    script = f"echo '{source}' > test_rows.py; {sys.executable} -S -m unittest $1"
    (workspace := tmp_path / "work/solver/solver").mkdir(parents=True)
    log = subprocess.run(script, shell=True, cwd=workspace, capture_output=True, text=True).stderr
    assert f"{workspace}/test_rows.py" in log
    pull, _ = propose(log, author="maintainer")
    lease = runner.lease()
    params = history(tmp_path / "git", [script] * 2)[0] | {"test": lease["request"]["params"]["test"], "runs": 2}
    runner.deliver(lease, replay=run_probe(ProbeRequest("replay", params), POLICY).replay)
    assert world.verdict(pull) == "upstream confirmed"


def test_a_replay_does_not_excuse_a_change_to_the_dependencies(world, runner, propose):
    pull, _ = propose(SAME, author="maintainer", files={"requirements.txt": "-scipy"})
    runner.answer(replay=counts(5, 5))
    assert world.verdict(pull) == "legit tentative"


def test_upstream_is_tentative_when_ci_tested_a_later_base(world, repo, runner, propose):
    start = repo.push()
    repo.push()
    pull, _ = propose(SAME, author="maintainer", start=start)
    assert runner.answer(replay=counts(5, 5))["params"]["base"] == start.sha
    assert world.verdict(pull) == "upstream tentative"


def test_a_replay_against_an_earlier_target_branch_stops_counting(world, repo, runner, propose):
    repo.push("feature")
    pull, _ = propose(SAME, author="maintainer", base="feature")
    runner.answer(replay=counts(5, 5))
    assert world.verdict(pull).startswith("upstream")
    pull.state.base_branch, pull.state.base = "main", repo.state.branches["main"]
    pull.tell("edited", changes={})
    assert world.verdict(pull).startswith("legit")


def test_a_strangers_commit_waits_for_a_writers_approval_of_exactly_it(world, repo, runner, propose):
    pull, _ = propose(SAME, fork=True)
    pull.review("another-stranger").comment("contributor", "/ci probe")
    assert runner.lease() is None
    assert "once a writer has approved this commit" in world.comment(pull)
    pull.review("maintainer")
    params = runner.answer(replay=counts(5, 0))["params"]
    assert (params["head"], params["command"]) == (pull.sha, ["pytest", "{test}"])
    assert params["test"] == "tests/test_ordering.py::test_bandwidth"
    assert params["clone_url"].endswith(f"/{repo.state.full_name}.git")
    pull.push().start_run("cuda").fail("cuda", SAME)
    assert runner.lease() is None


@pytest.mark.parametrize("change", [lambda pull: pull.review("maintainer", "DISMISSED"), lambda pull: pull.push()])
def test_a_queued_replay_is_dropped_when_its_approval_no_longer_holds(world, runner, propose, change):
    pull, _ = propose(SAME, fork=True)
    pull.review("maintainer")
    assert world.verdict(pull) == "legit checking"
    change(pull)
    assert runner.lease() is None
    assert [probe.state for probe in world.rows(Probe)] == ["dropped"]


def test_a_replay_is_held_while_github_cannot_say_who_stands_behind_it(world, runner, propose):
    propose(SAME, author="maintainer")
    world.settle()
    fault = world.github.misbehave("GET", "/permission", status=502, times=1000)
    assert runner.lease() is None
    world.github.faults.remove(fault)
    assert runner.lease()


def test_nothing_is_replayed_unless_both_the_operator_and_the_options_allow_it(world, repo, make_runner, propose):
    unwilling = make_runner(repo, name="unwilling", replays=False)
    propose(SAME, author="maintainer")
    assert unwilling.lease() is None
    plain, shadowed = (
        world.repository(),
        world.repository(config="shadow = true\n[probes.replay]\ncommand = 'a {test}'"),
    )
    willing = make_runner(plain, shadowed)
    for where in (plain, shadowed):
        propose(SAME, author="maintainer", where=where)
    assert willing.lease() is None


def test_only_the_named_jobs_and_a_few_tests_are_replayed(world, runner, propose):
    propose(SAME, author="maintainer", job="docs")
    assert runner.lease() is None
    propose("".join(failing_test(f"test_{number}") for number in range(6)), author="maintainer")
    world.settle()
    assert len(world.rows(Probe)) == MAX_REPLAYS_PER_COMMIT
