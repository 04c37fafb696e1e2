"""The A/B test of three or more arms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from bfmodels.core.arrays import Array
from bfmodels.core.methods import Method
from bfmodels.core.wording import Wording, counted
from bfmodels.data.arms import Arms
from bfmodels.data.readouts import Role
from bfmodels.default_tests.counts.ab import AbTest
from bfmodels.default_tests.counts.arm_odds import ArmOdds
from bfmodels.default_tests.shared.direct_draws import Labelled, Variables
from bfmodels.default_tests.shared.record import DefaultPosterior, DefaultTest
from bfmodels.estimators.error_model import (
    OBSERVATION_ROUNDING,
    QUADRATURE_ERROR,
    RELATIVE_LOG_ERROR,
)
from bfmodels.estimators.special.sobol import UniformPoints
from bfmodels.hypotheses.bell_prior import BellPrior
from bfmodels.hypotheses.hypothesis import Hypothesis
from bfmodels.results.analysis.arms import Arm
from bfmodels.results.analysis.curves import over_prefixes
from bfmodels.results.details import Entry
from bfmodels.results.marginal import Marginal
from bfmodels.results.posterior import DRAWS
from bfmodels.results.quantities import Quantity
from bfmodels.results.scores import Scores

_POINTS = 2**17
_MEASURES = {"psi": "log odds ratio", "difference": "difference in rates"}


def _of_odds(odds: Array) -> dict[str, Array]:
    rates = expit(odds)
    gains = rates[:, 1:] - rates[:, :1]
    return {
        "psi": odds[:, 1:] - odds[:, :1],
        "p": rates,
        "difference": gains,
        "lift": gains / rates[:, :1],
    }


@dataclass(frozen=True, eq=False)
class SeveralArms(DefaultTest):
    settings = ("scale",)

    data: Arms
    prior: BellPrior

    @cached_property
    def _labels(self) -> list[str]:
        plain = ["control", *(f"treatment {n}" for n in range(1, len(self.data.hits)))]
        return list(map(str, self.data.labels or plain))

    @cached_property
    def _odds(self) -> ArmOdds:
        return ArmOdds(self.data.hits, self.data.sizes, self.prior.scale / math.sqrt(2))

    @property
    def _sample(self) -> str:
        return f"{counted(self.data.sizes.sum(), 'trial')} in {len(self._labels)} arms"

    @property
    def title(self) -> str:
        return f"A/B test, {self._sample}"

    @property
    def names(self) -> tuple[str, ...]:
        return ("H0", "H1")

    @property
    def notes(self) -> tuple[str, ...]:
        return self.data.notes

    def with_setting(self, setting: str, value: float) -> Self:
        return replace(self, prior=self.prior.with_setting(setting, value))

    def scores(self) -> Scores:
        log_bf = self._odds.log_factor()
        error = len(self._labels) * QUADRATURE_ERROR + RELATIVE_LOG_ERROR * abs(log_bf)
        error = max(error, OBSERVATION_ROUNDING * self.data.sizes.sum())
        return Scores(self.names, np.array([0, log_bf]), np.array([0, error]), relative_to="H0")

    def each_arm(self) -> list[Arm]:
        return self.once(self._each_arm)

    def _each_arm(self) -> list[Arm]:
        pairs = (
            AbTest(self.data.taken([0, n]), self.prior, None).scores()
            for n in range(1, len(self._labels))
        )
        tests = [(math.nan,) * 4, *((*x.log_evidence[1:], x.total_error[1]) for x in pairs)]
        own = self._labels, self.data.hits, self.data.sizes, self._odds.probabilities_of_being_best
        return [
            Arm(label, int(hits), int(size), float(best), *map(float, test))
            for label, hits, size, best, test in zip(*own, tests, strict=True)
        ]

    def entry(self, name: str) -> Entry:
        model = "a Bayesian A/B test, whose common log odds had a standard normal prior"
        posterior = DefaultPosterior(self, name)
        if name == "H0":
            wording = Wording(self._sample, model, claim="all arms have one rate", tested=("psi",))
            fixed = {f"psi[{label}]": 0.0 for label in self._labels[1:]}
            return Entry(wording.claim, Method.QUADRATURE, posterior, fixed=fixed, wording=wording)
        prior = f"the log odds ratio of any two arms had {self.prior.in_words}"
        wording = Wording(self._sample, model, (prior,), "the rates differ")
        description = (
            f"{wording.claim}, with the log odds ratio psi of any two ~ {self.prior.stated}"
        )
        return Entry(description, Method.QUADRATURE, posterior, wording=wording)

    def _placed(self, name: str, uniform: Array) -> Array:
        if name == "H1":
            return self._odds.place(uniform)
        pooled = ArmOdds(self.data.hits.sum(keepdims=True), self.data.sizes.sum(keepdims=True), 1)
        return np.repeat(pooled.given_level(0, uniform[:, 1:2]), len(self._labels), axis=1)

    def _labelled(self, odds: Array) -> Variables:
        arms, treatments = {"arm": self._labels}, {"treatment": self._labels[1:]}
        return {
            key: Labelled(x, arms if key == "p" else treatments)
            for key, x in _of_odds(odds).items()
        }

    def draw_posterior(self, name: str, rng: np.random.Generator) -> Variables:
        return self._labelled(self._placed(name, rng.random((DRAWS, 1 + len(self._labels)))))

    def draw_prior(self, name: str, rng: np.random.Generator) -> Variables:
        own = rng.normal(0, self._odds.spread * (name == "H1"), (DRAWS, len(self._labels)))
        return self._labelled(rng.normal(size=(DRAWS, 1)) + own)

    def draw_data(self, prior: Variables, rng: np.random.Generator) -> tuple[Array, Array]:
        return rng.binomial(self.data.sizes.astype(int), prior["p"].values), self.data.hits

    def density(self, name: str, group: str, label: str, grid: Array) -> Array | None:
        is_known = name == "H1" and group == "prior" and label.startswith("psi[")
        return np.exp(self.prior.log_density(grid)) if is_known else None

    def marginals(self, name: str) -> dict[str, Marginal]:
        """Each depends on three numbers alone, on which Sobol points are worth far more than draws."""
        points = UniformPoints(3, 1, np.random.default_rng(0), _POINTS).between(0, _POINTS)[0]
        odds = self._placed(name, points[:, [0, 1, *[2] * (len(self._labels) - 1)]])
        return {
            f"{key}[{label}]": Marginal.of_weighted(values, np.ones(_POINTS), 8 * _POINTS)
            for key, own in _of_odds(odds).items()
            for label, values in zip(self._labels[key != "p" :], own.T, strict=True)
        }

    def quantities(self, name: str, role: Role) -> list[Quantity]:
        if role is not Role.EFFECT:
            return []
        known, (control, *others) = self.once(self.marginals, name), self._labels
        return [
            Quantity(x, key, measure, f"the {measure} of {label} against {control}", known[x], x)
            for key, measure in _MEASURES.items()
            for label in others
            for x in [f"{key}[{label}]"]
        ]

    def sequential(self, sizes: Sequence[int] | None) -> Scores:
        if (rows := self.data.rows) is None:
            return super().sequential(sizes)
        return over_prefixes(
            lambda n: replace(self, data=self.data.first(n)).scores(), rows.shape[1], sizes
        )

    def model(self, name: str) -> Hypothesis:
        import pymc as pm

        coords = {"arm": self._labels, "treatment": self._labels[1:]}
        with pm.Model(model=None, coords=coords) as model:
            odds = pm.Normal("beta") + np.zeros(len(self._labels))
            if name == "H1":
                odds = pm.Normal("log_odds", odds, self._odds.spread, dims="arm")
                pm.Deterministic("psi", odds[1:] - odds[0], dims="treatment")
            pm.Deterministic("p", pm.math.sigmoid(odds), dims="arm")
            pm.Binomial("y", self.data.sizes, logit_p=odds, observed=self.data.hits, dims="arm")
        return Hypothesis(model)
