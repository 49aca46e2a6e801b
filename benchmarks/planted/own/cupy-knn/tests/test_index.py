import cupy as cp
import pytest

from cupy_knn import LBVHIndex


def built(count):
    points = cp.random.rand(count, 3, dtype=cp.float32)
    index = LBVHIndex()
    index.build(points)
    return index, points


def test_each_point_is_its_own_neighbour():
    index, points = built(500)
    index.prepare_knn_default(1)
    _, distances, _ = index.query_knn(points)
    cp.testing.assert_allclose(distances, cp.zeros_like(distances), atol=1e-6)


@pytest.mark.parametrize("count", [100, 300, 1000, 3000])
def test_index_holds_every_point(count):
    index, _ = built(count)
    assert index.num_objects == count
