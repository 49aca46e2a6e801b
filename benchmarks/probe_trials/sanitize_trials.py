"""A pull request puts a fault into a kernel. The comment must name the kernel and the line."""

from dataclasses import dataclass

from benchmarks.probe_trials.bench import Bench, expect
from benchmarks.probe_trials.samples import GOOGLETEST, Edit, Sample, Suite, pytest_suite

KERNELS = "src/kernels.cu"


@dataclass(frozen=True)
class Fault:
    edit: Edit
    kind: str
    kernel: str
    # Text from the line that the comment must name.
    line: str


FAULTS = {
    "overrun": Fault(
        Edit(KERNELS, "out[column * rows + row]", "out[column * rows * columns + row]"),
        "Invalid __global__ write",
        "transpose_kernel",
        "out[column",
    ),
    "race": Fault(
        Edit(KERNELS, "        __syncthreads();\n", "        if (half == BLOCK / 2) __syncthreads();\n"),
        "Shared memory race",
        "block_sums_kernel",
        "partial[i] +=",
    ),
    "unset": Fault(
        Edit(KERNELS, "    cudaMemset(bins, 0, BINS * sizeof(float));\n", ""),
        "Uninitialized __global__ memory read",
        "histogram_kernel",
        "bins[threadIdx.x] +=",
    ),
}
SUITES = {"cpp": GOOGLETEST, "python": pytest_suite("test_torch.py")}


def planted(bench: Bench, fault: Fault, suite: Suite) -> str:
    sample = Sample(bench.loop, suite, "runs = 4\n[probes.sanitize]")
    pull = sample.propose("Speed up a kernel", fault.edit)
    bench.start_agent(sample)
    sample.check(pull, passes=False)
    # Only some errors start it by themselves. For those, this changes nothing.
    bench.line_with(pull, "GPU probe", "eplay")
    pull.comment("maintainer", "/ci sanitize")
    lines = sample.repo.texts(pull.state.head)[KERNELS].splitlines()
    place = f"kernels.cu:{next(number for number, text in enumerate(lines, 1) if fault.line in text)}`"
    answer = bench.line_with(pull, "`compute-sanitizer` on", "`sanitize` was")
    expect(answer, "Confirmed", fault.kind, fault.kernel, place, "at the head only")
    expect(bench.verdict(pull), "legit confirmed")
    return answer
