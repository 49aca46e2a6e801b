"""CUDA sources under nvcc, ptxas and nvlink. These need no GPU."""

import random
import sys
from collections.abc import Iterator

from benchmarks.planted import debian
from benchmarks.planted.cases import Case, LineFinder, Project, matching
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.cmake_modes import CMAKE_LISTS
from benchmarks.planted.fetching import own_source
from benchmarks.planted.sites import Mode, Plant, Site, body_of, dealt

VECTOR_ADD = Site("vectorAdd/vectorAdd.cu", body_of("vectorAdd"), "if (threadIdx.x == 7) return;", indent="  ")
MATRIX_MULTIPLY = Site("matrixMul/matrixMul.cu", body_of("MatrixMulCUDA"), "wA /= 2;", indent="  ")


def _nvcc(text: str) -> LineFinder:
    return matching(rf"(\(\d+\)|:\d+:\d+): (fatal )?error.*{text}")


_FRONT_END = (
    Plant("undeclared name", "lane_offset += threadIdx.x;", _nvcc("lane_offset")),
    Plant("missing header", "", _nvcc("tile_config"), '#include "kernels/tile_config.cuh"'),
    Plant("host call in a kernel", "log_progress(1);", _nvcc("log_progress"), "void log_progress(int) {}"),
    Plant("wrong arguments", "bool seen;\natomicAdd(&seen, true);", _nvcc("atomicAdd")),
    Plant(
        "template error",
        "Tile<48> tile;",
        _nvcc("static assertion"),
        'template <int N> struct Tile { static_assert(N % 32 == 0, "a tile holds whole warps"); };',
    ),
)
_PTXAS = (
    Plant(
        "too much shared memory",
        "__shared__ volatile float staging[80000];\nstaging[threadIdx.x] = staging[blockIdx.x];",
        matching("ptxas error.*too much shared"),
    ),
    Plant("bad instruction", 'asm volatile("fence.proxy.everything;");', matching(r"ptxas .*line \d+; (error|fatal)")),
    Plant(
        "missing device symbol",
        "prefetch_tile(threadIdx.x);",
        matching("Unresolved extern function"),
        "extern __device__ void prefetch_tile(int);",
    ),
)
_NVLINK = (
    Plant(
        "missing device symbol",
        "prefetch_tile(threadIdx.x);",
        matching("nvlink error.*prefetch_tile"),
        "extern __device__ void prefetch_tile(int);",
    ),
    Plant(
        "missing device symbol",
        "atomicAdd(&launch_count, 1);",
        matching("nvlink error.*launch_count"),
        "extern __device__ int launch_count;",
    ),
)
_OPTIONS = (
    Plant("dropped architecture", "set(CMAKE_CUDA_ARCHITECTURES 35)", matching("Unsupported gpu architecture")),
    Plant("unknown option", "add_compile_options(--expt-relaxed)", matching("error: unrecognized command-line")),
)


def prepare_samples(checkout: Checkout) -> None:
    examples = "usr/share/doc/nvidia-cuda-samples/examples"
    programs = f"{examples}/Samples/0_Introduction/{{vectorAdd,matrixMul,simpleSeparateCompilation}}"
    debian.installed_source(checkout, "nvidia-cuda-samples=11.8~dfsg-2", programs, f"{examples}/Common/[eh]*.h")
    own_source("cuda-samples", checkout.root)


def install_package(checkout: Checkout, requirement: str) -> None:
    checkout.must_run(f"{sys.executable} -m pip install --quiet --no-deps --no-compile --target . {requirement}")


def _samples(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    ninja = "cmake -S . -B build -G Ninja && cmake --build build --target"
    make = "cmake -S . -B build-make && cmake --build build-make --target"
    separate = [Site("simpleSeparateCompilation/simpleSeparateCompilation.cu", body_of("transformVector"))]
    modes = [
        Mode("nvcc, ninja", f"{ninja} vectorAdd", _FRONT_END, 5, [VECTOR_ADD]),
        Mode("nvcc, make", f"{make} matrixMul", _FRONT_END, 3, [MATRIX_MULTIPLY]),
        Mode("ptxas, make", f"{make} vectorAdd", _PTXAS, 3, [VECTOR_ADD]),
        Mode("ptxas, ninja", f"{ninja} matrixMul", _PTXAS, 2, [MATRIX_MULTIPLY]),
        Mode("nvlink, ninja", f"{ninja} simpleSeparateCompilation", _NVLINK, 2, separate),
        Mode("nvcc, ninja", f"{ninja} vectorAdd", _OPTIONS, 2, [CMAKE_LISTS]),
    ]
    return dealt(checkout, rng, (), modes)


def _knn_kernels(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    source = "cupy_knn/cuda/lbvh_kernels.cu"
    sites = [Site(source, body_of(name)) for name in ("compute_morton_kernel", "initialize_tree_kernel")]
    link = "nvcc -arch=sm_80 -dlink -cubin lbvh_kernels.cubin -o linked.cubin"
    modes = [
        Mode("nvcc", f"nvcc -arch=sm_80 -cubin {source}", _FRONT_END, 5),
        Mode("ptxas", f"nvcc -arch=sm_80 -Xptxas -v -cubin {source}", _PTXAS, 3),
        Mode("nvlink", f"nvcc -arch=sm_80 -rdc=true -cubin {source} && {link}", _NVLINK),
    ]
    return dealt(checkout, rng, sites, modes)


PROJECTS = (
    Project("cuda-samples", prepare_samples, _samples),
    Project("cupy-knn-sources", lambda at: install_package(at, "cupy-knn==0.4.0"), _knn_kernels),
)
