import ctypes

import torch

kernels = ctypes.CDLL("./libkernels.so")


def pointer(tensor):
    return ctypes.c_void_p(tensor.data_ptr())


def test_block_sums():
    values, sums = torch.ones(64 * 1024, device="cuda"), torch.zeros(64, device="cuda")
    kernels.block_sums(pointer(values), pointer(sums), 64)
    torch.testing.assert_close(sums, torch.full_like(sums, 1024))


def test_histogram():
    values, counts = torch.tensor([3.0, 3.0, 5.0], device="cuda"), torch.zeros(16, device="cuda")
    for _ in range(2):
        kernels.histogram(pointer(values), pointer(counts), 3)
    assert counts[3].item() == 2


def test_transpose():
    matrix, out = torch.rand(64, 4096, device="cuda"), torch.zeros(4096, 64, device="cuda")
    kernels.transpose(pointer(matrix), pointer(out), 64, 4096)
    assert torch.equal(out.cpu(), matrix.cpu().T)
