"""Replay with real git and real processes, on projects that need no GPU."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from examples import spgemm_repository
from gpu_probes.experiment import CannotTellError, Experiment
from gpu_probes.models import Environment, Outcome, ProbeRequest, Reading
from gpu_probes.policy import Policy
from gpu_probes.probes import replay

POLICY = Policy(("acme/solver",), ("env",))
PASS, FAIL = "true", 'echo "FAILED $1"; exit 1'
FAIL_ONCE = f"test -e ran && exit; touch ran; {FAIL}"


def git(folder, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def project(tmp_path):
    """The parameters for a repository whose test is the given shell script at each side."""

    def make(base, head):
        folder, commits = tmp_path / "solver", {}
        git(tmp_path, "init", "solver")
        for side, script in (("base", base), ("head", head)):
            (folder / "check.sh").write_text(script)
            git(folder, "add", ".")
            git(folder, "commit", "--allow-empty", "-m", side)
            commits[side] = git(folder, "rev-parse", "HEAD")
        test = {"command": ["sh", "check.sh", "{test}"], "test": "test_solve.py::test_lower[f32]"}
        return {"repository": "acme/solver", "clone_url": folder.as_uri(), **commits, **test}

    return make


def run(params, policy=POLICY):
    return replay.run(Experiment(ProbeRequest("replay", params), policy, Environment()))


@pytest.mark.parametrize(
    ("base", "head", "failures", "reading", "words"),
    [
        (PASS, FAIL, (0, 5), Reading.HEAD_ONLY, "significantly more often at the head (p = 0.004)"),
        (PASS, "echo test_lower; kill -SEGV $$", (0, 5), Reading.HEAD_ONLY, "5 of 5 runs at the head"),
        (FAIL, FAIL, (5, 5), Reading.BOTH, "and 5 of 5 at the base"),
        (PASS, FAIL_ONCE, (0, 1), Reading.MIXED, "could be luck (p = 0.5)"),
        (PASS, PASS, (0, 0), Reading.HEAD_PASSES, "0 of 5 runs at the head"),
    ],
)
def test_readings(project, base, head, failures, reading, words):
    result = run(project(base, head))
    assert (result.replay.base.failures, result.replay.head.failures, result.replay.reading) == (*failures, reading)
    assert result.outcome is (Outcome.REPRODUCED if failures[1] else Outcome.NOT_REPRODUCED)
    assert words in result.summary


@pytest.mark.parametrize(
    ("base", "change", "cause"),
    [
        (FAIL, {"base": "0" * 40}, "base commit 0000000 could not be checked out"),
        (FAIL, {"setup": ["false"]}, "Set-up failed at the base"),
        (FAIL, {"command": ["no-such-program", "{test}"]}, "status 127"),
        (FAIL, {"command": [sys.executable, "-m", "no_such_runner", "{test}"]}, "without naming the test"),
        ('echo "not found: $1"; exit 4', {}, "At the base, the command ended with status 4"),
        ('echo "$1"; kill -KILL $$', {}, "status -9"),
        ("sleep 100", {"command_seconds": 1}, "did not finish within 1 s"),
    ],
)
def test_what_could_not_run_is_never_a_failing_test(project, base, change, cause):
    with pytest.raises(CannotTellError, match=cause):
        run(project(base, FAIL) | change)


def test_set_up_and_a_runners_own_failure_status(project):
    params = project("test -e built", 'test -e built && echo "$1" && exit 8')
    assert run(params | {"setup": "touch built", "failure_codes": [8]}).replay.reading is Reading.HEAD_ONLY


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"replay_repositories": ("acme/other",)}, "does not allow replay"),
        ({"replay_wrapper": ()}, "no wrapper"),
        ({"replay_wrapper": ("no-such-wrapper",)}, "did not start"),
        ({"replay_wrapper": ("sh", "-c", 'eval "$*"', "sh")}, "arguments intact"),
        ({"replay_wrapper": ("true",)}, "exit status"),
        ({"token_paths": (__file__,)}, "does not hide the runner's token"),
    ],
)
def test_no_code_runs_without_leave_and_a_sound_wrapper(project, tmp_path, change, cause):
    script = f"touch {tmp_path}/ran"
    with pytest.raises(CannotTellError, match=cause):
        run(project(script, script), replace(POLICY, **change))
    assert not (tmp_path / "ran").exists()


def test_the_command_gets_the_wrapper_one_argument_and_no_secrets(project, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "secret")
    name = "test_lower[a b; $(echo c) {test} {checkout}]"
    params = project(PASS, 'printf "%s\\n" "$#" "$1" "$CLOUD_KEY" "$INSIDE"; exit 1') | {"test": name}
    result = run(params, replace(POLICY, replay_wrapper=("env", "INSIDE={checkout}")))
    *seen, checkout = result.replay.head.output.splitlines()
    assert seen == ["1", name, ""]
    assert ("/replay-" in checkout, Path(checkout).parent.exists()) == (True, False)


def test_the_agent_refuses_a_wrapper_that_can_read_its_token(project, pretend, service, start_agent):
    service.ask("replay", **project(PASS, FAIL))
    start_agent("--once", "--allow-replay", "acme/solver", "--replay-wrapper", "env").wait()
    assert service.results[0]["summary"] == "The replay wrapper does not hide the runner's token"


def test_a_runner_without_cupy_offers_and_runs_replay(project, inject, service, start_agent):
    inject("sys.modules['cupy'] = None; from gpu_probes import checkout; checkout._try_wrapper = lambda *_: None")
    service.ask("replay", **project(PASS, FAIL))
    start_agent("--once", "--allow-replay", "acme/solver", "--replay-wrapper", "env").wait()
    offered, (result,) = service.registrations[0]["probes"], service.results
    assert ("replay" in offered, "health" in offered) == (True, False)
    assert (result["replay"]["reading"], result["environment"]["gpus"]) == ("head-only", [])


def test_a_lost_lease_ends_the_command(project, pretend, inject, service, start_agent, tmp_path, wait_until, has_ended):
    inject("from gpu_probes import checkout; checkout._try_wrapper = lambda *_: None")
    file = tmp_path / "running"
    service.ask("replay", **project(f'echo "$$ $PWD" > {file}; exec sleep 100', PASS))
    agent = start_agent("--once", "--allow-replay", "acme/solver", "--replay-wrapper", "env")
    wait_until(lambda: file.exists() and file.read_text())
    service.mishaps["heartbeat"] = [409]
    pid, checkout = file.read_text().split()
    assert (agent.wait(), has_ended(pid), Path(checkout).exists()) == (0, True, False)


def test_the_samples_head_only_moves_the_read_before_the_copy(tmp_path):
    sample = spgemm_repository.create(tmp_path / "spgemm")
    base, head = (git(sample.folder, "show", f"{sha}:spgemm.py") for sha in (sample.base, sample.head))
    assert [source.index("rows.get()") < source.index("spGEMM_copy") for source in (base, head)] == [False, True]
    assert sorted(base.splitlines()) == sorted(head.splitlines())
    assert ProbeRequest("replay", sample.params()).params["head"] == sample.head
