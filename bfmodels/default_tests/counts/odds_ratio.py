"""The log odds ratio of a 2 x 2 table under a Dirichlet, on either side of zero however far out.

It is the first row's log odds less the second's, and those are the logits of independent betas.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betainc, expit

from bfmodels.core.arrays import Array
from bfmodels.estimators.special.beta import log_beta_masses, log_density_of_odds, peak_of_odds
from bfmodels.estimators.special.concave import modes_between, one_of_each_row
from bfmodels.estimators.special.functions import log_difference
from bfmodels.estimators.special.quadrature_1d import draw_from, edges_around, log_integrals
from bfmodels.estimators.special.quantiles import of_density
from bfmodels.results.posterior import DRAWS

SIDES = {"H+": np.array([[0, np.inf]]), "H-": np.array([[-np.inf, 0]])}
_STEPS = np.array([-40.0, -12, -4, 0, 4, 12, 40])


@dataclass(frozen=True, eq=False)
class OddsRatio:
    cells: Array

    def log_sides(self) -> Array:
        """Above and below zero. The smaller is integrated: one row's density times the other's tail."""
        first, second = (peak_of_odds(*row)[0] for row in self.cells)
        upper, lower = self.cells if first < second else self.cells[::-1]
        centre, width = peak_of_odds(*self.cells.sum(axis=0))
        if centre > 0:  # in the mirror image, where floats are dense
            upper, lower, centre = lower[::-1], upper[::-1], -centre

        def log_joint(x: Array, _: Array) -> Array:
            below = np.log(betainc(*lower, rates := expit(x)))
            if (are_lost := below < -500).any():
                pieces = np.column_stack([np.zeros(are_lost.sum()), rates[are_lost]])
                below[are_lost] = log_beta_masses(lower[0], lower[1], pieces)
            return log_density_of_odds(upper[0], upper[1], x) + below

        own, spread = peak_of_odds(*upper)
        edges = np.append(
            centre + width * _STEPS[1:-1],
            np.array([centre, max(own, centre)]) + spread * _STEPS[[0, -1]],
        )
        smaller = log_integrals(log_joint, np.sort(edges)[None])[0]
        logs = np.array([smaller, log_difference(np.zeros(()), smaller)])
        return logs if first < second else logs[::-1]

    def _log_joint(self, x: Array, ratios: Array) -> Array:
        (a, b), (c, d) = self.cells
        return log_density_of_odds(a, b, x) + log_density_of_odds(c, d, x - ratios)

    def _peak(self, ratios: Array) -> tuple[Array, Array]:
        """Of the first row's log odds given each ratio. Its log density is concave."""
        sizes, shifts = self.cells.sum(axis=1), ratios[:, None] * [0, 1]
        far, hits = np.abs(ratios) + 40, self.cells[:, 0].sum()
        mode = modes_between(lambda x: expit(x[:, None] - shifts) @ sizes < hits, -far, far)
        odds = mode[:, None] - shifts
        return mode[:, None], ((expit(odds) * expit(-odds)) @ sizes + 0.1)[:, None] ** -0.5

    def log_density(self, ratios: Array) -> Array:
        mode, width = self._peak(flat := ratios.ravel())
        logs = log_integrals(lambda x, row: self._log_joint(x, flat[row]), mode + width * _STEPS)
        return logs.reshape(ratios.shape)

    @cached_property
    def _bulk(self) -> tuple[float, float]:
        (first, one), (second, other) = (peak_of_odds(*row) for row in self.cells)
        return first - second, float(np.hypot(one, other))

    def _edges(self, side: str) -> Array:
        return edges_around([self._bulk, (0, self._bulk[1])], SIDES[side], 30 * self._bulk[1])

    def quantiles(self, side: str) -> Array:
        return of_density(self.log_density, self._edges(side))

    def draw(self, side: str, rng: np.random.Generator) -> Array:
        """Cells in proportion to their probabilities. The rows' totals are independent of their odds."""
        ratios = draw_from(self.log_density, self._edges(side), DRAWS, rng)
        mode, width = self._peak(ratios)
        grid = mode + width * (np.arange(-100, 100) + rng.random((DRAWS, 1))) / 10
        first = one_of_each_row(grid, self._log_joint(grid, ratios[:, None]), rng)
        odds = first[:, None] - ratios[:, None] * [0, 1]
        return (
            expit(odds[..., None] * [1, -1])
            * rng.gamma(self.cells.sum(axis=1), size=odds.shape)[..., None]
        )
