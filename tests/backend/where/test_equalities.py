"""Points and ties against closed forms."""

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats

import bfmodels as bf
from benchmarks.reference_problems import PROBLEMS, turtles
from bfmodels import Prior
from tests.estimators.routes.test_integrate import centred_schools
from tests.support.helpers import QUIET, UNIFORM, assert_evidence, assert_log_bf, sample, trace_of
from tests.support.nested import built, by_hand, cut, normal_logpdf


@pytest.mark.parametrize("method", ["auto", "exact", "quadrature", "importance", "savage_dickey"])
@pytest.mark.parametrize(
    "make", [by_hand, lambda s, n: bf.declare("Binomial", observed=s, n=n, p=UNIFORM)]
)
@pytest.mark.parametrize(
    ("data", "two_sided", "one_sided"),
    [((9, 10), 9.309091, 18.509091), ((6, 9), 0.609524, 1.009524)],
)
def test_exam_and_card_game(make, data, two_sided, one_sided, method, no_mcmc):
    result = bf.compare(cut(make(*data), H0="p = 0.5", more="p > 0.5"), method=method, **QUIET)
    assert_log_bf(result, "full", "H0", np.log(two_sided))
    assert_log_bf(result, "more", "H0", np.log(one_sided))


@pytest.mark.parametrize("method", ["auto", "savage_dickey", "bridge"])
def test_a_null_far_in_the_tail(method, no_mcmc):
    full = by_hand(90, 100, trace_of(p=np.random.default_rng(0).beta(91, 11, 4000)))
    result = bf.compare(cut(full, H0="p = 0.5", less="p < 0.5"), method=method, **QUIET)
    assert_log_bf(result, "full", "H0", 34.217274)
    assert_log_bf(result, "less", "full", stats.beta.logcdf(0.5, 91, 11) + np.log(2))


@pytest.mark.parametrize("method", ["auto", "savage_dickey"])
def test_a_heavy_tailed_prior(method):
    full = bf.declare(
        "Normal", observed=[0.45] * 40, mu=Prior("Cauchy", alpha=0, beta=0.707), sigma=1
    )
    assert_log_bf(
        bf.compare(cut(full, H0="mu = 0"), method=method, **QUIET), "full", "H0", np.log(7.301637)
    )


@pytest.mark.parametrize("method", ["auto", "savage_dickey", "bridge"])
def test_a_prior_that_depends_on_another_parameter(method):
    def build():
        s = pm.LogNormal("s")
        pm.Normal("y", pm.Normal("m", 0, s), s, observed=[1.2, 0.4, 2.1, -0.3, 1.6])

    assert_log_bf(
        bf.compare(cut(built(build), H0="m = 0"), method=method, **QUIET),
        "full",
        "H0",
        np.log(2.236027),
    )


@pytest.mark.parametrize("text", ["u = 0", "sqrt(u / (1 - u)) = 0"])
def test_a_null_on_the_boundary(text, no_mcmc):
    hypotheses = cut(bf.Hypothesis(turtles().model), H0=text)
    assert_log_bf(bf.compare(hypotheses, **QUIET), "H0", "full", np.log(1.2727), slack=1e-4)
    with pytest.raises(bf.InputError, match="boundary"):
        bf.compare(hypotheses, method="savage_dickey")


def test_a_zero_scale_collapses_its_children():
    assert_evidence(
        bf.evidence(bf.Hypothesis(centred_schools()[0]).where("tau = 0"), **QUIET), -30.844238
    )


def test_one_zero_scale_among_several():
    full = built(
        lambda: pm.Normal("y", pm.Normal("x", 1, pm.HalfNormal("s", shape=2)), 1, observed=[0.5, 2])
    )
    assert_evidence(
        bf.evidence(full.where("s = [0, 2]"), **QUIET), normal_logpdf([0.5, 2], [1, 5], [1, 1])
    )


def correlated():
    pm.Normal("y", pm.MvNormal("x", [0, 0], [[1, 0.9], [0.9, 1]]), 0.5, observed=[0.2, 2.5])


def zero_sum():
    pm.Normal("y", pm.ZeroSumNormal("x", 2, shape=3), 1, observed=[1, 0, -2])


def simplex():
    pm.Multinomial("y", 9, pm.Dirichlet("x", [2, 3, 4]), observed=[1, 3, 5])


def pair():
    pm.Normal("y", [pm.Normal("a"), pm.Normal("b", 1, 2)], 1, observed=[0.5, 1.5])


def three(**options):
    return lambda: pm.Normal(
        "y", pm.Normal("x", [0, 1, 2], [1, 2, 3], **options), 1, observed=[1, 0, -2]
    )


def in_order():
    x = pm.Normal("x", shape=2, transform=pm.distributions.transforms.ordered, initval=[0, 1])
    pm.Normal("y", x[1], 1, observed=1)


