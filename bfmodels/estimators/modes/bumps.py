"""Peaks on the flank of a mode, behind a shallow valley but perhaps a narrow pass.

Chains reach such a bump, yet cross so seldom that its share of the draws is wrong, which biases
a bridge. The valley's depth does not tell, so the bump's mass is measured against its draws.
"""

from collections.abc import Iterator

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.modes.missed import ModeSearch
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
# Chains that cross freely hold a share to well within this factor, given a few dozen draws.
_FAIR_RATIO, _FEWEST_DRAWS = 1.5, 40


def unfairly_visited_bumps(
    target: Target,
    search: ModeSearch,
    modes: list[Mode],
    parts: list[Estimate],
    rng: np.random.Generator,
) -> list[Mode]:
    """``parts`` are the integrals over the basins of the ``modes``."""
    if target.dim > MOST_DENSE_CURVATURE:
        return []
    draws, bumps = search.draws.points, []
    for peak, height in _lesser_peaks(target, search.peaks.summits):
        owner = nearest_mode(modes, peak[None])[0]
        if owner >= len(search.visited):  # its basin has chains of its own
            continue
        try:
            bump = laplace(target, peak, height, search.scale)
        except UnboundedMassError:
            continue
        own = draws[nearest_mode(modes, draws) == owner]
        normal = rng.standard_normal((_POINTS, target.dim))
        points, squares = bump.place(normal), np.sum(normal**2, axis=1)
        in_core = (squares < target.dim) & (nearest_mode(modes, points) == owner)
        logs = target(points[in_core]) + squares[in_core] / 2 + bump.log_mass - height
        expected = len(own) * np.exp(logs - parts[owner].log_value).sum() / _POINTS
        few, many = sorted([expected, np.sum(bump.squared_distance(own) < target.dim)])
        if many > max(_FAIR_RATIO * few, _FEWEST_DRAWS):
            bumps.append(bump)
    return bumps


def _lesser_peaks(target: Target, summits: Array) -> Iterator[tuple[Array, float]]:
    """All but the highest of the points that any valley at all keeps apart."""
    heights = target(summits)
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
