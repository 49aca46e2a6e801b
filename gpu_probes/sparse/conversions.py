"""Changes of format. Nothing is computed, so every result must be exact."""

from typing import Any

import numpy as np

from gpu_probes.sparse.cases import Case
from gpu_probes.sparse.library import BASE_ZERO, DEFAULT_ALGORITHM, Cusparse, value_type
from gpu_probes.sparse.products import empty_csr, upload
from gpu_probes.sparse.trial import Expected, Trial, expect_csr

_WITH_VALUES = 1
_CSR2CSC_ALGORITHM = 1


def csr_to_csc(case: Case) -> Trial:
    a = case.matrix()

    def run(gpu: Cusparse) -> list[Any]:
        rows, columns, values = map(gpu.upload, case.arrays(a))
        pointers, indices = gpu.poisoned(case.shape[1] + 1, case.index), gpu.poisoned(a.nnz, case.index)
        moved = gpu.poisoned(a.nnz, case.dtype)
        options = value_type(case.dtype), _WITH_VALUES, BASE_ZERO, _CSR2CSC_ALGORITHM
        gpu.compute("Csr2cscEx2", *case.shape, a.nnz, values, rows, columns, moved, pointers, indices, *options)
        return [pointers.get(), indices.get(), moved.get()]

    return Trial(run, expect_csr(a.T, a.T))


def coo_to_csr_and_back(case: Case) -> Trial:
    a = case.matrix()
    rows, height = a.tocoo().row.astype(case.index), case.shape[0]

    def run(gpu: Cusparse) -> list[Any]:
        pointers, indices = gpu.poisoned(height + 1, case.index), gpu.poisoned(a.nnz, case.index)
        gpu.call("Xcoo2csr", gpu.handle, gpu.upload(rows), a.nnz, height, pointers, BASE_ZERO)
        gpu.call("Xcsr2coo", gpu.handle, gpu.upload(a.indptr.astype(case.index)), a.nnz, height, indices, BASE_ZERO)
        return [pointers.get(), indices.get()]

    return Trial(run, [Expected("row pointers", a.indptr), Expected("row indices", rows)])


def sparse_to_dense(case: Case) -> Trial:
    a = case.matrix()

    def run(gpu: Cusparse) -> list[Any]:
        result = gpu.dense(np.full(case.shape, np.nan, case.dtype))
        gpu.compute("SparseToDense", upload(gpu, case, a), result, DEFAULT_ALGORITHM)
        return [result.read()[0].T]

    return Trial(run, [Expected("values", a.toarray())])


def dense_to_sparse(case: Case) -> Trial:
    a = case.matrix()

    def run(gpu: Cusparse) -> list[Any]:
        result = empty_csr(gpu, case, case.shape)
        arguments = gpu.dense(a.toarray()), result, DEFAULT_ALGORITHM
        workspace = gpu.workspace("DenseToSparse_bufferSize", *arguments)
        gpu.call("DenseToSparse_analysis", gpu.handle, *arguments, workspace)
        result = gpu.give_room(result)
        gpu.call("DenseToSparse_convert", gpu.handle, *arguments, workspace)
        return _sorted_within_rows(a.tocoo().row, *result.read())

    return Trial(run, expect_csr(a, a))


def _sorted_within_rows(rows: Any, pointers: Any, columns: Any, values: Any) -> list[Any]:
    """DenseToSparse leaves a row's entries in any order."""
    if columns.size != rows.size:
        return [pointers, columns, values]
    order = np.argsort((rows.astype(np.int64) << 32) + columns, kind="stable")
    return [pointers, columns[order], values[order]]
