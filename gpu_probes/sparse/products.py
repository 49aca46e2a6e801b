"""Products and sums. Each function sets one trial up: SciPy's answer, and the calls that should give it."""

from ctypes import byref, c_int, c_int64
from typing import Any

import numpy as np

from gpu_probes.sparse.cases import Case
from gpu_probes.sparse.library import DEFAULT_ALGORITHM, PLAIN, TRANSPOSE, Cusparse, OnDevice, value_type
from gpu_probes.sparse.trial import Expected, Trial, expect_csr, precise

ALPHA, BETA = 1.5, -0.5
_WIDTH = 7
_BATCH = 3


def upload(gpu: Cusparse, case: Case, matrix: Any) -> OnDevice:
    return gpu.sparse(case.layout, matrix.shape, matrix.nnz, *map(gpu.upload, case.arrays(matrix)))


def empty_csr(gpu: Cusparse, case: Case, shape: tuple[int, int]) -> OnDevice:
    arrays = gpu.poisoned(shape[0] + 1, case.index), gpu.poisoned(0, case.index), gpu.poisoned(0, case.dtype)
    return gpu.sparse("csr", shape, 0, *arrays)


def _update(a: Any, x: Any, y: Any) -> tuple[Any, Any]:
    """ALPHA * a @ x + BETA * y, and its scale."""
    return ALPHA * (precise(a) @ precise(x)) + BETA * precise(y), ALPHA * (abs(a) @ abs(x)) + abs(BETA * y)


def spmv(case: Case) -> Trial:
    """Also transposed, where atomic additions make the rounding differ from run to run."""
    a, short, long = case.matrix(), case.values(case.shape[0]), case.values(case.shape[1], seed=1)

    def multiply(gpu: Cusparse, operation: int, x: Any, y: Any) -> Any:
        result = gpu.vector(y)
        operands = case.scalar(ALPHA), upload(gpu, case, a), gpu.vector(x), case.scalar(BETA), result
        gpu.compute("SpMV", operation, *operands, value_type(case.dtype), DEFAULT_ALGORITHM)
        return result.read()[0]

    return Trial(
        lambda gpu: [multiply(gpu, PLAIN, long, short), multiply(gpu, TRANSPOSE, short, long)],
        [Expected("values", *_update(a, long, short)), Expected("transposed values", *_update(a.T, short, long))],
    )


def _spmm(gpu: Cusparse, case: Case, a: OnDevice, b: Any, c: Any) -> list[Any]:
    result = gpu.dense(c)
    operands = case.scalar(ALPHA), a, gpu.dense(b), case.scalar(BETA), result
    gpu.compute("SpMM", PLAIN, PLAIN, *operands, value_type(case.dtype), DEFAULT_ALGORITHM)
    return [result.read()[0].swapaxes(-1, -2)]


def spmm(case: Case) -> Trial:
    a, b, c = case.matrix(), case.values(case.shape[1], _WIDTH), case.values(case.shape[0], _WIDTH, seed=1)
    return Trial(lambda gpu: _spmm(gpu, case, upload(gpu, case, a), b, c), [Expected("values", *_update(a, b, c))])


def batched_spmm(case: Case) -> Trial:
    """The matrices of the batch share a pattern, and differ in their values."""
    pattern = case.matrix()
    matrices = [pattern * case.scalar(member + 1)[0] for member in range(_BATCH)]
    b, c = case.values(_BATCH, case.shape[1], _WIDTH), case.values(_BATCH, case.shape[0], _WIDTH, seed=1)
    arrays = [np.concatenate(parts) for parts in zip(*map(case.arrays, matrices), strict=True)]
    values, scale = map(np.stack, zip(*map(_update, matrices, b, c), strict=True))

    def run(gpu: Cusparse) -> list[Any]:
        a = gpu.sparse(case.layout, case.shape, pattern.nnz, *map(gpu.upload, arrays))
        strides = [case.shape[0] + 1, pattern.nnz] if case.layout == "csr" else [pattern.nnz]
        gpu.call(f"{case.layout.title()}SetStridedBatch", a, _BATCH, *map(c_int64, strides))
        return _spmm(gpu, case, a, b, c)

    return Trial(run, [Expected("values", values, scale)])


def add(case: Case) -> Trial:
    a, b = case.matrix(), case.addend()
    scale = abs(ALPHA * a) + abs(BETA * b)
    function = {"float32": "S", "float64": "D", "complex64": "C", "complex128": "Z"}[case.dtype] + "csrgeam2"

    def run(gpu: Cusparse) -> list[Any]:
        general = gpu.create("CreateMatDescr", "DestroyMatDescr")
        (a_rows, a_columns, a_values), (b_rows, b_columns, b_values) = (map(gpu.upload, case.arrays(m)) for m in (a, b))
        left = case.scalar(ALPHA), general, a.nnz, a_values, a_rows, a_columns
        right = case.scalar(BETA), general, b.nnz, b_values, b_rows, b_columns
        rows, count = gpu.poisoned(case.shape[0] + 1, case.index), c_int()
        workspace = gpu.workspace(f"{function}_bufferSizeExt", *case.shape, *left, *right, general, None, rows, None)
        patterns = general, a.nnz, a_rows, a_columns, general, b.nnz, b_rows, b_columns
        gpu.call("Xcsrgeam2Nnz", gpu.handle, *case.shape, *patterns, general, rows, byref(count), workspace)
        columns, values = gpu.poisoned(count.value, case.index), gpu.poisoned(count.value, case.dtype)
        gpu.call(function, gpu.handle, *case.shape, *left, *right, general, values, rows, columns, workspace)
        return [rows.get(), columns.get(), values.get()]

    return Trial(run, expect_csr(scale, ALPHA * precise(a) + BETA * precise(b), scale))


def sddmm(case: Case) -> Trial:
    a, b, c = case.values(case.shape[0], _WIDTH), case.values(_WIDTH, case.shape[1], seed=1), case.matrix()
    rows, columns = c.nonzero()
    values = ALPHA * np.einsum("ij,ij->i", precise(a)[rows], precise(b.T)[columns]) + BETA * precise(c.data)
    scale = ALPHA * np.einsum("ij,ij->i", abs(a)[rows], abs(b.T)[columns]) + abs(BETA * c.data)

    def run(gpu: Cusparse) -> list[Any]:
        result = upload(gpu, case, c)
        operands = case.scalar(ALPHA), gpu.dense(a), gpu.dense(b), case.scalar(BETA), result
        gpu.compute("SDDMM", PLAIN, PLAIN, *operands, value_type(case.dtype), DEFAULT_ALGORITHM)
        return result.read()[-1:]

    return Trial(run, [Expected("values", values, scale)])
