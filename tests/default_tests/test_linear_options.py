"""Kept terms, priors on models and terms, weights, partial correlations, and priors in the data's units."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import bfmodels as bf
from tests.default_tests.test_counts import agrees_with_its_models
from tests.support.helpers import QUIET

rng = np.random.default_rng(5)
DATA = pd.DataFrame(rng.normal(size=(36, 3)), columns=["u", "v", "w"]).assign(
    a=["p", "q"] * 18,
    b=["r", "r", "s", "s", "t", "t"] * 6,
    id=np.arange(36) // 6,
    size=rng.integers(1, 9, 36),
)
DATA["y"] = DATA.u + 0.4 * DATA.v + 0.8 * (DATA.a == "p") + rng.normal(size=36)
GAINS = [12, -5, 31, 8, -14, 22, 3, 17, -2, 9]
WIDE = {"standardized": False, "prior": bf.Prior("Normal", mu=0, sigma=30)}


@pytest.mark.parametrize(
    ("test", "formula", "kept"),
    [(bf.regression, "y ~ u + v + w", "v"), (bf.anova, "y ~ a * b + u", "b")],
)
def test_kept_terms_pick_out_models_of_the_whole(test, formula, kept, tmp_path):
    whole, result = test(formula, DATA), test(formula, DATA, keep=[kept])
    assert kept not in result.inclusion().index
    for name in list(result.hypotheses)[1:]:
        held = f"{name} + {kept}"
        assert result.log_bf(name, "H0") == pytest.approx(
            whole.log_bf(held, kept), abs=4 * whole.mcse(held, kept) + 4 * result.mcse(name, "H0")
        )
        assert result.log_bf(held, name) == 0
    pd.testing.assert_frame_equal(result.effects("u"), whole.effects(f"u + {kept}"), atol=0.01)
    assert result.effects()["inclusion_probability"].max() == pytest.approx(1)
    assert f"under the model with {kept} " in bf.load(result.save(tmp_path / "x.nc")).report(
        "u", "H0"
    )


def test_many_predictors_can_be_kept():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 31))).add_prefix("x")
    result = bf.regression("x30 ~ .", wide, keep=wide.columns[2:30])

    def log_bf(columns):
        design = np.column_stack([np.ones(80), wide[columns]])
        share = 1 - np.linalg.lstsq(design, wide.x30)[1][0] / (80 * wide.x30.var(ddof=0))
        return bf.regression_from_stats(share, 80, len(columns)).log_bf("H1", "H0")

    assert result.log_bf("x1", "H0") == pytest.approx(
        log_bf(wide.columns[1:30]) - log_bf(wide.columns[2:30])
    )


def test_priors_on_models():
    result = bf.anova("y ~ a * b", DATA, model_prior=bf.Prior("BetaBinomial", alpha=1.1, beta=1.1))
    assert list(result.prior_probabilities.values()) == pytest.approx(
        [0.326316, *[0.115789] * 3, 0.326316], abs=1e-6
    )
    result = bf.regression("y ~ u + v + w", DATA, keep="w", model_prior={"v": 0.2})
    assert result.inclusion()["prior_probability"].to_dict() == pytest.approx({"u": 0.5, "v": 0.2})
    assert result.sensitivity(scale=[1]).prior_probabilities["v"].item() == pytest.approx(0.1)
    options = {"models": "all", "keep": ["u"], "model_prior": bf.Prior("Bernoulli", p=0.3)}
    found = bf.compare_terms(full := bf.glm("y ~ u + v", DATA), **options, **QUIET)
    assert dict(found.prior_probabilities) == pytest.approx({"H0": 0.7, "v": 0.3})
    plain = bf.compare({"H0": full.where("v = 0"), "H1": full}, **QUIET)
    assert found.log_bf("v", "H0") == pytest.approx(plain.log_bf("H1", "H0"), abs=0.03)


def test_a_scale_for_each_term():
    result = bf.anova("y ~ a + b + (1|id)", DATA, scale_fixed={"a": 2}, scale_random={"1|id": 0.3})
    for name, scale in (("a", 2), ("b", 0.5)):
        alike = bf.anova("y ~ a + b + (1|id)", DATA, scale_fixed=scale, scale_random=0.3)
        assert result.log_bf(name, "H0") == pytest.approx(alike.log_bf(name, "H0"), abs=0.003)
    assert "0.5 for fixed effects (but 2 for a)" in result.report()


def test_a_scale_for_each_slope():
    data = DATA.assign(v=DATA.v + DATA.u)
    result = bf.regression("y ~ u + w + v", data, scale={"v": 0.05, "u": 2})
    assert result.bf("w", "H0") == pytest.approx(bf.regression("y ~ w", data).bf10)
    x, y = (own - own.mean(axis=0) for own in (data[["u", "v"]].to_numpy(), data.y.to_numpy()))
    prior = np.outer([2, 0.05], [2, 0.05]) * np.linalg.inv(x.T @ x)
    g = np.geomspace(0.1, 1e9, 300)
    whole = np.eye(36) + g[:, None, None] * (x @ prior @ x.T)
    solved = np.linalg.solve(whole, y)
    terms = (solved @ y / (y @ y)) ** -17.5 / np.sqrt(np.linalg.det(whole))
    terms *= stats.invgamma.pdf(g, 0.5, scale=18) * g * np.log(g[1] / g[0])
    assert result.bf("u + v", "H0") == pytest.approx(terms.sum(), rel=1e-6)
    means = terms / terms.sum() @ (g[:, None] * solved @ x @ prior)
    assert result.effects("u + v")["mean"].to_numpy() == pytest.approx(means, abs=1e-4)
    drawn = result.posterior("u + v")["posterior"]["beta_effect"]
    assert drawn.std(["chain", "draw"]).values == pytest.approx(
        result.effects("u + v")["sd"].values, rel=0.06
    )
    assert agrees_with_its_models(result, "u + v")


def test_weights_against_least_squares_and_the_model():
    result = bf.regression("y ~ u + a", DATA, weights="size")
    root = np.sqrt(DATA["size"].to_numpy())
    design = root[:, None] * np.column_stack([np.ones(36), DATA.u, DATA.a == "q"])
    full, null = (np.linalg.lstsq(design[:, :n], root * DATA.y) for n in (3, 1))
    assert result.bf("u + a", "H0") == pytest.approx(
        bf.regression_from_stats(1 - full[1][0] / null[1][0], 36, 2).bf10
    )
    shrunk = result.effects("u + a")["mean"].to_numpy() / full[0][1:]
    assert shrunk[0] == pytest.approx(shrunk[1], abs=1e-4) and 0.85 < shrunk[0] < 1
    assert agrees_with_its_models(result, "u + a")
    weights = (1e3 * DATA["size"]).where(DATA.index > 1, [0, np.nan] * 18)[::-1]
    fewer = bf.regression("y ~ u", DATA[2:], weights="size")
    assert bf.regression("y ~ u", DATA, weights=weights).bf10 == pytest.approx(fewer.bf10)


def test_a_regression_from_its_statistics():
    def integrand(g):
        return (
            (1 + g) ** (46 / 2)
            * (1 + 0.7 * g) ** (-49 / 2)
            * stats.invgamma.pdf(g, 0.5, scale=50 / 16)
        )

    result = bf.regression_from_stats(0.3, 50, 3)
    assert result.bf10 == pytest.approx(
        integrate.quad(integrand, 0, 1e5, points=[1, 10, 100, 1e3])[0], rel=1e-6
    )
    assert agrees_with_its_models(result, "H1")


def test_a_partial_correlation():
    result = bf.correlation_test("y ~ u", DATA, given=["v", "b"], interval=(-0.1, 0.5))
    design = np.column_stack([DATA.v, pd.get_dummies(DATA.b)]).astype(float)
    left = DATA[["y", "u"]] - design @ np.linalg.lstsq(design, DATA[["y", "u"]])[0]
    assert result.bf10 == pytest.approx(bf.correlation_from_stats(left.y.corr(left.u), 33).bf10)
    assert bf.correlation_test(DATA.y, DATA.u, given=DATA[["v", "b"]][::-1]).bf10 == pytest.approx(
        result.bf10
    )
    assert result.sequential([20]).bf10.item() == pytest.approx(
        bf.correlation_test("y ~ u", DATA[:20], given=["v", "b"]).bf10
    )
    one = bf.correlation_test(list(DATA.y), list(DATA.u), given=list(DATA.v), interval=(-0.1, 0.5))
    assert agrees_with_its_models(one, "inside")


def test_an_interval_for_many_correlations():
    r = np.linspace(-0.5, 0.9, 100)
    many = bf.correlation_from_stats(r, 30, interval=(0, 1))
    assert many.log_bf("inside", "H0").values == pytest.approx(
        bf.correlation_from_stats(r, 30).log_bf("H+", "H0").values, abs=1e-7
    )


def test_a_t_test_in_the_datas_units():
    result = bf.ttest(GAINS, interval=(-10, 10), **WIDE)
    assert result.log_bf("H1", "H0") == pytest.approx(-0.26489, abs=5e-6)
    assert result.log_bf("inside", "outside") == pytest.approx(1.81361, abs=5e-6)
    moved = bf.ttest(
        np.add(GAINS, 1e9), mu=1e9, standardized=False, prior=bf.Prior("Normal", mu=1e9, sigma=30)
    )
    assert moved.bf10 == pytest.approx(result.bf10, rel=1e-6)
    assert result.sequential().bf10.sel(n=5) == pytest.approx(bf.ttest(GAINS[:5], **WIDE).bf10)


@pytest.mark.parametrize("equal_var", [True, False])
def test_two_groups_in_units_agree_with_their_model(equal_var):
    result = bf.ttest(GAINS, [-9, -4, -6, -12], mu=3, equal_var=equal_var, **WIDE)
    assert agrees_with_its_models(result, "H+")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: bf.regression("y ~ u + v", DATA, keep=["x"]), "term in keep"),
        (lambda: bf.anova("y ~ a * b", DATA, keep=["b:a"]), "nothing is left"),
        (lambda: bf.regression("y ~ u + v", DATA, model_prior={"u": 1}), "keep="),
        (lambda: bf.regression("y ~ u + v", DATA, model_prior="beta"), "BetaBinomial"),
        (lambda: bf.regression("y ~ u + v", DATA, weights="w"), "not negative"),
        (lambda: bf.regression("y ~ u + v", DATA, scale={"x": 1}), "term in scale"),
        (lambda: bf.anova("y ~ a + u", DATA, scale_fixed={"u": 1}), "term in scale_fixed"),
        (lambda: bf.regression_from_stats(30, 50, 3), "percentage"),
        (lambda: bf.regression_from_stats(0.3, 4, 3), "Too few"),
        (lambda: bf.correlation_test(DATA.y, DATA.u, given=DATA.u), "both correlated and given"),
        (lambda: bf.correlation_test(DATA.y, DATA.u, given=2 * DATA.u.values), "exactly"),
        (lambda: bf.correlation_test("y ~ u + v", DATA), "given="),
        (lambda: bf.correlation_test(DATA.y, DATA.u, interval=(0, 2)), "within"),
        (lambda: bf.ttest(GAINS, standardized=False), "needs a prior"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(bf.InputError, match=cause):
        call()
