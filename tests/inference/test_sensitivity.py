"""Sensitivity curves, sequential analyses and model averaging."""

import numpy as np
import pymc as pm
import pytest

import bfmodels as bf
from bfmodels import Prior
from bfmodels.inference import sensitivity
from tests.default_tests.test_values import X, Y, repeated
from tests.support.helpers import QUIET, factory, flips, noise_models


def cuts(full):
    return {
        "H0": full.where("delta = 0"),
        "H1": full,
        "H+": full.where("delta > 0"),
        "large": full.where("delta > 1"),
    }


def with_data(scale=0.7):
    with pm.Model() as model:
        delta, sigma = pm.Cauchy("delta", 0, pm.Data("width", scale)), pm.HalfNormal("sigma", 3)
        pm.StudentT("y", pm.Gamma("nu", 2, 0.1), mu=delta * sigma, sigma=sigma, observed=X)
    return bf.Hypothesis(model)


def test_a_curve_matches_refits_and_changes_nothing(no_mcmc):
    full, widths = with_data(), [0.003, 0.2, 0.5, 1.0, 3.0]
    curve = bf.compare(cuts(full), **QUIET).sensitivity(width=widths)
    assert full.model["width"].get_value() == 0.7
    for width in widths[::2]:
        refit = bf.compare(cuts(with_data(width)), **QUIET)
        for name in ("H1", "H+", "large"):
            gap = curve.log_bf(name, "H0").sel(width=width) - refit.log_bf(name, "H0")
            assert abs(gap) < min(
                0.02,
                4.5 * np.hypot(curve.mcse(name, "H0").sel(width=width), refit.mcse(name, "H0")),
            )


def test_near_values_need_no_refit(monkeypatch):
    full = with_data()
    result = bf.compare({"H0": full.where("delta = 0"), "H1": full}, **QUIET)
    monkeypatch.setattr(sensitivity, "Fits", None)
    assert result.sensitivity(width=np.linspace(0.3, 1.5, 20)).bf10.dims == ("width",)


def test_a_prior_parameter_in_closed_form():
    pair = {"tail": factory(7, 10, 0.25, 12), "head": factory(7, 10, 0.75, 12)}
    factors = bf.compare(pair).sensitivity(concentration=[6, 202]).bf("tail", "head")
    np.testing.assert_allclose(factors, [1 / 3, 0.01621596], rtol=1e-6)


def test_a_setting_that_moves_the_support():
    def result(upper):
        full = bf.declare(
            "Normal",
            observed=X,
            mu=Prior("Uniform", lower=0, upper=upper),
            sigma=Prior("HalfNormal", sigma=3),
        )
        return bf.compare({"H0": full.where("mu = 0.1"), "H1": full}, **QUIET)

    np.testing.assert_allclose(
        result(1).sensitivity(upper=[0.5, 6]).bf10, [result(0.5).bf10, result(6).bf10], rtol=0.01
    )


def test_the_scale_of_a_glm():
    def result(scale):
        return bf.compare_terms(bf.glm("y ~ cue + age", repeated(), scale=scale), **QUIET)

    curve = result(0.5).sensitivity(scale=[0.3, 1]).log_bf("cue + age", "age")
    assert curve[1] == pytest.approx(result(1).log_bf("cue + age", "age"), abs=0.02)


@pytest.mark.parametrize(
    ("test", "setting", "name"),
    [
        (lambda **x: bf.ttest(X, Y, **x), "scale", "H+"),
        (lambda **x: bf.correlation_test(X, Y[:9], **x), "kappa", "H1"),
        (
            lambda **x: bf.contingency_test([[3, 9], [8, 2]], sampling="rows", **x),
            "concentration",
            "H1",
        ),
        (lambda **x: bf.regression("y ~ age", repeated(), **x), "scale", "age"),
        (lambda **x: bf.anova("y ~ cue + load", repeated(), **x), "scale_fixed", "cue + load"),
        (
            lambda alpha=1: bf.binomial_test(3, 9, prior=Prior("Beta", alpha=alpha, beta=1)),
            "alpha",
            "H-",
        ),
    ],
)
def test_default_tests_over_their_settings(test, setting, name):
    curve = test().sensitivity(**{setting: [1, 1.5]})
    assert curve.log_bf(name, "H0").sel({setting: 1.5}) == pytest.approx(
        test(**{setting: 1.5}).log_bf(name, "H0")
    )
    assert curve.mcse(name, "H0").shape == (2,)


