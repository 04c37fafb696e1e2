"""Which route is taken, and that each confirms what it assumed."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import bfmodels as bf
from tests.support.helpers import QUIET, assert_evidence, assert_log_bf, trace_of


def squared():
    """Two equal modes at about 2 and -2, and draws of the first alone."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0, 3) ** 2, 0.2, observed=4.0)
    grid = np.linspace(1.5, 2.5, 200_001)
    joint = stats.norm.pdf(4, grid**2, 0.2) * stats.norm.pdf(grid, 0, 3)
    draws = np.random.default_rng(0).choice(grid, 4000, p=joint / joint.sum())
    return model, draws, np.log(2 * np.trapezoid(joint, grid))


def test_the_result_says_why_each_earlier_route_was_left():
    tried = bf.evidence(squared()[0], **QUIET).diagnostics["routes_tried"]
    assert "no closed form" in tried["closed form"]
    assert tried["bridge on a sound trace"] == "no trace was given"
    assert "sharp quadrature" not in tried


def test_a_poor_trace_gives_way_to_a_route_without_mcmc(no_mcmc):
    model, draws, truth = squared()
    found = bf.evidence(model, trace_of(a=np.sort(draws)), **QUIET)
    assert_evidence(found, truth)
    assert found.diagnostics["routes_tried"]["bridge on a sound trace"] == "the trace is poor"


def test_a_poor_trace_that_is_used_gets_a_remark():
    model, draws, truth = squared()
    found = bf.evidence(model, trace_of(a=np.repeat(draws[:200], 20)), method="bridge", **QUIET)
    assert_evidence(found, truth)
    assert "R-hat" in found.remarks[0]


@pytest.mark.parametrize("seconds", [1e-4, 0.01, 0.03, 0.1, 30])
def test_a_short_max_time_is_right_or_refuses(seconds):
    model, draws, truth = squared()
    try:
        found = bf.evidence(model, trace_of(a=draws), method="bridge", max_time=seconds, **QUIET)
    except bf.EstimationError as error:
        assert "max_time" in str(error) and seconds < 30
    else:
        assert_evidence(found, truth)


@pytest.mark.parametrize(("width", "method"), [(0.1, "auto"), (0.05, "quadrature")])
def test_a_grid_does_not_cut_a_ring(width, method):
    """The Gaussian shells of Feroz, Hobson and Bridges (2009)."""
    with pm.Model() as model:
        x = pm.Uniform("x", -6, 6, shape=2)
        radii = [pt.sqrt((x[0] - centre) ** 2 + x[1] ** 2) for centre in (3.5, -3.5)]
        pm.Potential("shells", pt.logaddexp(*(pm.logp(pm.Normal.dist(2, width), r) for r in radii)))
    shells = bf.Hypothesis(model, potentials={"shells": "likelihood"})
    assert_evidence(bf.evidence(shells, method=method, **QUIET), np.log(8 * np.pi / 144))


@pytest.mark.parametrize("seed", range(4))
def test_a_label_symmetry_that_holds_only_near_the_probes_is_dropped(seed):
    def mean(first, second):
        return first + second + 3 * (first - 1.5) * (first > 1.5)

    with pm.Model() as model:
        b = pm.Normal("b", shape=2)
        pm.Normal("y", mean(b[0], b[1]), observed=4.0)
    grid = np.linspace(-8, 8, 160_001)
    joint = stats.norm.pdf(grid) * stats.norm.pdf(4, mean(grid, 0), 2**0.5)
    assert_evidence(bf.evidence(model, random_seed=seed), np.log(np.trapezoid(joint, grid)))


def test_a_sliver_of_a_region_is_not_taken_for_empty():
    y = np.random.default_rng(0).normal(0.5, 1, 20)
    free = bf.declare("Normal", observed=y, mu=bf.Prior("Normal", mu=0, sigma=1), sigma=1)
    result = bf.compare({"cut": free.where("(mu - 0.3)**2 < 1e-6 or mu > 3"), "H1": free}, **QUIET)
    posterior, prior = (
        np.diff(each.cdf([0.299, 0.301])).item() + each.sf(3)
        for each in (stats.norm(y.sum() / 21, 21**-0.5), stats.norm())
    )
    assert_log_bf(result, "cut", "H1", np.log(posterior / prior), within=0.05)
