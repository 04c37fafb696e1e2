"""One-dimensional integrals by Gauss-Legendre panels that shrink towards every kink and end."""

import numpy as np
from scipy.special import logsumexp, roots_legendre

TAIL = np.geomspace(8, 1e14, 100)
BODY = np.concatenate([-TAIL, np.linspace(-8, 8, 161), TAIL])
NEAR = np.geomspace(1e-30, 4, 80)


def nodes(density, knots=(), order=12):
    """Ascending points and the logs of their weights, the density included."""
    knots = np.concatenate([density.knots, np.ravel(knots), [density.lower, density.upper]])
    knots = np.unique(knots[np.isfinite(knots)])
    near = knots[:, None] + density.spread * np.concatenate([-NEAR, [0], NEAR])
    edges = np.append(density.centre + density.spread * BODY, near)
    edges = np.unique(np.clip(edges, density.lower, density.upper))
    roots, weights = roots_legendre(order)
    half = np.diff(edges)[:, None] / 2
    x = (edges[:-1, None] + half * (1 + roots)).ravel()
    inside = ~np.isin(x, knots)  # rounding can put a point on a pole
    x = x[inside]
    return x, np.log(half * weights).ravel()[inside] + _zero_if_nan(density.logpdf(x))


def log_mass(density):
    return logsumexp(nodes(density)[1])


def quantile(density, q):
    x, log_weights = nodes(density, order=4)
    cumulative = np.cumsum(np.exp(log_weights - logsumexp(log_weights)))
    return x[np.searchsorted(cumulative, q)]


def log_mean(d, density, log_function, knots=()):
    """The log of a function's mean under the renormalised density. Adds its error to the case."""

    def estimate(order):
        x, log_weights = nodes(density, knots, order)
        return logsumexp(log_weights + _zero_if_nan(log_function(x))) - logsumexp(log_weights)

    coarse, fine = estimate(8), estimate(13)
    d.precision += abs(fine - coarse)
    return fine


def _zero_if_nan(log_values):
    """SciPy overflows far out in some tails, where the density is zero."""
    return np.where(log_values < np.inf, log_values, -np.inf)
