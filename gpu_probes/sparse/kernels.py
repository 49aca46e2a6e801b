"""Which cuSPARSE functions each op stands for, and the layouts and index types that their API takes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gpu_probes.sparse import conversions, products, solves, spgemm, vectors
from gpu_probes.sparse.cases import Case, Source, cases_of, small_cases
from gpu_probes.sparse.large import case_past_32_bits
from gpu_probes.sparse.trial import Trial

_CSR, _COO, _INT32 = ("csr",), ("coo",), ("int32",)
_MAX_DENSE_VALUES = 4_000_000


@dataclass(frozen=True)
class Kernel:
    trial: Callable[[Case], Trial]
    layouts: tuple[str, ...] = ("csr", "coo")
    indices: tuple[str, ...] = ("int32", "int64")
    # One of its operands is the whole matrix, zeros and all.
    is_dense: bool = False
    past_32_bits: Callable[[Case], Trial] | None = None

    def plan(self, sources: Sequence[Source]) -> Iterator[tuple[Case, Callable[[Case], Trial]]]:
        """Each case, with what sets its trial up. Without sources there are only the small ones."""
        yield from ((case, self.trial) for case in small_cases(self.layouts, self.indices))
        for source in sources:
            rows, columns = source.matrix.shape
            if not self.is_dense or rows * columns <= _MAX_DENSE_VALUES:
                yield from ((case, self.trial) for case in cases_of(source, self.layouts, self.indices))
        if sources and self.past_32_bits:
            yield case_past_32_bits(), self.past_32_bits


KERNELS = {
    "spmv": {"cusparseSpMV": Kernel(products.spmv)},
    "spmm": {"cusparseSpMM": Kernel(products.spmm)},
    "batched-spmm": {"cusparseSpMM (batched)": Kernel(products.batched_spmm)},
    "spgemm": {"cusparseSpGEMM": Kernel(spgemm.spgemm, _CSR, past_32_bits=spgemm.chunked_spgemm)},
    "add": {"cusparse<t>csrgeam2": Kernel(products.add, _CSR, _INT32)},
    "triangular-solve": {"cusparseSpSV": Kernel(solves.spsv), "cusparseSpSM": Kernel(solves.spsm)},
    "convert": {
        "cusparseCsr2cscEx2": Kernel(conversions.csr_to_csc, _CSR, _INT32),
        "cusparseXcoo2csr": Kernel(conversions.coo_to_csr_and_back, _COO, _INT32),
        "cusparseSparseToDense": Kernel(conversions.sparse_to_dense, is_dense=True),
        "cusparseDenseToSparse": Kernel(conversions.dense_to_sparse, _CSR, is_dense=True),
    },
    "sddmm": {"cusparseSDDMM": Kernel(products.sddmm, _CSR)},
    "vector": {
        "cusparseAxpby": Kernel(vectors.axpby, _COO),
        "cusparseGather": Kernel(vectors.gather, _COO),
        "cusparseScatter": Kernel(vectors.scatter, _COO),
        "cusparseSpVV": Kernel(vectors.dot, _COO),
    },
}
BY_API = {api: kernel for kernels in KERNELS.values() for api, kernel in kernels.items()}
