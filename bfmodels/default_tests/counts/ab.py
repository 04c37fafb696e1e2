"""The A/B test of Kass and Vaidyanathan (1992)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit, log_expit, logit

from bfmodels.core.arrays import Array
from bfmodels.data.arms import Arms
from bfmodels.default_tests.shared.direct_draws import Variables
from bfmodels.default_tests.shared.effect_record import EffectTest
from bfmodels.default_tests.shared.effects import Effect, EffectLine, Interval
from bfmodels.estimators.error_model import OBSERVATION_ROUNDING
from bfmodels.estimators.special.concave import modes_between, one_of_each_row
from bfmodels.estimators.special.quadrature_1d import log_integrals
from bfmodels.hypotheses.bell_prior import BellPrior
from bfmodels.hypotheses.hypothesis import Hypothesis
from bfmodels.results.analysis.curves import over_prefixes
from bfmodels.results.marginal import Marginal
from bfmodels.results.scores import Scores

_SIGNS = np.array([-0.5, 0.5])
_EDGES = np.array([-9.0, -3, 0, 3, 9])
_LATTICE, _KNOTS = (514_229, 317_811), expit(np.linspace(-14, 14, 257))


def _rates(beta: Array, psi: Array) -> dict[str, Array]:
    control, treatment = expit(beta - psi / 2), expit(beta + psi / 2)
    return {
        "p_control": control,
        "p_treatment": treatment,
        "difference": treatment - control,
        "lift": treatment / control - 1,
    }


@dataclass(frozen=True, eq=False)
class AbTest(EffectTest):
    settings = ("scale", "location")

    arms: Arms
    prior: BellPrior
    interval: Interval

    @property
    def hits(self) -> Array:
        return self.arms.hits

    @property
    def sizes(self) -> Array:
        return self.arms.sizes

    @property
    def notes(self) -> tuple[str, ...]:
        """Labelled counts come in whatever order a groupby left them, so say which arm is which."""
        roles = self.arms.labels and "The control is {!r} and the treatment {!r}.".format(
            *self.arms.labels
        )
        return (*self.arms.notes, roles) if roles else self.arms.notes

    def sequential(self, sizes: Sequence[int] | None) -> Scores:
        if (rows := self.arms.rows) is None:
            return super().sequential(sizes)
        return over_prefixes(
            lambda n: replace(self, arms=self.arms.first(n)).scores(), rows.shape[1], sizes
        )

    @property
    def title(self) -> str:
        arms = [f"{x:,.0f} of {n:,.0f}" for x, n in zip(self.hits, self.sizes, strict=True)]
        return f"A/B test, {arms[0]} against {arms[1]}"

    @cached_property
    def effect(self) -> Effect:
        meaning = "the log odds ratio of the treatment to the control"
        prior = self.prior.stated
        words = (
            "psi",
            meaning,
            "treatment",
            "control",
            prior,
            "log odds ratio",
            "the log odds ratio",
        )
        return Effect(*words, interval=self.interval)

    def in_words(self) -> tuple[str, str, str]:
        arms = [f"{x:,.0f} of {n:,.0f}" for x, n in zip(self.hits, self.sizes, strict=True)]
        sample = f"the successes of a control ({arms[0]}) and a treatment ({arms[1]})"
        model = "a Bayesian A/B test, whose mean log odds had a standard normal prior"
        return sample, model, self.prior.in_words

    def log_prior_masses(self) -> Array:
        return self.prior.log_masses(self.effect.pieces())

    def derived_effects(self) -> dict[str, tuple[str, str]]:
        return {"difference": ("difference", "the difference in rates (treatment - control)")}

    def derived_marginals(self, name: str) -> dict[str, Marginal]:
        """On a Fibonacci lattice over the quantiles of psi and the scores of beta given psi."""
        effect, steps = self.once(self.effect_marginal, name), np.arange(_LATTICE[0]) + 0.5
        psi, knots = effect.quantiles(steps / _LATTICE[0]), np.unique(effect.quantiles(_KNOTS))
        modes, widths = self._peak(knots)
        volumes = self._log_marginal(knots) - self._log_joint(modes, knots)
        mode, width, volume = (np.interp(psi, knots, each) for each in (modes, widths, volumes))
        shares = (steps - 0.5) * _LATTICE[1] % _LATTICE[0] / _LATTICE[0] + 0.5 / _LATTICE[0]
        beta = mode + 0.7 * width * logit(shares)
        logs = self._log_joint(beta, psi) - self._log_joint(mode, psi) - volume
        weights = np.exp(logs) * width / (shares * (1 - shares))
        return {
            label: Marginal.at(0)
            if not values.any()
            else Marginal.of_weighted(values, weights, _LATTICE[0] ** 1.5)
            for label, values in _rates(beta, psi).items()
        }

    @cached_property
    def _misses(self) -> Array:
        return self.sizes - self.hits

    def with_setting(self, setting: str, value: float) -> Self:
        return replace(self, prior=self.prior.with_setting(setting, value))

    def errors(self, log_factors: Array) -> Array:
        return np.maximum(super().errors(log_factors), OBSERVATION_ROUNDING * self.sizes.sum())

    def line(self) -> EffectLine:
        null = self._log_marginal(np.zeros(1))[0]
        centre = float(np.diff(np.log((self.hits + 0.5) / (self._misses + 0.5)))[0])
        width = float(np.sqrt(np.sum(1 / (self.hits + 0.5) + 1 / (self._misses + 0.5))))
        # With no successes in one arm and no failures in the other, only the prior ends the integral.
        is_separated = np.any((self.hits == 0) & (self._misses[::-1] == 0))
        pieces = self.effect.pieces()
        return EffectLine(
            lambda psi: self._log_marginal(psi) - null,
            self.prior.log_density,
            [(centre, width), (self.prior.location, self.prior.scale)],
            200 + 1e10 * self.prior.scale if is_separated else 200,
            pieces,
            self.prior.log_masses(pieces),
        )

    def _log_joint(self, beta: Array, psi: Array) -> Array:
        odds = beta[..., None] + psi[..., None] * _SIGNS
        return log_expit(odds) @ self.hits + log_expit(-odds) @ self._misses - beta**2 / 2

    def _peak(self, psi: Array) -> tuple[Array, Array]:
        """The mode and width of beta given psi. Its log density is concave."""
        offsets, far = psi[:, None] * _SIGNS, np.abs(psi) + 40
        mode = modes_between(
            lambda x: self.hits.sum() - expit(x[:, None] + offsets) @ self.sizes > x, -far, far
        )
        rates = expit(mode[:, None] + offsets)
        return mode, (1 + (rates * (1 - rates)) @ self.sizes) ** -0.5

    def _log_marginal(self, psi: Array) -> Array:
        flat = psi.ravel()
        mode, width = self._peak(flat)
        edges = np.column_stack([mode - 10, mode[:, None] + width[:, None] * _EDGES, mode + 10])
        logs = log_integrals(lambda beta, row: self._log_joint(beta, flat[row]), edges)
        return logs.reshape(psi.shape)

    def derived(self, effects: Array, rng: np.random.Generator) -> Variables:
        mode, width = self._peak(effects)
        steps = np.arange(-70, 70) + rng.random((len(effects), 1))
        grid = mode[:, None] + width[:, None] * steps / 10
        beta = one_of_each_row(grid, self._log_joint(grid, effects[:, None]), rng)
        return _rates(beta, effects)

    def draw_data(self, prior: Variables, rng: np.random.Generator) -> tuple[Array, Array]:
        psi = prior["psi"][:, None]
        rates = expit(rng.normal(size=psi.shape) + psi * _SIGNS)
        return rng.binomial(self.sizes.astype(int), rates), self.hits

    def full_model(self) -> Hypothesis:
        import pymc as pm

        from bfmodels.backend.build.priors import build_prior

        with pm.Model(model=None, coords={"arm": ["control", "treatment"]}) as model:
            log_odds = pm.Normal("beta") + build_prior(self.prior.stated, "psi") * _SIGNS
            rates = pm.Deterministic("p", pm.math.sigmoid(log_odds), dims="arm")
            pm.Deterministic("difference", rates[1] - rates[0])
            pm.Deterministic("lift", rates[1] / rates[0] - 1)
            pm.Binomial("y", self.sizes, logit_p=log_odds, observed=self.hits, dims="arm")
        return Hypothesis(model)
