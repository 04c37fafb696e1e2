import numpy as np
import pandas as pd
import polars as pl
import pymc as pm
import pytest
from scipy import integrate, special, stats

import bfmodels as bf
from bfmodels import Prior
from bfmodels.hypotheses.glm import families, outcomes
from tests.support.helpers import QUIET, assert_log_bf


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(50, 10, 60), "dose": ["low", "mid", "top"] * 20, "cue": ["no", "yes"] * 30}
    )
    linear = 0.04 * (frame["x"] - 50) + frame["dose"].map({"low": -0.6, "mid": 0, "top": 0.6})
    return frame.assign(
        y=linear + rng.normal(size=60),
        rt=np.exp(linear + rng.normal(size=60)),
        hit=np.where(linear + rng.logistic(size=60) > 0, "yes", "no"),
        k=rng.binomial(8, special.expit(linear)),
        count=rng.poisson(np.exp(linear + 1)),
        rating=np.digitize(linear + rng.logistic(size=60), [-1, 0, 1]) + 1,
        id=np.repeat(range(10), 6),
    )


def log_bf(hypothesis, text):
    return bf.compare({"H1": hypothesis, "H0": hypothesis.where(text)}, **QUIET)


def test_the_documented_default_priors(data, no_mcmc):
    y, z = data["y"], stats.zscore(data["x"])

    def evidence(width):
        def given(s):
            cov = (2.5 * y.std(ddof=0)) ** 2 + s**2 * (np.eye(60) + width**2 * np.outer(z, z))
            return np.exp(
                stats.multivariate_normal(np.full(60, y.mean()), cov).logpdf(y) + 100
            ) * stats.t.pdf(s, 4, 0, y.std(ddof=0))

        return np.log(integrate.quad(given, 0.3, 4, epsabs=0)[0])

    normal = bf.glm("y ~ x", data, effect_prior=bf.Prior("Normal", mu=0, sigma=0.5))
    assert_log_bf(log_bf(normal, "x = 0"), "H1", "H0", evidence(0.5) - evidence(0))
    # A Cauchy is a normal whose sd is its scale over the size of a standard normal.
    logs = np.arange(-7, 2, 0.5)
    weights = 2 * 0.5 * np.exp(logs) * stats.norm.pdf(np.exp(logs))
    cauchy = special.logsumexp([evidence(0.5 / np.exp(x)) for x in logs], b=weights)
    default = log_bf(bf.glm("y ~ x", data), "x = 0")
    assert_log_bf(default, "H1", "H0", cauchy - evidence(0), slack=1e-3)


OUTCOMES = {
    "t": "y",
    "lognormal": "rt",
    "bernoulli": "hit",
    "binomial": "p(k, 8)",
    "poisson": "count",
    "negativebinomial": "count",
    "ordinal": "rating",
}


@pytest.mark.parametrize(("family", "outcome"), OUTCOMES.items())
def test_dropping_a_term_is_setting_it_to_zero(data, family, outcome, no_mcmc):
    full, reduced = (
        bf.glm(f"{outcome} ~ {terms}", data, family=family) for terms in ("x + dose", "x")
    )
    result = bf.compare({"full": full, "cut": full.where("dose = 0"), "reduced": reduced}, **QUIET)
    assert_log_bf(result, "cut", "reduced", 0)
    means = result.summary("full")["mean"]
    assert means["dose_mean[low]"] < means["dose_mean[top]"]


def test_a_new_family_is_one_row(data, monkeypatch):
    probit = families.Family(
        "probit",
        "probit",
        outcomes.BINARY,
        pm.Bernoulli,
        lambda x: {"p": pm.math.invprobit(x.linear)},
        mean=lambda x: pm.math.invprobit(x.linear),
    )
    monkeypatch.setattr(families, "FAMILIES", (*families.FAMILIES, probit))
    model = bf.glm("hit ~ cue", data, family="probit").model
    at = {model["Intercept"]: 0.7, model["cue"]: np.array([-0.2, 0.2])}
    np.testing.assert_allclose(model["cue_mean"].eval(at), stats.norm.cdf([0.5, 0.9]))


