"""Inequalities that each cut one local group, as when everyone's effect must be positive.

Given the border the groups are independent, so all of them hold with a product of normal
probabilities, however small that is.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtri_exp

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.latent.elimination import Factor, Layout
from bfmodels.estimators.latent.model import LatentModel

_NEWTON_STEPS, _SETTLED, _STEEPEST = 12, 0.01, 1e12
# The walls bend the density on one side only, so the proposal is a little wider than at the mode.
_TRUSTED = 0.8


def owners_of(model: LatentModel, layout: Layout) -> Array:
    """For each local coordinate the number of its group's margin, or the number after the last."""
    assert model.margins is not None
    margins, features = model.margins.nonzero()
    coordinates, count = model.features[features, 1], model.margins.shape[0]
    margins, coordinates = (x[coordinates < len(layout.order)] for x in (margins, coordinates))
    groups = layout.groups[coordinates]
    by_group = np.full(layout.group_count, count)
    by_group[groups] = margins
    if np.any(by_group[groups] != margins) or not np.array_equal(
        np.sort(by_group[by_group < count]), np.arange(count)
    ):
        raise EstimationError("The inequalities are not one for each group.")
    return by_group[layout.groups]


@dataclass(frozen=True, eq=False)
class Walls:
    """At one outer point, whose latent coordinates have this ``mean`` and ``factor``.

    A *depth* is a margin with no local noise, in standard deviations given the border.
    """

    model: LatentModel
    owners: Array
    scales: Array
    mean: Array
    factor: Factor

    @cached_property
    def _slopes(self) -> Array:
        """Of each local coordinate's own margin."""
        assert self.model.margins is not None
        scale, coordinate = self.model.features[self.model.margins.indices].T
        return np.bincount(
            coordinate, self.model.margins.data * self.scales[scale], len(self.owners)
        )[: len(self.owners)]

    @cached_property
    def _normals(self) -> tuple[Array, Array]:
        """Each margin's sd, and its unit direction in the local noise."""
        assert self.model.margins is not None
        whitened = self.factor.local_part(self._slopes[:, None], transposed=False)[:, 0]
        count = self.model.margins.shape[0]
        lengths = np.sqrt(np.bincount(self.owners, whitened**2, count + 1)[:count])
        return lengths, whitened / np.append(lengths, 1)[self.owners]

    @cached_property
    def _depths(self) -> tuple[Array, Array]:
        """With no noise at all, and their slopes along the border's noise."""
        size = len(self.mean)
        axes = np.eye(size, size - len(self.owners) + 1, 1 - len(self.owners))
        axes[:, 0] = 0
        features = self.model.feature_values(
            self.scales, self.mean[:, None] + self.factor.colour(axes)
        )
        depths = self.model.margins @ features / self._normals[0][:, None]
        return depths[:, :1], depths[:, 1:] - depths[:, :1]

    @cached_property
    def _border(self) -> tuple[Array, Array]:
        """The mode of the border's noise where the inequalities hold, and a root of its precision."""
        start, slopes = self._depths
        mode, unit = np.zeros((slopes.shape[1], 1)), np.eye(slopes.shape[1])
        for _ in range(_NEWTON_STEPS):
            depths = start + slopes @ mode
            hazards = np.nan_to_num(np.sqrt(2 / np.pi) / erfcx(-depths / np.sqrt(2)))
            bends = slopes.T @ (np.nan_to_num(hazards * (hazards + depths)).clip(0, 1) * slopes)
            if not np.abs(bends).sum() < _STEEPEST:
                return mode, unit
            pull = slopes.T @ hazards - mode
            mode = mode + (step := np.linalg.solve(unit + bends, pull))
            if np.sum(step * pull) < _SETTLED:
                break
        return mode, np.linalg.cholesky(unit + _TRUSTED * bends)

    @property
    def rough_log_share(self) -> float:
        return float(self.tilted(np.zeros_like(self._border[0]))[2][0])

    def tilted(self, noise: Array) -> tuple[Array, Array, Array]:
        """For columns of standard normal values: the border's noise, its depths, and its log weights."""
        (start, slopes), (mode, root) = self._depths, self._border
        moved = mode + np.linalg.solve(root.T, noise)
        ratios = np.sum(noise**2 - moved**2, axis=0) / 2 - np.log(root.diagonal()).sum()
        return moved, (depths := start + slopes @ moved), ratios + log_ndtr(depths).sum(axis=0)

    def inside(self, noise: Array, depths: Array) -> Array:
        """Columns of local noise, with each group's moved to the same quantile of its cut normal."""
        direction, along = self._normals[1][:, None], np.zeros((len(depths) + 1, noise.shape[1]))
        np.add.at(along, self.owners, direction * noise)
        moves = -ndtri_exp(log_ndtr(-along[:-1]) + log_ndtr(depths)) - along[:-1]
        return noise + direction * np.vstack([moves, 0 * moves[0]])[self.owners]
