"""Priors that are not listed are measured: the evidence is that of the normalised prior."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms as tr
from scipy import integrate, stats

import bfmodels as bf
from bfmodels.backend.density.distributions import IS_EARLY_PYMC
from tests.backend.audit.test_structure import with_coin
from tests.support.helpers import QUIET, assert_evidence

N = pm.Normal.dist


def derived(dist, **options):
    return lambda: pm.CustomDist("x", dist=dist, **options)


UNLISTED = {
    "circular Uniform": lambda: pm.Uniform("x", 0, 2 * np.pi, default_transform=tr.circular),
    "circular Normal": lambda: pm.Normal("x", 0, 3, transform=tr.circular),
    "Dirichlet inside": derived(lambda size: pm.Dirichlet.dist(np.ones(3)), signature="->(n)"),
    "root of a Normal": derived(lambda size: pt.sqrt(N(size=size))),
    "log of a Normal": derived(lambda size: pt.log(N(1, size=size))),
    "ordered inside": derived(
        lambda size: N(np.array([1.0, -1]), size=size), shape=2, transform=tr.ordered
    ),
    "LogitNormal": lambda: pm.LogitNormal("x", pm.Normal("m"), pm.Gamma("s", 9, 9), shape=3),
    "Mixture of a vector": lambda: pm.Mixture("x", [0.5, 0.5], pm.Uniform.dist([0, 2], [1, 3])),
    "ZeroSumNormal in large units": lambda: pm.ZeroSumNormal("x", 1e8, shape=3),
}


@pytest.mark.parametrize("build", UNLISTED.values(), ids=UNLISTED)
def test_a_prior_that_the_data_ignore_changes_nothing(build):
    assert_evidence(bf.evidence(with_coin(build), **QUIET), np.log(0.5), slack=1e-5)


def test_a_density_that_overflows_far_out_gains_no_mass_there():
    model = with_coin(
        lambda: pm.SkewStudentT("x", 1.67, 1.69, mu=3.15, sigma=1.13, transform=tr.log)
    )
    mass = bf.Hypothesis(model)._frozen()._snapshot().mass
    assert mass.log_value == pytest.approx(
        stats.jf_skew_t.logsf(0, 1.67, 1.69, 3.15, 1.13), abs=1e-4
    )


def test_a_correlation_is_cut_to_where_its_matrix_is_positive_definite():
    with pm.Model() as model:
        r = pm.Normal("r")
        pm.MvNormal("y", np.zeros(2), pt.stack([[1, r], [r, 1]]), observed=[0.3, 0.1])

    def density(r):
        return (
            stats.norm.pdf(0.3)
            * stats.norm.pdf(0.1, 0.3 * r, (1 - r**2) ** 0.5)
            * stats.norm.pdf(r)
        )

    truth = np.log(integrate.quad(density, -1, 1)[0] / (2 * stats.norm.cdf(1) - 1))
    assert_evidence(bf.evidence(model, **QUIET), truth, slack=1e-5)


def test_three_uniform_correlations_keep_the_share_that_is_a_matrix():
    with pm.Model() as model:
        a, b, c = (pm.Uniform(name, -1, 1) for name in "abc")
        pm.MvNormal(
            "y", np.zeros(3), pt.stack([[1, a, b], [a, 1, c], [b, c, 1]]), observed=np.eye(3)
        )
    mass = bf.Hypothesis(model)._frozen()._snapshot().mass
    assert mass.log_value == pytest.approx(np.log(np.pi**2 / 16), abs=4.5 * mass.mcse)


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_units_change_nothing(unit):
    group = np.arange(30) % 3
    y = np.random.default_rng(0).normal(size=30) + np.array([0, 0.8, -0.8])[group]
    with pm.Model() as model:
        pm.Normal("y", pm.ZeroSumNormal("b", unit, shape=3)[group], unit, observed=y * unit)
    cov = np.eye(30) + (np.eye(3) - 1 / 3)[np.ix_(group, group)]
    truth = stats.multivariate_normal.logpdf(y, cov=cov) - 30 * np.log(unit)
    assert_evidence(bf.evidence(model, **QUIET), truth)


@pytest.mark.parametrize("method", ["exact", "quadrature"])
def test_a_small_integer_dtype_changes_nothing(method):
    y = np.random.default_rng(0).normal(100, 15, 200)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 100, 10), np.full(200, 15, "int8"), observed=y)
    truth = stats.multivariate_normal.logpdf(y - 100, cov=225 * np.eye(200) + 100)
    assert_evidence(bf.evidence(model, method=method), truth)


@pytest.mark.parametrize(
    ("prior", "values", "weights"),
    [
        pytest.param(
            lambda: pm.Truncated("k", pm.DiscreteUniform.dist(-3, 3), upper=1),
            range(-3, 2),
            [1] * 5,
            marks=pytest.mark.xfail(
                IS_EARLY_PYMC, raises=bf.ModelError, reason="a wrong cdf", strict=True
            ),
        ),
        (lambda: pm.Truncated("k", pm.Binomial.dist(3, 0.5), lower=1), range(1, 4), [3, 3, 1]),
        (lambda: pm.HyperGeometric("k", 10, 4, 3), range(4), [20, 60, 36, 4]),
    ],
)
def test_discrete_priors_are_summed_over_their_whole_range(prior, values, weights):
    with pm.Model() as model:
        pm.Normal("y", prior(), 1, observed=0.3)
    truth = np.log(np.average(stats.norm.pdf(0.3, values), weights=weights))
    assert_evidence(bf.evidence(model), truth)
