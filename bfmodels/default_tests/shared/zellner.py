"""Bayes factors under a Zellner-Siow prior, which serves the t test and regression."""

import math
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.special.functions import log_student_cdf
from bfmodels.estimators.special.quadrature_1d import log_integrals

COVARIATE_SCALE = math.sqrt(2) / 4
_BELOW = np.array([-4.2, -1.0])
_BETWEEN = np.array([0.5, 1.0])
_ABOVE = np.array([6.0, 24.0])


def log_factor(
    odds: Array, rows: Array, predictors: Array, width: Array, *, wrong_side: bool = False
) -> Array:
    """Against the null, with ``g ~ InverseGamma(1/2, width / 2)``. The arguments broadcast.

    ``odds`` is R² / (1 - R²). With ``wrong_side`` the one predictor's prior is cut to the sign
    that the data speak against.
    """
    odds, rows, predictors, width = (
        np.ravel(each) for each in np.broadcast_arrays(odds, rows, predictors, width)
    )
    knee = np.log(width / (1 + predictors))[:, None]
    peak = np.maximum(knee + 2, np.log(rows * odds / predictors + 1e-300)[:, None])
    if wrong_side:  # what the data gain, this side does not
        peak = np.maximum(knee + 2, 0)
    edges = np.concatenate([knee + _BELOW, knee + (peak - knee) * _BETWEEN, peak + _ABOVE], axis=1)
    constant = np.log(width / (2 * np.pi)) / 2
    if wrong_side:  # half of the prior, renormalised
        constant += np.log(2)

    def log_integrand(log_g: Array, row: Array) -> Array:
        logs, gain = _log_density_of_g(log_g, odds[row], rows[row], predictors[row], width[row])
        if wrong_side:
            logs += log_student_cdf(rows[row] - 1, -np.sqrt((rows[row] - 1) * gain))
        return logs

    return constant + log_integrals(log_integrand, edges)


def _log_density_of_g(
    log_g: Array, odds: Any, rows: Any, predictors: Any, width: Any
) -> tuple[Array, Array]:
    """Of log g, up to a constant; and the odds that are left once the slopes are shrunk."""
    g = np.exp(log_g)
    gain = odds * g / (1 + odds + g)
    return ((rows - 1) * np.log1p(gain) - predictors * np.log1p(g) - log_g - width / g) / 2, gain
