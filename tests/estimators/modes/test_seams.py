from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, log_expit, logit

from bfmodels.estimators.modes.peaks import Mode
from bfmodels.estimators.modes.seams import require_nothing_across_seams
from bfmodels.estimators.target import ManyModesError, Target


def test_an_angle_that_goes_on_at_its_other_end_needs_a_mode_there():
    def log_density(x):
        return np.sum(
            30 * np.cos(2 * np.pi * (expit(x) - 0.04)) + log_expit(x) + log_expit(-x), axis=1
        )

    turns = np.random.default_rng(0).vonmises(2 * np.pi * 0.04, 30, (8_000, 1)) / (2 * np.pi)
    sample = SimpleNamespace(resample=lambda size, _: logit(turns[turns[:, 0] > 0][:size]))
    low, high = (Mode(np.array([x]), np.array([0.7]), 0.0) for x in (-3.0, 4.0))
    require_nothing_across_seams(Target(1, log_density), [low, high], sample)
    with pytest.raises(ManyModesError, match="other end"):
        require_nothing_across_seams(Target(1, log_density), [low], sample)
