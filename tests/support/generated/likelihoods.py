"""Likelihoods of one parameter.

Each takes the parameter's prior and its true values, observes simulated data in the current model,
and returns a `Likelihood`. A vector parameter has one column of data for each element.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from tests.support.generated.families import BOUNDED, POSITIVE, REAL, shapes


@dataclass(frozen=True)
class Likelihood:
    """`logpdf(y, x)` broadcasts. It has kinks only at `knots(y)`, and forbids x outside `valid`."""

    data: np.ndarray
    logpdf: Callable
    knots: Callable = lambda y: ()
    valid: tuple = (-np.inf, np.inf)


def rows(d, truth):
    return (d.integer(1, 8), *np.shape(truth))


def location(d, prior, x, truth):
    table = REAL | {"Uniform": BOUNDED["Uniform"]}
    name = d.pick(list(table))
    arguments, twin = table[name]
    scale, (a, b) = prior.spread * d.positive(0.3, 3), shapes(d)
    y = twin(truth, scale, a, b).rvs(rows(d, truth), random_state=d.rng)
    getattr(pm, name)("y", **arguments(x, scale, a, b), observed=d.held("data", y))

    def knots(y):
        return (y.min() + a * scale, y.max() - b * scale) if name == "Uniform" else y

    return Likelihood(y, lambda y, x: twin(x, scale, a, b).logpdf(y), knots)


def scale(d, prior, x, truth):
    table = REAL | POSITIVE
    name = d.pick(list(table))
    arguments, twin = table[name]
    factor, (a, b) = d.positive(0.1, 10), shapes(d)
    y = twin(0.0, factor * truth, a, b).rvs(rows(d, truth), random_state=d.rng)
    getattr(pm, name)("y", **arguments(0.0, factor * x, a, b), observed=d.held("data", y))
    return Likelihood(
        y, lambda y, x: twin(0.0, factor * x, a, b).logpdf(y), lambda y: abs(y) / factor
    )


def censored(d, prior, x, truth):
    sd, limit = prior.spread * d.positive(0.5, 2), prior.centre + prior.spread * d.real(0, 1)
    y = np.minimum(truth + sd * d.normal(rows(d, truth)), limit)
    pm.Censored("y", pm.Normal.dist(x, sd), lower=None, upper=limit, observed=y)

    def logpdf(y, x):
        return np.where(y < limit, stats.norm.logpdf(y, x, sd), stats.norm.logsf(limit, x, sd))

    return Likelihood(y, logpdf)


def truncated_data(d, prior, x, truth):
    sd, limit = prior.spread * d.positive(0.5, 2), np.min(truth) - prior.spread * d.real(0, 1)
    y = limit + abs(truth - limit + sd * d.normal(rows(d, truth)))
    pm.Truncated("y", pm.Logistic.dist(x, sd), lower=limit, observed=y)

    def logpdf(y, x):
        # Rearranged so that nothing cancels when x is far below the limit.
        low, z = (limit - x) / sd, (y - x) / sd
        tails = np.logaddexp(0, -low) - 2 * np.logaddexp(0, -z)
        return (limit - y) / sd + tails - np.log(sd)

    return Likelihood(y, logpdf)


def chances(d, p, to_p, truth, valid=(-np.inf, np.inf)):
    """Counts with probability `p`, which is `to_p` of the parameter."""
    n = d.integer(2, 12)
    family, arguments, twin = d.entry(
        {
            "Bernoulli": (pm.Bernoulli, {}, stats.bernoulli),
            "Binomial": (pm.Binomial, {"n": n}, lambda p: stats.binom(n, p)),
            "Geometric": (pm.Geometric, {}, stats.geom),
            "NegativeBinomial": (pm.NegativeBinomial, {"n": n}, lambda p: stats.nbinom(n, p)),
        }
    )
    y = twin(np.clip(to_p(truth), 0.1, 0.9)).rvs(rows(d, truth), random_state=d.rng)
    family("y", p=p, **arguments, observed=d.held("data", y))
    return Likelihood(y, lambda y, x: twin(to_p(x)).logpmf(y), valid=valid)


def rates(d, rate, to_rate, truth, valid=(-np.inf, np.inf)):
    """Counts with mean `rate`, which is `to_rate` of the parameter."""
    y = d.rng.poisson(np.clip(to_rate(truth), 0.1, 50), rows(d, truth))
    psi = d.real(0.5, 0.9) if d.chance(0.3, "zero-inflated") else 1
    if psi < 1:
        pm.ZeroInflatedPoisson("y", psi=psi, mu=rate, observed=y)
    else:
        pm.Poisson("y", rate, observed=d.held("data", y))

    def logpdf(y, x):
        return np.log(psi * stats.poisson.pmf(y, to_rate(x)) + (1 - psi) * (y == 0))

    return Likelihood(y, logpdf, valid=valid)


def standardised(prior, x):
    return (x - prior.centre) / prior.spread


def linked_chance(d, prior, x, truth):
    links = {"logit": (pm.math.sigmoid, special.expit), "probit": (pm.math.invprobit, special.ndtr)}
    link, twin = d.entry(links)
    p = link(standardised(prior, x) / 2)
    return chances(d, p, lambda x: twin(standardised(prior, x) / 2), truth)


def linked_rate(d, prior, x, truth):
    links = {"log": (pt.exp, np.exp), "softplus": (pt.softplus, special.softplus)}
    link, twin = d.entry(links)
    rate = link(1 + standardised(prior, x) / 2)
    return rates(d, rate, lambda x: twin(1 + standardised(prior, x) / 2), truth)


def direct_chance(d, prior, x, truth):
    return chances(d, x, lambda x: x, truth, valid=(0, 1))


def direct_rate(d, prior, x, truth):
    exposure = d.positive(1, 8) / np.max(truth)
    return rates(d, exposure * x, lambda x: exposure * x, truth, valid=(0, np.inf))


def direct_sd(d, prior, x, truth):
    y = truth * d.normal(rows(d, truth))
    pm.Normal("y", 0, x, observed=y)
    return Likelihood(y, lambda y, x: stats.norm.logpdf(y, 0, x), abs, valid=(0, np.inf))


def ordinal(d, prior, x, truth):
    cuts = np.cumsum(d.real(0.5, 1.5, d.integer(2, 4))) - 2
    y = d.rng.integers(len(cuts) + 1, size=rows(d, truth))
    pm.OrderedLogistic("y", standardised(prior, x), cuts, compute_p=False, observed=y)
    edges = np.concatenate([[-np.inf], cuts, [np.inf]])

    def logpdf(y, x):
        eta = standardised(prior, x)
        return np.log(special.expit(edges[y + 1] - eta) - special.expit(edges[y] - eta))

    return Likelihood(y, logpdf)


def suited_to(prior, truth):
    """The likelihoods that can take this parameter, with their weights."""
    choices = {
        location: 6,
        censored: 1,
        truncated_data: 1,
        linked_chance: 2,
        linked_rate: 2,
        ordinal: 1,
    }
    if prior.lower >= 0:
        choices[scale] = 10
    if np.all(truth > 0):
        choices |= {direct_rate: 2, direct_sd: 2}
    if np.all((truth > 0.02) & (truth < 0.98)):
        choices[direct_chance] = 8
    return choices
