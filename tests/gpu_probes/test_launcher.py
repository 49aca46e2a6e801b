"""Probes behind an operator's launcher. A shell script stands in for srun."""

import io
from dataclasses import replace
from pathlib import Path
from threading import Event

import pytest

from gpu_probes import launch, reports
from gpu_probes.models import Outcome, ProbeRequest
from gpu_probes.offers import offered_probes
from tests.gpu_probes.repositories import FAIL, PASS, POLICY, history


def behind(script, **more):
    return replace(POLICY, launcher=("sh", "-c", script, "launcher"), **more)


def test_waiting_for_an_allocation_does_not_count_against_the_time_limit(pretend):
    pretend("health", "return experiment.result(Outcome.NOT_REPRODUCED, 'Well')")
    result = launch.run_probe(ProbeRequest("health"), behind('echo queued; sleep 1.2; exec "$@"', time_limit=1))
    assert (result.summary, result.measurements["queued_seconds"] > 1) == ("Well", True)


@pytest.mark.parametrize(
    ("script", "limit", "cause"),
    [("exec sleep 100", 0.1, "no allocation within 0.1 s"), ("echo no such partition >&2", 100, "no such partition")],
)
def test_a_launcher_that_starts_nothing_makes_no_machine_sick(script, limit, cause):
    policy = behind(script, queue_limit=limit)
    result = launch.run_probe(ProbeRequest("health"), policy)
    assert (result.outcome, cause in result.summary) == (Outcome.INCONCLUSIVE, True)
    assert offered_probes(launch.inspect_machine(policy).cuda, policy, expects_gpus=False) == ()


def test_a_stopped_probe_cleans_up_although_signals_do_not_reach_it(tmp_path, monkeypatch, has_ended):
    file, stop = tmp_path / "running", Event()
    monkeypatch.setattr(stop, "is_set", lambda: file.exists() and bool(file.read_text()))
    params, _ = history(tmp_path, [f'echo "$$ $PWD" > {file}; exec sleep 100', FAIL])
    result = launch.run_probe(ProbeRequest("replay", params), behind('setsid --fork --wait "$@"'), stop)
    pid, checkout = file.read_text().split()
    assert (result.summary, has_ended(pid), Path(checkout).exists()) == ("The probe was stopped", True, False)


def test_the_agent_offers_what_the_launchers_machine_has_and_keeps_the_lease(inject, service, start_agent, tmp_path):
    inject("""
        import os
        from gpu_probes import machine
        from gpu_probes.models import Environment, Gpu
        if "ON_NODE" in os.environ:
            machine.require_packages = lambda: None
            machine.describe = lambda: Environment((Gpu("Pretend GPU", "9.0", 1024),))
        from gpu_probes import checkout
        checkout._try_wrapper = lambda *_: None
    """)
    service.ask("stress", **history(tmp_path, [PASS, FAIL])[0], runs=2)
    launcher = """sh -c 'sleep 0.6; ON_NODE=1 exec "$@"' launcher"""
    start_agent("--once", "--launcher", launcher, "--allow-replay", "acme/solver", "--replay-wrapper", "env").wait()
    assert "sparse-kernels" in service.registrations[0]["probes"]
    assert service.progress[0]["text"] == "Waiting for the launcher"
    assert service.results[0]["stress"]["head"]["failures"] == 2


def test_reports_survive_a_launchers_own_lines_and_arriving_in_pieces():
    written, report = io.BytesIO(), {"step": "a b" * 1000}
    reports.write(written, **report)
    lines = written.getvalue().splitlines(keepends=True)
    labelled = b"".join(b"0: " + line for line in lines)
    stream = io.BytesIO(b"Welcome\n" + labelled + labelled[:1000])
    assert (reports.read_new(stream), max(map(len, lines)) < 1000) == ([report], True)
    assert reports.read_new(io.BytesIO(stream.read() + labelled[1000:])) == [report]
