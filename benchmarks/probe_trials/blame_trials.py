"""A job fails, and a probe has to show whose fault that is."""

import subprocess
import sys

from app.cli.demo.github.state import Machine
from benchmarks.probe_trials.bench import Bench, expect
from benchmarks.probe_trials.samples import Edit, Sample, pytest_suite
from examples.loop import MACHINE, comment_on

# It leaves room for a context, but not for the test's gigabyte.
HOLD = "import cupy; held = cupy.empty(cupy.cuda.runtime.memGetInfo()[0] - (1100 << 20), 'uint8'); print(flush=True)"
LABELS = ["h100"]


def held_memory(bench: Bench) -> str:
    loop, hub = bench.loop, bench.loop.hub
    sample = Sample(loop, pytest_suite("test_cupy.py"), "[probes.drain]")
    machines = [Machine(name, sample.name, [*LABELS]) for name in (MACHINE, "gpu-02", "gpu-03", "gpu-04")]
    hub.machines, hub.app.permissions["administration"] = {hub.next_id(): each for each in machines}, "write"
    command = [sys.executable, "-c", f"{HOLD}; open(0).read()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout
        holder.stdout.readline()
        bench.start_agent(sample)
        run = sample.check(pull := sample.propose("Add notes", author="contributor"), passes=False)
        answer = expect(
            bench.line_with(pull, "its health probe", "`health` does", "`health` was"),
            "failed its health probe",
            f"process {holder.pid} holds",
        )
        loop.wait_until(lambda: machines[0].labels == [] and run.run.attempt == 2)
        expect(loop.job(pull)["verdict"], "infra")
        loop.crash_service()
    loop.wait_until(lambda: machines[0].labels == LABELS)
    sample.run_job(run, passes=True, machine="gpu-02")
    loop.wait_until(lambda: "All green, after a rerun" in comment_on(pull))
    return f"Drained, rerun, and restored after the service was killed. {answer}"


def broken_base(bench: Bench) -> str:
    """No job has run at the base, so only the replay can know."""
    sample = Sample(bench.loop, pytest_suite("test_cupy.py"))
    sample.land("Sum faster", Edit("src/kernels.cu", "half > 0;", "half > 1;"))
    sample.check(pull := sample.propose("Add notes"), passes=False)
    expect(bench.verdict(pull), "legit")
    bench.start_agent(sample)
    answer = expect(bench.line_with(pull, "Replayed on", "`replay` was", "`replay` does"), "has the same error")
    return f"{expect(bench.verdict(pull), 'upstream confirmed')}. {answer}"


def own_matrix(bench: Bench) -> str:
    sample = Sample(bench.loop, pytest_suite("test_sparse.py"), 'jobs = ["none"]')
    pull = sample.propose(
        "Store by columns", Edit("tests/test_sparse.py", "csr_matrix(matrix)", "csr_matrix(matrix.T)")
    )
    bench.start_agent(sample)
    sample.check(pull, passes=False)
    answer = expect(bench.line_with(pull, "cuSPARSE 1", "`sparse-kernels` was"), "include the test's `flow.mtx`")
    expect(bench.verdict(pull), "legit")
    return answer
