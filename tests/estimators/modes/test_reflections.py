"""A factor model has a mirror mode whose peak lies far from its mass."""

import numpy as np
import pymc as pm
from scipy import stats

import bfmodels as bf
from tests.support.helpers import QUIET, assert_evidence, trace_of


def test_the_mirror_image_of_the_draws_is_never_dropped():
    rng = np.random.default_rng(3)
    y = np.outer(rng.standard_normal(80), [1, -0.8]) + rng.normal(0, 0.5, (80, 2))
    with pm.Model() as model:
        pm.Normal(
            "y",
            pm.Normal("scores", shape=(80, 1)) * pm.Normal("loadings", shape=2),
            0.5,
            observed=y,
        )
    # With the scores integrated out, a grid over one sign of the loadings gives exact draws.
    grid = np.stack(np.meshgrid(*[(np.arange(1000) + 0.5) / 500] * 2), -1).reshape(-1, 2) * [1, -1]
    total = 0.25 + np.sum(grid**2, axis=1)
    squares = (np.sum(y**2) - np.sum(grid @ (y.T @ y) * grid, axis=1) / total) / 0.25
    joint = np.exp(-(squares + 80 * np.log(np.pi**2 * total)) / 2) * stats.norm.pdf(grid).prod(1)
    loadings = rng.choice(grid, 4000, p=joint / joint.sum()) + rng.uniform(-1e-3, 1e-3, (4000, 2))
    total = 0.25 + np.sum(loadings**2, axis=1, keepdims=True)
    scores = rng.normal(loadings @ y.T / total, np.sqrt(0.25 / total))
    found = bf.evidence(model, trace_of(loadings=loadings, scores=scores[..., None]), **QUIET)
    assert_evidence(found, np.log(2 * 4 * joint.mean()))
    assert found.diagnostics["missed_modes"] >= 1
