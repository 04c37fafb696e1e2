"""Add the integrals over basins, allowing for mass that lies in one mode's tail and another's basin."""

from dataclasses import replace

import numpy as np

from bfmodels.estimators import error_model
from bfmodels.estimators.estimate import Estimate, add_estimates
from bfmodels.estimators.modes.peaks import Mode, nearest_mode
from bfmodels.estimators.target import Target

# A sample's radius varies by about 0.7 of a standard deviation in any dimension, so this over the
# root of the dimension moves it out by two of those, and the weights stay usable.
_STRETCH = 1.5
_POINTS = 4_000  # they see a stray share of 1e-3 some dozens of times, once stretched
_LEAST_SHARE = 1e-3  # the tail of a smaller mode is below any error that we state


def sum_of_basins(
    target: Target, modes: list[Mode], parts: list[Estimate], rng: np.random.Generator
) -> Estimate:
    """A narrow mode's far tail falls in the basin of a wider one, whose proposal never goes there.

    Each basin's sample, stretched about its mode, measures such mass, and it counts as error.
    """
    total = add_estimates(parts)
    if len(modes) == 1:
        return total
    stray, dim = 0.0, target.dim
    stretch = 1 + _STRETCH / np.sqrt(dim)
    reach = dim + 4 * np.sqrt(2 * dim) + 8  # a chi-squared is beyond it once in 10,000 or less
    for number, (mode, part) in enumerate(zip(modes, parts, strict=True)):
        share = np.exp(part.log_value - total.log_value)
        if share < _LEAST_SHARE:
            continue
        points = part.resample(_POINTS, rng)
        moved = mode.centre + stretch * (points - mode.centre)
        is_far = np.all([each.squared_distance(moved) > reach for each in modes], axis=0)
        is_stray = is_far & (nearest_mode(modes, moved) != number)
        if is_stray.any():
            logs = target(moved[is_stray]) - target(points[is_stray]) + dim * np.log(stretch)
            stray += share * np.exp(np.minimum(logs, 0)).sum() / len(points)
    return replace(total, mcse=float(np.hypot(total.mcse, error_model.STRAY_MASS * stray)))
