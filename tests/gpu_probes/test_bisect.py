"""The search on made-up ranges, and the probe with real git and real processes."""

import json
import random
from dataclasses import replace

import pytest

from benchmarks.bisect_simulation import simulate
from gpu_probes import cli, same_failure
from gpu_probes.experiment import CannotTellError, Experiment
from gpu_probes.models import Environment, Outcome, ProbeRequest, ProbeResult, Progress
from gpu_probes.probes import bisect
from tests.gpu_probes.repositories import ALLOW, PASS, POLICY, flags, history

BUG = 'echo "$1: AssertionError: the sum is $$ in $PWD/sum.c"; exit 1'
OTHER_BUG = 'echo "$1: ImportError: no module"; exit 1'
NO_BUILD = "if"


def run(params, policy=POLICY, **more):
    request = ProbeRequest("bisect", {"setup": "sh -n check.sh"} | params)
    return bisect.run(Experiment(request, policy, Environment(), **more))


@pytest.mark.parametrize("unbuildable", [(32, 31), (32, 48), (16, 32)])
def test_a_steady_failure_among_64_commits_takes_at_most_nine_builds(unbuildable):
    for culprit in set(range(2, 65)) - {*unbuildable, *(index + 1 for index in unbuildable)}:
        trial = simulate(culprit, 1, random.Random(0), unbuildable)
        assert (trial.named, trial.builds <= 9) == (culprit, True)


def test_a_failure_in_30_percent_of_runs_is_nearly_always_traced():
    generator, culprits = random.Random(1), [*range(1, 65)] * 3
    named = [(culprit, simulate(culprit, 0.3, generator).named) for culprit in culprits]
    assert sum(culprit == found for culprit, found in named) >= 0.95 * len(named)
    assert sum(found not in (culprit, None) for culprit, found in named) < 0.02 * len(named)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("error: noise\nE   assert 1.5e-3 == 4", "\x1b[31mE       assert -7 == nan\x1b[0m", True),
        ("E   assert 1 == 4", "    assert 1 == 4\nE   KeyError: 'a'", False),
        ("OSError: /tmp/replay-a_b/9f/x.mtx at 0x7f3a", "OSError: /tmp/replay-zz/c1/x.mtx at 0xbeef", True),
        ("ValueError: too long", "ValueError: too short", False),
        ("no line to go by", "anything", True),
    ],
)
def test_failures_are_the_same_if_only_their_values_differ(first, second, same):
    assert same_failure.shows(second, same_failure.error_line(first)) is same


def test_the_culprit_is_named_past_commits_that_do_not_build_or_fail_in_another_way(tmp_path):
    params, shas = history(tmp_path, [PASS, PASS, PASS, OTHER_BUG, NO_BUILD, PASS, BUG, BUG, BUG])
    result = run(params)
    assert (result.outcome, result.to_json()["culprit"], result.bisect.parent) == (Outcome.REPRODUCED, shas[6], shas[5])
    tried = {commit.sha: commit for commit in result.bisect.commits}
    assert (tried[shas[4]].skipped, tried[shas[3]].other_failures) == ("Set-up failed", 3)
    assert ProbeResult.from_json(result.to_json()) == result


@pytest.mark.parametrize(
    ("scripts", "change", "words", "suspects"),
    [
        ([PASS, PASS, NO_BUILD, BUG], {}, "could not be tested. The failure came in with one of the 2", [2, 3]),
        ([NO_BUILD, BUG], {}, "or earlier", [0, 1]),
        ([BUG, BUG], {}, "has the same failure", []),
        ([PASS, NO_BUILD], {}, "Set-up failed at the head", []),
        ([PASS, OTHER_BUG], {"match": "the sum is 7"}, "does not have `the sum is 7`", []),
        ([PASS, PASS, PASS, PASS, BUG], {"max_builds": 2}, "budget of 2 builds is spent", [3, 4]),
        (["sleep 100", BUG], {"budget_seconds": 1}, "budget of 1 s is spent", None),
    ],
)
def test_no_commit_is_named_without_a_passing_parent(tmp_path, scripts, change, words, suspects):
    params, shas = history(tmp_path, scripts)
    result = run(params | change)
    assert (result.outcome, result.to_json()["culprit"]) == (Outcome.INCONCLUSIVE, None)
    assert words in result.summary
    assert suspects is None or list(result.bisect.suspects) == [shas[index] for index in suspects]


def test_a_head_that_passes_is_not_reproduced(tmp_path):
    result = run(history(tmp_path, [PASS, PASS])[0] | {"runs": 1})
    assert (result.outcome, result.summary) == (Outcome.NOT_REPRODUCED, "The test passed all 10 runs at the head")


@pytest.mark.parametrize("end", ["base", "head"])
def test_a_force_pushed_range_is_refused(tmp_path, end):
    with pytest.raises(CannotTellError, match="force-push"):
        run(history(tmp_path, [PASS, BUG])[0] | {end: "1" * 40})


def test_the_safety_rules_of_replay_hold(tmp_path):
    params, _ = history(tmp_path, [PASS, f"touch {tmp_path}/ran"])
    with pytest.raises(CannotTellError, match="does not allow replay"):
        run(params, replace(POLICY, replay_repositories=()))
    assert "does not hide the runner's token" in run(params, replace(POLICY, token_paths=(__file__,))).summary
    assert not (tmp_path / "ran").exists()


def test_progress_of_another_bisection_is_refused(tmp_path):
    params, _ = history(tmp_path, [PASS, BUG])
    with pytest.raises(CannotTellError, match="other parameters"):
        run(params | {"test": "test_upper"}, saved=Progress("", run(params).bisect))


def test_by_hand_it_shows_progress_and_resumes_from_a_file(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    params, shas = history(tmp_path, [PASS] * 4 + [BUG])
    command = ["run", "bisect", "--json", "--state", str(tmp_path / "state.json")]
    assert cli.main([*command, *flags(params | {"max_builds": 2})]) == 3
    assert "Build 1, 4 of 4 commits suspected" in capsys.readouterr().err
    assert cli.main([*command, *flags(params)]) == 0
    printed = capsys.readouterr()
    assert (json.loads(printed.out)["culprit"], "Build 3," in printed.err.splitlines()[0]) == (shas[4], True)

    assert cli.main([*command, *flags(params | {"head": "main"})]) == 3
    refused = json.loads(capsys.readouterr().out)
    assert (refused["outcome"], refused["culprit"], "full commit SHA" in refused["summary"]) == (
        "inconclusive",
        None,
        True,
    )


@pytest.mark.parametrize("keeper", ["agent", "service"])
def test_a_lost_lease_resumes_the_bisection(tmp_path, inject, service, start_agent, wait_until, keeper):
    inject("from gpu_probes import checkout; checkout._try_wrapper = lambda *_: None")
    log, go = tmp_path / "head-runs", tmp_path / "go"
    params, shas = history(tmp_path, [f"test -e {go} || sleep 100", f"echo >> {log}; {BUG}"])
    service.ask("bisect", **params)
    agent = start_agent(*ALLOW)
    wait_until(lambda: service.progress and "Build 2" in service.progress[-1]["text"])
    if keeper == "service":
        agent.terminate()
        agent.wait()
        service.lease_extras = {"progress": service.progress[-1]}
        start_agent(*ALLOW)
    else:
        leases, service.mishaps["heartbeat"] = service.calls.count("leases"), [409]
        wait_until(lambda: service.calls.count("leases") > leases)
    go.touch()
    service.ask("bisect", **params)
    wait_until(lambda: service.results)
    assert (service.results[0]["culprit"], len(log.read_text())) == (shas[1], 5)
