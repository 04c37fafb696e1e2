"""Nested hypotheses against closed forms."""

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, special, stats

import bfmodels as bf
from benchmarks.reference_problems import PROBLEMS, turtles
from bfmodels import Prior
from tests.estimators.routes.test_integrate import centred_schools
from tests.support.helpers import QUIET, UNIFORM, assert_evidence, assert_log_bf, sample, trace_of

STANDARD = Prior("Normal", mu=0, sigma=1)


def built(build, idata=None, coords=None, **options):
    with pm.Model(coords=coords) as model:
        build()
    return bf.Hypothesis(model, idata, **options)


def cut(full, **texts):
    return {"full": full} | {name: full.where(text) for name, text in texts.items()}


def normal_logpdf(y, cov, mean=None):
    return stats.multivariate_normal(mean, cov).logpdf(y)


def by_hand(successes, trials, idata=None):
    return built(lambda: pm.Binomial("y", trials, pm.Beta("p", 1, 1), observed=successes), idata)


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
    assert "under the prior of b" in repr(bf.compare(cut(built(pair), H0="a = b"), **QUIET))


@pytest.mark.parametrize("method", ["auto", "quadrature", "importance"])
def test_a_region_with_no_draws(method):
    full = bf.declare("Normal", observed=-20, mu=STANDARD, sigma=1)
    assert_log_bf(
        bf.compare(cut(full, positive="mu > 0"), method=method, **QUIET),
        "positive",
        "full",
        -102.879889,
    )


def means(y, sigma=0.1, prior=STANDARD):
    return bf.declare("Normal", observed=y, by={"mu": range(len(y))}, mu=prior, sigma=sigma)


@pytest.mark.parametrize("count", [8, 12])
def test_long_orders(count, no_mcmc):
    text = " < ".join(f"mu[{n}]" for n in range(count))
    y, log_orders = np.linspace(-1, 1, count), special.gammaln(count + 1)
    unlike = Prior("Normal", mu=1e-12 * np.arange(count), sigma=1)  # forces the numerical route
    for prior in (STANDARD, unlike):
        assert_log_bf(
            bf.compare(cut(means(y, 0.01, prior), order=text), **QUIET), "order", "full", log_orders
        )
    assert_log_bf(
        bf.compare(cut(means(0 * y), order="mu[:-1] < mu[1:]"), **QUIET),
        "order",
        "full",
        0,
        within=0.05,
    )


@pytest.mark.parametrize(
    "text",
    [
        "a > 2",
        "abs(a) > 0.1",
        "a * b > 1",
        "a ** 2 + b ** 2 < 0.01",
        "a < b or b > 3",
        "not a < b < 0",
    ],
)
def test_no_information_gives_a_factor_of_one(text, no_mcmc):
    full = built(
        lambda: (pm.Normal("a"), pm.StudentT("b", 5), pm.Normal("y", pm.Normal("c"), observed=1))
    )
    assert_log_bf(bf.compare(cut(full, part=text), **QUIET), "part", "full", 0, within=0.03)


