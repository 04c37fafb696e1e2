"""Any linear equality conditions the prior on its contrast."""

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, linalg, stats

import bfmodels as bf
from bfmodels import Prior
from tests.support.helpers import QUIET, assert_evidence

Y, MEANS, SPREADS = (
    np.array([0.3, -1.1, 2.0, 0.7]),
    np.array([0.0, 1, -1, 2]),
    np.array([1.0, 2, 0.5, 3]),
)


def conditioned(rows, sides, mean, covariance):
    gain = covariance @ rows.T @ np.linalg.pinv(rows @ covariance @ rows.T)
    return stats.multivariate_normal.logpdf(
        Y, mean + gain @ (sides - rows @ mean), covariance - gain @ rows @ covariance + np.eye(4)
    )


def normals(kind):
    covariance = np.diag(SPREADS**2)
    with pm.Model() as model:
        if kind == "vector":
            x = pm.Normal("x", MEANS, SPREADS)
        elif kind == "correlated":
            covariance = covariance + 0.2
            x = pm.MvNormal("x", MEANS, covariance)
        else:
            covariance = linalg.block_diag(4 * (np.eye(3) - 1 / 3), 9)
            x = (
                pm.math.concatenate([pm.ZeroSumNormal("a", 2, shape=3), pm.Normal("b", 0, 3)[None]])
                + MEANS
            )
        pm.Normal("y", pm.Deterministic("m", 1 * x), observed=Y)
    return bf.Hypothesis(model), covariance


@pytest.mark.parametrize("kind", ["vector", "correlated", "apart"])
@pytest.mark.parametrize("seed", range(3))
def test_random_equalities_on_normal_priors(kind, seed, no_mcmc):
    rng, (full, covariance) = np.random.default_rng(seed), normals(kind)
    rows, sides = (
        rng.integers(1, 9, (1 + seed % 2, 4)) * rng.choice([-1, 1], 4),
        rng.integers(-3, 4, 1 + seed % 2),
    )
    texts = [
        " + ".join(f"{w}*m[{n}]" for n, w in enumerate(row)) + f" = {x}"
        for row, x in zip(rows, sides, strict=True)
    ]
    found = bf.evidence(full.where(" and ".join(texts)), **QUIET)
    assert_evidence(found, conditioned(rows, sides, MEANS, covariance))


def test_with_an_assignment_a_repeat_and_a_region():
    full, covariance = normals("vector")
    cut = full.where("x[0] = 1 and m[1] + m[2] = m[0] + 2*m[3] and 2*m[1] + 2*m[2] - 4*m[3] = 2")
    expected = conditioned(np.array([[1, 0, 0, 0], [0, 1, 1, -2]]), np.ones(2), MEANS, covariance)
    result = bf.compare({"cut": cut, "all": cut.where("m[3] > -100")}, **QUIET)
    assert result.table()["log_evidence"].to_numpy() == pytest.approx(expected, abs=0.02)
    m = result.posterior("cut")["posterior"]["m"].values
    np.testing.assert_allclose(m[..., 1] + m[..., 2] - 2 * m[..., 3], 1, atol=1e-9)
    np.testing.assert_allclose(pm.draw(cut.model["m"], random_seed=0) @ [0, 1, 1, -2], 1, atol=1e-9)


def test_it_is_conditioned_given_the_parents():
    with pm.Model() as model:
        s = pm.HalfNormal("s", 2)
        pm.Normal("y", pm.Deterministic("m", s * pm.Normal("z", shape=4)), observed=Y)

    def given(s):
        return stats.halfnorm.pdf(s, 0, 2) * np.exp(
            conditioned(np.array([[1.0, -1, 0, 0]]), 1.5, 0 * Y, s**2 * np.eye(4))
        )

    found = bf.evidence(bf.Hypothesis(model).where("m[0] - m[1] = 1.5"), **QUIET)
    assert_evidence(found, np.log(integrate.quad(given, 0, 20)[0]))


def test_priors_that_are_not_normal():
    full = bf.declare(
        "Binomial", observed=[3, 8], n=10, by={"p": ["a", "b"]}, p=Prior("Beta", alpha=2, beta=3)
    )

    def prior(p):
        return stats.beta.pdf(p, 2, 3) * stats.beta.pdf(p + 0.3, 2, 3)

    joint = integrate.quad(
        lambda p: prior(p) * stats.binom.pmf([3, 8], 10, [p, p + 0.3]).prod(), 0, 0.7
    )[0]
    found = bf.evidence(full.where("p['b'] - p['a'] = 0.3"), **QUIET)
    assert_evidence(found, np.log(joint / integrate.quad(prior, 0, 0.7)[0]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m[0] * m[1] = 1", "not linear"),
        ("m[0] + m[1]**2 = 1", "not linear"),
        ("m[0] + m[1] = 1 and 2*m[0] + 2*m[1] = 3", "impossible"),
        ("m[0] - m[0] = 1", "impossible"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(bf.InputError, match=message):
        normals("vector")[0].where(text)
