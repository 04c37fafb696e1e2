"""Conjugate models whose data and constants are stored in random dtypes."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import betaln, gammaln, xlogy

DTYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", "float32", "float64"]


def counts(d):
    models = [bernoulli, binomial, waiting, poisson, exponential, multinomial, categorical, normal]
    return d.pick(models)(d)


def stored(d, values, dtypes=DTYPES):
    """The values in any dtype that holds them exactly."""
    values = np.asarray(values)
    return values.astype(d.pick([t for t in dtypes if np.all(values.astype(t) == values)]))


def data(d, y):
    y = stored(d, y)
    return d.held("data", y) if y.dtype.kind in "iu" else y


def constant(d, size=()):
    """Positive numbers as float64 and as stored. Sums and products of the whole ones overflow."""
    if d.chance(0.3):
        values = np.float32(d.positive(0.5, 20, size)).astype(float)
    else:
        values = np.round(d.positive(1, d.one_of([5, 127, 255]), size))
    return values, stored(d, values, DTYPES[1:])


def grouped(d, family, n):
    """A parameter for each of n rows, its two hyperparameters, and the rows' membership matrix."""
    (a, stored_a), (b, stored_b) = constant(d), constant(d)
    if d.chance(0.6):
        return family("x", stored_a, stored_b), a, b, np.ones((1, n))
    size = d.integer(2, 4)
    group = d.rng.integers(size, size=n)
    d.note("grouped")
    x = family("x", stored_a, stored_b, shape=size)[stored(d, group, DTYPES[1:6])]
    return x, a, b, np.eye(size)[:, group]


def length(d):
    return d.integer(1, 12) if d.chance(0.6) else d.integer(130, 700)


def beta_integral(a, b, member, successes, failures):
    return (betaln(a + member @ successes, b + member @ failures) - betaln(a, b)).sum()


def gamma_integral(a, b, member, events, exposure):
    shape, rate = a + member @ events, b + member @ exposure
    return (a * np.log(b) - gammaln(a) + gammaln(shape) - shape * np.log(rate)).sum()


def dirichlet_integral(a, totals):
    return gammaln(a.sum()) - gammaln((a + totals).sum()) + (gammaln(a + totals) - gammaln(a)).sum()


def log_choose(n, k):
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def bernoulli(d):
    n = length(d)
    p, a, b, member = grouped(d, pm.Beta, n)
    y = d.rng.binomial(1, d.rng.beta(a, b), n)
    pm.Bernoulli("y", p, observed=data(d, y))
    return beta_integral(a, b, member, y, 1 - y)


def binomial(d):
    n = length(d)
    p, a, b, member = grouped(d, pm.Beta, n)
    most = d.one_of([10, 127, 255, 32767])
    trials = d.rng.integers(most - 5, most + 1, n)
    y = d.rng.binomial(trials, d.rng.beta(a, b))
    pm.Binomial("y", stored(d, trials), p, observed=data(d, y))
    return log_choose(trials, y).sum() + beta_integral(a, b, member, y, trials - y)


def waiting(d):
    n = length(d)
    p, a, b, member = grouped(d, pm.Beta, n)
    wanted = 1 if d.chance(0.5, "Geometric") else d.integer(2, 120)
    y = d.rng.negative_binomial(wanted, np.clip(d.rng.beta(a, b), 0.05, 0.95), n)
    if wanted == 1:
        pm.Geometric("y", p, observed=data(d, y + 1))
    else:
        pm.NegativeBinomial("y", n=stored(d, wanted), p=p, observed=data(d, y))
    ways = log_choose(y + wanted - 1, y).sum()
    return ways + beta_integral(a, b, member, np.full(n, wanted), y)


def poisson(d):
    n = length(d)
    rate, a, b, member = grouped(d, pm.Gamma, n)
    exposure = np.ones(n)
    if d.chance(0.5, "exposure"):
        exposure, as_stored = constant(d, n)
        rate = rate * as_stored
    y = d.rng.poisson(exposure * d.rng.gamma(a, 1 / b))
    pm.Poisson("y", rate, observed=data(d, y))
    return (xlogy(y, exposure) - gammaln(y + 1)).sum() + gamma_integral(a, b, member, y, exposure)


def exponential(d):
    n = length(d)
    rate, a, b, member = grouped(d, pm.Gamma, n)
    y = np.ceil(d.rng.exponential(b / a, n))
    pm.Exponential("y", rate, observed=data(d, y))
    return gamma_integral(a, b, member, np.ones(n), y)


def multinomial(d):
    a, stored_a = constant(d, d.integer(2, 6))
    total = d.one_of([1, 12, 127, 255, 400])
    y = d.rng.multinomial(total, d.rng.dirichlet(a), d.integer(1, 5))
    pm.Multinomial("y", stored(d, total), pm.Dirichlet("x", stored_a), observed=data(d, y))
    ways = len(y) * gammaln(total + 1) - gammaln(y + 1).sum()
    return ways + dirichlet_integral(a, y.sum(axis=0))


def categorical(d):
    a, stored_a = constant(d, d.integer(2, 6))
    y = d.rng.choice(len(a), length(d), p=d.rng.dirichlet(a))
    pm.Categorical("y", pm.Dirichlet("x", stored_a), observed=data(d, y))
    return dirichlet_integral(a, np.bincount(y, minlength=len(a)))


def normal(d):
    n = length(d)
    (mean, stored_mean), (width, stored_width), (sd, stored_sd) = (constant(d) for _ in range(3))
    y = np.round(mean + width * d.normal() + sd * d.normal(n))
    sigma = np.full(n, stored_sd) if d.chance(0.5, "an sd for each row") else stored_sd
    pm.Normal("y", pm.Normal("x", stored_mean, stored_width), sigma, observed=data(d, y))
    within = stats.norm.logpdf(y, y.mean(), sd).sum() + np.log(2 * np.pi * sd**2 / n) / 2
    return within + stats.norm.logpdf(y.mean(), mean, np.sqrt(width**2 + sd**2 / n))
