"""cuSPARSE through ctypes. CuPy lacks SpSV and SDDMM, and its sparse matrices take seconds to compile."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_probes import machine

# Values of cusparse.h's enumerations.
PLAIN, TRANSPOSE = 0, 1
DEFAULT_ALGORITHM = 0
BASE_ZERO = 0
_COLUMN_MAJOR = 1
_VALUE_TYPES = {"float32": 0, "float64": 1, "complex64": 4, "complex128": 5}
_INDEX_TYPES = {"int32": 2, "int64": 3}
# ARCH_MISMATCH, INVALID_VALUE, MATRIX_TYPE_NOT_SUPPORTED and NOT_SUPPORTED: releases differ in what they accept.
_REFUSALS = (4, 3, 8, 10)
# NOT_INITIALIZED, ALLOC_FAILED and INSUFFICIENT_RESOURCES.
_SHORTAGES = (1, 2, 11)
# No index is negative, so an index that a kernel never wrote cannot pass for a right one.
POISON_INDEX = -7


class CusparseError(Exception):
    def __init__(self, function: str, status: int, name: str) -> None:
        super().__init__(f"{function} returned {name}")
        self.refused, self.shortage = status in _REFUSALS, status in _SHORTAGES


def value_type(dtype: Any) -> int:
    return _VALUE_TYPES[np.dtype(dtype).name]


@dataclass(frozen=True)
class OnDevice:
    """A cuSPARSE descriptor, and the device arrays behind it. The values come last."""

    descriptor: c_void_p
    arrays: tuple[Any, ...]

    def read(self) -> list[Any]:
        return [array.get() for array in self.arrays]


class Cusparse:
    """On one GPU."""

    def __init__(self, index: int) -> None:
        import cupy

        self._cupy, self._device = cupy, cupy.cuda.Device(index)
        self._library = machine.load("cusparse")
        self._library.cusparseGetErrorName.restype = ctypes.c_char_p
        self._cleanup = ExitStack()
        self._alive: list[Any] = []
        self.handle = c_void_p()
        self._device.use()
        free, _ = cupy.cuda.runtime.memGetInfo()  # Makes the context.
        cupy.get_default_memory_pool().set_limit(int(free * machine.SHARE_OF_FREE_MEMORY))
        self.call("Create", byref(self.handle))

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is allocated or described inside lives until its end, when the GPU has finished with it."""
        self._device.use()
        with self._cleanup:
            self._cleanup.callback(self._alive.clear)
            try:
                yield
            finally:
                self._cupy.cuda.runtime.deviceSynchronize()

    def call(self, function: str, *arguments: Any) -> None:
        status = getattr(self._library, f"cusparse{function}")(*map(self._argument, arguments))
        if status:
            raise CusparseError(f"cusparse{function}", status, self._library.cusparseGetErrorName(status).decode())

    def _argument(self, value: Any) -> Any:
        if isinstance(value, OnDevice):
            return value.descriptor
        if isinstance(value, self._cupy.ndarray):
            return c_void_p(value.data.ptr)
        return c_void_p(value.ctypes.data) if isinstance(value, np.ndarray) else value

    def upload(self, array: Any) -> Any:
        self._alive.append(self._cupy.asarray(np.ascontiguousarray(array)))
        return self._alive[-1]

    def poisoned(self, size: int, dtype: Any) -> Any:
        return self.upload(np.full(size, POISON_INDEX if np.dtype(dtype).kind == "i" else np.nan, dtype))

    def buffer(self, size: int) -> Any:
        self._alive.append(self._cupy.empty(max(size, 1), np.uint8))
        return self._alive[-1]

    def workspace(self, size_function: str, *arguments: Any) -> Any:
        size = c_size_t()
        self.call(size_function, self.handle, *arguments, byref(size))
        return self.buffer(size.value)

    def compute(self, function: str, *arguments: Any) -> None:
        """For the functions that take the same arguments as their `_bufferSize`."""
        self.call(function, self.handle, *arguments, self.workspace(f"{function}_bufferSize", *arguments))

    def create(self, create: str, destroy: str, *arguments: Any) -> c_void_p:
        descriptor = c_void_p()
        self.call(create, byref(descriptor), *arguments)
        self._cleanup.callback(getattr(self._library, f"cusparse{destroy}"), descriptor)
        return descriptor

    def vector(self, values: Any) -> OnDevice:
        array = self.upload(values)
        about = c_int64(array.size), array, value_type(array.dtype)
        return OnDevice(self.create("CreateDnVec", "DestroyDnVec", *about), (array,))

    def sparse_vector(self, size: int, indices: Any, values: Any) -> OnDevice:
        arrays = self.upload(indices), self.upload(values)
        types = _INDEX_TYPES[indices.dtype.name], BASE_ZERO, value_type(values.dtype)
        about = c_int64(size), c_int64(indices.size), *arrays, *types
        return OnDevice(self.create("CreateSpVec", "DestroySpVec", *about), arrays)

    def dense(self, values: Any) -> OnDevice:
        """One matrix or a stack of them. It is stored by columns, so each reads back transposed."""
        rows, columns = values.shape[-2:]
        array = self.upload(values.swapaxes(-1, -2))
        about = *map(c_int64, (rows, columns, rows)), array, value_type(array.dtype), _COLUMN_MAJOR
        descriptor = self.create("CreateDnMat", "DestroyDnMat", *about)
        if values.ndim == 3:
            self.call("DnMatSetStridedBatch", descriptor, len(values), c_int64(rows * columns))
        return OnDevice(descriptor, (array,))

    def sparse(self, layout: str, shape: tuple[int, int], count: int, *arrays: Any) -> OnDevice:
        """From device arrays: the rows (pointers or indices), the columns and the values."""
        index_types = [_INDEX_TYPES[arrays[0].dtype.name]] * (2 if layout == "csr" else 1)
        about = *map(c_int64, (*shape, count)), *arrays, *index_types, BASE_ZERO, value_type(arrays[2].dtype)
        return OnDevice(self.create(f"Create{layout.title()}", "DestroySpMat", *about), arrays)

    def give_room(self, result: OnDevice) -> OnDevice:
        """Poisoned columns and values for as many entries as cuSPARSE has found a CSR result to need."""
        rows, columns, count = c_int64(), c_int64(), c_int64()
        self.call("SpMatGetSize", result, byref(rows), byref(columns), byref(count))
        arrays = result.arrays[0], *(self.poisoned(count.value, array.dtype) for array in result.arrays[1:])
        self.call("CsrSetPointers", result, *arrays)
        return OnDevice(result.descriptor, arrays)
