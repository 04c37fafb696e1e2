"""A hypothesis that the data refute gets an infinite factor, and one that they barely allow does not."""

from functools import partial

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, special, stats

import bfmodels as bf

QUIET = {"random_seed": 0, "progressbar": False}
GAMMA = bf.Prior("Gamma", alpha=2, beta=1)
UNIFORM = bf.declare("Uniform", observed=[0.2, 3.0], lower=0, upper=GAMMA)
PARETO = bf.declare("Pareto", observed=[4.0, 7.0, 5.0], m=GAMMA, alpha=GAMMA)
COUNTS = bf.declare(
    "Binomial",
    observed=[4, 7],
    n=bf.Prior("DiscreteUniform", lower=1, upper=12),
    p=bf.Prior("Beta", alpha=1, beta=1),
)


@pytest.mark.parametrize(
    ("whole", "claim"),
    [
        (UNIFORM, "upper < 2"),
        (UNIFORM, "upper < 3"),
        (PARETO, "m > 5"),
        (PARETO, "m = 5"),
        (COUNTS, "n < 6"),
    ],
)
def test_a_refuted_hypothesis_has_no_evidence(whole, claim):
    result = bf.compare({"H0": whole.where(claim), "H1": whole}, **QUIET)
    assert result.bf10 == np.inf
    assert "impossible under H0" in result.report()


@pytest.mark.parametrize("edge", [3.0001, 3.0000001])
def test_a_sliver_keeps_its_evidence(edge):
    prior = stats.gamma(2)
    mass = integrate.quad(lambda x: prior.pdf(x) / x**2, 3, edge)[0] / prior.cdf(edge)
    found = bf.evidence(UNIFORM.where(f"upper < {edge}"), **QUIET)
    assert found.log_evidence == pytest.approx(np.log(mass), abs=4 * found.mcse + 1e-5)


def test_a_sliver_of_two_parameters_keeps_its_evidence():
    prior, data = stats.gamma(2), np.array([4.0, 7.0, 5.0])

    def density(alpha, m):
        return prior.pdf(m) * prior.pdf(alpha) * stats.pareto.pdf(data, alpha, scale=m).prod()

    mass = 1e-4 * integrate.quad(density, 0, 60, args=(3.99995,))[0] / prior.sf(3.9999)
    found = bf.evidence(PARETO.where("m > 3.9999"), **QUIET)
    assert found.log_evidence == pytest.approx(np.log(mass), abs=4 * found.mcse + 1e-4)


def test_underflow_refutes_nothing():
    with pm.Model() as model:
        pm.Bernoulli("y", 0.5 + pm.math.erf(pm.Normal("a", 0, 30)) / 2, observed=[0, 1, 1])
    with pytest.raises(bf.EstimationError, match="cannot be told from zero"):
        bf.evidence(bf.Hypothesis(model).where("a > 10"), **QUIET)


@pytest.mark.parametrize("law", [pm.Bernoulli, partial(pm.Binomial, n=1)])
def test_data_against_vast_fixed_odds_are_not_ruled_out(law):
    x, y = np.array([50.0, -1, 2, -800]), np.array([0, 1, 1, 1])
    with pm.Model() as model:
        law("y", logit_p=pm.Normal("b") * x, observed=y)
    found = bf.evidence(bf.Hypothesis(model).where("b = 1"), **QUIET)
    assert found.log_evidence == pytest.approx(special.log_expit((2 * y - 1) * x).sum())


@pytest.mark.parametrize("is_free", [False, True])
@pytest.mark.parametrize(
    "likelihood",
    [
        lambda x: pm.Bernoulli("y", pm.math.invprobit(x + 45), observed=[0]),
        lambda x: pm.OrderedLogistic("y", x - 45, np.array([0.0, 1.0]), observed=[2]),
        lambda x: pm.OrderedProbit("y", x - 45, np.array([0.0, 1.0]), observed=[2]),
    ],
)
def test_a_probability_that_only_rounds_to_zero_rules_nothing_out(likelihood, is_free):
    with pm.Model() as model:
        likelihood(pm.Normal("x", 0, 0.01) if is_free else pm.Data("x", 0.0))
    with pytest.raises(bf.BayesFactorError, match="rounds to zero"):
        bf.evidence(model, random_seed=0)


@pytest.mark.parametrize("outcome", [0, 1])
def test_both_tails_of_a_probit_keep_their_digits(outcome):
    with pm.Model() as model:
        eta = (pm.Normal("x", 0, 0.3) + 12) * (1 - 2 * outcome)
        pm.Bernoulli("y", pm.math.invprobit(eta), observed=[outcome])
    truth = stats.norm.logcdf(-12 / np.hypot(1, 0.3))
    assert bf.evidence(model, random_seed=0).log_evidence == pytest.approx(truth, abs=1e-5)


@pytest.mark.parametrize("category", [1, 2])
@pytest.mark.parametrize(("law", "sd"), [(pm.OrderedLogistic, 2), (pm.OrderedProbit, 0.25)])
def test_a_posterior_that_rounding_cuts_short_is_refused(law, sd, category):
    with pm.Model() as model:
        law("y", pm.Normal("x", -42, sd), np.array([0.0, 1.0]), observed=[category])
    with pytest.raises(bf.EstimationError, match="loses its digits"):
        bf.evidence(model, random_seed=0)
