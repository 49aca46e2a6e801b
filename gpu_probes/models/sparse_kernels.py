"""The parameters of `sparse-kernels`."""

from collections.abc import Mapping
from typing import Any

from gpu_probes.models import replay
from gpu_probes.models.messages import InvalidValueError
from gpu_probes.models.parameters import Parameter, Probe, items, matching

SPARSE_OPS = (
    "spmv",
    "spmm",
    "batched-spmm",
    "spgemm",
    "add",
    "triangular-solve",
    "convert",
    "sddmm",
    "vector",
)
MATRIX_ENDING = r"\.(?:mtx|mtx\.gz|npz)"
_WHERE = ("repository", "clone_url", "head")


def _ops(value: Any) -> list[str]:
    chosen = SPARSE_OPS if value == "all" else items(value)
    if any(op not in SPARSE_OPS for op in chosen):
        raise InvalidValueError(f"expected some of {', '.join(SPARSE_OPS)}")
    return [op for op in SPARSE_OPS if op in chosen]


def _check_where(params: Mapping[str, Any]) -> None:
    if any(name in params for name in _WHERE):
        if not all(name in params for name in ("matrix", *_WHERE)):
            raise InvalidValueError(f"a matrix from a repository needs all of matrix, {', '.join(_WHERE)}")
        replay.check_same_repository(params)


PROBE = Probe(
    "sparse-kernels",
    {
        "ops": Parameter(_ops, "all"),
        "matrix": Parameter(matching(rf"[^\x00-\x1f]{{1,1000}}{MATRIX_ENDING}", "a .mtx, .mtx.gz or .npz file")),
        "repository": Parameter(replay.repository_name),
        "clone_url": Parameter(replay.clone_url),
        "head": Parameter(replay.sha),
    },
    _check_where,
)
