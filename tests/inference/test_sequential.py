"""A sequence of declared models, against a comparison of its own at each of several sizes."""

import numpy as np
import pytest

import bfmodels as bf
from bfmodels import Prior
from bfmodels.hypotheses.declare import Declared
from tests.support.helpers import QUIET, UNIFORM

RNG = np.random.default_rng(0)
Y, GROUPS = RNG.standard_t(4, 200) + 0.2, np.array(["a", "b"] * 100)
COUNTS, TRIALS = RNG.binomial(5, 0.6, 200), RNG.integers(5, 9, 200)
MEAN, SPREAD = Prior("Normal", mu=0, sigma=1), Prior("HalfNormal", sigma=2)


def cuts(full, *texts):
    return {"full": full} | {text: full.where(text) for text in texts}


def grouped(likelihood, y, n, name, **parameters):
    return bf.declare(likelihood, observed=y[:n], by={name: GROUPS[:n]}, **parameters)


CASES = {
    "quadrature": lambda n: cuts(
        bf.declare("StudentT", observed=Y[:n], nu=4, mu=MEAN, sigma=SPREAD), "mu = 0", "mu > 0"
    ),
    "sampled": lambda n: cuts(
        grouped("Normal", Y, n, "mu", mu=MEAN, sigma=SPREAD),
        "mu['a'] = mu['b']",
        "mu['a'] > mu['b']",
    ),
    "conjugate": lambda n: cuts(
        bf.declare("Binomial", observed=COUNTS[:n], n=TRIALS[:n], p=UNIFORM), "p = 0.5", "p < 0.5"
    ),
    "conjugate groups": lambda n: cuts(
        grouped("Poisson", COUNTS, n, "mu", mu=Prior("Gamma", alpha=2, beta=1)), "mu['a'] > mu['b']"
    ),
    "categories": lambda n: {
        str(a): bf.declare("Categorical", observed=COUNTS[:n], p=Prior("Dirichlet", a=[a] * 6))
        for a in (1, 5)
    },
    "a jump": lambda n: cuts(
        bf.declare("Normal", observed=(Y + 9 * (np.arange(200) > 90))[:n], mu=MEAN, sigma=SPREAD),
        "mu = 0",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_size_is_right_and_few_are_fitted(case, monkeypatch, no_mcmc):
    fitted, first = set(), Declared.first
    monkeypatch.setattr(Declared, "first", lambda self, n: fitted.add(n) or first(self, n))
    curve = bf.compare(CASES[case](200), **QUIET).sequential()
    assert len(fitted) <= (12 if case == "a jump" else 7)
    for size in (5 if case in ("sampled", "conjugate groups") else 1, 9, 29, 94, 159):
        own = bf.compare(CASES[case](size), **QUIET)
        reference, *others = own.hypotheses
        for name in others:
            error = np.hypot(own.mcse(name, reference), curve.mcse(name, reference).sel(n=size))
            gap = curve.log_bf(name, reference).sel(n=size) - own.log_bf(name, reference)
            assert abs(gap) <= 4.5 * error + 1e-9
            assert error < 0.01


def test_a_share_that_underflows_midway_is_refitted():
    y = np.repeat([0, 1], [1_200, 2_400])
    curve = bf.compare(cuts(bf.declare("Bernoulli", observed=y, p=UNIFORM), "p > 0.6"), **QUIET)
    found = curve.sequential([10, 1_000, 1_200, 3_600])
    # After n failures the posterior is Beta(1, n + 1).
    expected = (np.array([10, 1_000, 1_200]) + 1) * np.log(0.4) - np.log(0.4)
    np.testing.assert_allclose(found.log_bf("p > 0.6", "full")[:3], expected, atol=0.01)
