"""Look for the modes that a population has lost."""

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.modes.ruggedness import along_each_axis
from bfmodels.estimators.populations.moves import Landscape
from bfmodels.estimators.populations.nested_sampling import Weighted, first_points
from bfmodels.estimators.populations.proposal import OUT_OF_REACH, ProductProposal

_LINE_POINTS, _MOST_BESIDE = 40, 32
_FEWEST, _MOST = 64, 256


def new_summits(
    land: Landscape, known: Weighted, proposal: ProductProposal, rng: np.random.Generator
) -> Weighted | None:
    """The high ends of separate climbs that lie out of the proposal's reach.

    A population loses a narrow mode while its share of a contour is small. A lone climber stays in it.
    Where points are costly, few climb at first, and the others only if those show that modes were lost.
    """
    floor = float(known.weights @ known.heights) - 5 - land.target.dim
    log_mass = float(known.weights @ (known.heights - proposal.log_density(known.points)))
    points, heights = np.empty((0, land.target.dim)), np.empty(0)
    for count in (_FEWEST, _MOST - _FEWEST) if land.is_costly else (_MOST,):
        starts, steps = first_points(land, count, rng), 0.1
        ends = [_climbed(land, *starts, steps, rng)]
        if not len(points):
            ends.append(_climbed(land, *_beside(land, known.best, rng), steps / _LINE_POINTS, rng))
        points, heights = map(np.concatenate, zip((points, heights), *ends, strict=True))
        is_new = (heights >= floor) & (
            heights - proposal.log_density(points) > log_mass + OUT_OF_REACH
        )
        points, heights = points[is_new], heights[is_new]
        if not len(points):
            return None
    return Weighted(points, heights, np.ones(len(points)) / len(points), len(points))


def _climbed(
    land: Landscape, points: Array, heights: Array, step: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """By Rechenberg's one-fifth rule, and to the end, since an unbroken rise towards a known mode may
    start in another's basin."""
    steps = np.full((len(points), 1), step)
    for _ in range(10 + 12 * land.target.dim if len(points) else 0):
        tried = (points + steps * rng.standard_normal(points.shape)) % 1
        found = land.target(tried)
        taken = found > heights
        points[taken], heights[taken] = tried[taken], found[taken]
        steps *= np.where(taken[:, None], 1.5, 1.5**-0.25)
    return points, heights


def _beside(land: Landscape, best: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The highest other peaks on the lines through a point, since a parameter may have modes of its own."""
    grid = (np.arange(_LINE_POINTS) + rng.random()) / _LINE_POINTS
    (lines,), (heights,) = along_each_axis(land.target, best[None], grid[:, None])
    padded = np.pad(heights, [(0, 0), (1, 1)], constant_values=-np.inf)
    is_peak = heights > np.maximum(padded[:, 2:], padded[:, :-2])
    is_peak &= np.abs(grid - best[:, None]) > 1 / _LINE_POINTS
    rows = np.argsort(-heights[is_peak])[:_MOST_BESIDE]
    return lines[is_peak][rows], heights[is_peak][rows]
