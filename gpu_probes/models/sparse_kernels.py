"""The parameters of `sparse-kernels`."""

from typing import Any

from gpu_probes.models.messages import InvalidValueError
from gpu_probes.models.parameters import Parameter, Probe, items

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


def _ops(value: Any) -> list[str]:
    chosen = SPARSE_OPS if value == "all" else items(value)
    if any(op not in SPARSE_OPS for op in chosen):
        raise InvalidValueError(f"expected some of {', '.join(SPARSE_OPS)}")
    return [op for op in SPARSE_OPS if op in chosen]


PROBE = Probe("sparse-kernels", {"ops": Parameter(_ops, "all")})
