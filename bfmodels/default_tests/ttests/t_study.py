"""Simulated studies for a t test."""

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.default_tests.shared.study import Study
from bfmodels.default_tests.ttests.t_calls import ttest, ttest_from_stats


class TStudy(Study):
    functions = (ttest, ttest_from_stats)
    test_options = ("scale", "prior", "interval")
    design_options = ("paired", "one_sample")

    def simulate(self, effects: Array, looks: Array, rng: np.random.Generator) -> Array:
        groups = 1 if self.options.get("paired") or self.options.get("one_sample") else 2
        t_values = _t_values(effects, np.diff(looks, prepend=0), groups, rng)
        return self.by_look(
            ttest_from_stats(t, *[n] * groups, **self.for_test)
            for t, n in zip(t_values.T, looks, strict=True)
        )


def _t_values(effects: Array, added: Array, groups: int, rng: np.random.Generator) -> Array:
    """From the sum and the sum of squares of each new batch of observations."""
    shape = (groups, len(effects), len(added))
    sizes = np.cumsum(added)
    scores = rng.standard_normal(shape)
    sums = np.cumsum(scores * np.sqrt(added), axis=-1)
    squares = np.cumsum(scores**2 + rng.gamma((added - 1) / 2, 2, shape), axis=-1) - sums**2 / sizes
    difference = effects + (sums[0] - sums[1:].sum(axis=0)) / sizes
    return difference / np.sqrt(squares.sum(axis=0) / (sizes - 1) / sizes)
