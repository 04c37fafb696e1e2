"""Simulated studies of a correlation."""

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.default_tests.correlation.pearson import correlation_from_stats, correlation_test
from bfmodels.default_tests.shared.study import OneEffectStudy, growing_scatter


class CorrelationStudy(OneEffectStudy):
    functions = (correlation_test, correlation_from_stats)
    test_options = ("kappa", "interval")
    effect_range = (-1, 1)
    fewest = 3

    def simulate(self, effects: Array, looks: Array, rng: np.random.Generator) -> Array:
        scatters = growing_scatter(looks, (len(effects),), 2, rng)
        return self.by_look(
            correlation_from_stats(_correlations(effects[:, 0], products), n, **self.for_test)
            for n, (_, products) in zip(looks, scatters, strict=True)
        )


def _correlations(effects: Array, products: Array) -> Array:
    """Of one variable with a blend of both that has the effect as its true correlation."""
    (uu, uv), (_, vv), rest = *products.T, np.sqrt(1 - effects**2)
    spreads = uu * (effects**2 * uu + 2 * effects * rest * uv + rest**2 * vv)
    return np.clip((effects * uu + rest * uv) / np.sqrt(spreads), -1 + 1e-12, 1 - 1e-12)
