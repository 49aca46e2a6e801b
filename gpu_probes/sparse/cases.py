"""The inputs: the same on every run and every machine."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

DTYPES = ("float32", "float64", "complex64", "complex128")
# A single entry, sizes just past a power of two, and rows far longer and far shorter than a warp.
SHAPES = ((1, 1), (37, 53), (257, 129), (3, 515), (515, 3))
_DENSITY = 0.2
# A matrix with one full column would otherwise have a dense product with its transpose.
_MAX_PRODUCTS = 3_000_000


@dataclass(frozen=True, eq=False)
class Source:
    """A large matrix, or a test's own. Its cases take so long that it gets only a few types."""

    name: str
    # CSR, with sorted columns, no duplicates and no zeros.
    matrix: Any
    # Of the values and of the indices.
    types: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Case:
    layout: str
    dtype: str
    index: str
    shape: tuple[int, int]
    # Without one, the matrices are small and random.
    source: Source | None = None

    def __str__(self) -> str:
        name = f" ({self.source.name})" if self.source else ""
        return f"{self.layout.upper()} {self.dtype} {self.index} {self.shape[0]}x{self.shape[1]}{name}"

    def values(self, *shape: int, seed: int = 0) -> Any:
        return random_values(self.dtype, shape, seed)

    def matrix(self) -> Any:
        return self.source.matrix.astype(self.dtype) if self.source else self._random(self.shape, 0)

    def addend(self) -> Any:
        """Of the matrix's shape, with other entries."""
        return self._with_new_values(self.source.matrix[::-1]) if self.source else self._random(self.shape, 1)

    def factor(self) -> Any:
        """For the right of a product with the matrix."""
        if not self.source:
            return self._random((self.shape[1], 41), 1)
        matrix = self.source.matrix
        products = np.bincount(matrix.indices)[matrix.indices].cumsum()
        rows = np.searchsorted(matrix.indptr, max(int(np.searchsorted(products, _MAX_PRODUCTS)), 1))
        return self._with_new_values(matrix[:rows].T)

    def lower_triangle(self) -> Any:
        """Its diagonal outweighs the rest of each row, so solving with it does not magnify rounding."""
        order = min(self.shape)
        below = sparse.tril(self.matrix()[:order, :order], -1)
        return sparse.csr_array(below + sparse.diags_array(2 * abs(below).sum(axis=1) + 1)).astype(self.dtype)

    def arrays(self, matrix: Any) -> list[Any]:
        """The rows, columns and values of a CSR matrix, in this case's layout and types."""
        rows = matrix.indptr if self.layout == "csr" else matrix.tocoo().row
        return [rows.astype(self.index), matrix.indices.astype(self.index), matrix.data]

    def scalar(self, value: float) -> Any:
        return np.array([value], self.dtype)

    def _random(self, shape: tuple[int, int], seed: int) -> Any:
        """Every third row is empty, and so is the last; the first entry is always there."""
        kept = np.random.default_rng([seed, *shape]).random(shape) < _DENSITY
        kept[1::3] = kept[-1] = False
        kept[0, 0] = True
        return sparse.csr_array((self.values(int(kept.sum()), seed=seed), kept.nonzero()), shape=shape)

    def _with_new_values(self, pattern: Any) -> Any:
        """Their random signs keep long sums from piling up rounding, as a sum of squares would."""
        pattern = pattern.tocsr().sorted_indices()
        return sparse.csr_array((self.values(pattern.nnz, seed=1), pattern.indices, pattern.indptr), pattern.shape)


def random_values(dtype: str, shape: tuple[int, ...], seed: int = 0) -> Any:
    """Of either sign and near 1 in size, so that no lost term is small enough to pass for rounding."""
    is_complex = dtype.startswith("complex")
    parts = np.random.default_rng([seed, *shape]).uniform(-1, 1, (1 + is_complex, *shape))
    parts += np.copysign(0.5, parts)
    return (parts[0] + 1j * parts[1] if is_complex else parts[0]).astype(dtype)


def small_cases(layouts: Sequence[str], indices: Sequence[str]) -> Iterator[Case]:
    return itertools.starmap(Case, itertools.product(layouts, DTYPES, indices, SHAPES))


def cases_of(source: Source, layouts: Sequence[str], indices: Sequence[str]) -> Iterator[Case]:
    types = dict.fromkeys((dtype, index if index in indices else indices[0]) for dtype, index in source.types)
    return (Case(layout, *pair, source.matrix.shape, source) for layout in layouts for pair in types)
