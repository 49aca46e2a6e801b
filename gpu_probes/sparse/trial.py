"""One kernel on one input, and the line between rounding and a wrong result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_probes.sparse.library import Cusparse

# Summing in another order moves a result by a few epsilons of its terms' total size. One lost term of
# five hundred moves it by more than a thousand, even in single precision.
ROUNDING_EPSILONS = 64


@dataclass(frozen=True)
class Expected:
    name: str
    values: Any
    # The sum of the sizes of the terms in each value. None: nothing is computed, so it must be exact.
    scale: Any = None

    def error(self, actual: Any) -> float:
        """The worst error, in epsilons of the scale. Infinite for a NaN, a wrong size or a wrong exact value."""
        if actual.shape != self.values.shape:
            return np.inf
        if self.scale is None:
            return 0.0 if np.array_equal(actual, self.values) else np.inf
        precision = np.finfo(actual.dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            errors = abs(actual - self.values) / np.maximum(self.scale * precision.eps, precision.tiny)
        return np.inf if np.isnan(errors).any() else float(errors.max())

    def fault(self, actual: Any) -> str | None:
        error = self.error(actual)
        if error <= ROUNDING_EPSILONS:
            return None
        return f"wrong {self.name}" + (f", off by {error:.3g} epsilons" if np.isfinite(error) else "")


@dataclass(frozen=True)
class Trial:
    # Uploads the inputs afresh, calls cuSPARSE, and returns one host array for each of `expected`.
    run: Callable[[Cusparse], Sequence[Any]]
    expected: Sequence[Expected]
    # In a product of sparse matrices.
    products: int = 0


def precise(values: Any) -> Any:
    """References are computed in double precision."""
    return values.astype(np.result_type(values.dtype, np.float64))


def expect_csr(structure: Any, values: Any, scale: Any = None) -> list[Expected]:
    """The entries of `structure`, exactly, holding `values`: SciPy drops a sum that cancels, cuSPARSE keeps it."""
    structure = structure.tocsr().sorted_indices()

    def at_entries(matrix: Any) -> Any:
        matrix = matrix.tocsr().sorted_indices()
        return matrix.data if matrix.nnz == structure.nnz else matrix[structure.nonzero()]

    return [
        Expected("row pointers", structure.indptr),
        Expected("column indices", structure.indices),
        Expected("values", at_entries(values), None if scale is None else at_entries(scale)),
    ]
