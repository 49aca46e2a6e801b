"""Matrices that fill the GPU with blocks, and for which some of cuSPARSE's functions choose other kernels."""

from typing import Any

import numpy as np
from scipy import sparse

from gpu_probes.sparse.cases import Case, Source, random_values

_TYPES = (("float32", "int32"), ("float64", "int64"))


def large_sources() -> list[Source]:
    return [Source("uneven rows", _uneven_rows(), _TYPES), Source("long rows", _filled((1031, 2053), 0.2), _TYPES)]


def case_past_32_bits() -> Case:
    """With a matrix like it, it has over 2^31 products. It is nearly dense, so that BLAS can give the answer."""
    source = Source("over 2^31 products", _filled((1537, 1537), 0.8), _TYPES[:1])
    return Case("csr", *_TYPES[0], source.matrix.shape, source)


def _uneven_rows() -> Any:
    """As in a graph, most rows have few entries or none, and a few have thousands."""
    order, random = 70_001, np.random.default_rng(0)
    # In single precision, one lost term of a longer row could pass for rounding.
    longest = 30_000
    lengths = np.minimum(random.pareto(1.3, order) * 1.5, longest).astype(int)
    lengths[order // 2] = longest
    rows = np.repeat(np.arange(order), lengths)
    return _with_values(
        sparse.csr_array((np.ones(rows.size), (rows, random.integers(order, size=rows.size))), (order,) * 2)
    )


def _filled(shape: tuple[int, int], density: float) -> Any:
    return _with_values(sparse.csr_array(np.random.default_rng(shape).random(shape) < density))


def _with_values(pattern: Any) -> Any:
    return sparse.csr_array((random_values("float64", (pattern.nnz,)), pattern.indices, pattern.indptr), pattern.shape)
