"""The record of a t test, of many at once, or of several studies that share an effect."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.wording import counted
from bfmodels.data.samples import Samples
from bfmodels.data.statistics import Layout
from bfmodels.default_tests.shared.direct_draws import Variables
from bfmodels.default_tests.shared.effect_record import EffectTest
from bfmodels.default_tests.shared.effects import Effect, EffectLine, Interval
from bfmodels.default_tests.ttests.t_likelihood import (
    TStatistics,
    cauchy_factors,
    draw_sigma,
    is_default,
    unequal_variances,
)
from bfmodels.default_tests.ttests.t_moments import Moments
from bfmodels.default_tests.ttests.t_posterior import TPosterior
from bfmodels.estimators.special.quadrature_1d import interpolated
from bfmodels.hypotheses.bell_prior import BellPrior
from bfmodels.hypotheses.hypothesis import Hypothesis
from bfmodels.results.marginal import Marginal


@dataclass(frozen=True, eq=False)
class TTest(EffectTest):
    """Arrays of ``moments`` are separate tests along ``layout``, and without one they are studies."""

    settings = ("scale", "location")

    kind: str
    moments: Moments
    prior: BellPrior
    interval: Interval
    samples: Samples | None = None
    mu: float = 0.0
    equal_var: bool = True

    @property
    def title(self) -> str:
        if self.moments.t.size > 1 or not self.equal_var:
            return self.kind
        return f"{self.kind}, t({self.moments.df.item():,.0f}) = {self.moments.t.item():.3f}"

    @property
    def _labels(self) -> tuple[str, ...]:
        if self.samples:
            return self.samples.labels
        return ("first group", "second group") if len(self.moments.sizes) == 2 else ("mean",)

    @property
    def _sides(self) -> tuple[str, str]:
        left, *others = self._labels
        right = others[0] if others else f"{self.mu:g}"
        if others and self.mu:
            right += f" {self.mu:+g}"
        return left, right

    @cached_property
    def effect(self) -> Effect:
        (left, right), others = self._sides, self._labels[1:]
        meaning = f"({left}) minus ({right}), in standard deviations and not the data's units"
        measure = "standardised difference" if others else "standardised effect"
        phrase = f"the {measure} ({left} - {right})" if others and not self.mu else f"the {measure}"
        return Effect(
            "delta",
            meaning,
            left,
            right,
            self.prior.stated,
            measure,
            phrase,
            interval=self.interval,
        )

    @property
    def _are_studies(self) -> bool:
        return self.moments.t.size > 1 and not self.layout.dims

    @property
    def notes(self) -> tuple[str, ...]:
        common = (
            "All studies are assumed to share one effect. If their effects differ, the Bayes factor "
            "can be far too large."
        )
        return (*[common] * self._are_studies, *self.cleaning)

    @property
    def has_observations(self) -> bool:
        return self.samples is not None

    def in_words(self) -> tuple[str, str, str]:
        x, kind = self.moments, self.kind[0].lower() + self.kind[1:]
        is_paired = self.samples is not None and self.samples.kind == "Paired"
        if self._are_studies:
            sample = f"{x.t.size:,} studies with {np.sum(x.sizes):,.0f} observations in all"
            return sample, "a Bayesian meta-analytic t test", self.prior.in_words
        sizes = [each.item() for each in x.sizes]
        sample = counted(sizes[0], "pair" if is_paired else "observation")
        if sizes[1:]:
            sample = f"groups of {sizes[0]:,.0f} and {counted(sizes[1], 'observation')}"
        if self.equal_var:
            sample += f", t({x.df.item():,.0f}) = {x.t.item():.2f},"
        return sample, f"a Bayesian {kind}", self.prior.in_words

    def log_prior_masses(self) -> Array:
        return self.prior.log_masses(self.effect.pieces())

    @property
    def _in_units(self) -> str:
        return "mean" if len(self._labels) == 1 else "difference"

    def posterior(self, name: str) -> TPosterior:
        pieces = None if name == "H0" else self.once(self.line).pieces_of(name)[0]
        return TPosterior(*self._one(), self.prior, pieces, self.once(self.effect_marginal, name))

    def derived_marginals(self, name: str) -> dict[str, Marginal]:
        if self.samples is None:
            return {}
        own = self.posterior(name)
        return {self._in_units: own.mean().mapped(lambda x: x + self.mu), "sigma": own.sigma()}

    def derived_effects(self) -> dict[str, tuple[str, str]]:
        named = " - ".join(self._labels)
        phrase = f"the {named}" if self._in_units == "mean" else f"the mean difference ({named})"
        return {self._in_units: (self._in_units, phrase)} if self.samples else {}

    def with_setting(self, setting: str, value: float) -> Self:
        return replace(self, prior=self.prior.with_setting(setting, value))

    def _one(self, index: Any = ...) -> tuple[TStatistics, Array]:
        """One test's statistics, and the standard errors that go with them."""
        moments = self.moments
        squares = np.array([each[index] for each in moments.squares])
        if not self.equal_var:
            sizes = np.array([each[index] for each in moments.sizes])
            return unequal_variances(float(moments.difference[index]), squares, sizes)
        pooled = (moments.t, moments.effective_size, moments.df)
        t, size, df = (np.atleast_1d(each[index]) for each in pooled)
        return TStatistics(t, size, df), np.sqrt(squares.sum(axis=0) / df / size)

    def log_factors(self) -> Array:
        pieces = self.effect.pieces()
        t = self.moments.t
        shape = t.shape if self.layout.dims else ()
        if self.equal_var and is_default(self.prior, pieces) and not self._are_studies:
            size = self.moments.effective_size.ravel()
            logs = cauchy_factors(t.ravel(), size, self.moments.df.ravel(), self.prior.scale)
        elif not self.layout.dims:
            logs = self._one()[0].log_factors(self.prior, pieces)
        else:
            logs = self._many_log_factors(pieces)
        return logs.reshape(-1, *shape)

    def _many_log_factors(self, pieces: Array) -> Array:
        """Tests of one design differ only in t, so their factors can be interpolated."""
        t = self.moments.t
        size = self.moments.effective_size.ravel()
        df = self.moments.df.ravel()

        def of_strength(x: Array) -> Array:
            tests = (TStatistics(each, size[:1], df[:1]) for each in np.sinh(x)[:, None])
            return np.transpose([each.log_factors(self.prior, pieces) for each in tests])

        if self.equal_var and np.ptp(size) == np.ptp(df) == 0:
            return interpolated(of_strength, np.arcsinh(t.ravel()))
        tests = (self._one(index)[0] for index in np.ndindex(t.shape))
        return np.transpose([each.log_factors(self.prior, pieces) for each in tests])

    def line(self) -> EffectLine:
        return self._one()[0].line(self.prior, self.effect.pieces())

    def derived(self, effects: Array, rng: np.random.Generator) -> Variables:
        """In the data's units, which statistics alone do not have."""
        if self.samples is None:
            return {}
        sigma = draw_sigma(*self._one(), effects, rng)
        return {self._in_units: self.mu + effects * sigma, "sigma": sigma}

    def growing(self) -> Self | None:
        if self.samples is None or self.layout.dims:
            return None
        moments = Moments.of_prefixes(self.samples, self.mu, self.equal_var)
        return replace(self, moments=moments, layout=Layout.of_sizes(np.sum(moments.sizes, axis=0)))

    def full_model(self) -> Hypothesis:
        from bfmodels.default_tests.ttests.t_model import stand_ins, t_model

        counts = [np.ravel(each).astype(int) for each in self.moments.sizes]
        groups = self.samples.groups if self.samples else stand_ins(self.moments.difference, counts)
        return t_model(groups, counts, self.mu, self.prior.stated, self.equal_var)
