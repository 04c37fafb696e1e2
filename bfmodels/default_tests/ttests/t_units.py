"""A t test whose prior is on the mean or the difference itself, in the data's units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.default_tests.shared.direct_draws import Variables
from bfmodels.default_tests.shared.effects import Effect, EffectLine
from bfmodels.default_tests.ttests.t_likelihood import given_the_share
from bfmodels.default_tests.ttests.t_record import TTest
from bfmodels.estimators.error_model import OBSERVATION_ROUNDING
from bfmodels.estimators.special.quadrature_1d import log_integrals
from bfmodels.hypotheses.hypothesis import Hypothesis
from bfmodels.results.marginal import Marginal

# In widths. With two observations, the likelihood and a prior together fall only as a cube.
_REACH = 1e5


@dataclass(frozen=True, eq=False)
class TTestInUnits(TTest):
    """The line runs from the null value, so that a large offset costs no digits."""

    @cached_property
    def effect(self) -> Effect:
        name = self._in_units
        phrase = super().derived_effects().get(name, (name, f"the {name}"))[1]
        meaning = f"{phrase}, in the data's units"
        return Effect(
            name, meaning, *self._sides, self.prior.stated, name, phrase, self.mu, self.interval
        )

    def to_line(self, effects: Array) -> Array:
        return effects - self.mu

    def from_line(self, x: Array) -> Array:
        return x + self.mu

    def line(self, index: Any = ...) -> EffectLine:
        x, prior, pieces = self.moments, self.prior, self.effect.pieces()
        squares, sizes = (np.array([each[index] for each in own]) for own in (x.squares, x.sizes))
        observed, power = float(x.difference[index]), (x.df[index] + 1) / 2
        spread = np.sqrt(squares.sum() / x.effective_size[index])

        def log_likelihood(effects: Array) -> Array:
            if self.equal_var:
                return -power * np.log1p(((effects - observed) / spread) ** 2)
            return _over_the_share(effects - observed, squares, sizes)

        null, width = log_likelihood(np.zeros(1))[0], float(spread / np.sqrt(2 * power))
        return EffectLine(
            lambda effects: log_likelihood(effects) - null,
            lambda effects: prior.log_density(effects + self.mu),
            [(observed, width), (prior.location - self.mu, prior.scale)],
            _REACH * max(width, prior.scale),
            pieces - self.mu,
            prior.log_masses(pieces),
        )

    def log_factors(self) -> Array:
        shape = self.moments.t.shape
        logs = [self.line(index).log_factors() for index in np.ndindex(shape)]
        return np.transpose(logs).reshape(-1, *shape)

    def errors(self, log_factors: Array) -> Array:
        df = self.moments.df  # the integral over the share works with logs of the size df log df
        return np.maximum(super().errors(log_factors), OBSERVATION_ROUNDING * df * np.log1p(df))

    def derived_marginals(self, name: str) -> dict[str, Marginal]:
        return {}

    def derived_effects(self) -> dict[str, tuple[str, str]]:
        return {}

    def derived(self, effects: Array, rng: np.random.Generator) -> Variables:
        if not self.equal_var:
            return {}
        x = self.moments
        squares = sum(x.squares) + x.effective_size * (self.to_line(effects) - x.difference) ** 2
        return {"sigma": np.sqrt(squares / rng.chisquare(x.df + 1, len(effects)))}

    def full_model(self) -> Hypothesis:
        from bfmodels.default_tests.ttests.t_model import t_model

        assert self.samples is not None
        counts = [np.ravel(each).astype(int) for each in self.moments.sizes]
        groups, prior = self.samples.groups, self.prior.stated
        return t_model(groups, counts, self.mu, prior, self.equal_var, self._in_units)


def _over_the_share(misses: Array, squares: Array, sizes: Array) -> Array:
    """The share's modes lie between its values if either group bears the whole miss."""
    variances, missed = squares / sizes, misses.reshape(-1, 1) ** 2
    low = np.log(variances[0] / (variances[1] + missed))
    high = np.log((variances[0] + missed) / variances[1])
    beyond = np.sqrt(np.sum(2 / sizes)) * np.array([3, 10]) + [0, 50 / sizes.min()]
    edges = np.hstack(
        [low - beyond[::-1], low + (high - low) * np.linspace(0, 1, 4), high + beyond]
    )

    def log_density(log_odds: Array, row: Array) -> Array:
        size, residual, rest = given_the_share(log_odds, squares, sizes)
        return rest - (sizes.sum() - 1) / 2 * np.log(
            (residual + size * missed[row, 0]) / squares.sum()
        )

    return log_integrals(log_density, edges).reshape(misses.shape)
