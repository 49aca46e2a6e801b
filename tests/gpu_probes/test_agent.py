"""The agent as its own process, against a loopback service. The machine and the probes are stand-ins."""

import json

import pytest

from gpu_probes.models import Capabilities
from gpu_probes.offers import Cuda, offered_probes
from gpu_probes.policy import Policy

ANSWER = "return experiment.result(Outcome.NOT_REPRODUCED, repr(experiment.request.params))"


@pytest.fixture
def hanging_probe(pretend, service, tmp_path, wait_until):
    """Asks for a probe that never ends. Calling it waits for that to start, and gives its process id."""
    file = tmp_path / "pid"
    pretend("sparse-kernels", f"Path({str(file)!r}).write_text(str(os.getpid())); time.sleep(100)")
    service.ask("sparse-kernels")
    return lambda: wait_until(lambda: file.exists() and file.read_text()) or file.read_text()


def test_once_registers_and_runs_one_probe(pretend, service, start_agent):
    pretend("health", ANSWER)
    service.ask("health")
    service.ask("health")
    assert start_agent("--once", "--ci-runner", "gpu-1", "--ci-runner", "gpu-1b", "--gpus", "8").wait() == 0

    capabilities = Capabilities.from_json(service.registrations[0])
    assert capabilities.probes == ("ptx-target", "cusparse-symbol", "sparse-kernels", "health")
    assert (capabilities.ci_runners, capabilities.environment.label) == (("gpu-1", "gpu-1b"), "Pretend GPU, CUDA 13.0")
    assert ["'gpus': 8" in result["summary"] for result in service.results] == [True]


def test_replay_is_offered_for_the_allowed_repositories_only(pretend, service, start_agent):
    pretend("replay", ANSWER)
    commits = {"head": "a" * 40, "base": "b" * 40, "command": "run {test}", "test": "t"}
    service.ask("replay", repository="acme/other", clone_url="file:///acme/other", **commits)
    assert start_agent("--once", "--allow-replay", "acme/solver", "--replay-wrapper", "env").wait() == 0
    assert service.registrations[0]["replay_repositories"] == ["acme/solver"]
    assert "does not allow replay for `acme/other`" in service.results[0]["summary"]


@pytest.mark.parametrize(
    ("cuda", "expects_gpus", "offered"),
    [
        (Cuda.WORKS, True, {"ptx-target", "health", "replay"}),
        (Cuda.NO_PACKAGES, False, {"replay"}),
        (Cuda.NO_GPU, False, {"health", "replay"}),
        (Cuda.NO_GPU, True, {"health"}),
        (Cuda.BROKEN, False, {"health"}),
    ],
)
def test_a_runner_offers_only_what_it_can_run(cuda, expects_gpus, offered):
    probes = offered_probes(cuda, Policy(("acme/solver",), ("env",)), expects_gpus)
    assert set(probes) & {"ptx-target", "health", "replay"} == offered


def test_a_probe_never_sees_the_token(pretend, service, start_agent, monkeypatch):
    monkeypatch.setenv("A_COPY", service.token)
    pretend("health", "return experiment.result(Outcome.NOT_REPRODUCED, '', env=dict(os.environ))")
    service.ask("health")
    start_agent("--once").wait()
    assert "PATH" in service.results[0]["measurements"]["env"]
    assert service.token not in json.dumps(service.results)


@pytest.mark.parametrize("form", ["{}", "{}\n", "\ufeff{}\r\n"])
def test_a_token_file_as_people_save_it(pretend, service, start_agent, tmp_path, form):
    (tmp_path / "token").write_text(form.format(service.token))
    assert start_agent("--once", "--token-file", str(tmp_path / "token"), token="").wait() == 0


def test_a_refused_token_ends_the_agent(pretend, start_agent):
    agent = start_agent(token="revoked-token")
    assert (agent.wait(), "wrong, or was revoked" in agent.stderr.read()) == (1, True)


def test_a_redirect_is_not_followed(pretend, service, start_agent):
    service.mishaps["runner"] = [307]
    agent = start_agent("--once")
    assert (agent.wait(), "redirects elsewhere" in agent.stderr.read(), service.calls) == (1, True, ["runner"])


