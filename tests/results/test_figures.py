"""Figures say what the numbers say."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bfmodels as bf
from bfmodels import Prior
from tests.support.helpers import QUIET, UNIFORM
from tests.support.studies import FULL, SLEEP, attitude, obrien_kaiser, plants


def dots(ax):
    return [line.get_ydata() for line in ax.lines if line.get_marker() == "o"]


def curve(ax, label):
    return next(line.get_data() for line in ax.lines if line.get_label() == label)


def pair(full, null, cut=None):
    return bf.compare({"H1": full.where(cut) if cut else full, "H0": full.where(null)}, **QUIET)


def shifted(rng):
    data = plants()
    return data.assign(y=data["y"] + rng.uniform(0, 0.8) * (data["g"] == "trt"))


def scaled_prior(rng):
    with pm.Model() as model:
        sigma = pm.LogNormal("sigma", 0, 2)
        pm.Normal("y", pm.Normal("mu", 0, sigma), sigma, observed=rng.normal(0.1, 0.3, 15))
    return pair(bf.Hypothesis(model), "mu = 0")


def other_priors(rng):
    y, mean = rng.normal(size=10), Prior("Normal", mu=0, sigma=1)
    free, null = (
        bf.declare("Normal", observed=y, mu=mean, sigma=1),
        bf.declare("Normal", observed=y, mu=0, sigma=3),
    )
    return bf.compare(
        {"H1": free, "H0": null, "wide": bf.declare("Normal", observed=y, mu=mean, sigma=3)}
    )


# Each with whether it has dots.
RESULTS = {
    "t": (lambda rng: bf.ttest(rng.normal(0.4, 1, 20)), True),
    "far": (lambda rng: bf.ttest(rng.normal(2, 1, 40)), True),
    "edge": (lambda rng: bf.binomial_test(n := int(rng.integers(3, 20)), n, p0=1), True),
    "correlation": (lambda rng: bf.correlation_from_stats(rng.uniform(-0.4, 0.4), 30), True),
    "arms": (lambda rng: bf.ab_test(rng.integers(10, 20, 2), 40), True),
    "coin": (
        lambda rng: pair(
            bf.declare("Binomial", observed=rng.integers(9), n=9, p=UNIFORM), "p = 0.5", "p > 0.5"
        ),
        True,
    ),
    "glm": (lambda rng: pair(bf.glm("y ~ g", shifted(rng)), "g = 0"), True),
    "table": (
        lambda rng: bf.contingency_test(rng.integers(3, 12, (2, 2)), sampling="poisson"),
        None,
    ),
    "scaled prior": (scaled_prior, None),
    "other priors": (other_priors, False),
}


@pytest.mark.parametrize("kind", RESULTS)
@pytest.mark.parametrize("seed", range(2))
def test_two_dots_stand_in_the_ratio_of_the_factor(kind, seed, tmp_path):
    make, has_dots = RESULTS[kind]
    result = make(np.random.default_rng(seed))
    live, loaded = (
        x.plot("prior_posterior") for x in (result, bf.load(result.save(tmp_path / "x.nc")))
    )
    assert has_dots in (None, bool(dots(live)))
    np.testing.assert_allclose(dots(loaded), dots(live), rtol=1e-9)
    np.testing.assert_allclose(curve(loaded, "Posterior"), curve(live, "Posterior"), rtol=1e-9)
    for prior, posterior in dots(live):
        assert prior / posterior == pytest.approx(result.bf10, rel=1e-9)
        heights = [curve(live, name) for name in ("Prior", "Posterior")]
        point = live.lines[2].get_xdata()[0]
        # At an edge the curve falls to zero on one side.
        near = [y[np.argsort(np.abs(x - point))[:3]].max() for x, y in heights]
        np.testing.assert_allclose([prior, posterior], near, atol=0.08 * max(near))


def test_a_regression_is_drawn_in_the_units_of_its_prior():
    ax = pair(bf.glm("y ~ g", plants()), "g = 0").plot()
    x, prior = curve(ax, "Prior")
    np.testing.assert_allclose(prior, stats.cauchy.pdf(x, 0, 0.5**0.5))
    assert ax.get_xlabel() == "Standardised effect for g (trt - ctrl) under H1"


def test_an_interval_is_shown():
    coin = bf.declare("Binomial", observed=6, n=9, p=UNIFORM)
    near = bf.compare({"near": coin.where("abs(p) < 0.55 and p > 0.45"), "any": coin}).plot()
    default = bf.ttest(SLEEP, mu=1, interval=(-0.2, 0.1)).plot(a="inside", b="outside")
    for ax, ends in ((near, (0.45, 0.55)), (default, (-0.2, 0.1))):
        (band,) = ax.patches
        assert (band.get_x(), band.get_x() + band.get_width()) == pytest.approx(ends)
        assert not dots(ax)


def test_a_slope_under_an_improper_prior_has_its_posterior_alone():
    result = bf.regression("rating ~ complaints + learning", attitude())
    x, density = curve(
        result.plot("prior_posterior", var_name="beta_effect[complaints]"), "Posterior"
    )
    mean = result.summary("complaints").loc["beta_effect[complaints]", "mean"]
    assert np.trapezoid([density, x * density], x) == pytest.approx([1, mean], abs=1e-3)


def test_forest_and_means_show_their_tables(tmp_path):
    result = bf.anova("value ~ treatment * phase", obrien_kaiser(), subject="id")
    for each in (result, bf.load(result.save(tmp_path / "x.nc"))):
        for name in (None, FULL):
            ax, table = each.plot("effects", a=name), result.effects(name)
            assert [x.get_text() for x in ax.get_yticklabels()] == list(table.index)
            np.testing.assert_allclose(ax.lines[0].get_xdata(), table["median"])
        drawn = [x.lines[0].get_ydata() for x in each.plot("means").containers]
        np.testing.assert_allclose(
            np.ravel(drawn).astype(float), result.marginal_means("phase:treatment")["median"]
        )


def test_a_posterior_predictive_plot_shows_a_bad_fit(tmp_path):
    y = np.random.default_rng(0).poisson(np.repeat([1, 9], 100))
    rate = Prior("Gamma", alpha=2, beta=0.5)
    result = bf.compare(
        {
            "one": bf.declare("Poisson", observed=y, mu=rate),
            "two": bf.declare("Poisson", observed=y, by={"mu": np.repeat([0, 1], 100)}, mu=rate),
        }
    )

    def outside(ax):
        band, seen = ax.patches[0].get_data(), curve(ax, "Observed")[1]
        assert seen.sum() == len(y)
        return np.mean((seen < band.baseline) | (seen > band.values))

    assert (
        outside(result.plot("posterior_predictive"))
        < 0.2
        < 0.5
        < outside(result.plot("posterior_predictive", a="one"))
    )
    with pytest.raises(bf.InputError, match="no observations"):
        bf.load(result.save(tmp_path / "x.nc")).plot("posterior_predictive")
    with pytest.raises(bf.InputError, match="given statistics"):
        bf.ttest_from_stats(2, 20).plot("posterior_predictive")
