"""Reading compute-sanitizer's reports; the probe around a script that stands in for it; and the real thing."""

import os
import shlex
import shutil
import sys

import pytest

from gpu_probes import launch, sanitizer_output
from gpu_probes.experiment import CannotTellError, Experiment
from gpu_probes.models import Environment, Outcome, ProbeRequest, ProbeResult
from gpu_probes.offers import Cuda, offered_probes
from gpu_probes.probes import sanitize
from tests.gpu_probes.repositories import PASS, POLICY, history

CLEAN = "========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors"
WRITE = """========= Invalid __global__ write of size 4 bytes
=========     at scale(float *)+0x70 in scale.cu:14
=========     by thread (0,0,0) in block (0,0,0)"""
RACE = """========= Error: Race reported between Write access at rowsum(int *)+0xa0 in a.cu:3
=========     and Read access at rowsum(int *)+0xb0 in a.cu:5 [256 hazards]"""
NO_CUDA = "========= Error: Target application terminated before first instrumented API call"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (f"test_a.py {WRITE}\n=========\n{WRITE}", ("Invalid __global__ write", "scale(float *)", "scale.cu", 14)),
        (RACE, ("Shared memory race", "rowsum(int *)", "a.cu", 3)),
        (
            "========= Uninitialized __global__ memory read of size 4\n=========     at 0xe0 in void a::k<int>(int*)",
            ("Uninitialized __global__ memory read", "void a::k<int>(int*)", None, None),
        ),
        (
            "========= Barrier error detected. Divergent thread(s) in warp\n=========     at 0x58 in ./b.cu:4:k(int*)",
            ("Barrier error detected", "k(int*)", "b.cu", 4),
        ),
        (
            f"{WRITE}\n=========         Device Frame: solve(int)+0x3c0 in solve.cu:67",
            ("Invalid __global__ write", "solve(int)", "scale.cu", 14),
        ),
    ],
)
def test_a_report_gives_the_kind_the_kernel_and_the_line(output, expected):
    (fault,) = sanitizer_output.faults("tool", output)
    assert (fault.kind, fault.kernel, fault.file, fault.line) == expected


@pytest.mark.parametrize(
    ("output", "is_clean"),
    [
        (f"========== 1 passed ==========\n{CLEAN}", True),
        (NO_CUDA, False),
        (CLEAN.replace("0", "2"), False),
        ("", False),
    ],
)
def test_only_a_summary_of_no_errors_is_a_clean_run(output, is_clean):
    assert (sanitizer_output.trouble(output) is None) is is_clean


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """It only runs the command, so each commit's script prints the report."""
    program = tmp_path / "compute-sanitizer"
    program.write_text('#!/bin/sh\ntest "$1" = --version && exit\nuntil test "$1" = sh; do shift; done; exec "$@"')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)


def run(params):
    return sanitize.run(Experiment(ProbeRequest("sanitize", params), POLICY, Environment()))


@pytest.mark.parametrize(
    ("base", "head", "outcome", "words"),
    [
        (CLEAN, WRITE, Outcome.REPRODUCED, "in `scale(float *)` at `scale.cu:14`, at the head only"),
        (WRITE.replace(":14", ":9"), WRITE, Outcome.REPRODUCED, "at the base too"),
        (NO_CUDA, WRITE, Outcome.REPRODUCED, "the base could not be checked"),
        (CLEAN, CLEAN, Outcome.NOT_REPRODUCED, "does not clear the change"),
        (CLEAN, NO_CUDA, Outcome.INCONCLUSIVE, "before first instrumented API call"),
    ],
)
def test_the_head_is_compared_with_the_base(stand_in, tmp_path, base, head, outcome, words):
    result = run(history(tmp_path / "solver", [f"echo {shlex.quote(text)}" for text in (base, head)])[0])
    assert (result.outcome, words in result.summary) == (outcome, True)
    assert bool(result.to_json()["sanitize"]["head_only"]) == ("head only" in words)
    assert ProbeResult.from_json(result.to_json()) == result


def test_without_the_tool_the_probe_is_neither_offered_nor_run(tmp_path, monkeypatch):
    assert [("sanitize" in offered_probes(Cuda.WORKS, POLICY, False, has)) for has in (True, False)] == [True, False]
    monkeypatch.setattr(sanitize, "PROGRAM", "no-such-sanitizer")
    with pytest.raises(CannotTellError, match="does not start inside the replay wrapper"):
        run(history(tmp_path, [PASS, PASS])[0])


# Each planted fault: its tool, and the kernel's third line without it and with it.
PLANTED = {
    "memcheck": ("out[i] = 1;", "out[i + (1 << 28)] = 1;"),
    "racecheck": ("row[i] = i; __syncthreads(); out[i] = row[63 - i];", "row[i] = i; out[i] = row[63 - i];"),
    "initcheck": ("out[i] = i;", "out[i] = unset[i];"),
}
KERNEL = """extern "C" __global__ void planted(int* out, const int* unset) {
    __shared__ int row[64]; int i = threadIdx.x;
    BODY
}
"""
MAIN = """int main() {
    int *out, *unset; cudaMalloc(&out, 256); cudaMalloc(&unset, 256);
    planted<<<1, 64>>>(out, unset);
    return cudaDeviceSynchronize() != cudaSuccess;
}
"""
PYTEST = """import cupy
def test_lower():
    cupy.cuda.set_allocator(None)
    planted = cupy.RawModule(path="k.cubin").get_function("planted")
    planted((1,), (64,), (cupy.empty(64, "int32"), cupy.empty(64, "int32")))
    cupy.cuda.runtime.deviceSynchronize()
"""


@pytest.mark.gpu
@pytest.mark.timeout(600)
@pytest.mark.parametrize("tool", PLANTED)
@pytest.mark.parametrize("language", ["c++", "python"])
def test_a_planted_fault_on_a_real_gpu(gpu, tmp_path, tool, language):
    if not (shutil.which("nvcc") and shutil.which("compute-sanitizer")):
        pytest.skip("needs nvcc and compute-sanitizer")
    build = "nvcc -lineinfo -arch=native " + ("-o k k.cu" if language == "c++" else "-cubin -o k.cubin k.cu")
    scripts = [
        f"cat > k.cu <<'END'\n{KERNEL.replace('BODY', body)}{MAIN}END\ncat > test_k.py <<'END'\n{PYTEST}END\n{build}"
        for body in PLANTED[tool]
    ]
    command = ["./k", "{test}"] if language == "c++" else [sys.executable, "-m", "pytest", "-k", "{test}"]
    params = history(tmp_path, scripts)[0] | {"setup": "sh check.sh", "command": command}
    result = launch.run_probe(ProbeRequest("sanitize", params), POLICY)
    assert result.outcome is Outcome.REPRODUCED, result
    fault = result.sanitize.head_only[0]
    assert (fault.tool, "planted" in fault.kernel, fault.file.endswith("k.cu"), fault.line) == (tool, True, True, 3)
