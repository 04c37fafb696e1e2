"""Look for mass across the seam of a periodic parameter.

The two ends of an angle's interval lie at plus and minus infinity. They cut a ridge into pieces, and a
small piece draws too few climbs and chains to be found.
"""

import numpy as np
from scipy.spatial.distance import cdist

from bfmodels.core.arrays import Array
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.modes.peaks import joined
from bfmodels.estimators.target import HiddenMassError, Target

_DRAWS, _OUTERMOST = 4_000, 40
_NEAR_AN_END = 3.0  # in log odds, which is the last 5% of an interval
_AT_THE_ENDS, _MOST_BEND = np.outer([-1, 1], [22.0, 27.0, 32.0]), 1e-3
_MOST_MIRRORED, _MOST_FOLLOWED, _NEIGHBOURS = 256, 16, 6
_MOST_ACROSS = 1.5  # draws' worth
_VALLEY_DEPTH = 5.0


def _seams(target: Target, draws: Array) -> Array:
    """Which coordinates are about as dense at one end as at the other. At the end of an interval only
    the Jacobian still changes, so the log density is straight there."""
    columns = np.arange(target.dim)
    ends = np.tile(draws[np.abs(draws).argmax(axis=0)], (*_AT_THE_ENDS.shape, 1, 1))
    ends[..., columns, columns] = _AT_THE_ENDS[..., None]
    low, high = heights = target(ends.reshape(-1, target.dim)).reshape(ends.shape[:-1])
    is_straight = np.abs(np.diff(heights, 2, axis=1)).max(axis=(0, 1)) < _MOST_BEND
    is_reached = np.abs(draws).max(axis=0) > _NEAR_AN_END / 2
    return is_straight & is_reached & (np.abs(high[0] - low[0]) < _VALLEY_DEPTH)


def require_nothing_across_seams(
    target: Target, estimate: Estimate, few: Array, rng: np.random.Generator
) -> None:
    """Draws near an end are mirrored to the other. Mirroring keeps volume, so their density ratios
    count the draws that belong there. Those must have neighbours with no valley between."""
    if not (has_seam := _seams(target, few)).any():
        return
    draws = estimate.resample(_DRAWS, rng)
    ends = np.partition(draws, [_OUTERMOST, -_OUTERMOST - 1], axis=0)[[_OUTERMOST, -_OUTERMOST - 1]]
    low, high = np.minimum(ends[0], -_NEAR_AN_END), np.maximum(ends[1], _NEAR_AN_END)
    near = np.argwhere(has_seam & ((draws <= low) | (draws >= high)))
    if not len(near):
        return
    rows, columns = rng.permutation(near)[:_MOST_MIRRORED].T
    mirrored = draws[rows]
    mirrored[np.arange(len(rows)), columns] *= -1
    heights, own = target(np.concatenate([mirrored, draws[rows]])).reshape(2, -1)
    worth = np.nan_to_num(np.exp(np.minimum(heights - own, 0))) * len(near) / len(rows)
    if worth.sum() < _MOST_ACROSS:
        return
    # Systematic sampling follows each point in proportion to its worth.
    marks = (np.arange(_MOST_FOLLOWED) + 0.5) / _MOST_FOLLOWED * worth.sum()
    chosen = np.searchsorted(np.cumsum(worth), marks)
    distinct = np.unique(draws, axis=0)
    distances = cdist(mirrored[chosen], distinct, "seuclidean", V=draws.var(axis=0) + 1e-300)
    others = distinct[np.argsort(distances, axis=1)[:, :_NEIGHBOURS]]
    points, others = np.repeat(chosen, others.shape[1]), others.reshape(-1, target.dim)
    are_joined = joined(
        target, mirrored[points], heights[points], others, target(others), _VALLEY_DEPTH
    )
    if worth.sum() * np.mean(~are_joined.reshape(len(chosen), -1).any(axis=1)) > _MOST_ACROSS:
        raise HiddenMassError(
            "A parameter seems periodic, and has mass at its other end that the draws do not show. "
            'Use method="global", or for a plain function evidence_from_likelihood().'
        )
