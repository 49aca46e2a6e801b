"""Faults on a real GPU. These need a Hopper card, and PyTorch, Triton, CuPy, Numba and pytest-xdist on the PATH."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from benchmarks.planted import gpu_plants as plants
from benchmarks.planted.cases import Case, Project, matching
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.cmake_modes import CMAKE_LISTS
from benchmarks.planted.fetching import own_source
from benchmarks.planted.gpu_plants import pytest_error
from benchmarks.planted.recipes.cuda import MATRIX_MULTIPLY, VECTOR_ADD, install_package, prepare_samples
from benchmarks.planted.sites import Mode, Plant, Site, body_of, dealt

_BUILD = "cmake -S . -B build -G Ninja && cmake --build build"


def _function(path: str, name: str, wrong_result: str = "", indent: str = "    ") -> Site:
    return Site(path, rf"def {name}\([^)]*\):", wrong_result, indent=indent)


def _pytest(library: str, options: str, faults: Sequence[Plant], site: Site, tests: str = "tests") -> Mode:
    command = " ".join(f"python -m pytest {options} {tests}".split())
    return Mode(f"pytest {options}".strip() + f", {library}", command, faults, len(faults), [site])


def _with_device_faults(checkout: Checkout, rng: random.Random, modes: Sequence[Mode]) -> Iterator[Case]:
    yield from dealt(checkout, rng, (), modes)
    for fault in (plants.hidden_device(), plants.full_device()):
        yield Case(modes[0].tool, modes[0].command, fault)


def _samples(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    ctest, sanitizer = f"{_BUILD} && ctest --test-dir build", f"{_BUILD} && compute-sanitizer --error-exitcode 1"
    shown, tool = f"{ctest} --output-on-failure", "ctest --output-on-failure, cuda"
    wrong = Plant("wrong value", None, matching("Result verification failed"))
    on_host = (
        Plant("bad launch configuration", "threadsPerBlock *= 8;", matching(r"invalid (configuration )?argument")),
        Plant("GPU out of memory", "size <<= 22;", matching("out of memory")),
    )
    host_sites = [
        Site(VECTOR_ADD.path, opening, indent="  ") for opening in (r"threadsPerBlock = \d+;", r"d_A = NULL;")
    ]
    # The log cannot show whether the build or the choice of machine is wrong.
    no_image = Plant(
        "no kernel image",
        "set(CMAKE_CUDA_ARCHITECTURES 80-real)",
        matching("no kernel image|cudaErrorNoKernelImage"),
        verdicts=("legit", "unknown"),
    )
    modes = [
        Mode(tool, shown, [wrong, *plants.IN_KERNEL], 4, [VECTOR_ADD]),
        Mode("ctest -V, cuda", f"{ctest} -V", plants.IN_KERNEL, 3, [MATRIX_MULTIPLY]),
        Mode("cuda", f"{_BUILD} && build/matrixMul", plants.IN_KERNEL, 2, [MATRIX_MULTIPLY]),
        *(Mode(tool, shown, [plant], 1, [site]) for plant, site in zip(on_host, host_sites, strict=True)),
        Mode(tool, shown, [no_image], 1, [CMAKE_LISTS]),
        Mode("compute-sanitizer memcheck", f"{sanitizer} build/vectorAdd", plants.MEMCHECK, 2, [VECTOR_ADD]),
        Mode(
            "compute-sanitizer racecheck",
            f"{sanitizer} --tool racecheck build/vectorAdd",
            plants.RACECHECK,
            1,
            [VECTOR_ADD],
        ),
    ]
    yield from dealt(checkout, rng, (), modes)
    yield Case(tool, shown, plants.hidden_device(plants.NO_DEVICE))
    yield Case(tool, shown, plants.full_device(matching("out of memory|cudaErrorMemoryAllocation")))


def _entmax(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    threshold = _function("entmax/activations.py", "_entmax_threshold_and_support")
    tests = "entmax/test_mask.py entmax/test_topk.py -k 'not mapping'"
    own_error = Plant(
        "raise",
        'raise FloatingPointError(f"loss scale fell to {torch.rand(1).item():.5f}")',
        matching(r"FloatingPointError: loss scale fell to \d"),
    )
    on_one_rank = [
        replace(plant, statement=f"if torch.distributed.get_rank() == 1:\n    {plant.statement}")
        for plant in (own_error, plants.OUT_OF_MEMORY, plants.BAD_INDEX, plants.BAD_SHAPES)
    ]
    torchrun = "python -m torch.distributed.run --master-addr 127.0.0.1 --nproc-per-node 2 train.py"
    modes = [
        _pytest("torch", "", [plants.BAD_INDEX, plants.OUT_OF_MEMORY, plants.TWO_DEVICES], threshold, tests),
        _pytest("torch", "-v --tb=short", [plants.BAD_LABEL, plants.BAD_SHAPES], threshold, tests),
        _pytest("torch", "-q -n 2", [plants.BAD_INDEX, plants.OUT_OF_MEMORY], threshold, tests),
        Mode("torchrun", torchrun, on_one_rank, 4, [threshold], {}, {"GLOO_SOCKET_IFNAME": "lo"}, dress=("torchrun",)),
    ]
    return _with_device_faults(checkout, rng, modes)


def _accelerated_scan(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    kernel = _function("accelerated_scan/scalar.py", "forward_scan", "inputs = forget")
    host = _function(kernel.path, "scan")
    in_kernel = (
        Plant("wrong value", None, plants.NOT_CLOSE),
        Plant("illegal address", "tl.store(states + 17592186044416, 0.0)", plants.POISONED_BY_ADDRESS),
        Plant("Triton compile error", "lanes = tl.arange(0, 1000)", pytest_error("CompilationError|a power of 2")),
        Plant("Triton compile error", "seqlen = padded_length", pytest_error("CompilationError|is not defined")),
    )
    modes = [
        _pytest("triton", "", in_kernel, kernel),
        _pytest("triton", "-q --tb=short", in_kernel, kernel),
        _pytest("triton", "-v", [plants.OUT_OF_MEMORY, plants.BAD_INDEX, plants.BAD_LABEL], host),
    ]
    return _with_device_faults(checkout, rng, modes)


def _pysdtw(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    kernel = _function("pysdtw/sdtw_cuda.py", "compute_softdtw_cuda")
    launch = Site(kernel.path, r"n_antidiag = .*", "D = D * 1.01", indent=" " * 8)
    in_kernel = (
        Plant("illegal address", "R[2**40, 0, 0] = 0", plants.POISONED_BY_ADDRESS),
        Plant("Numba compile error", "rows = gamma.shape[0]", pytest_error("TypingError|Unknown attribute")),
    )
    at_launch = (
        Plant("wrong value", None, plants.NOT_CLOSE),
        Plant("bad launch configuration", "T = 4096", pytest_error("CUDA_ERROR_INVALID_VALUE")),
        plants.OUT_OF_MEMORY,
    )
    modes = [
        _pytest("numba", "", in_kernel, kernel),
        _pytest("numba", "-v", at_launch, launch),
        _pytest("numba", "-q --tb=short", in_kernel, kernel),
        _pytest("numba", "--tb=short -n 2", at_launch, launch),
    ]
    return _with_device_faults(checkout, rng, modes)


def _cupy_knn(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    kernel = Site("cupy_knn/cuda/query_knn_kernels.cu", body_of("query_knn_kernel"))
    host = _function("cupy_knn/lbvh_index.py", "query_knn", "queries = queries + 0.01", " " * 8)
    in_kernel = (
        Plant("illegal address", plants.WILD_WRITE, plants.POISONED_BY_ADDRESS),
        Plant("device-side assert", plants.KERNEL_ASSERT, plants.POISONED_BY_ASSERT),
        Plant("NVRTC error", "lane_offset += threadIdx.x;", pytest_error('"lane_offset" is undefined')),
        Plant("NVRTC error", "", pytest_error("cannot open source file"), '#include "tile_config.cuh"'),
    )
    on_host = (
        Plant("wrong value", None, plants.NOT_CLOSE),
        Plant("GPU out of memory", "workspace = cp.empty((300_000, 300_000))", pytest_error("OutOfMemoryError")),
    )
    modes = [
        _pytest("cupy", "", in_kernel, kernel),
        _pytest("cupy", "-v --tb=short", in_kernel, kernel),
        _pytest("cupy", "-q", on_host, host),
        _pytest("cupy", "-n 2", on_host, host),
    ]
    return _with_device_faults(checkout, rng, modes)


def _prepare(checkout: Checkout, version: str) -> None:
    """The package of the checkout's name, and tests for it."""
    install_package(checkout, f"{checkout.root.name}=={version}")
    own_source(checkout.root.name, checkout.root)


def _prepare_cupy_knn(checkout: Checkout) -> None:
    _prepare(checkout, "0.4.0")
    # CuPy's headers need a newer standard than the package asks for.
    checkout.must_run("sed -i s/c++11/c++17/ cupy_knn/lbvh_index.py")


PROJECTS = (
    Project("cuda-samples-gpu", prepare_samples, _samples, needs_gpu=True),
    Project("entmax", lambda at: _prepare(at, "1.3"), _entmax, needs_gpu=True),
    Project("accelerated-scan", lambda at: _prepare(at, "0.3.1"), _accelerated_scan, needs_gpu=True),
    Project("pysdtw", lambda at: _prepare(at, "0.0.5"), _pysdtw, needs_gpu=True),
    Project("cupy-knn", _prepare_cupy_knn, _cupy_knn, needs_gpu=True),
)