def regression(z_score, predictors=6, rows=50):
    """Conjugate, with the first coefficient's posterior mean a given number of its sds from 0."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, predictors)) + rng.normal(size=(rows, 1))
    cov = np.linalg.inv(x.T @ x + np.eye(predictors))
    mean = np.append(z_score * np.sqrt(cov[0, 0]), rng.normal(0, 0.3, predictors - 1))
    y = np.linalg.pinv(x.T) @ np.linalg.solve(cov, mean)
    trace = trace_of(b=rng.multivariate_normal(mean, cov, 4000))
    return (
        built(lambda: pm.Normal("y", x @ pm.Normal("b", shape=predictors), 1, observed=y), trace),
        mean,
        cov,
    )


@pytest.mark.parametrize("z_score", [0.5, 3, 10, 30])
def test_nulls_and_directions_at_any_distance(z_score, no_mcmc):
    full, mean, cov = regression(z_score)
    texts = {
        "H0": "b[0] = 0",
        "H+": "b[0] > 0",
        "H-": "b[0] < 0",
        "both": "b[:2] = 0",
    }
    result = bf.compare(cut(full, **texts), **QUIET)
    assert_log_bf(
        result, "H0", "full", stats.norm.logpdf(0, mean[0], cov[0, 0] ** 0.5) - stats.norm.logpdf(0)
    )
    assert_log_bf(result, "both", "full", normal_logpdf(mean[:2], cov[:2, :2]) + np.log(2 * np.pi))
    assert_log_bf(result, "H+", "full", stats.norm.logcdf(z_score) + np.log(2))
    assert_log_bf(result, "H-", "full", stats.norm.logcdf(-z_score) + np.log(2))
    assert result.table().loc["H0", "method"] == "savage_dickey"
    assert result.posterior("H-").posterior["b"][..., 0].max() < 0
    assert result.summary("H0").loc["b[0]", "sd"] == 0


@pytest.mark.slow
def test_a_rare_region_with_a_curved_boundary(no_mcmc):
    full = means([0, 0, 0], sigma=0.5)
    result = bf.compare(cut(full, far="sum(mu ** 2) > 9"), **QUIET)
    assert_log_bf(
        result, "far", "full", stats.chi2.logsf(45, 3) - stats.chi2.logsf(9, 3), within=0.05
    )


def test_shared_errors_cancel():
    result = bf.compare(
        cut(
            regression(1)[0],
            a="b[0] > 0",
            same="0 < b[0]",
            opposite="b[0] < 0",
            nearly="b[0] > 1e-4",
        ),
        target_mcse=0.05,
        **QUIET,
    )
    assert result.mcse("a", "same") == 0
    assert result.mcse("a", "nearly") < result.mcse("a", "full")
    assert result.mcse("a", "opposite") > np.hypot(
        result.mcse("a", "full"), result.mcse("opposite", "full")
    )


@pytest.mark.parametrize("seed", range(3))
def test_directions_and_partitions_average_to_their_parent(seed, no_mcmc):
    rng = np.random.default_rng(seed)
    full = bf.declare(
        "StudentT",
        observed=rng.normal(rng.normal(), 1, 12),
        nu=Prior("Gamma", alpha=2, beta=0.1),
        mu=Prior("Cauchy", alpha=0, beta=1),
        sigma=Prior("HalfNormal", sigma=2),
    )
    edge = rng.uniform(0.2, 1)
    texts = {
        "H0": "mu = 0",
        "H+": "mu > 0",
        "H-": "mu < 0",
        "in": f"-{edge} < mu < {edge}",
        "out": f"abs(mu) > {edge}",
    }
    result = bf.compare(cut(full, **texts), **QUIET)
    assert result.bf("H+", "H0") + result.bf("H-", "H0") == pytest.approx(
        2 * result.bf("full", "H0"), rel=0.01
    )
    inside = 2 * np.arctan(edge) / np.pi
    assert inside * result.bf("in", "full") + (1 - inside) * result.bf(
        "out", "full"
    ) == pytest.approx(1, rel=0.01)


def test_names_and_clause_order_do_not_matter():
    full = regression(1)[0]
    first = bf.compare(
        {"a": full.where("b[0] > 0 and b[1] = 0 and b[2] < b[3]"), "b": full}, **QUIET
    )
    second = bf.compare(
        {"x": full, "y": full.where("b[3] > b[2]").where("0 < b[0]").where("b[1] = 0")}, **QUIET
    )
    assert first.log_bf("a", "b") == second.log_bf("y", "x")


def test_savage_dickey_agrees_with_bridge_sampling_in_a_hierarchy():
    model = PROBLEMS["varying_intercepts_100"]().model
    hypotheses = cut(bf.Hypothesis(model, sample(model)), H0="mu = 0.8")
    ratio, bridge = (bf.compare(hypotheses, method=x, **QUIET) for x in ("savage_dickey", "bridge"))
    assert_log_bf(
        ratio, "H0", "full", bridge.log_bf("H0", "full"), slack=4 * bridge.mcse("H0", "full")
    )


def flat_noise():
    pm.Normal("y", pm.Normal("m"), pm.HalfFlat("s"), observed=[1.2, 0.4, 2.1, -0.3, 1.6])


def test_an_untouched_improper_prior_cancels():
    def marginal(m):
        return np.sum((np.array([1.2, 0.4, 2.1, -0.3, 1.6]) - m) ** 2) ** -2

    full = built(flat_noise)
    truth = np.log(
        2 * integrate.quad(lambda m: marginal(m) * stats.norm.pdf(m), 0, 9)[0] / marginal(0)
    )
    assert_log_bf(
        bf.compare({"H0": full.where("m = 0"), "H+": full.where("m > 0")}, **QUIET),
        "H+",
        "H0",
        truth,
    )
    for text in ("s = 1", "s < 1", "m < s"):
        with pytest.raises(bf.ModelError, match="improper prior of 's'"):
            bf.compare(cut(full, other=text), **QUIET)
    with pytest.raises(bf.ModelError, match="improper"):
        bf.evidence(full.where("m = 0"))


@pytest.mark.parametrize(
    "text",
    [
        "mu[0] = mu[1] and mu[2] > 1",
        "mu[:-1] < mu[1:]",
        "abs(mu[0] - 3) < 0.001",
        "mu[0] * mu[1] > 2",
    ],
)
def test_models_can_be_sampled_and_handed_back(text):
    hypothesis = means(np.linspace(-1, 1, 9), sigma=1).where(text)
    trace, direct = sample(hypothesis.model), bf.evidence(hypothesis, **QUIET)
    mu = trace.posterior["mu"].values.reshape(-1, 9).T
    holds = [
        (mu[0] == mu[1]) & (mu[2] > 1),
        (mu[:-1] < mu[1:]).all(0),
        abs(mu[0] - 3) < 0.001,
        mu[0] * mu[1] > 2,
    ]
    assert any(each.all() for each in holds)
    assert_evidence(
        bf.evidence(hypothesis, trace, **QUIET),
        direct.log_evidence,
        slack=4 * direct.mcse,
        within=0.03,
    )


def test_the_prior_of_a_region_is_cut():
    prior = bf.compare(cut(by_hand(9, 10), more="p > 0.99"), **QUIET).prior("more")
    assert (
        stats.kstest(prior.prior["p"].values.ravel(), stats.uniform(0.99, 0.01).cdf).statistic
        < 0.04
    )
    assert float(prior.prior_predictive["y"].mean()) == pytest.approx(9.95, abs=0.02)


def test_odd_names():
    full = built(
        lambda: pm.Normal(
            "y", pm.Normal("lambda") + pm.Normal("a:b") + pm.Normal("x-1"), 1, observed=0
        )
    )
    assert_evidence(
        bf.evidence(full.where("lambda = 0 and a:b = 0 and `x-1` = 1")), stats.norm.logpdf(1)
    )


def mixed():
    a, s = pm.Normal("alpha", dims="g"), pm.HalfNormal("sigma")
    pm.Deterministic("gap", a[0] - a[1])
    pm.Normal("y", a + pm.Normal("child", pm.Normal("parent")), s, observed=[0, 1, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sgima > 1", "Did you mean 'sigma'"),
        ("alpha['bb'] > 0", "Did you mean 'b'"),
        ("alpha[7] > 0", "7"),
        ("alpha[0, 1] > 0", "shape"),
        ("alpha = [1, 2]", "shapes"),
        ("alpha[:2] < alpha", "shapes"),
        ("sigma >", "Cannot read"),
        ("sigma", "not a comparison"),
        ("", "text such as"),
        ("1 < 2", "both numbers"),
        ("__import__('os').getcwd() > 0", "Unknown function"),
        ("sigma.real > 0", "not part of"),
        ("sigma = -1", "outside the support"),
        ("sigma = 0", "scale of the observed"),
        ("sigma < 0", "impossible"),
        ("2 < sigma < 1", "impossible"),
        ("alpha[0] < alpha[1] < alpha[2] < alpha[0]", "impossible"),
        ("sigma = 1 and sigma > 2", "impossible"),
        ("sigma = 1 and sigma = 2", "conflict"),
        ("alpha[0] = alpha[1] and alpha[1] = alpha[0]", "cycle"),
        ("parent = child", "cycle"),
        ("gap = 0", "reparameterise"),
        ("parent ** 2 = 1", "several values"),
        ("sigma = 1 or sigma = 2", "'or'"),
        pytest.param("sigma > 0 and " * 1000, "longer than", id="too long"),
        pytest.param("-" * 500 + "sigma > 0", "deep|Cannot read", id="too deep"),
    ],
)
def test_bad_text_is_pointed_at(text, message):
    with pytest.raises(bf.InputError, match=message):
        built(mixed, coords={"g": list("abc")}).where(text)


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
