"""The log odds of several arms, which are independent normals about a common level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from bfmodels.core.arrays import Array
from bfmodels.estimators.special.beta import binomial_log_ratio
from bfmodels.estimators.special.concave import modes_between
from bfmodels.estimators.special.panels import RUNNING, nodes_of
from bfmodels.estimators.special.quadrature_1d import log_integrals
from bfmodels.estimators.special.quantiles import SCORE_WEIGHTS, of_density

_STEPS = np.array([-9.0, -3, 0, 3, 9])
_PANELS = np.linspace(-9, 9, 13)


def _log_likelihood(hits: Array, sizes: Array, odds: Array) -> Array:
    """From its top, so that large counts keep their digits. Half a count stands in for none."""
    return binomial_log_ratio(hits, sizes, odds, logit((hits + 0.5) / (sizes + 1)))


def _peak(hits: Array, sizes: Array, level: Array, spread: float) -> tuple[Array, Array]:
    """The mode and width of the log odds under a normal prior. Its log density is concave."""
    own = logit((hits + 0.5) / (sizes + 1))
    low, high = np.minimum(level, own) - 10 * spread, np.maximum(level, own) + 10 * spread
    mode = modes_between(lambda x: hits - sizes * expit(x) > (x - level) / spread**2, low, high)
    return mode, (sizes * expit(mode) * expit(-mode) + spread**-2) ** -0.5


@dataclass(frozen=True, eq=False)
class ArmOdds:
    """The level is standard normal, and ``spread`` is the sd of the arms about it."""

    hits: Array
    sizes: Array
    spread: float

    def _edges(self, levels: Array, steps: Array) -> Array:
        """``(level, arm, edge)``. No tail is longer than the prior's."""
        mode, width = _peak(self.hits, self.sizes, levels[:, None], self.spread)
        far = np.broadcast_to([-9.5 * self.spread, 9.5 * self.spread], (*mode.shape, 2))
        return mode[..., None] + np.sort(np.concatenate([width[..., None] * steps, far], axis=2))

    def _log_joint(self, odds: Array, levels: Array, arms: Array) -> Array:
        prior = -(((odds - levels) / self.spread) ** 2) / 2 - np.log(
            self.spread * np.sqrt(2 * np.pi)
        )
        return prior + _log_likelihood(self.hits[arms], self.sizes[arms], odds)

    def _log_level(self, levels: Array, _: Array | None = None) -> Array:
        flat, count = levels.ravel(), len(self.hits)
        edges = self._edges(flat, _STEPS).reshape(flat.size * count, -1)
        logs = log_integrals(
            lambda x, row: self._log_joint(x, flat[row // count], row % count), edges
        )
        return logs.reshape(*levels.shape, count).sum(axis=-1) - levels**2 / 2

    @cached_property
    def _level_edges(self) -> Array:
        centre = logit((self.hits + 0.5) / (self.sizes + 1))
        precisions = 1 / (self.spread**2 + 1 / (self.sizes * expit(centre) * expit(-centre)))
        mean, width = precisions @ centre / (1 + precisions.sum()), (1 + precisions.sum()) ** -0.5
        ends = min(centre.min(), 0) - 10, max(centre.max(), 0) + 10
        return np.sort(np.clip([*ends, *(mean + width * _STEPS)], *ends))

    def log_factor(self) -> float:
        """Against one rate for all."""
        mode, width = _peak(self.hits.sum(), self.sizes.sum(), np.zeros(()), 1)

        def log_null(odds: Array, _: Array) -> Array:
            return (
                _log_likelihood(self.hits, self.sizes, odds[..., None]).sum(axis=-1) - odds**2 / 2
            )

        null = log_integrals(log_null, np.r_[mode - 10, mode + width * _STEPS, mode + 10][None])
        return float(log_integrals(self._log_level, self._level_edges[None])[0] - null[0])

    @cached_property
    def levels(self) -> tuple[Array, Array]:
        """A rule for the posterior mean over the level: its quantiles at even normal scores."""
        weights = SCORE_WEIGHTS[::4]
        return of_density(self._log_level, self._level_edges)[::4], weights / weights.sum()

    def _given(self, level: float, edges: Array) -> tuple[Array, Array]:
        """On ``(arm, panel, node)``: each arm's mass there, and its mass below."""
        nodes, halves = nodes_of(edges)
        logs = self._log_joint(nodes, np.array(level), np.arange(len(self.hits))[:, None, None])
        values = np.exp(logs - logs.max(axis=(1, 2), keepdims=True)) * halves[..., None]
        within = values @ RUNNING
        totals = within[..., -1].cumsum(axis=1)
        below = within[..., :-1] + (totals - within[..., -1])[..., None]
        return values * RUNNING[:, -1] / totals[:, -1:, None], below / totals[:, -1:, None]

    @cached_property
    def probabilities_of_being_best(self) -> Array:
        levels, weights = self.levels
        found = np.zeros(len(self.hits))
        for level, weight, edges in zip(levels, weights, self._edges(levels, _PANELS), strict=True):
            masses, below = self._given(level, np.unique(edges))
            below = below.clip(1e-100, 1)
            found += weight * np.sum(masses * below.prod(axis=0) / below, axis=(1, 2))
        return found

    def given_level(self, level: float, uniform: Array) -> Array:
        """Posterior log odds at these probabilities, with a column for each arm."""
        edges = self._edges(np.array([level]), np.linspace(-9, 9, 73))[0]
        below = self._given(level, edges)[1].reshape(len(edges), -1)
        own = zip(uniform.T, below, nodes_of(edges)[0], strict=True)
        return np.transpose(
            [np.interp(x, np.maximum.accumulate(known), odds.ravel()) for x, known, odds in own]
        )

    def place(self, uniform: Array) -> Array:
        """The same over the level, which a first column picks."""
        levels, weights = self.levels
        owners, found = (
            np.searchsorted(np.cumsum(weights)[:-1], uniform[:, 0]),
            uniform[:, 1:].copy(),
        )
        for number, level in enumerate(levels):
            found[owners == number] = self.given_level(level, found[owners == number])
        return found
