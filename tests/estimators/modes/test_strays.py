import numpy as np
from scipy import stats

from bfmodels.core.methods import Method
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.modes.peaks import Mode, nearest_mode
from bfmodels.estimators.modes.strays import sum_of_basins
from bfmodels.estimators.target import Target


class Sample:
    def __init__(self, points):
        self.points = points

    def resample(self, size, rng):
        return rng.choice(self.points, size)


def stated_error(narrow):
    """A narrow mode at 0 beside a wide one, with basins that were integrated without error."""
    rng, parts = np.random.default_rng(0), [narrow, stats.norm(30, 5)]
    modes = [Mode(np.array([x]), np.array([sd]), 0.0) for x, sd in [(0.0, 1.0), (30.0, 5.0)]]
    target = Target(1, lambda x: np.logaddexp(*(each.logpdf(x[:, 0]) for each in parts)))
    points = np.concatenate([each.rvs((50_000, 1), random_state=rng) for each in parts])
    owners = nearest_mode(modes, points)
    found = [Estimate(0.0, 0.0, Method.BRIDGE, {}, Sample(points[owners == n])) for n in (0, 1)]
    return sum_of_basins(target, modes, found, rng).mcse


def test_a_heavy_tail_in_another_basin_counts_as_error_and_a_light_one_does_not():
    heavy = stats.t(2)
    stray = heavy.cdf(-7.5) / 2  # there the wide mode is nearer in its own units, yet 7.5 sd away
    assert stray / 2 < stated_error(heavy) < 4 * stray
    assert stated_error(stats.norm()) < 1e-4
