"""Every probe on a real GPU: as it is, and with a fault put in."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import scipy.io

from examples import spgemm_repository
from gpu_probes.launch import gpu_use, run_probe
from gpu_probes.models import FEATURES, Outcome, ProbeRequest, ProbeResult, Reading
from gpu_probes.policy import Policy
from tests.gpu_probes.matrices import AWKWARD

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("gpu"), pytest.mark.timeout(300)]

ROOT = Path(__file__).resolve().parents[2]
# The spinning kernel gives up after a minute, so it cannot outlast the test by long whatever happens.
FAULTY_KERNELS = """
def launch_faulty(body):
    import cupy
    cupy.RawKernel('extern "C" __global__ void fault() {' + body + '}', "fault")((1,), (1,), ())
ILLEGAL_ADDRESS = "*(volatile int*)8 = 1;"
SPIN = "long long start = clock64(); while (clock64() - start < 120000000000LL) {}"
"""


def probe(name, time_limit=None, **params):
    return run_probe(ProbeRequest(name, params), Policy(time_limit=time_limit))


def failed(result):
    return [check.name for check in result.checks if not check.ok]


@contextmanager
def another_job(share=0):
    """Holds that share of the first GPU's free memory."""
    hold = f"import cupy; held = cupy.empty(1 + int(cupy.cuda.runtime.memGetInfo()[0] * {share}), 'uint8'); "
    command = [sys.executable, "-c", hold + "print(flush=True); open(0).read()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        yield job


@pytest.fixture
def sabotage(inject):
    """Runs a statement in place of one cuSPARSE function; `proceed()` makes the real call."""
    inject(FAULTY_KERNELS)

    def replace(function, statement):
        inject(f"""
            from gpu_probes.sparse.library import Cusparse
            def call(self, function, *arguments, real=Cusparse.call):
                proceed = lambda: real(self, function, *arguments)
                if function != {function!r}:
                    return proceed()
                {statement}
            Cusparse.call = call
        """)

    return replace


def test_ptx_target_shows_the_jobs_error_and_its_cure(gpu):
    result = probe("ptx-target", feature="WMMA with floating point types", target="sm_61")
    assert result.outcome is Outcome.REPRODUCED, result
    assert "Feature 'WMMA with floating point types' requires .target sm_70 or higher" in result.checks[0].detail
    assert [check.ok for check in result.checks] == [True, True]
    assert result.environment == gpu
    assert None not in (gpu.driver, gpu.driver_cuda, gpu.cuda, gpu.cusparse)


def test_every_feature_is_refused_below_its_target_and_runs_at_it():
    # One process for all of them, and not this one, whose CUDA context would keep the agent waiting.
    script = """
from gpu_probes.experiment import Experiment, Policy, ProbeRequest
from gpu_probes.probes.ptx_target import FEATURES, run
from gpu_probes.machine import describe
for name in FEATURES:
    result = run(Experiment(ProbeRequest("ptx-target", {"feature": name}), Policy(), describe()))
    print(name, result.outcome, all(check.ok for check in result.checks), "is unknown" in result.summary)
"""
    finished = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert finished.stdout.splitlines() == [f"{name} reproduced True True" for name in FEATURES], finished.stderr


def test_ptx_target_clears_a_target_that_has_the_feature():
    assert probe("ptx-target", feature="wmma", target="sm_70").outcome is Outcome.NOT_REPRODUCED


def test_ptx_target_confirms_nothing_when_the_cure_gives_wrong_numbers(inject):
    inject("""
        from gpu_probes.ptx_kernels import KERNELS, Kernel
        good = KERNELS["wmma"]
        KERNELS["wmma"] = Kernel(good.body.replace("[%in+512]", "[%in]"), good.given, good.expected)
    """)
    result = probe("ptx-target", feature="wmma", target="sm_61")
    assert (result.outcome, failed(result)) == (Outcome.INCONCLUSIVE, ["runs correctly for sm_70"])


@pytest.mark.parametrize(
    ("symbol", "outcome", "words"),
    [
        ("cusparseScsrmm2", Outcome.REPRODUCED, "`cusparseSpMM` ran and matches SciPy"),
        ("csrsv2Info_t", Outcome.REPRODUCED, "`cusparseSpSV` ran and matches SciPy"),
        ("cusparseSpMM", Outcome.NOT_REPRODUCED, "-lcusparse"),
    ],
)
def test_cusparse_symbol(symbol, outcome, words):
    result = probe("cusparse-symbol", symbol=symbol)
    assert (result.outcome, words in result.summary) == (outcome, True), result


def test_cusparse_symbol_does_not_recommend_a_replacement_that_fails(sabotage):
    sabotage("SpMM", "pass")
    result = probe("cusparse-symbol", symbol="cusparseScsrmm2")
    assert result.outcome is Outcome.INCONCLUSIVE
    assert "`cusparseSpMM` failed here" in result.summary


def test_sparse_kernels_pass():
    result = probe("sparse-kernels")
    assert (result.outcome, failed(result)) == (Outcome.NOT_REPRODUCED, []), result
    assert all(kernel["passed"] >= 20 for kernel in result.measurements["kernels"].values())
    assert result.measurements["kernels"]["cusparseSpGEMM"]["most_products"] > 2**31, result


def test_sparse_kernels_leave_out_what_a_crowded_gpu_has_no_room_for(gpu):
    with another_job(share=1 - 2000 / gpu.gpus[0].memory_mib):
        result = probe("sparse-kernels", ops="spgemm")
    assert (result.outcome, "too little memory for" in result.summary) == (Outcome.NOT_REPRODUCED, True), result
    assert result.measurements["kernels"]["cusparseSpGEMM"]["most_products"] < 2**31


def test_sparse_kernels_name_the_gpu_that_is_wrong(inject, sabotage):
    # The first GPU stands in for a second one, so that this runs on a machine with one.
    inject("""
        import dataclasses
        from gpu_probes import machine
        from gpu_probes.sparse.library import Cusparse
        def describe(real=machine.describe):
            return dataclasses.replace(real(), gpus=real().gpus[:1] * 2)
        def start(self, index, real=Cusparse.__init__):
            real(self, 0)
            self.index = index
        machine.describe, Cusparse.__init__ = describe, start
    """)
    sabotage("SpMV", "self.index or proceed()")
    result = probe("sparse-kernels", ops="spmv")
    counts = result.measurements["kernels"]["cusparseSpMV"]
    assert ("GPU 1, CSR" in result.summary, counts["passed"]) == (True, counts["failed"]), result


@pytest.mark.parametrize("name", AWKWARD)
def test_sparse_kernels_pass_on_a_tests_own_matrix(tmp_path, inject, name):
    inject(
        "from gpu_probes.sparse import kernels, large\nlarge.large_sources = list\nkernels.small_cases = lambda *_: ()"
    )
    scipy.io.mmwrite(tmp_path / "own.mtx", AWKWARD[name])
    result = probe("sparse-kernels", matrix=str(tmp_path / "own.mtx"))
    assert (result.outcome, "include the test's `own.mtx`" in result.summary) == (Outcome.NOT_REPRODUCED, True), result


def test_sparse_kernels_catch_an_error_that_only_the_tests_matrix_shows(tmp_path, sabotage):
    scipy.io.mmwrite(tmp_path / "own.mtx", AWKWARD["arrow"])
    sabotage("SpMV", "arguments[6].arrays[0].size == 1999 or proceed()")
    result = probe("sparse-kernels", ops="spmv", matrix=str(tmp_path / "own.mtx"))
    assert (result.outcome, "1999x1999 (own.mtx): wrong values" in result.summary) == (Outcome.REPRODUCED, True), result


def test_sparse_kernels_catch_one_wrong_value(sabotage):
    sabotage("SpMV", "proceed(); y = arguments[6].arrays[0]; host = y.get(); host[-1] *= 1.001; y.set(host)")
    result = probe("sparse-kernels", ops="spmv,spmm")
    assert (result.outcome, failed(result)) == (Outcome.REPRODUCED, ["cusparseSpMV"])
    assert "wrong values" in result.summary


def test_sparse_kernels_catch_a_skipped_copy_phase(sabotage):
    sabotage("SpGEMM_copy", "pass")
    result = probe("sparse-kernels", ops="spgemm")
    assert (result.outcome, "wrong row pointers" in result.summary) == (Outcome.REPRODUCED, True), result


def test_health_passes(gpu):
    result = probe("health", gpus=len(gpu.gpus))
    assert (result.outcome, failed(result)) == (Outcome.NOT_REPRODUCED, []), result
    assert {"GPU count", "GPU 0 computation", "GPU 0 memory pattern"} <= {check.name for check in result.checks}


@pytest.mark.parametrize(
    ("good", "bad", "check"),
    [
        ("c[i] = sum;", "c[i] = sum + (i == 777);", "computation"),
        ("memory[i] = pattern ^ i;", "memory[i] = pattern ^ i ^ (i == n - 1);", "memory pattern"),
        ("c[i] = sum;", "*(volatile float*)8 = sum;", "runs kernels"),
    ],
)
def test_health_catches(inject, good, bad, check):
    inject(f"from gpu_probes.probes import health\nhealth.SOURCE = health.SOURCE.replace({good!r}, {bad!r})")
    result = probe("health")
    assert (result.outcome, failed(result)[0]) == (Outcome.REPRODUCED, f"GPU 0 {check}"), result


def test_too_little_free_memory_is_sickness_only_when_no_job_explains_it(gpu, wait_until, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0])
    wait_until(lambda: not gpu_use(gpu).is_busy)
    assert failed(probe("health", min_free_percent=100))[0] == "GPU 0 free memory"
    with another_job():
        result = probe("health", min_free_percent=100)
    assert (result.outcome, "GPU 0 is in use" in result.summary) == (Outcome.INCONCLUSIVE, True), result


