"""Discrete parameters, label switching and undefined densities."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bfmodels as bf
from tests.support.helpers import QUIET, assert_evidence, assert_log_bf, trace_of

COUNTS = np.array([4, 5, 3, 6, 1, 0, 2, 1])


def change_point():
    with pm.Model() as model:
        early = np.arange(8) < pm.DiscreteUniform("switch", 1, 7)
        pm.Poisson(
            "y",
            pm.math.switch(early, pm.Exponential("a", 1), pm.Exponential("b", 1)),
            observed=COUNTS,
        )

    def segment(y):
        return (
            special.gammaln(y.sum() + 1)
            - (y.sum() + 1) * np.log(len(y) + 1)
            - special.gammaln(y + 1).sum()
        )

    return model, np.array(
        [segment(COUNTS[:n]) + segment(COUNTS[n:]) for n in range(1, 8)]
    ) - np.log(7)


def test_a_change_point_is_summed_out_and_can_be_tested(no_mcmc):
    model, terms = change_point()
    full, total = bf.Hypothesis(model), special.logsumexp(terms)
    result = bf.compare(
        {"any": full, "four": full.where("switch = 4"), "late": full.where("switch > 4")}, **QUIET
    )
    assert result.table().loc["any", "log_evidence"] == pytest.approx(total, abs=0.003)
    assert_log_bf(result, "four", "any", terms[3] + np.log(7) - total)
    assert_log_bf(
        result, "late", "any", special.logsumexp(terms[4:]) + np.log(7 / 3) - total, within=0.03
    )
    assert float((result.posterior("any").posterior["switch"] == 4).mean()) == pytest.approx(
        np.exp(terms[3] - total), abs=0.03
    )


def test_a_change_point_from_a_trace(no_mcmc):
    (model, terms), rng = change_point(), np.random.default_rng(0)
    switch = rng.choice(np.arange(1, 8), 4000, p=special.softmax(terms))
    before = np.cumsum(COUNTS)[switch - 1]
    trace = trace_of(
        switch=switch,
        a=rng.gamma(before + 1, 1 / (switch + 1)),
        b=rng.gamma(COUNTS.sum() - before + 1, 1 / (9 - switch)),
    )
    assert_evidence(bf.evidence(model, trace, **QUIET), special.logsumexp(terms))


def test_many_discrete_parameters_are_refused():
    for build in (lambda: pm.Bernoulli("k", 0.5, shape=40), lambda: pm.Poisson("k", 3)):
        with pm.Model() as model:
            pm.Normal("y", build().sum(), 1, observed=1)
        with pytest.raises(bf.ModelError, match="'k'.*marginal form"):
            bf.evidence(model)


def test_imputed_counts_drop_out():
    with pm.Model() as model, pytest.warns(pm.exceptions.ImputationWarning):
        pm.Poisson("y", pm.Exponential("rate", 1), observed=[2, np.nan])
    assert_evidence(bf.evidence(model, **QUIET), stats.geom.logpmf(3, 0.5))


@pytest.mark.parametrize("count", [2, 5])
def test_label_switching_is_no_fault(count, no_mcmc):
    y, rng = 10.0 * np.arange(count) - 20, np.random.default_rng(0)
    with pm.Model() as model:
        pm.NormalMixture(
            "y",
            np.ones(count) / count,
            pm.Normal("mu", 0, 20, shape=count),
            1,
            observed=np.repeat(y, 4),
        )
    pairs = (
        stats.multivariate_normal(cov=400 + np.eye(4)).logpdf(np.repeat(y, 4).reshape(-1, 4)).sum()
    )
    truth = pairs - 4 * count * np.log(count) + special.gammaln(count + 1)
    draws = rng.normal(y * 1600 / 1601, (4 + 1 / 400) ** -0.5, (4, 1000, count))
    trace = trace_of(mu=np.concatenate([chain[:, rng.permutation(count)] for chain in draws]))
    for found in (bf.evidence(model, trace, **QUIET), bf.evidence(model, **QUIET)):
        assert_evidence(found, truth, slack=1e-4)


def test_a_density_that_is_nan_on_part_of_the_prior():
    def rooted(prior):
        with pm.Model() as model:
            pm.Normal("y", pm.math.sqrt(prior()), 0.1, observed=1.5)
        return bf.evidence(model, **QUIET)

    cut = rooted(lambda: pm.Normal("m", 1))
    assert_evidence(cut, rooted(lambda: pm.TruncatedNormal("m", 1, lower=0)).log_evidence)
    assert "sqrt" in cut.notes[0]


def test_a_guarded_log_is_no_false_alarm():
    with pm.Model() as model:
        m = pm.Normal("m")
        pm.Normal("y", pm.math.switch(m > 1, pm.math.log(m), 0), 1, observed=0)
    assert bf.evidence(model, **QUIET).notes == ()
