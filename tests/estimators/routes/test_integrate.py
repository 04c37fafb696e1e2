"""Hard shapes of posterior, through the call for plain draws and through models."""

import math
import time

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bfmodels as bf
from benchmarks import more_problems
from benchmarks.reference_problems import eight_schools
from bfmodels.estimators.proposals.selection import Draws, choose_flow
from tests.support.helpers import QUIET, assert_evidence, sample, trace_of


def funnel(size, rng):
    """Neal's funnel, normalised: its draws, log density and gradient."""
    log_scale = rng.normal(0, 1.5, (4000, 1))
    draws = np.hstack([log_scale, np.exp(log_scale) * rng.normal(size=(4000, size))])

    def log_density(x):
        return stats.norm.logpdf(x[:, 0], 0, 1.5) + stats.norm.logpdf(
            x[:, 1:], 0, np.exp(x[:, :1])
        ).sum(1)

    def gradient(x):
        pull = -x[:, 1:] * np.exp(-2 * x[:, :1])
        return np.column_stack([-x[:, 0] / 2.25 - size - np.sum(pull * x[:, 1:], axis=1), pull])

    return draws, log_density, gradient


def factor_model(size, rng):
    """A normal with three strong directions."""
    loadings = rng.normal(size=(size, 3))
    draws = rng.normal(size=(4000, 3)) @ loadings.T + rng.normal(size=(4000, size))
    core = np.eye(3) + loadings.T @ loadings

    def gradient(x):
        return -x + x @ loadings @ np.linalg.solve(core, loadings.T)

    def log_density(x):
        return (
            np.sum(x * gradient(x), axis=1) - size * np.log(2 * np.pi) - np.linalg.slogdet(core)[1]
        ) / 2

    return draws, log_density, gradient


def skewed(size, rng):
    shape = rng.uniform(1, 4, size)
    return (
        np.log(rng.gamma(shape, size=(4000, size))),
        lambda x: np.sum(shape * x - np.exp(x) - special.gammaln(shape), axis=1),
        lambda x: shape - np.exp(x),
    )


def heavy(size, rng):
    return (
        rng.standard_cauchy((4000, size)),
        lambda x: stats.cauchy.logpdf(x).sum(1),
        lambda x: -2 * x / (1 + x**2),
    )


@pytest.mark.parametrize("with_gradient", [True, False])
@pytest.mark.parametrize(
    ("shape", "size"), [(funnel, 30), (factor_model, 200), (skewed, 40), (heavy, 5)]
)
def test_normalised_densities_integrate_to_one(shape, size, with_gradient):
    draws, log_density, gradient = shape(size, np.random.default_rng(size))
    found = bf.evidence_from_draws(
        draws,
        log_density,
        gradient=gradient if with_gradient else None,
        vectorized=True,
        random_seed=0,
    )
    assert_evidence(found, 0, within=0.01 if with_gradient else 0.03)


@pytest.mark.parametrize("shape", [funnel, skewed, heavy, factor_model])
def test_flows_invert_and_carry_the_score(shape):
    rng = np.random.default_rng(1)
    points, log_density, gradient = shape(6, rng)
    draws = Draws(points, log_density(points), gradient(points))
    flow, _ = choose_flow(draws[:2000], draws[2000:], (1, 3, 3) if shape is funnel else (3, 3))
    normal = rng.normal(size=(points.shape[1], 50))
    placed, log_proposal = flow.from_normal(normal)
    cloud = flow.to_normal(placed, gradient(placed))
    np.testing.assert_allclose(cloud.x, normal, atol=1e-8)
    np.testing.assert_allclose(flow.log_density(placed), log_proposal, atol=1e-8)

    def pulled_back(z):
        x, log_q = flow.from_normal(z)
        return log_density(x) - log_q + stats.norm.logpdf(z).sum(axis=0)

    step = 0.1 * np.eye(len(normal))[:, :1]
    slope = (pulled_back(normal + step) - pulled_back(normal - step)) / 0.2
    assert np.median(np.abs(slope - cloud.score[0])) < 0.05


def test_one_point_at_a_time_with_bounds_and_emcee_layout():
    rng = np.random.default_rng(0)
    draws = np.stack(
        [
            rng.beta(3, 2, (500, 8)),
            1 + rng.gamma(2, size=(500, 8)),
            -rng.exponential(size=(500, 8)),
        ],
        -1,
    )

    def log_density(x):
        return 2 * np.log(x[0]) + np.log1p(-x[0]) + np.log(x[1] - 1) - x[1] + x[2]

    found = bf.evidence_from_draws(
        draws, log_density, lower=[0, 1, None], upper=[1, None, 0], random_seed=0
    )
    assert_evidence(found, -np.log(12) - 1, within=0.002)


