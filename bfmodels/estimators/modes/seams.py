"""Look for mass across the seam of a periodic parameter.

The two ends of an angle's interval lie at plus and minus infinity. They cut a ridge into pieces, and a
small piece draws too few climbs to be found.
"""

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.modes.peaks import Mode
from bfmodels.estimators.target import ManyModesError, Target

_DRAWS, _OUTERMOST = 4_000, 40
_NEAR_AN_END = 3.0  # in log odds, which is the last 5% of an interval
_MOST_ACROSS = 1.5  # draws' worth


def require_nothing_across_seams(target: Target, modes: list[Mode], estimate: Estimate) -> None:
    """Draws near an end are mirrored to the other. Where that is as dense, some mode must be near."""
    draws = estimate.resample(_DRAWS, np.random.default_rng(0))
    ends = np.partition(draws, [_OUTERMOST, -_OUTERMOST - 1], axis=0)[[_OUTERMOST, -_OUTERMOST - 1]]
    rows, columns = np.nonzero(
        (draws < np.minimum(ends[0], -_NEAR_AN_END)) | (draws > np.maximum(ends[1], _NEAR_AN_END))
    )
    mirrored = draws[rows]
    mirrored[np.arange(len(rows)), columns] *= -1

    def distances(points: Array) -> Array:
        return np.min([mode.squared_distance(points) for mode in modes], axis=0)

    are_far = distances(mirrored) > 4 * distances(draws[rows]).clip(target.dim)
    if are_far.any():
        logs = target(mirrored[are_far]) - target(draws[rows[are_far]])
        if np.exp(np.minimum(logs, 0)).sum() > _MOST_ACROSS:
            raise ManyModesError(
                "A periodic parameter has mass at its other end, where no mode was found."
            )
