"""The likelihood and the prior of a correlation, on the line of Fisher's z."""

import numpy as np
from scipy.special import betaln, expit, hyp2f1

from bfmodels.core.arrays import Array
from bfmodels.estimators.special.beta import log_beta_masses
from bfmodels.estimators.special.functions import log_cosh
from bfmodels.estimators.special.quadrature_1d import log_integrals

_SERIES_FROM = 25
_NEAR = np.array([-9.0, -3, 0, 3, 9])
_BEYOND = np.array([0.0, 3, 9, 27])


def _log_hypergeometric(n: Array, x: Array) -> Array:
    """2F1(1/2, 1/2; n - 1/2; x). SciPy's overflows at large n, where the series is short."""
    smallest = float(n.min())
    if smallest < _SERIES_FROM:
        few = np.log(hyp2f1(0.5, 0.5, np.minimum(n, _SERIES_FROM) - 0.5, x))
        if n.max() < _SERIES_FROM:
            return few
        return np.where(n < _SERIES_FROM, few, _log_hypergeometric(np.maximum(n, _SERIES_FROM), x))
    orders = np.arange(3 + int(300 / smallest))
    coefficients = np.cumprod(
        (orders + 0.5) ** 2 / ((orders + 1) * (n[..., None] - 0.5 + orders)), axis=-1
    )
    return np.log1p(
        np.vecdot(np.cumprod(np.repeat(x[..., None], len(orders), -1), axis=-1), coefficients)
    )


def log_likelihood(z: Array, observed: Array, n: Array) -> Array:
    """Of Fisher's z, up to a constant."""
    bend = _log_hypergeometric(n, (1 + np.tanh(z) * np.tanh(observed)) / 2)
    return bend - log_cosh(z) / 2 - (n - 1.5) * log_cosh(z - observed)


def log_prior(z: Array, kappa: float) -> Array:
    return -2 / kappa * log_cosh(z) - betaln(0.5, 1 / kappa)


def log_prior_masses(pieces: Array, kappa: float) -> Array:
    """The prior is symmetric, so each piece is taken on the side where floats are dense."""
    lower = np.where(pieces[:, :1] >= 0, -pieces[:, ::-1], pieces)
    return log_beta_masses(1 / kappa, 1 / kappa, expit(2 * lower))


def prior_in_words(kappa: float) -> str:
    return "a uniform prior" if kappa == 1 else f"a stretched beta prior of width {kappa:g}"


def log_sides(observed: Array, n: Array, kappa: float) -> Array:
    """The masses below and above zero, for flat arrays. One side is the other's mirror image."""
    signed = np.concatenate([-observed, observed])
    n = np.concatenate([n, n])
    information = n + 2 / kappa
    centre = (signed * n / information)[:, None]
    width = information[:, None] ** -0.5
    decay = 1 / (1 / width + (n * np.maximum(-np.tanh(signed), 0))[:, None])
    edges = np.concatenate(
        [
            np.maximum(centre + width * _NEAR, 0),
            decay * _BEYOND,
            np.abs(signed)[:, None] + 12 * width + 45 / (n[:, None] - 1),
        ],
        axis=1,
    )
    edges.sort(axis=1)
    logs = log_integrals(
        lambda z, row: log_likelihood(z, signed[row], n[row]) + log_prior(z, kappa), edges
    )
    return (logs - log_likelihood(0 * signed, signed, n)).reshape(2, -1)