def walk():
    pm.Normal(
        "y", pm.GaussianRandomWalk("x", init_dist=pm.Normal.dist(), steps=2)[2], 1, observed=1
    )


def truncated():
    pm.Normal("y", pm.Truncated("x", pm.Laplace.dist(0, 1), lower=0, shape=2), 1, observed=[1, 2])


def halves():
    pm.Normal("y", pm.HalfCauchy("x", [1, 2]), 1, observed=[1, 2])


def smeared(prior):
    return np.log(
        integrate.quad(lambda x: prior.pdf(x) * stats.norm.pdf(2, x), 0, 30)[0]
    ) + stats.norm.logpdf(0)


Y3 = [1, 0, -2]
EQUALITIES = {
    "joint normal": (correlated, "x[0] = 0", -7.916512),
    "joint normal tie": (
        correlated,
        "x[0] = x[1]",
        normal_logpdf([0.2, 2.5], 0.95 + 0.25 * np.eye(2)),
    ),
    "tie and direction": (pair, "a = b and b > 0", -2.886686),
    "tie by arithmetic": (
        pair,
        "a = 2 * b - 1",
        normal_logpdf([0.5, 1.5], [[17, 8], [8, 5]], [1, 1]),
    ),
    "derived": (pair, "exp(a) = 1, b == 2", normal_logpdf([0.5, 1.5], np.eye(2), [0, 2])),
    "whole vector": (three(), "x = 0", normal_logpdf(Y3, np.eye(3))),
    "slice": (three(), "x[1:] = [1, -1]", normal_logpdf(Y3, [2, 1, 1], [0, 1, -1])),
    "labels": (
        three(dims="g"),
        "x['a'] = x[ B ] = x[-1]",
        normal_logpdf(Y3, 9 + np.eye(3), [2, 2, 2]),
    ),
    "zero sum": (
        zero_sum,
        "x[0] = 1",
        normal_logpdf(Y3, [[1, 0, 0], [0, 3, -2], [0, -2, 3]], [1, -0.5, -0.5]),
    ),
    "zero sum tie": (
        zero_sum,
        "x[0] = x[1]",
        normal_logpdf(Y3, np.eye(3) + np.outer([1, 1, -2], [1, 1, -2]) * 4 / 6),
    ),
    "zero sum all": (zero_sum, "x[0] = x[1] = x[2]", normal_logpdf(Y3, np.eye(3))),
    "simplex": (
        simplex,
        "x[0] = 0.2",
        stats.binom.logpmf(1, 9, 0.2) + stats.betabinom.logpmf(3, 8, 3, 4),
    ),
    "simplex tie": (
        simplex,
        "x[0] = x[1]",
        stats.betabinom.logpmf(4, 9, 4, 4) + stats.binom.logpmf(1, 4, 0.5),
    ),
    "ordered": (
        in_order,
        "x[0] = 0",
        stats.norm.logpdf(1, 0, 2**0.5) + stats.norm.logcdf(0.5**0.5) + np.log(2),
    ),
    "random walk": (walk, "x[1] = 3", stats.norm.logpdf(1, 3, 2**0.5)),
    "truncated": (truncated, "x[0] = 1", smeared(stats.expon())),
    "half Cauchy": (halves, "x[0] = 1", smeared(stats.halfcauchy(0, 2))),
}


@pytest.mark.parametrize(("build", "text", "truth"), EQUALITIES.values(), ids=EQUALITIES)
def test_equalities(build, text, truth, no_mcmc):
    hypothesis = built(build, coords={"g": list("abc")}).where(text)
    assert_evidence(bf.evidence(hypothesis, **QUIET), truth)
    assert_evidence(bf.evidence(hypothesis.model, **QUIET), truth)


def test_a_tie_says_whose_prior_it_keeps():
    assert "both have the prior of b" in repr(bf.compare(cut(built(pair), H0="a = b"), **QUIET))


def test_savage_dickey_agrees_with_bridge_sampling_in_a_hierarchy():
    model = PROBLEMS["varying_intercepts_100"]().model
    hypotheses = cut(bf.Hypothesis(model, sample(model)), H0="mu = 0.8")
    ratio, bridge = (bf.compare(hypotheses, method=x, **QUIET) for x in ("savage_dickey", "bridge"))
    assert_log_bf(
        ratio, "H0", "full", bridge.log_bf("H0", "full"), slack=4 * bridge.mcse("H0", "full")
    )


def test_the_savage_dickey_points_in_the_plot():
    result = bf.compare(
        {"H1": (full := by_hand(9, 10)), "H0": full.where("p = 0.5"), "H+": full.where("p > 0.5")},
        **QUIET,
    )
    for name, heights in (("H1", [1, 0.1074219]), ("H+", [2, 0.108055])):
        points = next(
            line
            for line in result.plot("prior_posterior", a=name).lines
            if line.get_marker() == "o"
        )
        assert points.get_ydata() == pytest.approx(heights, rel=0.06)
