"""Look for the modes that a population has lost."""

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.populations.moves import Landscape
from bfmodels.estimators.populations.nested_sampling import Weighted, first_points

_FIRST_LEG, _ON_THE_WAY, _DIP = 4, np.array([0.04, 0.15, 0.35, 0.65]), 0.1
_LINE_POINTS = 40


def summits(
    land: Landscape, size: int, known: Weighted, rng: np.random.Generator
) -> Weighted | None:
    """The high ends of separate climbs from the prior, by Rechenberg's one-fifth rule.

    A population loses a narrow mode while its share of a contour is small. A lone climber stays in it.
    One that is seen to be on its way to the ``known`` draws is stopped.
    """
    points, heights = first_points(land, size, rng)
    goals = rng.choice(known.points, 4 * size, p=known.weights / known.weights.sum())
    near, their = _beside(land, known.best, size // 8, rng)
    steps = np.repeat([0.1, 0.1 / _LINE_POINTS], [len(points), len(near)])[:, None]
    points, heights, check = np.concatenate([points, near]), np.append(heights, their), _FIRST_LEG
    for number in range(10 + 12 * land.target.dim):
        if number == check and not len(land.rugged):
            kept, check = _cross_a_valley(land, points, heights, goals), 2 * check + _FIRST_LEG
            points, heights, steps = points[kept], heights[kept], steps[kept]
        if not len(points):
            return None
        tried = (points + steps * rng.standard_normal(points.shape)) % 1
        found = land.target(tried)
        taken = found > heights
        points[taken], heights[taken] = tried[taken], found[taken]
        steps *= np.where(taken[:, None], 1.5, 1.5**-0.25)
    floor = float(known.weights @ known.heights) - 5 - land.target.dim
    count = int(np.sum(kept := heights >= floor))
    return Weighted(points[kept], heights[kept], np.ones(count) / count, count) if count else None


def _cross_a_valley(land: Landscape, points: Array, heights: Array, goals: Array) -> Array:
    """For each point, whether the line to the nearest goal falls anywhere (Ursem 1999)."""
    nearest = goals[np.argmin(np.vecdot(goals, goals) - 2 * points @ goals.T, axis=1)]
    path = points + _ON_THE_WAY[:, None, None] * (nearest - points)
    found = land.target(path.reshape(-1, land.target.dim)).reshape(len(path), -1)
    return np.any(found < np.vstack([heights, found[:-1]]) - _DIP, axis=0)


def _beside(
    land: Landscape, best: Array, most: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The highest other peaks on the lines through a point, since a parameter may have modes of its own."""
    dim, grid = len(best), (np.arange(_LINE_POINTS) + rng.random()) / _LINE_POINTS
    lines = np.where(np.eye(dim, dtype=bool)[:, None], grid[:, None], best)
    heights = land.target(lines.reshape(-1, dim)).reshape(dim, -1)
    padded = np.pad(heights, [(0, 0), (1, 1)], constant_values=-np.inf)
    is_peak = heights > np.maximum(padded[:, 2:], padded[:, :-2])
    is_peak &= np.abs(grid - best[:, None]) > 1 / _LINE_POINTS
    rows = np.argsort(-heights[is_peak])[:most]
    return lines[is_peak][rows], heights[is_peak][rows]
