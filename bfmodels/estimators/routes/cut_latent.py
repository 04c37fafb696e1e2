"""The integral of a latent Gaussian model over a region with one inequality for each group.

The inequalities share a common effect, which must exceed a few times the groups' spread. That wall is a
funnel as the spread falls, while the data hold the effect itself. In the ratio of the two, and the
spread times that ratio, both are straight and along an axis.
"""

from dataclasses import dataclass, replace

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.estimate import Estimate, in_other_coordinates
from bfmodels.estimators.integral import Integral
from bfmodels.estimators.latent.model import LatentModel
from bfmodels.estimators.routes.latent import integrate_latent
from bfmodels.estimators.special.functions import log_cosh
from bfmodels.estimators.target import Budget, Target

_START = 2.0  # at which the mean margin is 3.6 spreads


@dataclass(frozen=True)
class _CommonEffect:
    """The outer coordinate in this ``column``, as the arcsinh of the mean margin over its spread.

    The others have the ``shear`` times that added.
    """

    model: LatentModel
    column: int
    shear: Array | float = 0

    def line(self, points: Array) -> tuple[Array, Array, Array]:
        """The mean margin where the column is 0 and where it is 1, and the margins' prior spread."""
        model, margins = self.model, self.model.margins
        assert margins is not None
        ends = np.tile(points, (2, 1, 1))
        ends[..., self.column] = [[0], [1]]
        scales = model.scales(np.concatenate(ends))
        (scale, coordinate), count = model.features.T, margins.shape[0]
        is_fixed, size = coordinate == len(model.latent), scales.shape[1]
        means = np.bincount(scale, margins.sum(axis=0) * is_fixed, size) / count
        squares = np.bincount(scale, (margins * margins).sum(axis=0) * ~is_fixed, size) / count
        zero, one = np.split(scales @ means, 2)
        return zero, one, np.sqrt(scales[: len(points)] ** 2 @ squares)

    def outer(self, points: Array) -> tuple[Array, Array]:
        """The model's own coordinates, and the log Jacobian."""
        ratios = points[:, self.column]
        zero, one, spread = self.line(placed := points - ratios[:, None] * self.shear)
        placed[:, self.column] = (spread * np.sinh(ratios) - zero) / (one - zero)
        return placed, np.log(spread / np.abs(one - zero)) + log_cosh(ratios)

    def whole(self, points: Array) -> tuple[Array, Array]:
        placed = points.copy()
        placed[:, self.model.outer], logs = self.outer(points[:, self.model.outer])
        return placed, logs

    def _moved(self, target: Target) -> Target:
        def log_density(points: Array) -> Array:
            placed, logs = self.whole(points)
            return target(placed) + logs

        return Target(target.dim, log_density, work=target.work)

    @property
    def moved(self) -> LatentModel:
        model, rows = self.model, self.model.rows
        if rows is not None and rows.reads_outer:
            own = rows.log_densities
            rows = replace(rows, log_densities=lambda x, points: own(x, self.outer(points)[0]))
        return replace(
            model,
            atoms=lambda points: model.atoms(self.outer(points)[0]),
            target=self._moved(model.target),
            rest=self._moved(model.rest),
            rows=rows,
        )


def integrate_cut(
    model: LatentModel, common: int, points: Array, budget: Budget, rng: np.random.Generator
) -> Estimate:
    """The margins are affine in the ``common`` coordinate. ``points`` are rough draws of the whole."""
    effect, starts = _CommonEffect(model, int(np.searchsorted(model.outer, common))), points.copy()
    steps = points[0, model.outer] + np.eye(len(model.outer) + 1, len(model.outer), -1)
    logs = np.log(effect.line(steps)[2])
    effect = replace(effect, shear=1.0 * np.isclose(logs[1:] - logs[0], 1))  # the log of the spread
    starts[:, common] = _START + rng.standard_normal(len(starts)) / 2
    starts[:, model.outer] += starts[:, [common]] * effect.shear
    moved = effect.moved
    integral = Integral(
        lambda: moved.target,
        prior=lambda count, rng: rng.choice(starts, count),
        find_latent=lambda: moved,
    )
    return in_other_coordinates(
        integrate_latent(integral, budget, rng), lambda x: effect.whole(x)[0]
    )
