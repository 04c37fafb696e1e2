"""Simulated studies of a correlation."""

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.default_tests.correlation.pearson import correlation_from_stats, correlation_test
from bfmodels.default_tests.shared.study import Study


class CorrelationStudy(Study):
    functions = (correlation_test, correlation_from_stats)
    test_options = ("kappa",)
    effect_range = (-1, 1)
    fewest = 3

    def simulate(self, effects: Array, looks: Array, rng: np.random.Generator) -> Array:
        correlations = _correlations(effects, np.diff(looks, prepend=0), rng)
        return self.by_look(
            correlation_from_stats(r, n, **self.for_test)
            for r, n in zip(correlations.T, looks, strict=True)
        )


def _correlations(effects: Array, added: Array, rng: np.random.Generator) -> Array:
    """From each new batch's sums, and its cross-products by Bartlett's decomposition."""
    shape = (len(effects), len(added))
    sizes = np.cumsum(added)
    u, v, w = rng.standard_normal((3, *shape))
    first, second = (rng.gamma(np.maximum(added - lost, 0) / 2, 2, shape) for lost in (1, 2))
    w = np.where(added > 1, w, 0)
    su, sv = (np.cumsum(each * np.sqrt(added), axis=1) for each in (u, v))
    uu, uv, vv = (
        np.cumsum(within, axis=1) - between / sizes
        for within, between in (
            (u * u + first, su * su),
            (u * v + np.sqrt(first) * w, su * sv),
            (v * v + w * w + second, sv * sv),
        )
    )
    rest = np.sqrt(1 - effects**2)
    r = (effects * uu + rest * uv) / np.sqrt(
        uu * (effects**2 * uu + 2 * effects * rest * uv + rest**2 * vv)
    )
    return np.clip(r, -1 + 1e-12, 1 - 1e-12)
