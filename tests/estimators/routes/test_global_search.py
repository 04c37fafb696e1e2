"""Many modes, against closed forms and integrals in which the linear parameters are collapsed."""

import pickle

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import special, stats

import bfmodels as bf
from tests.support import hard_problems, labelled, planets
from tests.support.helpers import QUIET, assert_evidence


def test_an_unknown_frequency_needs_no_chains(no_mcmc):
    problem = hard_problems.sinusoids(seed=3)
    found = pickle.loads(pickle.dumps(bf.evidence(problem.hypothesis(), **QUIET)))
    assert found.method == "global"
    assert_evidence(found, problem.log_evidence(), within=0.01)


@pytest.mark.parametrize("offset", [0.0, 0.05])
def test_a_spike_and_its_pedestal_both_count(offset, no_mcmc):
    with pm.Model() as model:
        x = pm.Uniform("x", -1, 1, shape=5)
        broad, narrow = (
            pm.logp(pm.Normal.dist(*each), x).sum() for each in ((0, 0.15), (offset, 0.01))
        )
        pm.Potential("like", pm.math.logaddexp(broad, narrow + np.log(3)))
    found = bf.evidence(bf.Hypothesis(model, potentials={"like": "likelihood"}), **QUIET)
    assert_evidence(found, np.log(4 / 2**5), within=0.01)
    in_spike = np.all(abs(found.idata.posterior["x"].values - offset) < 0.045, axis=-1)
    assert in_spike.mean() == pytest.approx(0.75, abs=0.02)


def test_a_trace_that_stayed_in_one_of_many_modes():
    with pm.Model() as model:
        pm.Normal("y", pm.math.cos(40 * pm.Normal("x")), 0.1, observed=0.3)
    grid = np.linspace(-8, 8, 400_001)
    terms = stats.norm.pdf(grid) * stats.norm.pdf(0.3, np.cos(40 * grid), 0.1)
    draws = np.random.default_rng(0).normal(np.arccos(0.3) / 40, 0.0026, (4, 500))
    trace = xr.DataTree.from_dict({"posterior": xr.Dataset({"x": (("chain", "draw"), draws)})})
    found = bf.evidence(model, trace, **QUIET)
    assert_evidence(found, np.log(np.trapezoid(terms, grid)), within=0.01)
    assert float(found.idata.posterior["x"].std()) == pytest.approx(1, abs=0.05)


def scattered_modes(seed):
    """Up to 12 tilted normals of unlike widths and masses, and the log of their total."""
    rng = np.random.default_rng(seed)
    dim, count = rng.integers(1, 6), rng.integers(1, 13)
    means, logs = rng.uniform(0.25, 0.75, (count, dim)), rng.normal(0, 1, count)
    turns = np.linalg.qr(rng.normal(size=(count, dim, dim)))[0]
    widths = np.exp(rng.uniform(np.log(0.012), np.log(0.045), (count, dim)))
    heights = logs - np.log(widths * np.sqrt(2 * np.pi)).sum(axis=1)

    def log_likelihood(points):
        scores = (points - means[:, None]) @ turns / widths[:, None]
        return np.logaddexp.reduce(heights[:, None] - np.sum(scores**2, axis=2) / 2)

    return log_likelihood, dim, special.logsumexp(logs)


def standard_errors(seed):
    log_likelihood, dim, truth = scattered_modes(seed)
    found = bf.evidence_from_likelihood(
        log_likelihood, np.asarray, int(dim), vectorized=True, random_seed=seed, progressbar=False
    )
    assert found.mcse < 0.03
    return (found.log_evidence - truth) / found.mcse


@pytest.mark.parametrize(
    "seed", [0, 183, 216]
)  # the later ones have a narrow mode that populations lose
def test_scattered_modes(seed):
    assert abs(standard_errors(seed)) < 4


@pytest.mark.slow
@pytest.mark.parametrize("start", [100, 200])
def test_the_stated_errors_hold(start):
    errors = np.abs([standard_errors(seed) for seed in range(start, start + 100)])
    print(f"within 2: {np.mean(errors < 2):.0%}, worst: {errors.max():.1f}")
    assert np.mean(errors < 2) >= 0.9
    assert errors.max() < 5


