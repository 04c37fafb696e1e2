"""Gaussian blocks in many spellings, against the dense covariance of the data on a grid."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import bfmodels as bf
from tests.support.helpers import QUIET, assert_evidence

RNG = np.random.default_rng(0)
N, GROUPS = 60, 20
GROUP, ITEM, X = np.arange(N) // 3, np.arange(N) % 7, RNG.normal(size=N)
Y = RNG.normal(size=GROUPS)[GROUP] * 0.7 + RNG.normal(size=N)
SAME, TIMES = 1.0 * (GROUP[:, None] == GROUP), np.arange(N)
DESIGN = RNG.normal(size=(N, 18)) / 4
TIED = np.array([[1, 0.6], [0.6, 2]])
BOTH = np.column_stack([np.ones(N), X])


def effects(name="u", size=GROUPS):
    return pm.Normal(name, shape=size)


def updated(s):
    return pt.zeros(N)[:30].inc(s * effects()[GROUP[:30]])[30:].set(effects("v")[GROUP[30:]])


def by_potential(s):
    u = pm.Normal("u", shape=GROUPS)
    pm.Potential("narrower", -u @ u * 1.5 + GROUPS * np.log(2))
    return s * u[GROUP]


def autoregressive(s):
    start = pm.Normal.dist(0, s / 0.6)
    return pm.AR("u", [0.8], s, init_dist=start, shape=N)


# Each gives the mean of the data for a scale s, and that mean's covariance.
SPELLINGS = {
    "non-centred": (lambda s: (s * effects())[GROUP], lambda s: s**2 * SAME),
    "centred": (
        lambda s: pm.Normal("u", pm.Normal("m"), s, shape=GROUPS)[GROUP],
        lambda s: 1 + s**2 * SAME,
    ),
    "crossed": (
        lambda s: s * (effects()[GROUP] - effects("v", 7)[ITEM] / 2),
        lambda s: s**2 * (SAME + (ITEM[:, None] == ITEM) / 4),
    ),
    "zero sum": (
        lambda s: pm.ZeroSumNormal("u", s, shape=GROUPS)[GROUP] * X,
        lambda s: s**2 * (SAME - 1 / GROUPS) * np.outer(X, X),
    ),
    "coefficients": (
        lambda s: DESIGN @ pm.Normal("b", 0, s, shape=18),
        lambda s: s**2 * DESIGN @ DESIGN.T,
    ),
    "correlated": (
        lambda s: (pm.MvNormal("u", [0, 0], s**2 * TIED, shape=(GROUPS, 2))[GROUP] * BOTH).sum(1),
        lambda s: s**2 * SAME * (BOTH @ TIED @ BOTH.T),
    ),
    "correlated, non-centred": (
        lambda s: ((s * np.linalg.cholesky(TIED) @ effects(size=(2, GROUPS))).T[GROUP] * BOTH).sum(
            1
        ),
        lambda s: s**2 * SAME * (BOTH @ TIED @ BOTH.T),
    ),
    "walk": (
        lambda s: pm.GaussianRandomWalk("u", 0, s, init_dist=pm.Normal.dist(), shape=N),
        lambda s: 1 + s**2 * np.minimum.outer(TIMES, TIMES),
    ),
    "summed steps": (
        lambda s: s * effects(size=N).cumsum(),
        lambda s: s**2 * (1 + np.minimum.outer(TIMES, TIMES)),
    ),
    "autoregressive": (
        autoregressive,
        lambda s: (s / 0.6) ** 2 * 0.8 ** abs(TIMES[:, None] - TIMES),
    ),
    "updated": (updated, lambda s: SAME * np.where(TIMES < 30, s**2, 1)),
    "potential": (by_potential, lambda s: s**2 * SAME / 4),
}


def truth(covariance, y=Y):
    logs, noises = np.linspace(-12, 2.5, 250), np.exp(np.linspace(-5, 2, 200))[:, None]
    terms = []
    for s in np.exp(logs):
        values, vectors = np.linalg.eigh(covariance(s))
        likelihood = stats.norm.logpdf(y @ vectors, 0, np.sqrt(values.clip(0) + noises**2)).sum(1)
        priors = stats.norm.logpdf(np.log(noises[:, 0]), 0, 0.5) + stats.halfnorm.logpdf(s)
        terms.append(likelihood + priors + np.log(s))
    return special.logsumexp(terms) + np.log(14.5 / 249 * 7 / 199)


@pytest.mark.parametrize(("mean", "covariance"), SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_is_integrated_out(mean, covariance, no_mcmc):
    with pm.Model() as model:
        pm.Normal("y", mean(pm.HalfNormal("s")), pm.LogNormal("noise", 0, 0.5), observed=Y)
    potentials = {each.name: "likelihood" for each in model.potentials}
    found = bf.evidence(bf.Hypothesis(model, potentials=potentials), **QUIET)
    assert found.diagnostics["reductions"] == ["Gaussian block"]
    assert_evidence(found, truth(covariance))


def test_with_nothing_left_the_evidence_is_exact():
    with pm.Model() as model:
        pm.Normal("y", DESIGN @ effects(size=18), 1.5, observed=Y)
    found = bf.evidence(model, **QUIET)
    expected = stats.multivariate_normal(cov=DESIGN @ DESIGN.T + 2.25 * np.eye(N)).logpdf(Y)
    assert (found.method, found.log_evidence) == ("exact", pytest.approx(expected, abs=1e-7))


def test_a_loading_with_a_mirror_mode_is_not_taken_for_a_scale():
    y = 3 * RNG.normal(size=GROUPS)[GROUP] + RNG.normal(size=N)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("s") * effects()[GROUP], pm.LogNormal("noise", 0, 0.5), observed=y)
    assert_evidence(bf.evidence(model, **QUIET), truth(lambda s: s**2 * SAME, y), within=0.03)


@pytest.mark.parametrize(
    "cut", [lambda: pm.TruncatedNormal("u", lower=0, shape=GROUPS), lambda: abs(effects())]
)
def test_what_is_not_gaussian_is_left_alone(cut):
    from bfmodels.backend.density.log_density import Density
    from bfmodels.backend.latent.gaussian_terms import latent_model

    with pm.Model() as model:
        pm.Normal("y", cut()[GROUP], observed=Y)
    assert latent_model(Density.of(model), 16) is None
