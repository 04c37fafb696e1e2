"""A Bayes factor needs the same rows under the same measure, whatever class wraps them."""

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest

import bfmodels as bf
from tests.support.helpers import QUIET, assert_log_bf

N = pm.Normal.dist
CLIPPED = np.array([-0.1, 0.2, 0.5, 0.5, 0.1])
WITH_ZEROS, COUNTS = np.array([0, 0, 1.2, 0.4]), np.array([3, 1, 4])
Z = np.random.default_rng(0).normal(size=20)


def model(likelihood):
    """``likelihood`` is a function of one parameter in (0, 1)."""
    with pm.Model() as built:
        likelihood(pm.Beta("p", 2, 2))
    return built


def compared(first, second):
    return bf.compare({"a": model(first), "b": model(second)}, **QUIET)


def clipped(p):
    pm.CustomDist(
        "y", p, dist=lambda m, size: pt.clip(N(m, size=size), -0.1, 0.5), observed=CLIPPED
    )


def normal(p):
    pm.Normal("y", p, observed=Z)


def poisson(p):
    pm.Poisson("y", p, observed=COUNTS)


def by_hand(logp, observed=Z):
    return lambda p: pm.CustomDist("y", p, logp=logp, observed=observed)


UNLIKE = {
    "point masses": (clipped, lambda p: pm.Normal("y", p, observed=CLIPPED), "censored|density"),
    "a spike": (
        lambda p: pm.Mixture(
            "y", [0.5, 0.5], [pm.DiracDelta.dist(0.0), pm.Gamma.dist(2, p)], observed=WITH_ZEROS
        ),
        lambda p: pm.Exponential("y", p, observed=WITH_ZEROS),
        "density",
    ),
    "totals": (
        lambda p: pm.Multinomial("y", 8, [p / 2, p / 2, 1 - p], observed=COUNTS),
        poisson,
        "totals",
    ),
    "dimension": (
        lambda p: pm.Dirichlet("y", (1 + p) * np.ones(3), observed=COUNTS / 8),
        lambda p: pm.Beta("y", 1 + p, 2, observed=COUNTS / 8),
        "totals",
    ),
    "trials": (
        lambda p: pm.ZeroInflatedBinomial("y", 0.9, 50, p, observed=COUNTS),
        lambda p: pm.Binomial("y", 5, p, observed=COUNTS),
        "trials",
    ),
    "time stamps": (
        lambda p: pm.Normal("y", 1.7e12 + p, observed=1.7e12 + Z),
        lambda p: pm.Normal("y", 1.7e12 + p, observed=1.7e12 + 10 * Z),
        "values differ",
    ),
    "a missing constant": (by_hand(lambda y, p: -((y - p) ** 2) / 2), normal, "integrate to 1"),
}
ALIKE = {
    "clipped": (clipped, lambda p: pm.Censored("y", N(p), -0.1, 0.5, observed=CLIPPED)),
    "counts by hand": (by_hand(lambda y, p: pm.logp(pm.Poisson.dist(p), y), COUNTS), poisson),
    "normal by hand": (by_hand(lambda y, p: -((y - p) ** 2 + np.log(2 * np.pi)) / 2), normal),
}


@pytest.mark.parametrize(("first", "second", "cause"), UNLIKE.values(), ids=UNLIKE)
def test_unlike_measures_are_refused(first, second, cause):
    with pytest.raises(bf.ModelError, match=cause):
        compared(first, second)


@pytest.mark.parametrize(("first", "second"), ALIKE.values(), ids=ALIKE)
def test_two_spellings_of_one_model_tie(first, second):
    assert_log_bf(compared(first, second), "a", "b", 0)


def test_a_potential_must_hold_the_other_models_data():
    def hiding(values):
        hidden = model(lambda p: pm.Potential("ll", pm.logp(N(p), values).sum()))
        return {"a": bf.Hypothesis(hidden, potentials={"ll": "likelihood"}), "b": model(normal)}

    assert_log_bf(bf.compare(hiding(Z), **QUIET), "a", "b", 0)
    with pytest.raises(bf.ModelError, match="observed="):
        bf.compare(hiding(Z[:5]), **QUIET)


def test_a_check_that_cannot_be_made_says_so():
    result = bf.compare({"a": bf.Evidence(-30.0, 0.1), "b": model(normal)}, **QUIET)
    assert "could not be checked" in repr(result)


def test_the_same_outcomes_in_other_rows_are_refused():
    data = pd.DataFrame({"y": [0, 1] * 10, "a": Z, "b": Z})
    data.loc[1, "a"] = data.loc[3, "b"] = np.nan

    def compare(table):
        return bf.compare({x: bf.glm(f"y ~ {x}", table, family="bernoulli") for x in "ab"}, **QUIET)

    with pytest.raises(bf.ModelError, match="different rows"):
        compare(data)
    assert_log_bf(compare(data.dropna()), "a", "b", 0)


def test_weights_count():
    data = pd.DataFrame({"y": Z, "two": 2.0})
    priors = {
        "Intercept": bmb.Prior("Normal", mu=0, sigma=5),
        "sigma": bmb.Prior("HalfNormal", sigma=2),
    }
    models = {x: bmb.Model(f"{x} ~ 1", data, priors=priors) for x in ("weighted(y, two)", "y")}
    with pytest.raises(bf.ModelError, match="weight"):
        bf.compare(models, **QUIET)


def test_improper_priors_that_only_look_alike_do_not_cancel():
    def smooth(scale):
        with pm.Model() as built:
            x = pm.Flat("x", shape=2)
            pm.Potential("smooth", -0.5 * ((x[1] - x[0]) / scale) ** 2)
            pm.Normal("y", x, observed=[0.0, 1.0])
        return bf.Hypothesis(built, potentials={"smooth": "prior"})

    with pytest.raises(bf.ModelError, match="does not cancel"):
        bf.compare({"tight": smooth(0.1), "loose": smooth(10)}, shared_improper=["x"], **QUIET)
