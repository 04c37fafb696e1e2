"""The beta distribution on the log odds, with its digits at large counts and in far tails."""

import math

import numpy as np
from scipy.special import betainc, betaincc, expit, log_expit, logit

from bfmodels.core.arrays import Array
from bfmodels.estimators.special.functions import log_gamma_ratio
from bfmodels.estimators.special.quadrature_1d import edges_around, log_integrals


def binomial_log_ratio(
    hits: Array | float, sizes: Array | float, odds: Array, base: Array | float
) -> Array:
    """Of the likelihood at these log odds to that at ``base``. Near it, large counts keep their digits."""
    shift = odds - base
    near = np.log1p(expit(base) * np.expm1(np.clip(shift, -1, 1)))
    far = np.logaddexp(log_expit(-base), log_expit(base) + shift)
    return hits * shift - sizes * np.where(np.abs(shift) < 1, near, far)


def log_density_of_odds(a: float, b: float, x: Array) -> Array:
    """Beta's density on the log odds, measured from its mode."""
    top = -log_gamma_ratio([a, b], [a + b], [(0, a, -a), (0, b, -b), (0, a + b, a + b)])
    return top + binomial_log_ratio(a, a + b, x, math.log(a / b))


def peak_of_odds(a: float, b: float) -> tuple[float, float]:
    return math.log(a / b), math.sqrt(1 / max(a, 1) + 1 / max(b, 1))


def log_beta_masses(a: float, b: float, pieces: Array) -> Array:
    upper = pieces[:, 0] > a / (a + b)
    tails = np.where(upper[:, None], betaincc(a, b, pieces), betainc(a, b, pieces))
    masses = np.abs(tails[:, 1] - tails[:, 0])
    lost = (masses < np.maximum(1e-250, 1e-6 * tails.max(axis=1))) & (pieces[:, 1] > pieces[:, 0])
    with np.errstate(divide="ignore"):
        logs = np.log(masses)
    if lost.any():
        edges = edges_around([peak_of_odds(a, b)], logit(pieces[lost]), 60 / min(a, b, 1))
        logs[lost] = log_integrals(lambda x, _: log_density_of_odds(a, b, x), edges)
    return logs
