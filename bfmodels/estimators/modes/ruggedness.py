"""See at little cost that a density has more modes than climbs could find."""

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.modes.peaks import climb
from bfmodels.estimators.target import Target

LINE_POINTS = 48
_DEPTH, _CLIMBS, _STEPS = 0.5, 8, 5
_SHARE_OF_PEAKS = 1 / 8  # where the points are too far apart to follow it, a third are


def rugged_coordinates(target: Target, prior: Array) -> Array:
    """Those along which it zigzags between these points of the prior, from the best and a middling one."""
    return _zigzagging(target, prior, prior[np.argsort(-target(prior))[[0, len(prior) // 2]]])


def stays_rugged(target: Target, prior: Array) -> bool:
    """Also a few steps uphill. Far from the mass, a narrow component zigzags from datum to datum."""
    if not (len(prior) and len(rugged_coordinates(target, prior))):
        return False
    starts = prior[np.argsort(-target(prior))[:_CLIMBS]]
    return len(_zigzagging(target, prior, climb(target, starts, prior.std(axis=0), _STEPS)[0])) > 0


def along_each_axis(target: Target, bases: Array, values: Array) -> tuple[Array, Array]:
    """Points ``(base, axis, value, dim)`` on the lines through the bases, and their heights."""
    lines = np.where(np.eye(target.dim, dtype=bool)[:, None], values, bases[:, None, None])
    return lines, target(lines.reshape(-1, target.dim)).reshape(lines.shape[:-1])


@np.errstate(invalid="ignore")
def _zigzagging(target: Target, prior: Array, bases: Array) -> Array:
    heights = along_each_axis(target, bases, np.sort(prior, axis=0))[1]
    middle = heights[..., 1:-1]
    drops = middle - np.maximum(heights[..., 2:], heights[..., :-2])
    # Far from the data a log density is so large that its rounding zigzags too.
    peaks = np.isfinite(drops) & (drops > _DEPTH + 1e-7 * np.abs(middle))
    return np.flatnonzero(peaks.sum(axis=2).max(axis=0) >= max(3, _SHARE_OF_PEAKS * len(prior)))
