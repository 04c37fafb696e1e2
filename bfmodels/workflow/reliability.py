"""The reliability curve of probability forecasts."""

import numpy as np

from bfmodels.core.arrays import Array


def recalibrated(predicted: Array, happened: Array) -> tuple[Array, Array, Array]:
    """The distinct predictions, their counts, and the rising curve that best fits what happened."""
    from scipy.optimize import isotonic_regression

    levels, owners, counts = np.unique(predicted.round(9), return_inverse=True, return_counts=True)
    curves = [
        isotonic_regression(np.bincount(owners, each) / counts, weights=counts).x
        for each in np.atleast_2d(happened)
    ]
    return levels, counts, np.array(curves)