def test_the_agent_outlasts_a_failing_service_and_loses_no_result(pretend, service, start_agent, wait_until):
    pretend("health", ANSWER)
    service.mishaps = {"runner": [None, 503], "leases": [200, None], "result": [None, 500]}
    service.ask("health")
    agent = start_agent()
    wait_until(lambda: service.results)
    assert (service.calls.count("result"), agent.poll()) == (3, None)


def test_the_agent_outlives_crashes_hangs_and_requests_that_it_cannot_read(pretend, service, start_agent, wait_until):
    pretend("ptx-target", "os.abort()")
    pretend("sparse-kernels", "time.sleep(100)")
    service.ask("ptx-target", feature="wmma")
    service.ask("sparse-kernels")
    service.ask("from-a-later-version")
    service.mishaps["heartbeat"] = [500]
    agent = start_agent("--time-limit", "4")
    wait_until(lambda: len(service.results) == 3)
    for result, words in zip(service.results, ["crashed", "did not finish within 4 s", "cannot read"], strict=True):
        assert (result["outcome"], words in result["summary"]) == ("inconclusive", True)
    assert (service.calls.count("heartbeat") > 1, agent.poll()) == (True, None)


@pytest.mark.parametrize(("reply", "status"), [(409, 0), (401, 1)])
def test_a_lost_lease_stops_the_probe(hanging_probe, service, start_agent, has_ended, reply, status):
    agent, probe = start_agent("--once"), hanging_probe()
    service.mishaps["heartbeat"] = [reply]
    assert (agent.wait(), has_ended(probe), "result" in service.calls) == (status, True, False)


def test_stopping_the_agent_stops_the_probe(hanging_probe, start_agent, has_ended):
    agent, probe = start_agent(), hanging_probe()
    agent.terminate()
    assert (agent.wait(), has_ended(probe)) == (143, True)


def test_a_late_result_is_harmless(pretend, service, start_agent):
    pretend("health", ANSWER)
    service.mishaps["result"] = [409]
    service.ask("health")
    assert (start_agent("--once").wait(), service.calls.count("result")) == (0, 1)


def test_nothing_is_leased_until_the_gpu_is_idle(pretend, inject, service, start_agent, tmp_path, wait_until):
    job, looks = tmp_path / "job", tmp_path / "looks"
    job.touch()
    looks.touch()
    inject(f"nvml.busy = lambda bus: open({str(looks)!r}, 'a').write('.') and os.path.exists({str(job)!r})")
    start_agent()
    wait_until(lambda: len(looks.read_text()) >= 3)
    assert service.calls == ["runner"]
    job.unlink()
    wait_until(lambda: "leases" in service.calls)


def test_a_full_gpu_is_reported_and_gets_health_for_its_leftovers(pretend, inject, service, start_agent):
    inject("""
        from gpu_probes.held_memory import Holder, MemoryUse
        nvml.busy, nvml.memory_use = lambda bus: True, lambda bus: MemoryUse(24, 1024, (Holder(812, 1000, 7200),))
    """)
    # A service that lacks the route.
    service.mishaps["held-memory"] = [404]
    service.ask("health")
    assert start_agent("--once").wait() == 0
    assert "leases" not in service.calls
    (result,) = service.results
    assert (result["outcome"], result["measurements"]["held_seconds"]) == ("reproduced", 7200)
    assert "24 of 1024 MiB are free; process 812 holds 1000 MiB and has run for 2:00:00" in result["summary"]


def test_a_service_cannot_name_a_file_of_the_runners(pretend, service, start_agent, tmp_path):
    pretend("sparse-kernels", ANSWER)
    service.ask("sparse-kernels", matrix=str(tmp_path / "private.mtx"))
    assert start_agent("--once").wait() == 0
    assert "reads none of its own files" in service.results[0]["summary"]


def test_a_machine_too_sick_to_answer_still_runs_health(pretend, inject, service, start_agent):
    inject("machine.describe = nvml.busy = lambda *_: os.abort()")
    pretend("health", "return experiment.result(Outcome.REPRODUCED, 'Sick')")
    service.ask("health")
    assert start_agent("--once").wait() == 0
    assert (service.registrations[0]["probes"], service.results[0]["summary"]) == (["health"], "Sick")