def test_a_process_that_fills_the_gpu_is_a_leftover_only_once_it_is_old_enough(gpu):
    with another_job(share=0.95) as job:
        young, old = probe("health", leftover_seconds=600), probe("health", leftover_seconds=1)
        assert old.held_seconds <= gpu_use(gpu).held_seconds < 600, old
    assert (young.outcome, old.outcome) == (Outcome.INCONCLUSIVE, Outcome.REPRODUCED)
    assert f"process {job.pid} holds" in old.summary


@pytest.mark.parametrize(("params", "status"), [([], 3), (["--param", "gpus=1"], 1)])
def test_a_machine_without_gpus_is_sick_only_if_it_should_have_some(params, status):
    command = [sys.executable, "-m", "gpu_probes", "run", "health", "--json", *params]
    finished = subprocess.run(command, cwd=ROOT, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True)
    assert (finished.returncode, "NoDevice" in json.loads(finished.stdout)["summary"]) == (status, True)


def test_the_agent_outlives_an_illegal_address_and_a_hang(sabotage, service, start_agent, wait_until):
    sabotage("SpMV", "launch_faulty(ILLEGAL_ADDRESS); proceed()")
    sabotage("SpMM", "launch_faulty(SPIN); proceed()")
    service.ask("sparse-kernels", ops="spmv,add")
    service.ask("sparse-kernels", ops="spmm")
    service.ask("health")
    agent = start_agent("--time-limit", "20")
    wait_until(lambda: len(service.results) == 3 or agent.poll() is not None)

    illegal, hang, health = map(ProbeResult.from_json, service.results)
    assert (illegal.outcome, failed(illegal)) == (Outcome.REPRODUCED, ["cusparseSpMV"]), illegal
    assert "illegal memory access" in illegal.summary
    assert (hang.outcome, "hung during `cusparseSpMM`" in hang.summary) == (Outcome.REPRODUCED, True), hang
    assert health.outcome is Outcome.NOT_REPRODUCED
    assert agent.poll() is None


def test_the_agent_leaves_a_gpu_that_is_in_use_alone(service, start_agent, wait_until):
    service.ask("ptx-target", feature="dp4a")
    with another_job():
        assert "stayed busy" in start_agent("--once").stderr.read()
        assert "leases" not in service.calls
    start_agent()
    wait_until(lambda: service.results)
    assert service.results[0]["outcome"] == "reproduced"


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("setpriv"), reason="needs root and setpriv to change user")
def test_the_agent_replays_the_sample_as_another_user(tmp_path, service, start_agent):
    sample = spgemm_repository.create(tmp_path / "spgemm")
    service.ask("replay", **sample.params(), runs=4)
    wrapper = "setpriv --reuid=65534 --regid=65534 --clear-groups env HOME={checkout}"
    assert start_agent("--once", "--allow-replay", spgemm_repository.NAME, "--replay-wrapper", wrapper).wait() == 0

    result = ProbeResult.from_json(service.results[0])
    assert result.replay, result
    assert (result.replay.reading, result.replay.significant) == (Reading.HEAD_ONLY, True)
    assert "assert [0, 0, 0, 0] == [0, 3, 3, 5]" in result.replay.head.output
