"""A scalar, or a few independent elements, under any prior and any likelihood."""

import numpy as np

from tests.support.generated.densities import bounds
from tests.support.generated.likelihoods import suited_to
from tests.support.generated.priors import any_prior
from tests.support.generated.quadrature import log_mean, quantile


def scalar(d):
    prior = any_prior(d)
    shape = d.pick({(): 14, (1,): 1, (2,): 2, (3,): 2, (2, 2): 1})
    x = prior.build("x", shape=shape)
    truth = quantile(prior, d.real(0.1, 0.9, shape))
    likelihood = d.pick(suited_to(prior, truth))(d, prior, x, truth)
    prior = prior.cut(*likelihood.valid)
    columns = likelihood.data.reshape(len(likelihood.data), -1).T
    total = sum(element(d, prior, likelihood, y) for y in columns[1:])
    if len(shape) == 2 or not d.chance(0.3):
        return total + element(d, prior, likelihood, columns[0])
    name, first = "x[0]" if shape else "x", float(np.ravel(truth)[0])
    if d.chance(0.25):
        d.where(f"{name} = {first!r}")
        return total + likelihood.logpdf(columns[0], first).sum()
    return total + element(d, region(d, name, prior, first), likelihood, columns[0])


def element(d, prior, likelihood, y):
    return log_mean(
        d, prior, lambda x: likelihood.logpdf(y[:, None], x).sum(axis=0), likelihood.knots(y)
    )


def region(d, name, prior, inside):
    """Cuts the hypothesis to a region that holds `inside`, and returns the prior there."""
    lower, upper = map(float, bounds(d, prior))
    if lower < inside < upper:
        d.where(between(name, lower, upper))
        return prior.cut(lower, upper)
    sides = [between(name, -np.inf, lower), between(name, upper, np.inf)]
    d.where(" or ".join(np.compress(np.isfinite([lower, upper]), sides)))
    return prior.times(lambda x: np.where((x < lower) | (x > upper), 0, -np.inf), (lower, upper))


def between(name, lower, upper):
    if not np.isfinite(upper):
        return f"{name} > {float(lower)!r}"
    text = f"{name} < {float(upper)!r}"
    return f"{float(lower)!r} < {text}" if np.isfinite(lower) else text