@pytest.mark.parametrize(
    ("test", "rows", "name"),
    [
        (lambda n: bf.ttest(Y[:n] + 1e6, mu=1e6), 14, "H+"),
        (lambda n: bf.ttest("y ~ cue", data=repeated()[:n]), 36, "H-"),
        (lambda n: bf.correlation_test(X[:n], Y[:9][:n]), 9, "H1"),
        (lambda n: bf.binomial_test(flips(5, 12)[:n]), 12, "H+"),
        (lambda n: bf.regression("y ~ age", repeated()[:n]), 12, "age"),
        (
            lambda n: bf.compare(
                {str(m): factory(min(5, n), n, m, 12) for m in (0.25, 0.75)}
                | {"H0": factory(min(5, n), n, 0.5, 2).where("p = 0.5")}
            ),
            9,
            "0.25",
        ),
    ],
)
def test_a_sequence_passes_through_every_prefix(test, rows, name):
    curve = test(rows).sequential().log_bf(name, "H0")
    for size in (7, rows):
        assert curve.sel(n=size) == pytest.approx(test(size).log_bf(name, "H0"), abs=1e-6)
    assert test(rows).sequential(n=[7]).log_bf(name, "H0").item() == pytest.approx(curve.sel(n=7))


def test_the_averaged_bias_and_predictions():
    result = bf.compare({"tail": factory(6, 9, 0.25, 12), "head": factory(6, 9, 0.75, 12)}, **QUIET)
    assert float(result.average("p").mean()) == pytest.approx(0.648582, abs=0.007)
    assert float(result.average("y").mean()) == pytest.approx(0.648582, abs=0.015)


def test_a_fixed_value_is_a_spike():
    free, fair = (bf.declare("Binomial", observed=6, n=9, p=p) for p in (Prior("Uniform"), 0.5))
    for result in (
        bf.compare({"H0": fair, "H1": free}),
        bf.compare({"H0": free.where("p = 0.5"), "H1": free}),
        bf.binomial_test(6, 9),
    ):
        assert float((result.average("p", among=["H0", "H1"]) == 0.5).mean()) == pytest.approx(
            1 / 1.609524, abs=1e-3
        )


def test_averaged_slopes_are_zero_where_a_predictor_is_left_out():
    result = bf.regression("y ~ age + cue", repeated())
    slopes = result.average("beta_effect").sel(predictor="age")
    assert float((slopes != 0).mean()) == pytest.approx(
        result.inclusion().loc["age", "probability"], abs=1e-3
    )
    general = bf.compare({name: result.hypotheses[name] for name in ("H0", "cue")}, **QUIET)
    direct, sampled = (
        x.summary("cue").loc["beta_effect[cue]", ["mean", "sd"]] for x in (result, general)
    )
    np.testing.assert_allclose(direct, sampled, atol=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bf.ttest(X).sensitivity(scael=[1]), "Did you mean 'scale'"),
        (lambda: bf.ttest(X).sensitivity(), "one setting"),
        (lambda: bf.ttest(X).sensitivity(scale=[-1]), "positive"),
        (lambda: bf.ttest(X).sensitivity(scale=[1, 2]).posterior("H1"), "no draws"),
        (lambda: bf.compare(noise_models()).sensitivity(sigma=[1]), "'mu_sigma' or 'sigma_sigma'"),
        (lambda: bf.compare(noise_models()).sensitivity(width=[1]), "Unknown setting"),
        (lambda: bf.ttest_from_stats(2, 20).sequential(), "raw data"),
        (lambda: bf.ttest(X).sequential(n=[99]), "from 1 to 9"),
        (lambda: bf.ttest(X).average("detla"), "Did you mean 'delta'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bf.InputError, match=message):
        call()
