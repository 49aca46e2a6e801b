"""The product of two sparse matrices, through every phase."""

from collections.abc import Callable
from ctypes import byref, c_float, c_size_t
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from gpu_probes.sparse.cases import Case
from gpu_probes.sparse.library import DEFAULT_ALGORITHM, PLAIN, Cusparse, value_type
from gpu_probes.sparse.products import ALPHA, empty_csr, upload
from gpu_probes.sparse.trial import Trial, expect_csr, precise

# CUSPARSE_SPGEMM_ALG3 works on this share of the products at a time. The default cannot count past 32 bits.
_CHUNKED_ALGORITHM = 5
_CHUNK_SHARE = 0.02


def spgemm(case: Case) -> Trial:
    a, b = case.matrix(), case.factor()
    return _trial(case, a, b, DEFAULT_ALGORITHM, precise(a) @ precise(b), abs(a) @ abs(b))


def chunked_spgemm(case: Case) -> Trial:
    """For a nearly dense matrix, whose sparse product would take SciPy many seconds."""
    a = case.matrix()
    left, right = precise(a).toarray(), precise(b := a[::-1]).toarray()
    values, scale = sparse.csr_array(left @ right), sparse.csr_array(abs(left) @ abs(right))
    return _trial(case, a, b, _CHUNKED_ALGORITHM, values, scale)


def _trial(case: Case, a: Any, b: Any, algorithm: int, values: Any, scale: Any) -> Trial:
    """The result's row pointers keep their poison until the last phase, the copy."""

    def run(gpu: Cusparse) -> list[Any]:
        result = empty_csr(gpu, case, scale.shape)
        operands = case.scalar(ALPHA), upload(gpu, case, a), upload(gpu, case, b), case.scalar(0), result
        plan = gpu.create("SpGEMM_createDescr", "SpGEMM_destroyDescr")
        arguments = gpu.handle, PLAIN, PLAIN, *operands, value_type(case.dtype), algorithm, plan
        _compute(gpu, lambda phase, *more: gpu.call(f"SpGEMM_{phase}", *arguments, *more), algorithm)
        result = gpu.give_room(result)
        gpu.call("SpGEMM_copy", *arguments)
        return result.read()

    products = int(np.diff(b.indptr)[a.indices].sum(dtype=np.int64))
    return Trial(run, expect_csr(scale, ALPHA * values, ALPHA * scale), products)


def _compute(gpu: Cusparse, call: Callable[..., None], algorithm: int) -> None:
    size = c_size_t()
    call("workEstimation", byref(size), None)
    call("workEstimation", byref(size), gpu.buffer(size.value))
    size = c_size_t()
    if algorithm == _CHUNKED_ALGORITHM:
        estimate, own_size = partial(call, "estimateMemory", c_float(_CHUNK_SHARE)), c_size_t()
        estimate(byref(own_size), None, None)
        estimate(byref(own_size), gpu.buffer(own_size.value), byref(size))
    else:
        call("compute", byref(size), None)
    call("compute", byref(size), gpu.buffer(size.value))
