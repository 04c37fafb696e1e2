import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import comb, logsumexp

import bfmodels as bf
from bfmodels.backend.density.log_density import Density

COUNTS = np.array([0, 3, 7, 2, 0, 11])
MEASURES = np.array([0.3, -1.2, 2.5, 0.9])


def skew_t(x):
    return pm.SkewStudentT.dist(2, 3, mu=0, sigma=x)


LIKELIHOODS = {
    "skew t": lambda x: pm.SkewStudentT("y", 2, 3, mu=0, sigma=x, observed=MEASURES),
    "mixed skew t": lambda x: pm.Mixture(
        "y", [0.5, 0.5], [skew_t(x), pm.Normal.dist(0, 1)], observed=MEASURES
    ),
    "negative binomial": lambda x: pm.NegativeBinomial("y", mu=3, alpha=x, observed=COUNTS),
    "zero-inflated": lambda x: pm.ZeroInflatedNegativeBinomial(
        "y", psi=0.7, mu=3, alpha=x, observed=COUNTS
    ),
    "beta-binomial": lambda x: pm.BetaBinomial("y", n=12, alpha=x, beta=2 * x, observed=COUNTS),
    "mixed beta-binomial": lambda x: pm.Mixture(
        "y", [0.5, 0.5], pm.BetaBinomial.dist(n=12, alpha=x * [1, 2], beta=x), observed=COUNTS
    ),
}


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_extreme_parameters_give_no_likelihood_above_one(name):
    with pm.Model() as model:
        LIKELIHOODS[name](pm.HalfCauchy("x", 1))
    density, grid = Density.of(model), np.linspace(-700, 700, 1401)[:, None]
    with np.errstate(all="ignore"):
        likelihood = density.target(grid) - density.term_values(grid)["x"]
    assert np.isfinite(likelihood[700])
    assert np.nanmax(likelihood) < 1e-6


@pytest.mark.parametrize("spelling", ["BetaBinomial", "DirichletMultinomial"])
def test_a_vague_concentration_with_no_overdispersion(spelling):
    y = np.random.default_rng(0).binomial(12, 1 / 3, 300)
    with pm.Model() as model:
        x = pm.LogNormal("x", 0, 10)
        if spelling == "BetaBinomial":
            pm.BetaBinomial("y", n=12, alpha=x, beta=2 * x, observed=y)
        else:
            pm.DirichletMultinomial("y", 12, x * np.array([1, 2]), observed=np.c_[y, 12 - y])
    logs, steps = np.linspace(-10, 90, 5001), np.arange(12)
    a = np.exp(logs)[:, None]

    def urn(k):  # Pólya's urn, draw by draw
        ways = np.log(a + steps[:k]).sum(1) + np.log(2 * a + steps[: 12 - k]).sum(1)
        return np.log(comb(12, k)) + ways - np.log(3 * a + steps).sum(1)

    truth = logsumexp(sum(map(urn, y)) + stats.norm.logpdf(logs, 0, 10)) + np.log(0.02)
    found = bf.evidence(model, random_seed=0, progressbar=False)
    assert found.log_evidence == pytest.approx(truth, abs=3 * found.mcse + 1e-6)


def test_a_beta_binomial_as_a_prior():
    with pm.Model() as model:
        pm.Normal("y", pm.BetaBinomial("k", n=4, alpha=2, beta=3), 1, observed=2.6)
    truth = np.log(stats.betabinom.pmf(range(5), 4, 2, 3) @ stats.norm.pdf(2.6, range(5)))
    assert bf.evidence(model).log_evidence == pytest.approx(truth, abs=1e-8)
