"""The posterior of a t test's mean and standard deviation, in the data's units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from bfmodels.core.arrays import Array
from bfmodels.default_tests.ttests.t_likelihood import TStatistics
from bfmodels.estimators.special.quadrature_1d import edges_around, log_integrals
from bfmodels.estimators.special.quantiles import of_density
from bfmodels.hypotheses.bell_prior import BellPrior
from bfmodels.results.marginal import Marginal

_STEPS = np.array([-30.0, -9, -3, 0, 3, 9, 30])
_WHOLE_LINE = np.array([[-np.inf, np.inf]])


@dataclass(frozen=True)
class TPosterior:
    """``errors`` are the standard errors that go with the ``statistics``, and the effect is confined
    to the ``pieces``, where its posterior is ``effect``. Without pieces it is 0.

    Lengths are in units of one standard error, and ``u`` is the log of the standard deviation.
    """

    statistics: TStatistics
    errors: Array
    prior: BellPrior
    pieces: Array | None
    effect: Marginal

    @cached_property
    def _components(self) -> tuple[Array, Array, Array]:
        """Each one's log weight, sum of squares and effective size, the weightiest first."""
        x, errors = self.statistics, self.errors / self._unit
        squares, given = (
            errors**2 * x.size * x.df,
            np.zeros(1) if x.log_weights is None else x.log_weights,
        )
        logs = given + (x.df + 1) / 2 * np.log(squares + x.size * self._mean**2)
        ends = self.effect.quantiles([1e-6, 0.5, 1 - 1e-6])
        shares = given + x.each_log_ratio(ends)
        kept = np.argsort(-shares[1])
        kept = kept[(shares - shares.max(axis=1, keepdims=True)).max(axis=0)[kept] > -20]
        return logs[kept] - logs[kept[0]], squares[kept], x.size[kept]

    @cached_property
    def _unit(self) -> float:
        return float(np.median(self.errors))

    @cached_property
    def _mean(self) -> float:
        return float(self.statistics.t[0] * self.errors[0] / self._unit)

    @property
    def _degrees(self) -> float:
        return float(self.statistics.df[0] + 1)

    def _log_joint(self, effect: Array, u: Array) -> Array:
        inverse = np.exp(-u)
        misses = (self._mean * inverse - effect) ** 2
        terms = [
            log_weight - (squares * inverse**2 + size * misses) / 2
            for log_weight, squares, size in zip(*self._components, strict=True)
        ]
        total = logsumexp(terms, axis=0) if terms[1:] else terms[0]
        prior = 0 if self.pieces is None else self.prior.log_density(effect)
        return total - self._degrees * (u - self._peak[0]) + prior

    @cached_property
    def _peak(self) -> tuple[float, float]:
        """Of ``u``, where the effect is at its median; and its width."""
        (_, squares, size), effect = (x[0] for x in self._components), self.effect.quantiles(0.5)
        total, degrees = np.sqrt(squares + size * self._mean**2), self._degrees
        shift = np.arcsinh(effect * size * self._mean / total / (2 * np.sqrt(degrees)))
        return float(np.log(total / np.sqrt(degrees)) - shift), (2 * degrees) ** -0.5

    @property
    def _reach(self) -> float:
        """In ``u``, whose upper tail falls only as fast as the degrees of freedom say."""
        return 12 * self._peak[1] + 22 / (self._degrees - 1)

    def sigma(self) -> Marginal:
        def log_density(u: Array) -> Array:
            if self.pieces is None:
                return self._log_joint(0 * u, u)
            flat = u.reshape(-1, 1)
            around = self._mean * np.exp(-flat) + _STEPS * self._components[2][0] ** -0.5
            known = [
                self.prior.location + _STEPS * self.prior.scale,
                self.effect.tables[:, ::32].ravel(),
            ]
            edges = np.sort(np.hstack([around, np.tile(np.concatenate(known), (len(flat), 1))]))
            logs = [
                log_integrals(
                    lambda x, row: self._log_joint(x, flat[row, 0]), np.clip(edges, *piece)
                )
                for piece in self.pieces
            ]
            return np.logaddexp.reduce(logs).reshape(u.shape)

        table = of_density(log_density, edges_around([self._peak], _WHOLE_LINE, self._reach))
        return Marginal.of_table(self._unit * np.exp(table))

    def mean(self) -> Marginal:
        """Less its null value. It has a part for each piece, since it may be bimodal across them."""
        if self.pieces is None:
            return Marginal.at(0)
        parts = [
            self._mean_within(*each) for each in zip(self.pieces, self.effect.tables, strict=True)
        ]
        return Marginal(self._unit * np.array(parts), self.effect.weights)

    def _mean_within(self, piece: Array, effects: Array) -> Array:
        (centre, width), (_, squares, size) = self._peak, (x[0] for x in self._components)

        def log_density(means: Array) -> Array:
            flat = means.reshape(-1, 1)
            own = np.log((squares + size * (self._mean - flat) ** 2) / (self._degrees + 1)) / 2
            # Where the effect takes its usual values, and where it leaves the piece.
            usual = np.log(flat / effects[[0, 40, 64, 88, -1]])
            ends = np.abs(flat) / np.maximum(np.where(flat > 0, piece, -piece[::-1]), 0)
            edges = np.hstack([own + _STEPS * width, np.where(np.isfinite(usual), usual, own)])
            low, high = own - 4 * self._reach, own + 2 * self._reach
            edges = np.sort(np.hstack([low, np.clip(edges, low, high), high]))
            edges = np.clip(edges, *np.log(ends.T[::-1, :, None]))
            logs = log_integrals(
                lambda u, row: self._log_joint(flat[row, 0] * np.exp(-u), u) - u,
                np.where(np.isfinite(edges), edges, 0),
            )
            return logs.reshape(means.shape)

        low, middle, high = effects[[52, 64, 76]] * np.exp(centre)
        spread = min(high - low, max(2.0, abs(middle - self._mean) * width)) / 2
        sides = np.array([[-np.inf, 0], [0, np.inf]])[[piece[0] < 0, piece[1] > 0]]
        reach = 10 * (high - low + abs(middle) * width) * np.exp(self._reach)
        return of_density(log_density, edges_around([(middle, spread)], sides, reach))
