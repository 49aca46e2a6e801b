"""Triangular solves, with one right-hand side and with several."""

from ctypes import c_size_t
from typing import Any

import numpy as np
from scipy.sparse.linalg import spsolve_triangular

from gpu_probes.sparse.cases import Case
from gpu_probes.sparse.library import DEFAULT_ALGORITHM, PLAIN, Cusparse, value_type
from gpu_probes.sparse.products import ALPHA, upload
from gpu_probes.sparse.trial import Expected, Trial, precise

_FILL_MODE, _LOWER = 0, 0
_DIAGONAL_TYPE, _NOT_UNIT = 1, 0


def spsv(case: Case) -> Trial:
    return _solve(case, "SpSV", case.values(min(case.shape)))


def spsm(case: Case) -> Trial:
    return _solve(case, "SpSM", case.values(min(case.shape), 5))


def _solve(case: Case, function: str, given: Any) -> Trial:
    lower = case.lower_triangle()
    solution = spsolve_triangular(precise(lower), ALPHA * precise(given), lower=True)

    def run(gpu: Cusparse) -> list[Any]:
        matrix, describe = upload(gpu, case, lower), gpu.vector if given.ndim == 1 else gpu.dense
        for attribute, value in ((_FILL_MODE, _LOWER), (_DIAGONAL_TYPE, _NOT_UNIT)):
            gpu.call("SpMatSetAttribute", matrix, attribute, np.array([value], np.int32), c_size_t(4))
        result = describe(np.full_like(given, np.nan))
        plan = gpu.create(f"{function}_createDescr", f"{function}_destroyDescr")
        operands = case.scalar(ALPHA), matrix, describe(given), result
        arguments = *[PLAIN] * given.ndim, *operands, value_type(case.dtype), DEFAULT_ALGORITHM, plan
        gpu.call(f"{function}_analysis", gpu.handle, *arguments, gpu.workspace(f"{function}_bufferSize", *arguments))
        gpu.call(f"{function}_solve", gpu.handle, *arguments)
        return [result.read()[0].T]

    return Trial(run, [Expected("values", solution, abs(solution).max())])
