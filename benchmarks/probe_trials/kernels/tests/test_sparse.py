import cupy
import cupyx.scipy.sparse
import numpy as np
import pytest
import scipy.io


@pytest.mark.parametrize("name", ["flow.mtx"])
def test_cusparse_spmv(name):
    matrix = scipy.io.mmread(f"matrices/{name}").tocsr()
    product = cupyx.scipy.sparse.csr_matrix(matrix) @ cupy.asarray(np.ones(4))
    np.testing.assert_allclose(product.get(), matrix @ np.ones(4))
