"""Nested non-centred effects that the data pin down. Their normal marginal gives the truth."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bfmodels as bf
from bfmodels.estimators.proposals.flow import Batch
from bfmodels.estimators.proposals.random_effects import RandomEffects
from tests.support.helpers import QUIET, assert_evidence, trace_of

INNER, OUTER, NOISE = 60, 30, 0.1
DESIGN = np.hstack([np.eye(INNER), np.repeat(np.eye(OUTER), 2, axis=0)])
Y = DESIGN @ np.random.default_rng(0).normal(0, 0.6, INNER + OUTER)


def exact_draws(rng):
    """The log scales from a grid, the offsets given them, and the log evidence."""
    logs = np.stack(np.meshgrid(*[np.arange(-4, 2, 0.01)] * 2), -1).reshape(-1, 2)
    inner, outer = np.exp(2 * logs.T)
    sums, gaps = ((Y[::2] + sign * Y[1::2])[:, None] / 2**0.5 for sign in (1, -1))
    joint = stats.norm.logpdf(sums, 0, np.sqrt(inner + 2 * outer + NOISE**2)).sum(0)
    joint += stats.norm.logpdf(gaps, 0, np.sqrt(inner + NOISE**2)).sum(0)
    joint = np.exp(joint + stats.norm.logpdf(logs, -0.5, 0.5).sum(1))
    drawn = rng.choice(logs, 4000, p=joint / joint.sum()) + rng.uniform(-0.005, 0.005, (4000, 2))
    offsets = []
    for scales in np.repeat(np.exp(drawn), [INNER, OUTER], axis=1):
        z, design = rng.standard_normal(INNER + OUTER), DESIGN * scales
        misfit = Y - design @ z - rng.normal(0, NOISE, INNER)
        offsets.append(
            z + design.T @ np.linalg.solve(design @ design.T + NOISE**2 * np.eye(INNER), misfit)
        )
    return drawn, np.array(offsets), np.log(joint.sum() * 1e-4)


def test_the_evidence_of_nested_effects():
    with pm.Model() as model:
        inner = pm.LogNormal("a", -0.5, 0.5) * pm.Normal("inner", shape=INNER)
        outer = pm.LogNormal("b", -0.5, 0.5) * pm.Normal("outer", shape=OUTER)
        pm.Normal("y", inner + outer[np.arange(INNER) // 2], NOISE, observed=Y)
    logs, offsets, truth = exact_draws(np.random.default_rng(1))
    a, b = np.exp(logs.T)
    trace = trace_of(a=a, b=b, inner=offsets[:, :INNER], outer=offsets[:, INNER:])
    assert_evidence(bf.evidence(model, trace, **QUIET), truth, within=0.01)


def test_the_layer_inverts_and_carries_the_score():
    rng = np.random.default_rng(2)
    root = rng.normal(size=(3, 3))
    scaled_by = np.array([[1, 0], [1, 0], [0, 0]], bool)
    slopes = rng.normal(size=(3, 3)) * [1, 0, 1]
    layer = RandomEffects(np.arange(2, 5), scaled_by, root @ root.T, slopes, np.zeros(2))
    x = rng.normal(size=(5, 1))
    batch = Batch(x.copy(), -x, np.zeros(1))
    layer.forward(batch)
    back = Batch(batch.x + 1e-6 * np.eye(5, 6), None, np.zeros(6))
    layer.inverse(back)
    assert back.x[:, 5] == pytest.approx(x[:, 0])
    pushed = back.log_normal() - back.log_det
    assert (pushed[:5] - pushed[5]) / 1e-6 == pytest.approx(batch.score[:, 0], rel=1e-3, abs=1e-4)
