"""Faults that show only when a program runs on a GPU. All are ordinary errors of the program itself."""

import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext

from benchmarks.planted.cases import Fault, LineFinder, matching
from benchmarks.planted.checkout import Checkout, RecipeError
from benchmarks.planted.sites import Plant

_FIRST_THREAD = "if (threadIdx.x + threadIdx.y + blockIdx.x + blockIdx.y == 0)"
_ILLEGAL_ADDRESS = "illegal memory access|cudaErrorIllegalAddress|CUDA_ERROR_ILLEGAL_ADDRESS"
_NO_DEVICE = "no CUDA-capable device|cudaErrorNoDevice|No CUDA GPUs are available|CUDA_ERROR_NO_DEVICE"
# Pytest shows source without a mark, errors after an E, and each test's error again in its summary.
_PYTEST_ERROR = r"^(E  |FAILED |ERROR |\[rank\d\]: \S).*"
# Leaves too little for another context, until its input is closed.
_HOLD_MEMORY = """import cupy, sys
cupy.cuda.runtime.malloc(cupy.cuda.runtime.memGetInfo()[0] - 64 * 2**20)
print("held", flush=True)
sys.stdin.read()
"""
# PyTorch names the error again in its advice.
_ADVICE = "Search for `|Compile with `"


def pytest_error(text: str, then: str | None = None) -> LineFinder:
    return matching(f"{_PYTEST_ERROR}({text})", then=then, unless=_ADVICE)


def first_test_only(finder: LineFinder) -> LineFinder:
    """A poisoned context fails every later test with the same words, but only the first one shows the cause."""

    def find(lines: Sequence[str]) -> Iterator[int]:
        headings = [index for index, line in enumerate(lines) if re.match(r"_+ .*test\S* _+$", line)]
        summaries = [index for index, line in enumerate(lines) if line.startswith("FAILED ")]
        end = min([*headings[1:2], *summaries[:1], len(lines)])
        for index in finder(lines):
            if index < end or index in summaries[:1] or not re.match(_PYTEST_ERROR, lines[index]):
                yield index

    return find


def hidden_device(lines: LineFinder | None = None) -> Fault:
    return Fault(
        "hidden device",
        lines or pytest_error(_NO_DEVICE),
        verdicts=("infra", "unknown"),
        surroundings=lambda _: nullcontext({"CUDA_VISIBLE_DEVICES": ""}),
    )


@contextmanager
def _held_memory(checkout: Checkout) -> Iterator[Mapping[str, str]]:
    with subprocess.Popen(["python", "-c", _HOLD_MEMORY], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not (holder.stdout and holder.stdout.readline()):
            raise RecipeError("The GPU's memory could not be taken")
        yield {}


def full_device(lines: LineFinder | None = None) -> Fault:
    """Another process holds the memory. A log without its figures cannot show whose fault that is."""
    return Fault(
        "full device",
        lines or pytest_error("out of memory|CURAND_STATUS_INITIALIZATION_FAILED"),
        verdicts=("infra", "flaky", "unknown"),
        surroundings=_held_memory,
    )


NO_DEVICE = matching(_NO_DEVICE)
POISONED_BY_ADDRESS = first_test_only(pytest_error(_ILLEGAL_ADDRESS))
POISONED_BY_ASSERT = first_test_only(
    matching(f"{_PYTEST_ERROR}(device-side assert|cudaErrorAssert)", r"thread: \[[\d,]+\] Assertion", unless=_ADVICE)
)
NOT_CLOSE = pytest_error("AssertionError|Not equal to tol", then=r"^E\s*($|Not equal|Mismatch|Greatest|Max )")

# In CUDA C++.
WILD_WRITE = f"{_FIRST_THREAD} *(volatile int *)64 = 1;"
KERNEL_ASSERT = f"int tiles = blockDim.x / 4096;\n{_FIRST_THREAD} assert(tiles > 0);"
IN_KERNEL = (
    Plant("illegal address", WILD_WRITE, matching(_ILLEGAL_ADDRESS)),
    Plant(
        "device-side assert",
        KERNEL_ASSERT,
        matching("Assertion `tiles", "device-side assert|cudaErrorAssert"),
        "#include <assert.h>",
    ),
    Plant(
        "misaligned address",
        f"{_FIRST_THREAD} *(volatile int *)((char *)C + 1 + threadIdx.x) = 1;",
        matching("misaligned address|cudaErrorMisalignedAddress"),
    ),
)
MEMCHECK = (
    Plant(
        "write out of bounds", f"{_FIRST_THREAD} C[-4096000] = 0;", matching("Invalid __global__ write", "is out of")
    ),
    Plant(
        "shared read out of bounds",
        f"__shared__ volatile float edge[4];\n{_FIRST_THREAD} C[0] = edge[threadIdx.x + 20000];",
        matching("Invalid __shared__ read", "is out of"),
    ),
)
RACECHECK = (
    Plant(
        "race",
        "__shared__ volatile int last;\nif (blockIdx.x == 0) { last = threadIdx.x; if (last < 0) return; }",
        matching("Race reported between", r"and (Read|Write) access at"),
    ),
)

# In Python, with PyTorch.
OUT_OF_MEMORY = Plant(
    "GPU out of memory",
    'workspace = torch.empty(300_000, 300_000, device="cuda")',
    pytest_error("CUDA out of memory|OutOfMemoryError"),
)
BAD_INDEX = Plant(
    "device-side assert",
    'torch.ones(8, device="cuda")[torch.tensor([3, 11], device="cuda")].sum().item()',
    POISONED_BY_ASSERT,
)
BAD_LABEL = Plant(
    "device-side assert",
    'labels = torch.full((2,), 9, device="cuda")\n'
    'torch.nn.functional.nll_loss(torch.zeros(2, 4, device="cuda"), labels).item()',
    POISONED_BY_ASSERT,
)
TWO_DEVICES = Plant(
    "tensors on two devices",
    'torch.ones(3, device="cuda") + torch.ones(3, device="cpu")',
    pytest_error("Expected all tensors"),
)
BAD_SHAPES = Plant(
    "wrong shape",
    'torch.ones(4, 6, device="cuda") @ torch.ones(5, 2, device="cuda")',
    pytest_error("mat1 and mat2"),
)
