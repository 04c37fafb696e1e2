"""Kruschke's coin factories (Doing Bayesian Data Analysis, chapter 10) and other known values."""

import numpy as np
import pytest
from scipy import special

import bfmodels as bf
from benchmarks.reference_problems import turtles
from tests.support.helpers import (
    QUIET,
    assert_evidence,
    assert_log_bf,
    factory,
    noise_models,
    trace_of,
)

# heads, flips, (mode, concentration) of each factory, BF12, P(model 1)
CASES = {
    "two factories": (6, 9, (0.25, 12), (0.75, 12), 0.2135266, 0.175955),
    "vague": (7, 10, (0.25, 6), (0.75, 6), 1 / 3, 0.25),
    "sharp": (7, 10, (0.25, 202), (0.75, 202), 0.01621596, 0.015957),
    "fair or anything": (15, 20, (0.5, 1000), (0.5, 2), 0.3229023, 0.244086),
    "near-fair data": (11, 20, (0.5, 1000), (0.5, 2), 3.337148, 0.769434),
    "needs pseudo-priors": (17, 30, (0.1, 20), (0.9, 20), 0.08818378, 0.081038),
    "loser never visited": (170, 300, (0.1, 52), (0.9, 52), 1.013021e-4, 0.000101),
}


def beta_posterior(heads, total, mode, concentration):
    a, b = mode * (concentration - 2) + 1, (1 - mode) * (concentration - 2) + 1
    after = a + heads, b + total - heads
    return after, special.betaln(*after) - special.betaln(a, b)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_published_bayes_factors(case):
    heads, total, first, second, factor, probability = case
    result = bf.compare({"1": factory(heads, total, *first), "2": factory(heads, total, *second)})
    assert result.bf("1", "2") == pytest.approx(factor, rel=1e-6)
    assert result.probabilities["1"] == pytest.approx(probability, abs=1e-6)
    assert result.mcse("1", "2") == 0


@pytest.mark.parametrize("method", ["exact", "quadrature", "bridge", "importance", "reciprocal"])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_every_method_finds_each_factory(case, method, no_mcmc):
    heads, total, *factories = case[:4]
    for seed, shape in enumerate(factories):
        posterior, truth = beta_posterior(heads, total, *shape)
        trace = trace_of(p=np.random.default_rng(seed).beta(*posterior, 4000))
        found = bf.evidence(factory(heads, total, *shape), trace, method=method, **QUIET)
        assert found.method == method
        assert_evidence(
            found, truth, slack=1e-10, within={"exact": 0, "quadrature": 1e-7}.get(method, 0.01)
        )


@pytest.mark.parametrize("method", ["bridge", "reciprocal", "importance"])
def test_estimators_without_a_trace(method):
    found = bf.evidence(factory(6, 9, 0.25, 12), method=method, **QUIET)
    assert_evidence(found, np.log(4.993439e-4))
    if method != "importance":
        assert found.idata.posterior.attrs["inference_library"] == "nutpie"


@pytest.mark.parametrize("method", ["auto", "importance"])
def test_normal_against_student_noise(method, no_mcmc):
    result = bf.compare(noise_models(), method=method, **QUIET)
    assert_log_bf(result, "t", "Normal", 17.078, within=0.01, slack=1e-5)
    assert result.table().loc["Normal", "log_evidence"] == pytest.approx(-155.66338, abs=0.003)


@pytest.mark.parametrize("method", ["auto", "bridge"])
def test_turtles(method):
    models = {"H0": turtles(clutch_effects=False)[0], "H1": turtles()[0]}
    result = bf.compare(models, method=method, **QUIET)
    assert_log_bf(result, "H0", "H1", np.log(1.2727), slack=1e-4)
