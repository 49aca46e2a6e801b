import pytest
import torch

import pysdtw


def test_single_points_are_their_squared_distance_apart():
    first, second = torch.rand(4, 1, 3, device="cuda"), torch.rand(4, 1, 3, device="cuda")
    torch.testing.assert_close(pysdtw.SoftDTW()(first, second), (first - second).square().sum((1, 2)))


@pytest.mark.parametrize("length", [1, 5, 20, 50])
def test_pairwise_distances(length):
    first, second = torch.rand(2, length, 3, device="cuda"), torch.rand(2, 7, 3, device="cuda")
    expected = torch.cdist(first, second).square()
    torch.testing.assert_close(pysdtw.distance.pairwise_l2_squared(first, second), expected, atol=1e-4, rtol=1e-4)
