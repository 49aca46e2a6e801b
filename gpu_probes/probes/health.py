"""Is this machine sick? nvidia-smi can succeed on a crashed GPU, so each one has to compute."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import timedelta
from typing import Any

import numpy as np

from gpu_probes import cuda_errors, machine, nvml
from gpu_probes.experiment import CannotTellError, Experiment
from gpu_probes.held_memory import is_too_little, last_holder
from gpu_probes.models import Check, Outcome, ProbeResult, quoted

_ORDER = 256
_BLOCK = 256
_PATTERNS = (0x5555_5555_5555_5555, 0xAAAA_AAAA_AAAA_AAAA)

SOURCE = """
typedef unsigned long long word;
#define EACH(i, n) for (word i = blockIdx.x * (word)blockDim.x + threadIdx.x; i < n; i += gridDim.x * (word)blockDim.x)

extern "C" __global__ void multiply(const float* a, const float* b, float* c, word n) {
    EACH(i, n * n) {
        float sum = 0;
        for (word k = 0; k < n; k++) sum += a[i / n * n + k] * b[k * n + i % n];
        c[i] = sum;
    }
}
// Each word depends on its address, so two addresses that reach one cell show up too.
extern "C" __global__ void fill(word* memory, word n, word pattern) {
    EACH(i, n) memory[i] = pattern ^ i;
}
extern "C" __global__ void count_right(const word* memory, word n, word pattern, word* total) {
    word right = 0;
    EACH(i, n) right += memory[i] == (pattern ^ i);
    atomicAdd(total, right);
}
"""


def run(experiment: Experiment) -> ProbeResult:
    expected = experiment.request.params.get("gpus")
    experiment.begin("the driver's start")
    try:
        experiment.environment = machine.describe()
    except machine.DriverError as error:
        if error.absent and not (expected and error.status == machine.NO_DEVICE):
            raise
        return conclude(experiment, [Check("driver", False, error.cause)])

    if held := _held_by_leftovers(experiment):
        # No GPU is touched, as the others may be running jobs.
        return conclude(experiment, list(held), held_seconds=max(held.values()))
    gpus = experiment.environment.gpus
    checks = [Check("GPU count", len(gpus) >= expected, f"{len(gpus)} of {expected} are visible")] if expected else []
    counters, busy = [], []
    for index, gpu in enumerate(gpus):
        experiment.begin(f"the tests of GPU {index}")
        faults = nvml.memory_faults(gpu.pci_bus_id)
        counters.append(asdict(faults))
        checks += judge_counters(f"GPU {index}", faults)
        tested = _test_gpu(experiment, index)
        checks += tested or []
        busy += [] if tested else [index]
    if busy and all(check.ok for check in checks):
        raise CannotTellError(f"GPU {busy[0]} is in use, with too little memory left to test it", *checks)
    return conclude(experiment, checks, memory_faults=counters)


def conclude(experiment: Experiment, checks: list[Check], **measurements: Any) -> ProbeResult:
    if failed := [check for check in checks if not check.ok]:
        more = f", and {len(failed) - 1} more" if len(failed) > 1 else ""
        summary = f"This machine is sick: {failed[0].name}: {quoted(failed[0].detail)}{more}"
        return experiment.result(Outcome.REPRODUCED, summary, checks, **measurements)
    count = len(experiment.environment.gpus)
    summary = f"{count} GPU{'s' * (count != 1)} computed correctly and passed a memory test"
    return experiment.result(Outcome.NOT_REPRODUCED, summary, checks, **measurements)


def judge_counters(gpu: str, faults: nvml.MemoryFaults) -> Iterator[Check]:
    """A counter that this model lacks makes no check, rather than a passed one."""
    if (errors := faults.uncorrected_ecc_errors) is not None:
        yield Check(f"{gpu} ECC", not errors, f"{errors} uncorrected errors since the driver was loaded")
    if faults.remapping_failed is not None:
        state = "failed" if faults.remapping_failed else "awaits a reset" if faults.remapping_pending else "is not due"
        yield Check(f"{gpu} rows", not (faults.remapping_failed or faults.remapping_pending), f"remapping {state}")
    if (pending := faults.retirement_pending) is not None:
        yield Check(f"{gpu} pages", not pending, "retirement awaits a reset" if pending else "none to retire")


def _held_by_leftovers(experiment: Experiment) -> dict[Check, int]:
    """A failed check for each such GPU, with the age of the processes that fill it."""
    params, held = experiment.request.params, {}
    for index, gpu in enumerate(experiment.environment.gpus if "leftover_seconds" in params else ()):
        use = nvml.memory_use(gpu.pci_bus_id)
        holder = last_holder(use, params["min_free_percent"]) if use else None
        if use and holder and holder.seconds >= params["leftover_seconds"]:
            detail = f"{use.free_mib} of {use.total_mib} MiB are free; process {holder.pid}"
            detail += f" holds {holder.mib} MiB and" if holder.mib else ""
            detail += f" has run for {timedelta(seconds=holder.seconds)}"
            held[Check(f"GPU {index} free memory", False, detail)] = holder.seconds
    return held


def _test_gpu(experiment: Experiment, index: int) -> list[Check] | None:
    """None when a running job leaves no room. A GPU that is full with no job on it is sick."""
    import cupy

    gpu, checks = f"GPU {index}", list[Check]()
    in_use = nvml.busy(experiment.environment.gpus[index].pci_bus_id)
    try:
        cupy.cuda.Device(index).use()
        free, total = cupy.cuda.runtime.memGetInfo()
        enough = not is_too_little(free, total, experiment.request.params["min_free_percent"])
        if in_use and not enough:
            return None
        checks.append(Check(f"{gpu} free memory", enough, f"{free >> 20} of {total >> 20} MiB are free"))
        experiment.begin(None)
        module = cupy.RawModule(code=SOURCE)
        module.compile()
        experiment.begin(f"the tests of {gpu}")
        checks.append(_computation(gpu, module))
        checks.append(_memory_pattern(gpu, module, int(free * machine.SHARE_OF_FREE_MEMORY) // 8))
    except Exception as error:
        # Memory that was free a moment ago went to a job that has just started.
        if cuda_errors.is_crowded(error) and (in_use or checks):
            return checks if not all(check.ok for check in checks) else None
        if not (cuda_errors.is_fault(error) or cuda_errors.is_crowded(error)):
            raise
        checks.append(Check(f"{gpu} runs kernels", False, str(error)))
    return checks


def _computation(gpu: str, module: Any) -> Check:
    import cupy

    # Small whole numbers make the product exact.
    a, b = np.random.default_rng(0).integers(-8, 9, (2, _ORDER, _ORDER)).astype(np.float32)
    product = cupy.asarray(np.full_like(a, np.nan))
    module.get_function("multiply")(
        (_ORDER,), (_BLOCK,), (cupy.asarray(a), cupy.asarray(b), product, np.uint64(_ORDER))
    )
    wrong = np.count_nonzero(product.get() != a @ b)
    return Check(f"{gpu} computation", not wrong, f"{wrong} of {a.size} values of a matrix product are wrong")


def _memory_pattern(gpu: str, module: Any, words: int) -> Check:
    import cupy

    memory, right = cupy.empty(words, np.uint64), cupy.asarray(np.zeros(1, np.uint64))
    for pattern in _PATTERNS:
        arguments = (memory, np.uint64(words), np.uint64(pattern))
        module.get_function("fill")((4096,), (_BLOCK,), arguments)
        module.get_function("count_right")((4096,), (_BLOCK,), (*arguments, right))
    wrong = words * len(_PATTERNS) - int(right.get()[0])
    del memory, arguments
    cupy.get_default_memory_pool().free_all_blocks()
    return Check(f"{gpu} memory pattern", not wrong, f"{wrong} wrong words in {words >> 17} MiB")
