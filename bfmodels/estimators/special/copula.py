"""The integral of a density that is close to a Gaussian copula of its one-dimensional slices."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from bfmodels.core.arrays import Array
from bfmodels.estimators.special.sobol import UniformPoints

REPLICATES = 12
_SCAN = np.sinh(np.linspace(-3.0, 3.8, 25))
_SCAN_WEIGHTS = np.gradient(_SCAN)
_FINE = np.sinh(np.linspace(-3.0, 3.8, 513))
_PANELS = np.diff(_FINE)
_FIRST_SIZE, _LAST_SIZE = 64, 8_192
_WEAK_CORRELATION = 0.05
_ADAPTATIONS = 2

type LogDensity = Callable[[Array], Array]


def copula_integral(
    log_density: LogDensity, centre: Array, width: Array, target_mcse: float, points: UniformPoints
) -> tuple[float, Array, Array, Array]:
    """Importance sampling, starting from a guess of the mode and its widths.

    Returns the log integral, its error as loadings on the replicates of ``points``, and the mode
    and widths, which are a good guess for a similar density.
    """
    centre, width, slices, precision = _locate(log_density, centre, width)
    covariance = np.linalg.inv(precision)
    widening = np.diag(covariance)  # of each marginal's variance over its slice's
    root = np.linalg.cholesky(covariance / np.sqrt(np.outer(widening, widening)))
    heights = 4 * np.sinh(np.arcsinh(slices / 4) @ _spline())  # a steep flank would make it ring
    masses = np.exp(np.maximum(heights / widening[:, None], -25)) * _PANELS
    masses /= masses.sum(axis=1, keepdims=True)
    below = np.cumsum(masses, axis=1) - masses
    size, log_weights, rows = (
        _FIRST_SIZE,
        np.empty((REPLICATES, 0)),
        np.arange(len(centre))[:, None],
    )
    middle, adaptations = np.zeros((len(centre), 1)), 0
    while True:
        free = ndtri(
            points.between(log_weights.shape[1], size)[..., : len(centre)]
            .reshape(-1, len(centre))
            .T
        )
        tied = np.clip(middle + root @ free, -8, 8)
        uniform = ndtr(tied)
        panel = (
            np.array([np.searchsorted(*pair, "right") for pair in zip(below, uniform, strict=True)])
            - 1
        )
        density = masses[rows, panel] / _PANELS[panel]
        x = centre + width * (_FINE[panel] + (uniform - below[rows, panel]) / density).T
        log_proposal = (
            np.sum(np.log(density) + (tied**2 - free**2) / 2, axis=0)
            - np.log(width * np.diag(root)).sum()
        )
        log_weights = np.column_stack(
            [log_weights, (log_density(x) - log_proposal).reshape(REPLICATES, -1)]
        )
        means = np.exp(log_weights - log_weights.max()).mean(axis=1)
        errors = 1.25 * (means / means.mean() - 1) / np.sqrt(REPLICATES * (REPLICATES - 1))
        if np.linalg.norm(errors) <= target_mcse or size >= _LAST_SIZE:
            return float(log_weights.max() + np.log(means.mean())), errors, centre, width
        weights = np.exp(log_weights - log_weights.max())[:, size // 2 :].ravel()
        if (
            size == 2 * _FIRST_SIZE
            and adaptations < _ADAPTATIONS
            and np.linalg.norm(errors) > 6 * target_mcse
        ):
            # The curvature misled, so start again from the weighted points' own normal scores.
            middle = np.average(tied, axis=1, weights=weights)[:, None]
            root = np.linalg.cholesky(np.cov(tied, aweights=weights) + 0.05 * np.eye(len(centre)))
            log_weights, adaptations = log_weights[:, :0], adaptations + 1
            size //= 4
        size *= 2


@cache
def _spline() -> Array:
    """The matrix that interpolates values on the scan to the middles of the fine panels."""
    from scipy.interpolate import CubicSpline  # slow to load

    return CubicSpline(np.arcsinh(_SCAN), np.eye(len(_SCAN)))(np.arcsinh(_FINE[1:] - _PANELS / 2)).T


def _locate(
    log_density: LogDensity, centre: Array, width: Array
) -> tuple[Array, Array, Array, Array]:
    """The middle of the density, its widths and log slices there, and its normalised curvature."""
    dim = len(centre)
    first, second = np.triu_indices(dim, 1)
    corners = np.concatenate([np.eye(dim)[first] + sign * np.eye(dim)[second] for sign in (1, -1)])
    lines = (np.eye(dim)[:, None] * _SCAN[:, None]).reshape(-1, dim)
    offsets = np.concatenate([lines, 0.7 * corners, -0.7 * corners])
    for _ in range(60):
        values = log_density(centre + width * offsets)
        slices = values[: len(lines)].reshape(dim, -1)
        slices = np.maximum(slices - slices.max(axis=1, keepdims=True), -700)
        weights = np.exp(slices) * _SCAN_WEIGHTS
        weights /= weights.sum(axis=1, keepdims=True)
        shift = weights @ _SCAN
        stretch = np.sqrt(np.maximum(weights @ _SCAN**2 - shift**2, 0))
        is_resolved = np.all((stretch > 0.5) & (stretch < 2))
        precision = np.eye(dim)
        if is_resolved:
            along, across = values[len(lines) :].reshape(2, 2, -1).sum(axis=0)
            mixed = np.nan_to_num(
                (across - along) / 1.96 * stretch[first] * stretch[second], posinf=0, neginf=0
            )
            if np.abs(mixed).max() > _WEAK_CORRELATION:
                precision[first, second] = precision[second, first] = mixed
                precision += max(0.0, 0.05 - np.linalg.eigvalsh(precision)[0]) * np.eye(dim)
            shift = stretch * np.linalg.solve(precision, shift / stretch)
            if np.all(np.abs(shift) < 0.5 * stretch):
                break
        centre = centre + (1 if is_resolved else 0.8) * width * shift
        width = width * np.maximum(
            stretch, 0.2 if is_resolved else np.maximum(0.2, 0.1 * np.abs(shift))
        )
    return centre, width, slices, precision
