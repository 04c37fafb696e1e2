"""Centred time series, whose chains stop short of the neck. The Kalman filter gives the truth."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bfmodels as bf
from tests.support.helpers import QUIET, assert_evidence, sample


def local_level(seed, length, step):
    rng = np.random.default_rng(seed)
    y = np.cumsum(rng.normal(0, step, length)) + rng.normal(0, 0.7, length)
    with pm.Model() as model:
        q, s = pm.HalfNormal("q", 0.5), pm.HalfNormal("s", 1)
        level = pm.GaussianRandomWalk("level", sigma=q, init_dist=pm.Normal.dist(), shape=length)
        pm.Normal("y", level, s, observed=y)
    grid = (np.arange(400) + 0.5) / 200
    q, s = np.meshgrid(grid, grid)
    mean, variance, log_joint = 0, 1, stats.halfnorm.logpdf(q, scale=0.5) + stats.halfnorm.logpdf(s)
    for value in y:
        total = variance + s**2
        log_joint += stats.norm.logpdf(value, mean, total**0.5)
        mean, variance = mean + variance / total * (value - mean), variance * s**2 / total + q**2
    return model, np.log(np.exp(log_joint).mean() * 4)


@pytest.mark.parametrize("method", ["auto", "bridge"])
@pytest.mark.parametrize(("seed", "length", "step"), [(11, 45, 0.08), (12, 70, 0.03)])
def test_mass_that_the_chains_did_not_reach_is_found(seed, length, step, method):
    model, truth = local_level(seed, length, step)
    found = bf.evidence(
        model, sample(model, compute_convergence_checks=False), method=method, **QUIET
    )
    assert_evidence(found, truth)
    assert found.diagnostics["mass_beyond_draws"] > 0.01
