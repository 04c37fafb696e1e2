"""A result belongs to the model and data as they were at the call, and can be carried away."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bfmodels as bf
from tests.support.helpers import QUIET, UNIFORM, assert_log_bf

Y = np.random.default_rng(0).normal(0.5, 1, 20)


def noncentred():
    with pm.Model() as model:
        delta = pm.Deterministic("delta", pm.Data("width", 1.0) * pm.Normal("z"))
        pm.Normal("y", delta, observed=pm.Data("scores", Y))
    full = bf.Hypothesis(model)
    return model, {"H0": full.where("z = 0"), "big": full.where("delta > 0.3")}


def truth(width):
    variance = 1 / (len(Y) + width**-2)
    prior, posterior = stats.norm(0, width), stats.norm(Y.sum() * variance, variance**0.5)
    return prior.logpdf(0) - posterior.logpdf(0) + posterior.logsf(0.3) - prior.logsf(0.3)


def test_data_set_before_the_call_are_read():
    model, hypotheses = noncentred()
    pm.set_data({"width": 0.3}, model=model)
    assert_log_bf(bf.compare(hypotheses, **QUIET), "big", "H0", truth(0.3))


def test_data_set_after_the_call_change_nothing_and_a_moving_region_is_refitted():
    model, hypotheses = noncentred()
    result = bf.compare(hypotheses, **QUIET)
    pm.set_data({"width": 3.0, "scores": -Y}, model=model)
    curve = result.sensitivity(width=(widths := [0.5, 1.0, 2.0]))
    errors = curve.log_bf("big", "H0") - [truth(each) for each in widths]
    assert (abs(errors) <= 4.5 * curve.mcse("big", "H0") + 1e-6).all()
    assert result.summary("big").loc["delta", "mean"] == pytest.approx(0.45, abs=0.1)


def test_a_curve_follows_a_transform_that_moves():
    def compared(upper):
        free = bf.declare(
            "Normal", observed=Y, mu=bf.Prior("Uniform", lower=0, upper=upper), sigma=1
        )
        return bf.compare({"H0": free.where("mu = 0.1"), "big": free.where("mu > 0.3")}, **QUIET)

    posterior, uppers = stats.norm(Y.mean(), len(Y) ** -0.5), np.array([0.6, 3.0])
    expected = (posterior.cdf(uppers) - posterior.cdf(0.3)) / (uppers - 0.3) / posterior.pdf(0.1)
    found = compared(2.0).sensitivity(upper=uppers).bf("big", "H0")
    assert found.values == pytest.approx(expected, rel=0.005)


def test_every_kind_of_result_pickles_into_a_fresh_process():
    exam = bf.declare("Binomial", observed=6, n=9, p=UNIFORM)
    pair = {"H1": exam, "H0": exam.where("p = 0.5")}
    data = pd.DataFrame({"y": Y, "x": np.arange(20.0), "g": list("abcd") * 5})
    with pm.Model() as custom:
        pm.CustomDist(
            "y", pm.Normal("m"), logp=lambda y, m: pm.logp(pm.Laplace.dist(m, 1), y), observed=Y
        )
    comparisons = [
        bf.compare({"H1": custom, "H+": bf.Hypothesis(custom).where("m > 0")}, **QUIET),
        bf.compare(noncentred()[1], **QUIET),
        bf.compare(pair, method="product_space", **QUIET),
        bf.compare_terms(bf.glm("y ~ x + (1|g)", data), **QUIET),
        bf.ttest(Y),
        bf.anova("y ~ g", data),
    ]
    others = [
        bf.evidence(exam),
        comparisons[1].sensitivity(width=[1, 2]),
        bf.design_analysis("ttest", effect=0.5, n=20, n_simulations=200, **QUIET),
        bf.calibrate(pair, n_simulations=100, **QUIET),
    ]
    shown = (
        "[repr(x) for x in a + b] + [x.summary(x.table().index[0]).round(6).to_csv() for x in a]"
    )
    code = f"import pickle, sys; a, b = pickle.load(sys.stdin.buffer); print({shown})"
    parcel = pickle.dumps((comparisons, others))
    there = subprocess.run(
        [sys.executable, "-c", code], input=parcel, capture_output=True, check=True
    )
    assert there.stdout.decode().strip() == str(eval(shown, {"a": comparisons, "b": others}))
