"""Random moves on the unit cube that need no gradient and no tuning.

They only carry points to where the mass is. No estimate rests on their balance.
"""

from dataclasses import dataclass

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.populations.labels import Labels
from bfmodels.estimators.target import Target

_JUMPS, _RUGGED_JUMPS, _CLOSE = 0.15, 0.4, 0.4
_MOST_NEIGHBOURS = 2_048
_COSTLY_WORK = 3e4


@dataclass(frozen=True)
class Landscape:
    """A density on the cube, its interchangeable components and its ``rugged`` coordinates."""

    target: Target
    labels: Labels
    rugged: Array

    @property
    def is_costly(self) -> bool:
        """Whether an evaluation costs more than the arithmetic that could spare it."""
        return self.target.work > _COSTLY_WORK

    def walked(
        self,
        points: Array,
        heights: Array,
        guides: Array,
        steps: int,
        rng: np.random.Generator,
        level: float | None = None,
    ) -> tuple[Array, Array]:
        """A move is taken if it ends above the ``level``, or without one by the rule of Metropolis.

        Every move wraps around the cube, which joins the two ends of a periodic parameter.
        """
        points, heights = points.copy(), heights.copy()
        orders, nearest = np.argsort(guides, axis=0), _nearest(points, guides)
        for _ in range(steps):
            pairs = self._near_along_an_axis(points, guides, orders, rng)
            close = np.flatnonzero(rng.random(len(points)) < _CLOSE)
            pairs[:, close] = nearest[close, rng.integers(nearest.shape[1], size=(2, len(close)))]
            tried = self._by_differences(points, guides[pairs[0]] - guides[pairs[1]], rng)
            jumps = rng.random(len(points)) < (_RUGGED_JUMPS if len(self.rugged) else _JUMPS)
            tried[jumps] = self._along_one_axis(points[jumps], rng)
            tried -= np.floor(tried)
            found = self.target(tried)
            taken = found > (heights - rng.exponential(size=len(found)) if level is None else level)
            points[taken], heights[taken] = tried[taken], found[taken]
        return points, heights

    def _axes(self, count: int, rng: np.random.Generator) -> Array:
        axes = rng.integers(self.target.dim, size=count)
        if len(self.rugged):
            axes = np.where(rng.random(count) < 0.75, rng.choice(self.rugged, count), axes)
        return axes

    def _along_one_axis(self, points: Array, rng: np.random.Generator) -> Array:
        """Anywhere, to find another mode; or by a step of any size, to climb one that is new."""
        count = len(points)
        steps = 10 ** np.minimum(rng.uniform(-5, 6, count), 0) * rng.standard_normal(count)
        points[np.arange(count), self._axes(count, rng)] += steps
        return points

    def _near_along_an_axis(
        self, points: Array, guides: Array, orders: Array, rng: np.random.Generator
    ) -> Array:
        """Two guides for each point, from all of them or from few that are mostly in its own mode."""
        count, axis = len(points), self._axes(1, rng)[0]
        order = orders[:, axis]
        ranks = np.searchsorted(guides[order, axis], points[:, axis])
        reach = len(guides) * 2 ** np.minimum(rng.uniform(-5, 4, count), 0) / 2 + 2
        middle = np.clip(ranks, reach, len(guides) - reach)
        places = (middle + reach * rng.uniform(-1, 1, (2, count))).astype(int)
        return order.take(places, mode="clip")

    def _by_differences(self, points: Array, gaps: Array, rng: np.random.Generator) -> Array:
        """Differential evolution (ter Braak 2006), in some or all coordinates."""
        count, dim = points.shape
        moving = rng.random((count, dim)) < rng.choice([1, 1, 0.5, 1 / dim], (count, 1))
        moving[np.arange(count), rng.integers(dim, size=count)] = True
        if self.labels.columns.size > len(self.labels.columns):
            rows = np.flatnonzero(rng.random(count) < 0.5)
            moving[rows] = False
            moving[rows[:, None], rng.choice(self.labels.columns, len(rows))] = True
        sizes = 2 ** rng.uniform(-2.2, 1, count) / np.sqrt(moving.sum(axis=1))
        sizes[rng.random(count) < 0.05] = 1  # from one mode to another
        # The noise keeps a population that has lost its variety from staying in a subspace.
        gaps = gaps * (1 + 0.02 * rng.standard_normal((count, dim)))
        return points + sizes[:, None] * moving * gaps


def _nearest(points: Array, guides: Array) -> Array:
    """The guides around each point, whose differences follow a curved ridge."""
    step = -(-len(guides) // _MOST_NEIGHBOURS)
    middle, widths = guides.mean(axis=0), guides.std(axis=0) + 1e-300
    own, others = (points - middle) / widths, (guides[::step] - middle) / widths
    distances = np.vecdot(others, others) - 2 * own @ others.T
    count = min(len(others), 12 + 2 * points.shape[1])
    return step * np.argpartition(distances, count - 1, axis=1)[:, :count]
