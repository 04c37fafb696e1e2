"""The record of a t test, of many at once, or of several studies that share an effect."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.data.samples import Samples
from bfmodels.data.statistics import Layout
from bfmodels.default_tests.shared.bell_prior import BellPrior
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
from bfmodels.estimators.special.quadrature_1d import interpolated
from bfmodels.hypotheses.hypothesis import Hypothesis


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

    @cached_property
    def effect(self) -> Effect:
        left, *others = self._labels
        right = others[0] if others else f"{self.mu:g}"
        if others and self.mu:
            right += f" {self.mu:+g}"
        meaning = f"({left}) minus ({right}), in standard deviations and not the data's units"
        return Effect("delta", meaning, left, right, self.prior.stated, interval=self.interval)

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
        are_studies = t.size > 1 and not self.layout.dims
        if self.equal_var and is_default(self.prior, pieces) and not are_studies:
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
        name = "mean" if len(self._labels) == 1 else "difference"
        return {name: self.mu + effects * sigma, "sigma": sigma}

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
