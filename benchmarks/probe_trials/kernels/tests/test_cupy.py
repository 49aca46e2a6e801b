import ctypes

import cupy
import numpy as np

kernels = ctypes.CDLL("./libkernels.so")


def upload(values):
    return cupy.asarray(np.array(values, np.float32))


def pointer(array):
    return ctypes.c_void_p(array.data.ptr)


def amplified(values):
    array = upload(values)
    kernels.amplify(pointer(array), array.size)
    return array.get().tolist()


def test_amplify_zero():
    assert amplified([0]) == [0]


def test_amplify_keeps_signs():
    assert np.sign(amplified([-1, 1])).tolist() == [-1, 1]


def test_amplify_a_gigabyte():
    array = cupy.zeros(1 << 28, np.float32)
    kernels.amplify(pointer(array), array.size)
    assert array[:1].get() == 0


def test_block_sums():
    values, sums = upload([1] * 1024), upload([0])
    kernels.block_sums(pointer(values), pointer(sums), 1)
    assert sums.get() == 1024


def test_set_gain():
    kernels.set_gain(ctypes.c_float(3))
    assert amplified([1]) == [3]


def test_histogram():
    values, counts = upload([3, 3, 5]), upload([0] * 16)
    kernels.histogram(pointer(values), pointer(counts), 3)
    assert counts.get()[3] == 2


def test_transpose():
    matrix, out = upload([1, 2, 3, 4]), upload([0] * 4)
    kernels.transpose(pointer(matrix), pointer(out), 2, 2)
    assert out.get().tolist() == [1, 3, 2, 4]
