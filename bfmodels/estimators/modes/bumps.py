"""Peaks on the flank of a mode, behind a shallow valley but perhaps a narrow pass.

Chains reach such a bump, yet cross so seldom that its share of the draws is wrong, which biases
a bridge. Neither the valley's depth nor the draws near its peak tell, so it gets a basin of its own.
"""

from collections.abc import Iterator

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.modes.peaks import (
    MOST_DENSE_CURVATURE,
    NEGLIGIBLE_LOG_MASS,
    Mode,
    joined,
    laplace,
    nearest_mode,
)
from bfmodels.estimators.target import Target, UnboundedMassError

_LEAST_VALLEY = 0.1  # climbs settle to about a hundredth of this
_MOST_BUMPS, _POINTS = 8, 512
# In its core, which holds about half. To miss all of a smaller bump is within a usual error.
_LEAST_SHARE = 2e-3


def weighty_bumps(
    target: Target, summits: Array, modes: list[Mode], log_total: float, rng: np.random.Generator
) -> list[Mode]:
    """Those that hold mass, and are not the peaks of the ``modes`` themselves."""
    if target.dim > MOST_DENSE_CURVATURE:
        return []
    bumps, heights = [], target(summits)
    owners = nearest_mode(modes, summits)
    for number, mode in enumerate(modes):
        for peak, height in _lesser_peaks(
            target, summits[owners == number], heights[owners == number]
        ):
            try:
                bump = laplace(target, peak, height, mode.scale)
            except UnboundedMassError:
                continue
            normal = rng.standard_normal((_POINTS, target.dim))
            points, squares = bump.place(normal), np.sum(normal**2, axis=1)
            in_core = (squares < target.dim) & (nearest_mode(modes, points) == number)
            logs = target(points[in_core]) + squares[in_core] / 2 + bump.log_mass - height
            if np.exp(logs - log_total).sum() / _POINTS > _LEAST_SHARE:
                bumps.append(bump)
    return bumps


def _lesser_peaks(target: Target, summits: Array, heights: Array) -> Iterator[tuple[Array, float]]:
    """All but the highest of the points that any valley at all keeps apart."""
    rows = np.argsort(-heights, kind="stable")
    rows = rows[heights[rows] > heights.max(initial=-np.inf) - NEGLIGIBLE_LOG_MASS]
    for _ in range(_MOST_BUMPS):
        if len(rows) < 2:
            return
        top, rest = rows[0], rows[1:]
        same = joined(
            target, summits[top], heights[top], summits[rest], heights[rest], _LEAST_VALLEY
        )
        if len(rows := rest[~same]):
            yield summits[rows[0]], float(heights[rows[0]])
