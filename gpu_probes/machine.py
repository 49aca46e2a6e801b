"""Finds the GPUs and the CUDA libraries. It makes no CUDA context, so it takes no GPU memory."""

import ctypes
import importlib
from functools import cache
from pathlib import Path

from gpu_probes import nvml
from gpu_probes.experiment import CannotTellError
from gpu_probes.models import Environment, Gpu, quoted

INSTALL = "`pip install '.[cuda13]'` in a clone of citriage (`cuda12` for CUDA 12)"
_PACKAGES = {
    "cupy": "CuPy",
    "scipy": "SciPy",
    "cuda.bindings": "cuda-bindings",
    "cuda.pathfinder": "cuda-pathfinder",
    "pynvml": "nvidia-ml-py",
}
# CUDA's error numbers for a stub driver, one that is absent or too old, and no device.
_NO_GPU_ERRORS = (34, 35, 100)
NO_DEVICE = 100
# What a probe may take. The rest is left for a job that starts meanwhile.
SHARE_OF_FREE_MEMORY = 0.5


class DriverError(CannotTellError):
    """CUDA did not start."""

    def __init__(self, status: int, cause: str) -> None:
        self.status, self.cause = status, cause
        self.absent = status in _NO_GPU_ERRORS
        advice = f"; probes need an NVIDIA GPU, its driver and {INSTALL}" if self.absent else ""
        super().__init__(f"No usable GPU: {quoted(cause)}{advice}")


class PackageError(CannotTellError):
    """A package that GPU work needs is missing."""


def require_packages() -> None:
    for module, package in _PACKAGES.items():
        try:
            importlib.import_module(module)
        except ImportError as error:
            missing = isinstance(error, ModuleNotFoundError)
            cause = "is not installed" if missing else f"does not load ({quoted(str(error).replace('=', ''))})"
            raise PackageError(f"{package} {cause}; on a machine with an NVIDIA GPU, run {INSTALL}") from None


def describe() -> Environment:
    from cupy.cuda import runtime

    try:
        gpus = tuple(_gpu(index) for index in range(runtime.getDeviceCount()))
    except runtime.CUDARuntimeError as error:
        raise DriverError(error.status, str(error)) from None
    return Environment(gpus, nvml.driver_version(), _dotted(runtime.driverGetVersion()), _toolkit(), _cusparse())


def describe_if_any() -> Environment:
    """For a probe that needs no GPU. A driver that is there but fails is still an error: it would fail any test."""
    try:
        require_packages()
        return describe()
    except PackageError:
        return Environment()
    except DriverError as error:
        if error.absent:
            return Environment()
        raise


def _gpu(index: int) -> Gpu:
    from cupy.cuda import runtime

    about = runtime.getDeviceProperties(index)
    capability = f"{about['major']}.{about['minor']}"
    return Gpu(about["name"].decode(), capability, about["totalGlobalMem"] >> 20, runtime.deviceGetPCIBusId(index))


def _dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


@cache
def library_path(name: str) -> Path:
    """The CUDA library that CuPy would use too: from a wheel, conda or the system's toolkit."""
    from cuda import pathfinder

    try:
        return Path(pathfinder.load_nvidia_dynamic_lib(name).abs_path)
    except (RuntimeError, OSError):
        raise CannotTellError(f"lib{name} was not found; install the CUDA toolkit, or CuPy's `ctk` extra") from None


def load(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(library_path(name)))


def _toolkit() -> str | None:
    # CuPy's own runtimeGetVersion gives the runtime that its wheel was linked with, not this machine's.
    version = ctypes.c_int()
    try:
        status = load("cudart").cudaRuntimeGetVersion(ctypes.byref(version))
    except CannotTellError:
        return None
    return None if status else _dotted(version.value)


def _cusparse() -> str | None:
    try:
        library = load("cusparse")
    except CannotTellError:
        return None
    parts = [ctypes.c_int() for _ in ("major", "minor", "patch")]
    for index, part in enumerate(parts):
        library.cusparseGetProperty(index, ctypes.byref(part))
    return ".".join(str(part.value) for part in parts)
