"""What NVML says of a GPU. Models differ in what they report, so any answer may be None."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from gpu_probes.held_memory import Holder, MemoryUse

# A container may hide other people's processes, but not their load.
_BUSY_PERCENT = 10


@dataclass(frozen=True)
class MemoryFaults:
    uncorrected_ecc_errors: int | None
    remapping_pending: bool | None
    remapping_failed: bool | None
    retirement_pending: bool | None


@cache
def _nvml() -> Any:
    import pynvml

    pynvml.nvmlInit()
    return pynvml


def _ask(question: Callable[[Any], Any]) -> Any:
    import pynvml

    try:
        return question(_nvml())
    except pynvml.NVMLError:
        return None


def _ask_gpu(bus: str, function: str, *arguments: int) -> Any:
    return _ask(lambda nvml: getattr(nvml, function)(nvml.nvmlDeviceGetHandleByPciBusId(bus), *arguments))


def driver_version() -> str | None:
    version: str | None = _ask(lambda nvml: nvml.nvmlSystemGetDriverVersion())
    return version


def busy(bus: str) -> bool:
    load = _ask_gpu(bus, "nvmlDeviceGetUtilizationRates")
    return bool(_ask_gpu(bus, "nvmlDeviceGetComputeRunningProcesses") or (load and load.gpu > _BUSY_PERCENT))


def memory_use(bus: str) -> MemoryUse | None:
    """Read without a CUDA context, for which a full GPU has no room."""
    memory, processes = _ask_gpu(bus, "nvmlDeviceGetMemoryInfo"), _ask_gpu(bus, "nvmlDeviceGetComputeRunningProcesses")
    holders = (Holder(p.pid, p.usedGpuMemory and p.usedGpuMemory >> 20, process_age(p.pid)) for p in processes or ())
    return memory and MemoryUse(memory.free >> 20, memory.total >> 20, tuple(holders))


def process_age(pid: int) -> int:
    try:
        # Field 22 is its start, in ticks since boot. Field 2, its name, may have spaces and brackets.
        ticks = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19])
    except OSError:
        return 0
    return int(time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK"))


def memory_faults(bus: str) -> MemoryFaults:
    import pynvml

    since_driver_load = pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, pynvml.NVML_VOLATILE_ECC
    rows = _ask_gpu(bus, "nvmlDeviceGetRemappedRows")
    retiring = _ask_gpu(bus, "nvmlDeviceGetRetiredPagesPendingStatus")
    return MemoryFaults(
        uncorrected_ecc_errors=_ask_gpu(bus, "nvmlDeviceGetTotalEccErrors", *since_driver_load),
        remapping_pending=rows and bool(rows[2]),
        remapping_failed=rows and bool(rows[3]),
        retirement_pending=None if retiring is None else bool(retiring),
    )