@pytest.mark.parametrize("method", ["bridge", "importance", "reciprocal"])
def test_an_undeclared_edge(method):
    draws = np.abs(np.random.default_rng(0).normal(size=(4000, 2)))
    found = bf.evidence_from_draws(
        draws,
        lambda x: np.where((x > 0).all(1), -np.sum(x**2, 1) / 2, -np.inf),
        vectorized=True,
        method=method,
        random_seed=0,
    )
    assert_evidence(found, np.log(np.pi / 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lower": 0}, "out of bounds in column 0"),
        ({"upper": [1, 2, 3]}, "one for each"),
        ({"log_density": lambda x: x}, "must give shape"),
        ({"log_density": 3.0}, "must be a function"),
        ({"draws": np.ones((400, 2))}, "constant"),
        ({"method": "exact"}, "method"),
    ],
)
def test_bad_plain_input_is_named(options, message):
    given = {
        "draws": np.random.default_rng(0).normal(size=(400, 2)),
        "log_density": lambda x: -x @ x / 2,
    }
    with pytest.raises(bf.InputError, match=message):
        bf.evidence_from_draws(**given | options)


def test_more_work_is_done_only_for_a_missed_target_and_advice_is_given():
    draws, log_density, _ = skewed(10, np.random.default_rng(0))
    loose, tight, hopeless = (
        bf.evidence_from_draws(
            draws, log_density, vectorized=True, target_mcse=target, random_seed=0
        )
        for target in (0.05, 2e-4, 1e-7)
    )
    assert loose.mcse > 2e-4 >= tight.mcse > hopeless.mcse
    assert tight.diagnostics["proposal_points"] > loose.diagnostics["proposal_points"]
    assert "advice" not in tight.diagnostics
    assert "above target_mcse" in repr(hopeless)
    assert_evidence(hopeless, 0)


def test_max_time_limits_the_evaluations(monkeypatch):
    calls = [0]
    monkeypatch.setattr(time, "monotonic", lambda: calls[0] * 0.01)

    def costly(x):
        calls[0] += 1
        return -(x @ x) / 2 - math.log(2 * math.pi)

    draws = np.random.default_rng(0).normal(size=(4000, 2))
    assert_evidence(bf.evidence_from_draws(draws, costly, max_time=40, random_seed=0), 0)
    assert calls[0] <= 4000
    with pytest.raises(bf.EstimationError, match="max_time=2 is too short"):
        bf.evidence_from_draws(draws, costly, max_time=2)


def separated(weights, means):
    with pm.Model() as model:
        pm.NormalMixture("x", weights, means, 0.1)
        pm.Normal("other", shape=3)
    return model


@pytest.mark.parametrize("chains", [[5, 5, 5, 5], [5, 5, 5, -3], [-3, 5, 11, 5], [11, 11, 11, 11]])
def test_modes_count_in_full_however_the_chains_fell(chains):
    rng = np.random.default_rng(0)
    trace = trace_of(x=rng.normal(np.repeat(chains, 1000), 0.1), other=rng.normal(size=(4000, 3)))
    found = bf.evidence(separated([0.45, 0.45, 0.1], [-3, 5, 11]), trace, method="bridge", **QUIET)
    assert_evidence(found, 0, within=0.003)
    assert found.diagnostics["modes"] == 3
    assert found.diagnostics["missed_modes"] == 3 - len(set(chains))


def test_a_mirror_mode_is_found_from_plain_draws():
    draws = np.random.default_rng(0).normal([4, -6], 0.2, (4000, 2))
    mode = stats.multivariate_normal([4, -6], 0.04)
    found = bf.evidence_from_draws(
        draws,
        lambda x: np.logaddexp(mode.logpdf(x), mode.logpdf(-x)),
        vectorized=True,
        random_seed=0,
    )
    assert_evidence(found, np.log(2))


@pytest.mark.parametrize("method", ["auto", "importance"])
def test_modes_without_a_trace(method, no_mcmc):
    model, truth, _ = more_problems.two_modes()
    assert_evidence(bf.evidence(model, method=method, **QUIET), truth, within=1e-3)


def centred_schools():
    _, truth, data = eight_schools()
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
        pm.Normal("y", theta, data["se"], observed=data["y"])
    return model, truth


def test_the_neck_that_a_divergent_trace_missed_is_counted():
    model, truth = centred_schools()
    trace = sample(model)
    assert float(trace.posterior["tau"].min()) > 0.2  # 4% of the mass lies below
    found = bf.evidence(model, trace, **QUIET)

    assert_evidence(found, truth, within=0.03)


@pytest.mark.parametrize("seed", range(2))
def test_a_funnel_without_a_trace(seed):
    model, truth = centred_schools()
    assert_evidence(bf.evidence(model, random_seed=seed, progressbar=False), truth, within=0.03)


def test_our_own_troubled_fit_is_retried(monkeypatch):
    model, truth, _ = more_problems.meta_analysis(5)
    settings, real = [], pm.sample

    def diverging_at_first(**options):
        settings.append(options.get("target_accept"))
        trace = real(**options)
        trace.sample_stats["diverging"][:] = len(settings) == 1
        return trace

    monkeypatch.setattr("pymc.sample", diverging_at_first)
    assert_evidence(bf.evidence(model, method="bridge", **QUIET), truth)
    assert settings == [None, 0.95]
