"""Do the stated errors hold? Many seeded runs over all problems with known evidence."""

from itertools import product

import numpy as np
import pytest
from scipy import signal, special, stats

import bfmodels as bf
from benchmarks.traces import PROBLEMS, as_stored, sampled
from tests.estimators.routes.test_integrate import centred_schools

RUNS = 13
TRUTH_PRECISION = 1e-5


def errors_of(found, truth):
    return np.array(
        [(each.log_evidence - truth, np.hypot(each.mcse, TRUTH_PRECISION)) for each in found]
    ).T


def log_gammas(rng):
    shape = np.array([0.7, 2, 9])
    draws = np.log(rng.gamma(shape, size=(2000, 3)))
    return draws, lambda x: x @ shape - np.exp(x).sum(axis=1), special.gammaln(shape).sum()


def heavy_tails(rng):
    student = stats.multivariate_t(shape=np.eye(4) + 1, df=5)
    return student.rvs(2000, random_state=rng), student.logpdf, 0


def slow_chain(rng):
    steps = rng.normal(0, np.sqrt(1 - 0.8**2), (2100, 5))
    normal = signal.lfilter([1], [1, -0.8], steps, axis=0)[100:]
    draws = stats.logistic.ppf(stats.norm.cdf(normal))
    return draws, lambda x: stats.logistic.logpdf(x).sum(axis=1), 0


def test_errors_hold_in_a_short_study():
    scores = []
    for seed, make in product(range(20), (log_gammas, heavy_tails, slow_chain)):
        draws, log_density, truth = make(np.random.default_rng(seed))
        found = bf.evidence_from_draws(draws, log_density, vectorized=True, random_seed=seed)
        scores.append(abs(found.log_evidence - truth) / found.mcse)
    assert np.mean(np.array(scores) <= 2) >= 0.9
    assert max(scores) <= 4
    assert np.median(scores) >= 0.25  # honest errors give 0.67, so these are not far too wide


@pytest.mark.slow
def test_bridge_errors_hold_on_given_traces():
    scores, ratios = [], []
    for name, make in PROBLEMS.items():
        model, truth, _ = make()
        traces = (as_stored(model, path) for path in sampled(name, RUNS))
        errors, stated = errors_of(
            (bf.evidence(model, x, method="bridge", random_seed=n) for n, x in enumerate(traces)),
            truth,
        )
        scores.extend(np.abs(errors) / stated)
        ratios.append(np.median(stated) / np.sqrt(np.mean(errors**2)))
        print(
            f"{name}: worst {max(scores[-RUNS:]):.1f} mcse, median mcse over RMSE {ratios[-1]:.2f}"
        )
    covered = np.mean(np.array(scores) <= 2)
    print(
        f"{len(scores)} runs: {covered:.1%} within 2 mcse, worst {max(scores):.1f}, ratio "
        f"{np.median(ratios):.2f}"
    )
    assert len(scores) >= 200
    assert covered >= 0.9
    assert max(scores) <= 5
    assert np.median(ratios) <= 2


SMALL = [
    "regression_10",
    "eight_schools",
    "turtles",
    "meta_analysis",
    "two_modes",
    "survival",
    "word_counts",
]


@pytest.mark.slow
@pytest.mark.parametrize(
    "make", [*(PROBLEMS[name] for name in SMALL), centred_schools], ids=[*SMALL, "centred"]
)
def test_errors_hold_without_a_trace(make):
    model, truth, *_ = make()
    errors, stated = errors_of(
        (bf.evidence(model, random_seed=n, progressbar=False) for n in range(10)), truth
    )
    assert np.max(np.abs(errors) / stated) <= 5
    assert np.mean(np.abs(errors) <= 2 * stated) >= 0.7
