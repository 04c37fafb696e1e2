"""Look for the modes that a population has lost."""

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.modes.ruggedness import along_each_axis
from bfmodels.estimators.populations.moves import Landscape
from bfmodels.estimators.populations.nested_sampling import Weighted, first_points

_LINE_POINTS = 40


def summits(
    land: Landscape, size: int, known: Weighted, rng: np.random.Generator
) -> Weighted | None:
    """The high ends of separate climbs from the prior, by Rechenberg's one-fifth rule.

    A population loses a narrow mode while its share of a contour is small. A lone climber stays in it.
    Each climbs to the end, since an unbroken rise towards a known mode may start in another's basin.
    """
    points, heights = first_points(land, size, rng)
    near, their = _beside(land, known.best, size // 8, rng)
    steps = np.repeat([0.1, 0.1 / _LINE_POINTS], [len(points), len(near)])[:, None]
    points, heights = np.concatenate([points, near]), np.append(heights, their)
    for _ in range(10 + 12 * land.target.dim):
        tried = (points + steps * rng.standard_normal(points.shape)) % 1
        found = land.target(tried)
        taken = found > heights
        points[taken], heights[taken] = tried[taken], found[taken]
        steps *= np.where(taken[:, None], 1.5, 1.5**-0.25)
    floor = float(known.weights @ known.heights) - 5 - land.target.dim
    count = int(np.sum(kept := heights >= floor))
    return Weighted(points[kept], heights[kept], np.ones(count) / count, count) if count else None


def _beside(
    land: Landscape, best: Array, most: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The highest other peaks on the lines through a point, since a parameter may have modes of its own."""
    grid = (np.arange(_LINE_POINTS) + rng.random()) / _LINE_POINTS
    (lines,), (heights,) = along_each_axis(land.target, best[None], grid[:, None])
    padded = np.pad(heights, [(0, 0), (1, 1)], constant_values=-np.inf)
    is_peak = heights > np.maximum(padded[:, 2:], padded[:, :-2])
    is_peak &= np.abs(grid - best[:, None]) > 1 / _LINE_POINTS
    rows = np.argsort(-heights[is_peak])[:most]
    return lines[is_peak][rows], heights[is_peak][rows]
