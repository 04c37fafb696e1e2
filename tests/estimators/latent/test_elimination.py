from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from bfmodels.estimators.latent.elimination import Eliminator, Layout


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("width", [1, 2, 3])
def test_the_factor_is_numpys(width, is_sparse):
    rng, rows = np.random.default_rng(width), np.arange(300)
    design = np.zeros((300, 40 * width + 9))
    for slope in range(width):
        design[rows, 40 * slope + rows % 40] = rng.normal(size=300)
    design[rows, 40 * width + rng.integers(9, size=300)] = 1
    matrix = design.T @ design + np.eye(design.shape[1])
    blocks = np.split(np.arange(len(matrix)), 40 * np.arange(1, width + 1))
    layout = replace(Layout.of(sparse.csr_array(matrix), blocks, np.arange(0)), is_sparse=is_sparse)
    assert (layout.group_count, layout.border) == (40, 9)
    ordered = matrix[np.ix_(layout.order, layout.order)]
    columns, lower = np.nonzero(np.triu(ordered))
    factor = Eliminator(layout, lower, columns).factor(ordered[lower, columns])
    assert factor.log_det == pytest.approx(np.linalg.slogdet(matrix).logabsdet)
    inverse = factor.colour(factor.whiten(np.eye(len(matrix))))
    np.testing.assert_allclose(inverse, np.linalg.inv(ordered), atol=1e-12)
    assert Eliminator(layout, lower, columns).factor(-ordered[lower, columns]) is None