@pytest.mark.slow
@pytest.mark.parametrize("name", hard_problems.PROBLEMS)
def test_the_hard_problems(name):
    problem = hard_problems.PROBLEMS[name]()
    truth = -76.3019 if name == "two_sinusoids" else problem.log_evidence()
    assert_evidence(bf.evidence(problem.hypothesis(), **QUIET), truth, within=0.04)


@pytest.mark.slow
def test_the_far_end_of_a_ridge_is_within_the_error():
    problem = hard_problems.rosenbrock()
    arguments, truth = (problem.log_likelihood, problem.transform, 10), problem.log_evidence()
    runs = [
        bf.evidence_from_likelihood(*arguments, vectorized=True, random_seed=n, progressbar=False)
        for n in range(4)
    ]
    assert np.mean([((x.log_evidence - truth) / x.mcse) ** 2 for x in runs]) < 3


def test_plain_draws_that_missed_a_spike_are_refused():
    def log_density(x):
        broad, narrow = (stats.norm.logpdf(x, 0, sd).sum(axis=1) for sd in (1, 0.02))
        return np.logaddexp(broad, narrow)

    draws = np.random.default_rng(0).normal(size=(4_000, 8))
    with pytest.raises(bf.EstimationError, match="evidence_from_likelihood"):
        bf.evidence_from_draws(draws, log_density, vectorized=True, random_seed=0)


def test_a_frequency_beside_many_random_effects(no_mcmc):
    rng = np.random.default_rng(1)
    t, groups = np.sort(rng.uniform(0, 60, 100)), np.arange(100) // 2
    y = 1.5 * np.sin(2 * np.pi * 0.37 * t) + rng.normal(0, 0.5, 50)[groups] + rng.normal(size=100)
    with pm.Model() as model:
        phase = 2 * np.pi * pm.Uniform("f", 0, 1) * t
        wave = pm.Normal("a") * pm.math.sin(phase) + pm.Normal("b") * pm.math.cos(phase)
        pm.Normal("y", wave + pm.Normal("u", 0, 0.5, shape=50)[groups], 1, observed=y)
    grid, noise = (np.arange(1_000) + 0.5) / 1_000, np.eye(100) + (groups[:, None] == groups) / 4
    logs, means = np.empty((2, len(grid)))
    for n, f in enumerate(grid):
        covariance = noise + np.cos(2 * np.pi * f * (t[:, None] - t))
        solved = np.linalg.solve(covariance, y)
        logs[n] = -(y @ solved + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
        means[n] = np.sin(2 * np.pi * f * t) @ solved
    found = pickle.loads(pickle.dumps(bf.evidence(model, **QUIET)))
    assert found.method == "global"
    assert_evidence(found, special.logsumexp(logs) - np.log(len(grid)), within=0.01)
    assert float(found.idata.posterior["a"].mean()) == pytest.approx(
        special.softmax(logs) @ means, abs=0.03
    )


def test_too_many_parameters_to_search_are_refused():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1, shape=41), observed=np.arange(41) % 4)
    with pytest.raises(bf.EstimationError, match="up to 40 parameters"):
        bf.evidence(model, method="global", **QUIET)


def test_a_smooth_black_box_takes_few_evaluations():
    problem = hard_problems.log_gamma(6)
    found = bf.evidence_from_likelihood(
        problem.log_likelihood, problem.transform, 6, vectorized=True, **QUIET
    )
    assert_evidence(found, problem.log_evidence(), within=0.03)
    assert found.diagnostics["evaluations"] < 90_000  # 130,000 without emulators


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data_set", "narrow", "truth"),
    [
        (1, False, -445.950),
        (3, False, -376.136),
        (5, False, -378.936),
        (1, True, -441.597),
        (3, True, -372.665),
        (5, True, -375.133),
    ],
)
def test_one_planet(data_set, narrow, truth):
    found = bf.evidence(planets.model(data_set, 1, narrow), **QUIET)
    print(f"{found.log_evidence - truth:+.4f} ± {found.mcse:.4f} by {found.method}")
    assert found.log_evidence == pytest.approx(truth, abs=0.03)


def test_an_ordinary_mixture_needs_no_search():
    """Far from the data its means zigzag, as a narrow component passes from datum to datum."""
    found = bf.evidence(labelled.mixture(labels=True), **QUIET)
    assert found.method != "global"
    assert found.log_evidence == pytest.approx(-2404.896, abs=0.01)
