"""Split draws that fall into separate clusters."""

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.modes.peaks import MOST_MODES, joined
from bfmodels.estimators.proposals.selection import Draws
from bfmodels.estimators.target import Target

# The share of the variance that the best cut explains is 0.64 for a normal, 0.75 for a uniform.
_TWO_CLUSTERS = 0.8
_FEWEST_DRAWS = 20
_MOST_COLUMNS = 200


def split_clusters(target: Target, draws: Draws) -> list[Array]:
    """Row numbers of each cluster: groups that a gap in the draws and a valley keep apart."""
    waiting = [np.arange(len(draws))]
    clusters: list[Array] = []
    while waiting:
        rows = waiting.pop()
        side = _cut(target, draws[rows]) if len(clusters) + len(waiting) < MOST_MODES else None
        if side is None:
            clusters.append(rows)
        else:
            waiting += [rows[side], rows[~side]]
    return clusters


def _cut(target: Target, draws: Draws) -> Array | None:
    if len(draws) < 2 * _FEWEST_DRAWS:
        return None
    sample = draws.thinned(1_000).points
    deviations = np.abs(sample - sample.mean(axis=0))
    # Two clusters put most draws near one standard deviation from the mean, or a few far beyond.
    evenness = deviations.mean(axis=0) / (sample.std(axis=0) + 1e-300)
    columns = np.argsort(-np.abs(evenness - 0.8), kind="stable")[:_MOST_COLUMNS]
    ordered = np.sort(sample[:, columns] - sample[:, columns].mean(axis=0), axis=0)
    size = len(ordered)
    below = np.arange(1, size)[:, None]
    explained = np.cumsum(ordered, axis=0)[:-1] ** 2 * size / (below * (size - below))
    explained /= np.sum(ordered**2, axis=0) + 1e-300
    # Three or more clusters in a row explain no more than a uniform does, but leave wide gaps.
    edge = max(5, _FEWEST_DRAWS * size // len(draws))
    gaps, crowding = np.diff(ordered, axis=0), ordered[edge - 1 :] - ordered[: 1 - edge]
    clear = np.zeros(gaps.shape, dtype=bool)
    clear[edge - 1 : 1 - edge] = gaps[edge - 1 : 1 - edge] > 3 * (
        crowding[:-edge] + crowding[edge:]
    )
    wide = gaps > 0.25 * ordered.std(axis=0)
    merit = np.where(clear & wide, 1 + explained, explained)
    merit[: edge - 1] = merit[1 - edge :] = 0
    place, column = np.unravel_index(np.argmax(merit), merit.shape)
    if merit[place, column] < _TWO_CLUSTERS:
        return None
    threshold = ordered[place : place + 2, column].mean() + sample[:, columns[column]].mean()
    side = draws.points[:, columns[column]] < threshold
    first, second = (draws[rows] for rows in (side, ~side))
    peak, others = np.argmax(first.log_density), np.argsort(second.log_density)[-3:]
    together = joined(
        target,
        first.points[peak],
        first.log_density[peak],
        second.points[others],
        second.log_density[others],
    )
    return None if together.all() else side
