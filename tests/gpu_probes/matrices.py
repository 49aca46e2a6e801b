"""Matrices of the kinds that tests really load."""

import numpy as np
from scipy import sparse

_ORDER = 1999
_line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(40, 40))
_arrow = sparse.eye_array(_ORDER, format="lil")
_arrow[0, :] = _arrow[:, 0] = 1

AWKWARD = {
    # Its rows sum to zero.
    "poisson": sparse.kronsum(_line, _line),
    # Its square is dense.
    "arrow": _arrow.tocoo(),
    "badly scaled": sparse.coo_array(([1e300, 1e-300, 0, -3], ([0, 1, 2, 2], [0, 1, 0, 4])), shape=(4, 5)),
    "complex": sparse.random_array((300, 70), density=0.1, dtype=complex, rng=np.random.default_rng(0)),
}
