"""Take a population from the prior to the highest peak, through ever higher contours (Skilling 2006)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.populations.emulator import FrugalWalker
from bfmodels.estimators.populations.moves import Landscape

_MOST_FIRST_BATCHES, _FEWEST_POSSIBLE = 256, 8
_MOST_LEVELS = 3_000
_FLAT = 0.1
# A mode that was found late has too small a share of the population, so all late levels get some.
_LATE_SHARE = 0.15


@dataclass(frozen=True)
class Weighted:
    """Rough draws, with weights that sum to 1, and the number of independent ones that they are worth."""

    points: Array
    heights: Array
    weights: Array
    size: float

    @property
    def best(self) -> Array:
        return self.points[self.heights.argmax()]


def first_points(land: Landscape, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    points, heights = np.empty((0, land.target.dim)), np.empty(0)
    for _ in range(_MOST_FIRST_BATCHES):
        tried = rng.random((size, land.target.dim))
        found = land.target(tried)
        points = np.concatenate([points, tried[found > -np.inf]])
        heights = np.append(heights, found[found > -np.inf])
        # On a plateau there is no way up, until some point falls beside it.
        if len(points) >= size / 2 and np.ptp(heights) > 0:
            break
    if len(points) < _FEWEST_POSSIBLE:
        raise EstimationError(
            f"The likelihood is zero at nearly all of {_MOST_FIRST_BATCHES * size:,} points of the "
            "prior. Narrow the prior to where the data are possible."
        )
    return points, heights


def ascend(land: Landscape, size: int, steps: int, rng: np.random.Generator) -> Weighted:
    """Each level drops the lower half. It goes on far past the bulk of the mass, since a spike
    shows only once the contours have closed in on it."""
    points, heights = first_points(land, size, rng)
    # No emulator follows a density that zigzags.
    is_frugal = land.is_costly and not len(land.rugged)
    walker = FrugalWalker(land, points, heights) if is_frugal else land
    log_volume, log_mass, dropped = 0.0, -np.inf, []
    for _ in range(_MOST_LEVELS):
        top, level = heights.max(), np.median(heights)
        if level == top:
            level = heights[heights < top].max(initial=-np.inf)
        is_spent = top + log_volume < log_mass - 10 - land.target.dim
        kept = (heights > level) & (not (is_spent or level == -np.inf or top - level < _FLAT))
        logs = heights[~kept] + log_volume - np.log(len(heights))
        dropped.append((points[~kept], heights[~kept], logs))
        log_mass = np.logaddexp(log_mass, logsumexp(logs))
        if not kept.any():
            return _weighted(dropped)
        log_volume += np.log(kept.mean())
        # Where few are left, as above a plateau, their differences would not span the region.
        guides = points[kept] if kept.sum() > size / 4 else points
        points, heights = points[kept], heights[kept]
        parents = rng.permutation(max(size, len(points)))[: max(size - len(points), 1)] % len(
            points
        )
        new, found = walker.walked(points[parents], heights[parents], guides, steps, rng, level)
        points, heights = np.concatenate([points, new]), np.append(heights, found)
    raise EstimationError(
        "The likelihood keeps rising on ever smaller parts of the prior. Bound it, as by keeping "
        "scales away from zero."
    )


def _weighted(levels: list[tuple[Array, Array, Array]]) -> Weighted:
    points, heights, logs = (np.concatenate(each) for each in zip(*levels, strict=True))
    weights = softmax(logs)
    is_late = np.cumsum(weights) > 0.5
    weights = (1 - _LATE_SHARE) * weights + _LATE_SHARE * is_late / is_late.sum()
    kept = weights > 1e-3 / len(weights)
    return Weighted(points[kept], heights[kept], weights[kept], 0.5 / np.sum(weights**2))