def test_units_labels_and_tables_do_not_matter(data, no_mcmc):
    other = data.assign(
        y=data["y"] * 1e3 + 7,
        x=(data["x"] / 100).astype(str),
        dose=data["dose"].map({"low": "z", "mid": "a", "top": "m"}),
    )
    other = pl.from_pandas(pd.concat([other, other[:1].assign(y=np.nan)]))
    first, second = (log_bf(bf.glm("y ~ x + dose", each), "dose = 0") for each in (data, other))
    assert_log_bf(second, "H1", "H0", first.log_bf("H1", "H0"), slack=4 * first.mcse("H1", "H0"))
    assert "1 row with missing values" in repr(second)


def test_marginal_means_are_on_the_response_scale_and_can_be_ordered(data, no_mcmc):
    full = bf.glm("count ~ dose", data, family="poisson", scale=3)
    result = log_bf(full, "dose_mean['low'] < dose_mean['mid'] < dose_mean['top']")
    assert 4 < result.bf("H0", "H1") < 6.1
    assert result.summary("H1").loc["dose_mean[top]", "mean"] == pytest.approx(
        data.query("dose == 'top'")["count"].mean(), rel=0.02
    )


def test_priors_are_in_the_datas_units(data, no_mcmc):
    priors = {"x": Prior("Normal", mu=0.5, sigma=1e-4), "cue": Prior("Normal", mu=3, sigma=1e-4)}
    full = bf.glm("y ~ x + cue", data, priors=priors)
    means = log_bf(full, "cue = 0").summary("H1")["mean"]
    assert (means["x"], means["cue_mean[yes]"] - means["cue_mean[no]"]) == pytest.approx(
        (0.5, 3), abs=1e-3
    )


def test_the_table_of_effects_keeps_the_random_slopes(data):
    full = bf.glm("y ~ cue * x + (1 + cue|id)", data)
    result = bf.compare_terms(full, **QUIET)
    assert list(result.inclusion().index) == ["cue", "x", "cue:x"]
    assert result.inclusion().loc["cue:x", "log_bf"] == pytest.approx(
        result.log_bf("cue + x + cue:x", "cue + x")
    )
    assert "cue|id_sigma" in result.hypotheses["x + cue:x"].model.named_vars
    reduced = bf.evidence(bf.glm("y ~ cue + x + (1 + cue|id)", data), **QUIET)
    assert result.table().loc["cue + x", "log_evidence"] == pytest.approx(
        reduced.log_evidence, abs=0.04
    )


def test_all_models(data, no_mcmc):
    result = bf.compare_terms(
        bf.glm("hit ~ cue * x", data, family="bernoulli"), models="all", **QUIET
    )
    assert list(result.probabilities) == ["H0", "cue", "x", "cue + x", "cue + x + cue:x"]
    with_x = sum(p for name, p in result.probabilities.items() if "x" in name)
    assert result.inclusion().loc["x", "bf"] == pytest.approx(with_x / (1 - with_x) * 2 / 3)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ dos", {}, "Did you mean 'dose'"),
        ("y ~ x +", {}, "Cannot read"),
        ("y ~ 0 + x", {}, "intercept"),
        ("y ~ log(y)", {}, "not finite"),
        ("y ~ x", {"family": "gausian"}, "Did you mean 'gaussian'"),
        ("y ~ x", {"family": "lognormal"}, "outside the support"),
        ("y ~ x", {"family": "poisson"}, "outside the support"),
        ("p(k) ~ x", {"family": "poisson"}, "successes, trials"),
        ("k ~ x", {"family": "binomial"}, "successes, trials"),
        ("dose ~ x", {"family": "bernoulli"}, "3 different values"),
        ("dose ~ x", {"family": "ordinal"}, "order of the labels"),
        ("y ~ x", {"priors": {"z": Prior("Normal")}}, "'z'"),
        ("y ~ dose", {"priors": {"dose": Prior("Cauchy", alpha=0, beta=1)}}, "treat them alike"),
        ("y ~ x", {"scale": -1}, "scale"),
    ],
)
def test_bad_input_is_named(data, formula, options, message):
    with pytest.raises(bf.InputError, match=message):
        bf.glm(formula, data, **options)
