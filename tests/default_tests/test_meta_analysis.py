"""Meta-analysis, against published values, a plain grid and its PyMC models."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bfmodels as bf
from tests.support.helpers import QUIET

# The BCG trials (Colditz et al. 1994), as log risk ratios.
EFFECTS = np.array(
    [
        -0.8893,
        -1.5854,
        -1.3481,
        -1.4416,
        -0.2175,
        -0.7861,
        -1.6209,
        0.012,
        -0.4694,
        -1.3713,
        -0.3394,
        0.4459,
        -0.0173,
    ]
)
ERRORS = np.array(
    [
        0.5706,
        0.4411,
        0.6445,
        0.1415,
        0.2263,
        0.0831,
        0.4722,
        0.0629,
        0.2376,
        0.2702,
        0.1114,
        0.7297,
        0.2672,
    ]
)
FEW = np.array([0.42, 0.05, 0.38]), np.array([0.15, 0.12, 0.2])


def test_the_bcg_trials():
    result = bf.meta_analysis(EFFECTS, ERRORS)
    assert result.log_bf("fixed H1", "fixed H0") == pytest.approx(52.9906, abs=5e-5)
    assert result.log_bf("random H1", "random H0") == pytest.approx(3.7791, abs=5e-5)
    assert result.inclusion()["log_bf"].to_dict() == pytest.approx(
        {"effect": 3.7791, "heterogeneity": 56.738}, abs=5e-4
    )
    assert list(result.prior_probabilities.values()) == pytest.approx([0.25] * 4)


def on_a_grid(effects, errors, mu, tau, prior, spread):
    """The log evidence of the random model, and the weights of an even grid of mu and log tau."""
    logs = prior.logpdf(mu)[:, None] + spread.logpdf(tau) + np.log(tau)
    for y, se in zip(effects, errors, strict=True):
        logs = (
            logs
            - ((y - mu[:, None]) ** 2 / (se**2 + tau**2) + np.log(2 * np.pi * (se**2 + tau**2))) / 2
        )
    return special.logsumexp(logs) + np.log(
        (mu[1] - mu[0]) * np.log(tau[1] / tau[0])
    ), special.softmax(logs)


@pytest.mark.parametrize(
    ("stated", "spread"),
    [
        (bf.Prior("InverseGamma", alpha=2, beta=0.3), stats.invgamma(2, scale=0.3)),
        (bf.Prior("Gamma", alpha=1.5, beta=4), stats.gamma(1.5, scale=0.25)),
        (bf.Prior("Exponential", lam=3), stats.expon(scale=1 / 3)),
        (bf.Prior("HalfNormal", sigma=0.5), stats.halfnorm(scale=0.5)),
        (bf.Prior("HalfCauchy", beta=0.3), stats.halfcauchy(scale=0.3)),
        (bf.Prior("HalfStudentT", nu=1, sigma=0.3), stats.halfcauchy(scale=0.3)),
        (bf.Prior("LogNormal", mu=-2, sigma=1.5), stats.lognorm(1.5, scale=np.exp(-2))),
        (bf.Prior("Uniform", lower=0, upper=np.exp(-1)), stats.uniform(0, np.exp(-1))),
    ],
)
def test_evidence_and_intervals_against_a_grid(stated, spread):
    mu, tau = np.arange(0.002, 3, 0.004), np.exp(np.arange(-14.99, 6, 0.02))
    prior = bf.Prior("Normal", mu=0.1, sigma=0.4)
    result = bf.meta_analysis(*FEW, prior=prior, heterogeneity_prior=stated, direction="positive")
    evidence, weights = on_a_grid(*FEW, mu, tau, stats.truncnorm(-0.25, np.inf, 0.1, 0.4), spread)
    assert result.table().loc["random H1", "log_evidence"] == pytest.approx(evidence, abs=1e-4)
    effects, studies = result.effects("random H1"), result.studies("random H1")
    shares = [0.5, 0.025, 0.975]
    for label, grid, own in (("mu", mu, weights.sum(axis=1)), ("tau", tau, weights.sum(axis=0))):
        found = effects.loc[label, ["median", "lower", "upper"]].to_numpy(float)
        assert np.interp(found, grid, own.cumsum() - own / 2) == pytest.approx(shares, abs=2e-4)
    kept = FEW[1][1] ** 2 / (FEW[1][1] ** 2 + tau**2)
    for row, means, sds in (
        (effects.loc["new_study"], mu[:, None], tau),
        (studies.loc["study 2"], kept * mu[:, None] + (1 - kept) * FEW[0][1], tau * kept**0.5),
    ):
        below = [
            np.sum(weights * special.ndtr((row[x] - means) / sds))
            for x in ("median", "lower", "upper")
        ]
        assert below == pytest.approx(shares, abs=6e-4)
    draws = result.posterior("random H1")["posterior"]
    assert float((draws["new_study"] < effects.loc["new_study", "upper"]).mean()) == pytest.approx(
        0.975, abs=0.01
    )


def test_the_pymc_models_agree():
    result = bf.meta_analysis(FEW[0][:2], FEW[1][:2], direction="negative")
    found = bf.compare(dict(result.hypotheses), **QUIET).table()
    gaps = found["log_evidence"] - result.table()["log_evidence"]
    assert np.all(abs(gaps) < 4 * found["log_evidence_mcse"] + 1e-6)


def test_a_thousand_studies_beyond_the_range_of_floats():
    rng = np.random.default_rng(0)
    errors = rng.uniform(0.02, 0.3, 1_000)
    effects = rng.normal(0.5, np.hypot(errors, 0.2))
    result, priors = (
        bf.meta_analysis(effects, errors),
        (stats.cauchy(0, 0.5**0.5), stats.invgamma(1, scale=0.15)),
    )
    evidence, _ = on_a_grid(
        effects, errors, np.linspace(0.4, 0.6, 61), np.geomspace(0.14, 0.28, 61), *priors
    )
    assert result.table().loc["random H1", "log_evidence"] == pytest.approx(evidence, abs=1e-6)
    assert result.bf("fixed H1", "fixed H0") == np.inf


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_units_change_nothing(unit):
    priors = (
        bf.Prior("Cauchy", alpha=0, beta=unit * 0.5**0.5),
        bf.Prior("InverseGamma", alpha=1, beta=0.15 * unit),
    )
    scaled = bf.meta_analysis(
        unit * FEW[0], unit * FEW[1], prior=priors[0], heterogeneity_prior=priors[1]
    )
    assert scaled.probabilities == pytest.approx(
        dict(bf.meta_analysis(*FEW).probabilities), rel=1e-7
    )


def test_a_table_as_users_have_it(tmp_path):
    data = pd.DataFrame(
        {
            "trial": ["Hart $1", None, "Rao", "Rao "],
            "g": ["0.42", "NA", "0.05", "0.38"],
            "s e": [0.15, 1, 0.12, 0.2],
        }
    )
    result = bf.meta_analysis("g | se(`s e`) ~ 1", data, labels="trial")
    assert result.probabilities == pytest.approx(dict(bf.meta_analysis(*FEW).probabilities))
    assert list(result.studies().index) == ["Hart $1", "Rao (1)", "Rao (2)"]
    assert result.sequential().plot().get_xlabel() == "Studies"
    curve = result.sequential().log_bf("random H1", "random H0")
    assert float(curve.sel(n=2)) == pytest.approx(
        bf.meta_analysis("g", "s e", data=data[:3]).log_bf("random H1", "random H0")
    )
    whole = bf.load(result.save(tmp_path / "whole.nc", include_data=True))
    pd.testing.assert_frame_equal(whole.studies(), result.studies())
    assert b"Hart" not in result.save(tmp_path / "public.nc").read_bytes()
    with pytest.raises(bf.InputError, match="include_data"):
        bf.load(tmp_path / "public.nc").studies()


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (([1], [1]), {}, "two or more"),
        (([1, 2], [1, 0]), {}, "must be positive"),
        (([1, 2], [1, 1, 1]), {}, "one number for each"),
        (([1, np.inf], [1, 1]), {}, "infinite"),
        (([1, 2],), {}, "standard_errors"),
        (FEW, {"labels": ["a", "b", "RE Model"]}, "sum up"),
        (FEW, {"labels": ["a"]}, "one for each"),
        (FEW, {"direction": "up"}, "direction"),
        (FEW, {"heterogeneity_prior": bf.Prior("Normal", sigma=1)}, "HalfNormal"),
    ],
)
def test_bad_input(arguments, options, cause):
    with pytest.raises(bf.InputError, match=cause):
        bf.meta_analysis(*arguments, **options)
