"""Hierarchies that are not Gaussian, against their marginal forms and against bridge sampling."""

import pickle

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import bfmodels as bf
from bfmodels.estimators.latent.group_quadrature import GroupedModel, GroupQuadrature
from bfmodels.estimators.target import Target
from tests.support.helpers import QUIET, assert_evidence, assert_log_bf


def proportions(rng, groups, latent):
    trials = rng.choice([2, 5, 30])
    y = rng.binomial(trials, rng.beta(*rng.choice([1, 5, 300]) * np.array([0.8, 2]), groups))
    mean, size = pm.Beta("mean", 1, 1), pm.Gamma("size", 2, 0.2)
    shapes = {"alpha": mean * size, "beta": (1 - mean) * size}
    if latent:
        pm.Binomial("y", trials, pm.Beta("p", **shapes, shape=groups), observed=y)
    else:
        pm.BetaBinomial("y", n=trials, **shapes, observed=y)


def rates(rng, groups, latent):
    shape = rng.choice([0.7, 3, 500])
    y = rng.poisson(rng.choice([0.5, 8]) * rng.gamma(shape, 1 / shape, groups))
    mean, size = pm.LogNormal("mean", 1, 1), pm.LogNormal("size", 1, 1.5)
    if latent:
        pm.Poisson("y", mean * pm.Gamma("frailty", size, size, shape=groups), observed=y)
    else:
        pm.NegativeBinomial("y", mean, size, observed=y)


def scale_mixture(rng, groups, latent):
    y, nu = 40 * rng.standard_t(rng.choice([2, 50]), groups), pm.Gamma("nu", 2, 0.1)
    scale = pm.HalfNormal("scale", 100)
    if latent:
        pm.Normal("y", 0, scale / pt.sqrt(pm.Gamma("w", nu / 2, nu / 2, shape=groups)), observed=y)
    else:
        pm.StudentT("y", nu, sigma=scale, observed=y)


def shares(rng, groups, latent):
    y, a = rng.multinomial(15, rng.dirichlet([2, 3, 1], groups)), pm.Gamma("a", 2, 1, shape=3)
    if latent:
        pm.Multinomial("y", 15, pm.Dirichlet("p", a, shape=(groups, 3)), observed=y)
    else:
        pm.DirichletMultinomial("y", 15, a, observed=y)


def both_forms(kind, seed, groups=60):
    for latent in (True, False):
        with pm.Model() as model:
            kind(np.random.default_rng(seed), groups, latent)
        yield model


@pytest.mark.parametrize("kind", [proportions, rates, scale_mixture, shares])
def test_a_hierarchy_agrees_with_its_marginal_form(kind, no_mcmc):
    found, marginal = (bf.evidence(model, **QUIET) for model in both_forms(kind, 0))
    assert found.diagnostics["reductions"] == ["independent groups"]
    assert_evidence(found, marginal.log_evidence, within=0.01, slack=4 * marginal.mcse)


@pytest.mark.slow
def test_the_stated_errors_hold():
    errors, by_groups = [], 0
    for seed in range(90):
        kind, groups = (proportions, rates, scale_mixture)[seed % 3], (45, 150)[seed % 2]
        found, exact = (
            bf.evidence(x, random_seed=seed, progressbar=False)
            for x in both_forms(kind, seed, groups)
        )
        errors.append((found.log_evidence - exact.log_evidence) / np.hypot(found.mcse, exact.mcse))
        by_groups += found.diagnostics.get("reductions") == ["independent groups"]
    within = np.mean(np.abs(errors) < 2)
    print(f"{by_groups} by groups; {within:.1%} within 2 mcse; worst {np.abs(errors).max():.2f}")
    assert within >= 0.9
    assert np.abs(errors).max() < 5
    assert by_groups >= 80


def test_regions_points_and_draws(no_mcmc):
    rng = np.random.default_rng(0)
    y = rng.binomial(10, rng.beta(4, 6, 50))
    with pm.Model() as model:
        mean = pm.Beta("mean", 1, 1)
        pm.Binomial("y", 10, pm.Beta("p", 10 * mean, 10 * (1 - mean), shape=50), observed=y)
    full, grid = bf.Hypothesis(model), np.arange(0.0005, 1, 0.001)[:, None]
    logs = stats.betabinom.logpmf(y, 10, 10 * grid, 10 * (1 - grid)).sum(axis=1)
    cuts = {"low": full.where("mean < 0.4"), "at": full.where("mean = 0.3505")}
    result = pickle.loads(pickle.dumps(bf.compare({"full": full, **cuts}, **QUIET)))
    weights = special.softmax(logs)
    assert_log_bf(result, "low", "full", np.log(weights[:400].sum() / 0.4), slack=1e-4)
    assert_log_bf(result, "at", "full", np.log(1000 * weights[350]), slack=1e-4)
    drawn = result.posterior("full").posterior["p"].mean(("chain", "draw"))
    assert drawn.values == pytest.approx((y + 10 * (weights @ grid)) / 20, abs=0.012)


def means_and_spreads(rng):
    group = np.repeat(range(30), 15)
    y = rng.normal(rng.normal(500, 50, 30)[group], rng.lognormal(4, 0.3, 30)[group])
    means = pm.Normal("mu", pm.Normal("m", 500, 100), pm.HalfNormal("t", 100), shape=30)
    spreads = pm.math.exp(pm.Normal("l", 4, 1) + pm.HalfNormal("u") * pm.Normal("z", shape=30))
    pm.Normal("y", means[group], spreads[group], observed=y)


def robust_meta_analysis(rng):
    errors = rng.uniform(0.1, 0.6, 80)
    effects = pm.StudentT("theta", 4, mu=pm.Normal("m"), sigma=pm.HalfNormal("t", 0.5), shape=80)
    pm.Normal("y", effects, errors, observed=rng.normal(0.3 + 0.2 * rng.standard_t(3, 80), errors))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [means_and_spreads, robust_meta_analysis])
def test_groups_agree_with_bridge_sampling(kind):
    with pm.Model() as model:
        kind(np.random.default_rng(5))
    found, bridged = (bf.evidence(model, method=x, **QUIET) for x in ("auto", "bridge"))
    assert found.diagnostics["reductions"] == ["independent groups"]
    assert_evidence(found, bridged.log_evidence, within=0.01, slack=4 * bridged.mcse)


@pytest.mark.parametrize(
    "log_density",
    [lambda x: np.logaddexp(-(x**2) / 2, -((x - 60) ** 2) / 2), lambda x: -np.log1p(x**2)],
    ids=["a distant mode", "a long tail"],
)
def test_mass_beyond_the_lattice_is_noticed(log_density):
    def by_group(points):
        return np.vstack([log_density(points), 0 * points[0]])

    none, rng = np.empty(0, dtype=int), np.random.default_rng(0)
    target = Target(20, lambda x: log_density(x).sum(axis=1))
    model = GroupedModel(target, np.arange(20)[:, None], none, none, by_group)
    inner = GroupQuadrature.of(model, rng.normal(size=(32, 20)))
    with pytest.raises(bf.EstimationError, match="long tails or distant modes"):
        inner.require_whole_mass(np.empty((8, 0)), rng.normal(0, 50, (8, 20)), rng)
