"""Discrete parameters beside continuous ones. The truth sums closed forms over their values."""

from itertools import product

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats
from scipy.special import gammaln, logsumexp

from tests.support.generated.counts import gamma_integral
from tests.support.generated.finite import finite_prior


def discrete(d):
    models = {shift: 4, mean_change: 2, rate_change: 1, indicators: 2, classes: 1, trials: 1}
    return d.pick(models)(d)


def regression(y, design, means, width, sd):
    """The log evidence of y = design @ b + noise, with b ~ Normal(means, width)."""
    cov = (width / sd) ** 2 * design @ design.T + np.eye(len(y))
    return stats.multivariate_normal.logpdf((y - design @ means) / sd, cov=cov) - len(y) * np.log(
        sd
    )


def summed(d, values, weights, log_evidence):
    """Averages over the prior of k, of which `where` may keep a part."""
    keep = np.ones(len(values), bool)
    if d.chance(0.25):
        value = d.one_of(values[:-1])
        sign, keep = d.one_of(
            [(">", values > value), ("<=", values <= value), ("=", values == value)]
        )
        d.where(f"k {sign} {value}")
    terms = [log_evidence(k) for k in values[keep]]
    return logsumexp(terms, b=weights[keep] / weights[keep].sum())


def shift(d):
    origin, unit = d.units()
    k, values, weights = finite_prior(d, "k")
    n = d.integer(2, 6)
    steps, sd = unit * d.normal(n), unit * d.positive(0.5, 2)
    y = origin + steps * d.rng.choice(values, p=weights) + sd * d.normal(n)
    pm.Normal("y", pm.Normal("b", origin, unit) + steps * k, sd, observed=y)
    design, means = np.ones((n, 1)), np.array([origin])
    return summed(d, values, weights, lambda k: regression(y - steps * k, design, means, unit, sd))


def change_point(d, levels, n):
    """The first level before k and the second from k on, with k uniform on 1 to n - 1."""
    k, time = pm.DiscreteUniform("k", 1, n - 1), np.arange(n)
    spellings = {
        "switch": lambda: pt.switch(time < k, levels[0], levels[1]),
        "index": lambda: levels[pt.ge(time, k).astype("int64")],
        "arithmetic": lambda: levels[0] + (levels[1] - levels[0]) * pt.ge(time, k),
        "slice": lambda: pt.full((n,), levels[0])[k:].set(levels[1]),
    }
    return spellings[d.pick({"switch": 4, "index": 3, "arithmetic": 2, "slice": 1})]()


def halves(n, k):
    return np.eye(2)[(np.arange(n) >= k).astype(int)]


def mean_change(d):
    origin, unit = d.units()
    n, sd = d.integer(4, 20), unit * d.positive(0.3, 1.5)
    y = origin + halves(n, n // 2) @ (unit * d.normal(2)) + sd * d.normal(n)
    pm.Normal("y", change_point(d, pm.Normal("b", origin, unit, shape=2), n), sd, observed=y)
    means = np.full(2, origin)
    return summed(
        d, np.arange(1, n), np.ones(n - 1), lambda k: regression(y, halves(n, k), means, unit, sd)
    )


def rate_change(d):
    n, a, b = d.integer(4, 30), d.positive(1, 4), d.positive(0.2, 1)
    y = d.rng.poisson(halves(n, n // 3) @ d.rng.gamma(a, 1 / b, 2))
    pm.Poisson("y", change_point(d, pm.Gamma("rate", a, b, shape=2), n), observed=y)

    def given(k):
        return gamma_integral(a, b, halves(n, k).T, y, np.ones(n)) - gammaln(y + 1).sum()

    return summed(d, np.arange(1, n), np.ones(n - 1), given)


def indicators(d):
    unit = d.units()[1]
    size, n = d.integer(1, 4), d.integer(4, 12)
    design, p, sd = d.normal((n, size)), d.real(0.2, 0.8, size), unit * d.positive(0.7, 2)
    y = design @ (unit * d.normal(size) * d.rng.binomial(1, p)) + sd * d.normal(n)
    on, b = pm.Bernoulli("on", p), pm.Normal("b", 0, unit, shape=size)
    effects = pt.switch(on, b, 0) if d.chance(0.5, "switch") else on * b
    pm.Normal("y", pt.dot(design, effects), sd, observed=y)
    return logsumexp(
        [
            stats.bernoulli.logpmf(on, p).sum()
            + regression(y, design * on, np.zeros(size), unit, sd)
            for on in product([0, 1], repeat=size)
        ]
    )


def assignments(y, means, width, sd, log_prior):
    """A normal mixture's log evidence. `log_prior` takes the number of rows in each class."""
    designs = [np.eye(len(means))[list(z)] for z in product(range(len(means)), repeat=len(y))]
    return logsumexp([log_prior(z.sum(0)) + regression(y, z, means, width, sd) for z in designs])


def classes(d):
    origin, unit = d.units()
    n, weights, sd = d.integer(2, 6), d.rng.dirichlet([4, 4]), unit * d.positive(0.5, 1.5)
    means = origin + unit * np.array([-1, 1]) * d.real(0, 2)
    y = d.rng.choice(means, n) + unit * d.normal(n)
    z = pm.Categorical("z", weights, shape=n)
    pm.Normal("y", pm.Normal("b", means, unit)[z], sd, observed=y)
    return assignments(y, means, unit, sd, lambda sizes: sizes @ np.log(weights))


def trials(d):
    """A binomial's unknown number of trials. The data rule out some of its values."""
    most, a, b = d.integer(8, 40), d.positive(1, 5), d.positive(1, 5)
    y = d.integer(0, most // 2)
    k = pm.DiscreteUniform("k", 1, most)
    pm.Binomial("y", k, pm.Beta("p", a, b), observed=y)
    return np.log(stats.betabinom.pmf(y, np.arange(1, most + 1), a, b).mean())
