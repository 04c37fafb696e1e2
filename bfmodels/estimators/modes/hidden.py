"""Check a finished estimate for mass that no search for peaks is sure to see."""

import numpy as np

from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.modes.scales import DRAWS, require_one_scale
from bfmodels.estimators.modes.seams import require_nothing_across_seams
from bfmodels.estimators.target import MOST_SEARCHED_DIMENSIONS, Target


def require_no_hidden_mass(target: Target, estimate: Estimate) -> None:
    if 0 < target.dim <= MOST_SEARCHED_DIMENSIONS and target.allowance > 4_096:
        rng = np.random.default_rng(0)
        draws = estimate.resample(DRAWS, rng)
        require_one_scale(target, draws, estimate.log_value, rng)
        require_nothing_across_seams(target, estimate, draws, rng)
