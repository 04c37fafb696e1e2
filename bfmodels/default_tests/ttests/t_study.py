"""Simulated studies for a t test."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import require_positive
from bfmodels.data.statistics import Layout
from bfmodels.default_tests.shared.effects import checked_interval
from bfmodels.default_tests.shared.study import OneEffectStudy, growing_scatter
from bfmodels.default_tests.ttests.t_calls import ttest, ttest_from_stats
from bfmodels.default_tests.ttests.t_moments import Moments
from bfmodels.default_tests.ttests.t_units import TTestInUnits
from bfmodels.hypotheses.bell_prior import BellPrior


class TStudy(OneEffectStudy):
    functions = (ttest, ttest_from_stats)
    test_options: ClassVar[tuple[str, ...]] = ("scale", "prior", "interval")
    design_options: ClassVar[tuple[str, ...]] = ("paired", "one_sample", "standardized")

    @property
    def groups(self) -> int:
        return 1 if self.options.get("paired") or self.options.get("one_sample") else 2

    def moments(
        self, effects: Array, looks: Array, rng: np.random.Generator, sd: float = 1
    ) -> Iterator[Moments]:
        scatters = growing_scatter(looks, (self.groups, len(effects)), 1, rng)
        for size, (means, squares) in zip(looks, scatters, strict=True):
            difference = effects[:, 0] + sd * (means[0, :, 0] - means[1:, :, 0].sum(axis=0))
            sizes = [np.full(len(effects), float(size))] * self.groups
            yield Moments(difference, list(sd**2 * squares[..., 0, 0]), sizes)

    def simulate(self, effects: Array, looks: Array, rng: np.random.Generator) -> Array:
        return self.by_look(
            ttest_from_stats(x.t, *x.sizes, **self.for_test)
            for x in self.moments(effects, looks, rng)
        )


class TStudyInUnits(TStudy):
    """``sd`` is that of the observations, or of the differences if they are paired."""

    design_options = ("sd", *TStudy.design_options)
    test_options = ("prior", "interval")
    simulations = batch = 1_000

    @classmethod
    def suits(cls, effect: Any, options: Mapping[str, Any]) -> bool:
        return not options.get("standardized", True)

    def simulate(self, effects: Array, looks: Array, rng: np.random.Generator) -> Array:
        sd = require_positive("sd, the standard deviation to expect,", self.options.get("sd"))
        prior = BellPrior.of(self.options.get("prior"))
        interval, layout = checked_interval(self.options.get("interval")), Layout(("study",))
        return self.by_look(
            TTestInUnits("t test", each, prior, interval, layout=layout).compare()
            for each in self.moments(effects, looks, rng, sd)
        )
