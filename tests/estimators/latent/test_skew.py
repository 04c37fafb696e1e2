import numpy as np
import pytest

from bfmodels.estimators.latent.skew import Skew


def test_the_ratio_is_that_of_the_maps_own_density():
    rng = np.random.default_rng(0)
    halves = rng.uniform(-0.37, 0.37, (5, 5))
    skew = Skew(np.triu(halves.T, 1) + np.diag(halves.diagonal() / 3), np.triu(halves, 1))
    for noise in 3 * rng.standard_normal((20, 5, 1)):
        (moved, ratio), steps = skew(noise), 1e-6 * np.eye(5)
        slopes = (skew(noise + steps)[0] - skew(noise - steps)[0]) / 2e-6
        sign, log_det = np.linalg.slogdet(slopes)
        assert sign == 1
        assert ratio == pytest.approx(log_det + np.sum(noise**2 - moved**2) / 2, abs=1e-5)
