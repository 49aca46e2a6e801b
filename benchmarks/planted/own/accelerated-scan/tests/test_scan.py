import pytest
import torch

from accelerated_scan import ref, scalar


def sequences(length):
    return torch.rand(2, 3, length, device="cuda"), torch.randn(2, 3, length, device="cuda")


def test_triton_matches_the_reference():
    gates, tokens = sequences(64)
    torch.testing.assert_close(scalar.scan(gates, tokens), ref.scan(gates, tokens), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("length", [2, 8, 32, 128, 512])
def test_open_gates_give_a_running_sum(length):
    _, tokens = sequences(length)
    torch.testing.assert_close(ref.scan(torch.ones_like(tokens), tokens), tokens.cumsum(-1), atol=1e-3, rtol=1e-3)
