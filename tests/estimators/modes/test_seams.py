from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, log_expit, logit

from bfmodels.estimators.modes.hidden import require_no_hidden_mass
from bfmodels.estimators.target import HiddenMassError, Target


def estimate_of(turns):
    return SimpleNamespace(resample=lambda size, _: logit(turns[:size]), log_value=500.0)


def on_log_odds(function, dim):
    return Target(dim, lambda x: function(expit(x)) + (log_expit(x) + log_expit(-x)).sum(axis=1))


def test_an_angle_that_goes_on_at_its_other_end_needs_draws_there():
    target = on_log_odds(lambda u: 30 * np.cos(2 * np.pi * (u[:, 0] - 0.04)), 1)
    turns = np.random.default_rng(0).vonmises(2 * np.pi * 0.04, 30, (8_000, 1)) / (2 * np.pi)
    require_no_hidden_mass(target, estimate_of(turns % 1))
    with pytest.raises(HiddenMassError, match="other end"):
        require_no_hidden_mass(target, estimate_of(turns[turns[:, 0] > 0]))


@pytest.mark.parametrize("seed", range(4))
def test_the_corner_that_two_seams_cut_off_a_ridge_needs_draws_too(seed):
    """Each angle alone takes all its values without the corner, which holds 2% of the mass."""
    target = on_log_odds(lambda u: 900 * np.cos(2 * np.pi * (u.sum(axis=1) - 0.02)), 2)
    rng = np.random.default_rng(seed)
    first, total = rng.random(8_000), rng.vonmises(2 * np.pi * 0.02, 900, 8_000) / (2 * np.pi)
    turns = np.c_[first, (total - first) % 1]
    require_no_hidden_mass(target, estimate_of(turns))
    with pytest.raises(HiddenMassError, match="other end"):
        require_no_hidden_mass(target, estimate_of(turns[turns.sum(axis=1) > 0.5]))
