"""Reads a test's own matrix from Matrix Market or SciPy's `.npz`."""

import gzip
import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from scipy import sparse

from gpu_probes.sparse.cases import Source

# At these sizes, one GPU takes up to two thirds of the probe's time limit.
MAX_ORDER = 250_000
MAX_ENTRIES = 2_000_000
MAX_BYTES = 200_000_000
# Of the largest value. No product then vanishes in single precision, so every entry of a result can be checked.
_SMALLEST = 2.0**-60


class MatrixError(Exception):
    """The text names the cause, and follows the file's name."""


def read_matrix(path: Path) -> tuple[Source, list[str]]:
    """With what is irregular about the file's own arrays, which is often why a test fails."""
    try:
        stored = _read_npz(path) if path.suffix == ".npz" else _read_market(path)
        matrix, oddities = _canonical(stored)
    except MatrixError:
        raise
    # SciPy, NumPy, zipfile and zlib each have their own errors for a damaged file.
    except Exception as error:
        raise MatrixError(getattr(error, "strerror", None) or str(error) or type(error).__name__) from None
    dtypes = ("complex64", "complex128") if matrix.dtype.kind == "c" else ("float32", "float64")
    return Source(
        path.name, matrix, tuple((dtype, index) for dtype in dtypes for index in ("int32", "int64"))
    ), oddities


def _read_npz(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        _check_bytes(sum(member.file_size for member in archive.infolist()))
    stored = sparse.load_npz(path)
    if stored.ndim != 2:
        raise MatrixError("it does not have two dimensions")
    _check_size(stored.shape, stored.nnz)
    if hasattr(stored, "check_format"):
        # Loading does not look at the indices, and one that is out of range would crash SciPy or fault the GPU.
        stored.check_format(full_check=True)
    return stored


def _read_market(path: Path) -> Any:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        _check_bytes(len(content := file.read(MAX_BYTES + 1)))
    text = io.StringIO(content.decode("utf-8-sig", "replace").strip() + "\n", newline=None)
    rows, columns, entries, *_ = scipy.io.mminfo(text)
    _check_size((rows, columns), entries)
    text.seek(0)
    stored = sparse.coo_array(scipy.io.mmread(text, spmatrix=False))
    # The file of a symmetric matrix has only half of its entries.
    _check_size(stored.shape, stored.nnz)
    return stored


def _check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise MatrixError(f"it is larger than {MAX_BYTES // 10**6} MB unpacked")


def _check_size(shape: tuple[int, int], entries: int) -> None:
    if max(shape) > MAX_ORDER or entries > MAX_ENTRIES:
        raise MatrixError(f"it has more than {MAX_ORDER:,} rows or columns, or {MAX_ENTRIES:,} entries")


def _canonical(stored: Any) -> tuple[Any, list[str]]:
    oddities = [] if getattr(stored, "has_sorted_indices", True) else ["unsorted indices"]
    entries = stored.tocoo()
    matrix = sparse.csr_array(entries.astype(np.complex128 if entries.dtype.kind == "c" else np.float64, copy=True))
    oddities += ["duplicate entries"] if matrix.nnz < entries.nnz else []
    if not np.isfinite(sizes := abs(matrix.data)).all():
        raise MatrixError("it has values that are not finite")
    if not sizes.any():
        raise MatrixError("all of its values are zero")
    matrix.data /= sizes.max()
    matrix.data[abs(matrix.data) < _SMALLEST] = _SMALLEST
    return matrix, oddities
