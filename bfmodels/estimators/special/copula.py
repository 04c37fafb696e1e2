"""The integral of a density that is close to a Gaussian copula of its one-dimensional slices."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from bfmodels.core.arrays import Array
from bfmodels.estimators.special.sobol import REPLICATES, UniformPoints, replicated_mean

SCAN = np.sinh(np.linspace(-3.0, 3.8, 25))
_SCAN_WEIGHTS = np.gradient(SCAN)
_FINE = np.sinh(np.linspace(-3.0, 3.8, 513))
_PANELS = np.diff(_FINE)
_SCORES, _SCORE_STEP = np.linspace(-8, 8, 1_025, retstep=True)
_FIRST_SIZE = 64
_LAST_SIZE = 8_192
MOST_POINTS = REPLICATES * _LAST_SIZE
_WEAK_CORRELATION = 0.05
_ADAPTATIONS = 2
# Far from the mode the curvature can be nearly singular, and then a Newton step is some twenty times
# too long. No step goes further than this many widths of the scan.
_LONGEST_STEP = 16

type LogDensity = Callable[[Array], Array]


class Slices(NamedTuple):
    """The middle of a density, its widths and log slices there, and its normalised curvature."""

    centre: Array
    width: Array
    heights: Array
    precision: Array


class Copula:
    """Normal scores with a mean and a covariance, each mapped onto the quantiles of a slice.

    The map is linear between evenly spaced scores, so that placing a point needs no search.
    """

    def __init__(self, mode: Slices) -> None:
        self._mode = mode
        covariance = np.linalg.inv(mode.precision)
        widening = np.diag(covariance)  # of each marginal's variance over its slice's
        self._middle = np.zeros((len(widening), 1))
        self._root = np.linalg.cholesky(covariance / np.sqrt(np.outer(widening, widening)))
        # A steep flank would make the spline ring, so it is fitted on a compressed scale.
        heights = 4 * np.sinh(np.arcsinh(mode.heights / 4) @ _spline())
        masses = np.exp(np.maximum(heights / widening[:, None], -25)) * _PANELS
        below = np.cumsum(masses, axis=1) / masses.sum(axis=1, keepdims=True)
        inner = ndtri(np.clip(below[:, :-1], 1e-15, 1 - 1e-15))
        scores = np.pad(inner, ((0, 0), (1, 1)), constant_values=(_SCORES[0], _SCORES[-1]))
        self._knots = np.array([np.interp(_SCORES, each, _FINE) for each in scores])
        self._rises = np.diff(self._knots, append=np.inf)
        self._log_slopes = np.log(self._rises / _SCORE_STEP)
        self._starts = len(_SCORES) * np.arange(len(scores))[:, None]

    def _log_density(self, free: Array, cells: Array) -> Array:
        log_volume = np.log(np.sqrt(2 * np.pi) * self._mode.width * np.diag(self._root)).sum()
        return (
            -np.einsum("dn,dn->n", free, free) / 2
            - self._log_slopes.take(cells).sum(axis=0)
            - log_volume
        )

    def place(self, normal: Array) -> tuple[Array, Array, Array]:
        """For rows of standard normal numbers: the points, their log density and their scores."""
        tied = self._middle + self._root @ normal.T
        steps = np.clip((tied - _SCORES[0]) / _SCORE_STEP, 0, len(_SCORES) - 1.001)
        whole = steps.astype(int)
        cells = whole + self._starts
        offsets = self._knots.take(cells) + (steps - whole) * self._rises.take(cells)
        return (
            self._mode.centre + self._mode.width * offsets.T,
            self._log_density(normal.T, cells),
            tied,
        )

    def log_density(self, points: Array) -> Array:
        offsets = ((points - self._mode.centre) / self._mode.width).T
        found = np.array(
            [np.searchsorted(*x, "right") for x in zip(self._knots, offsets, strict=True)]
        )
        whole = np.clip(found - 1, 0, len(_SCORES) - 2)
        cells = whole + self._starts
        tied = _SCORES[whole] + _SCORE_STEP * (
            offsets - self._knots.take(cells)
        ) / self._rises.take(cells)
        logs = self._log_density(np.linalg.solve(self._root, tied - self._middle), cells)
        return np.where(np.all(found == whole + 1, axis=0), logs, -np.inf)

    def refit(self, scores: Array, log_weights: Array) -> bool:
        """To weighted normal scores, unless one point holds nearly all the weight."""
        weights = np.exp(log_weights - log_weights.max())
        if weights.sum() < 1.01:
            return False
        self._middle = np.average(scores, axis=1, weights=weights)[:, None]
        covariance = np.cov(scores, aweights=weights) + 0.05 * np.eye(len(scores))
        self._root = np.linalg.cholesky(covariance)
        return True


def copula_integral(
    log_density: LogDensity, mode: Slices, target_mcse: float, points: UniformPoints, least: float
) -> tuple[float, Array]:
    """By importance sampling from at least so many points, up to ``MOST_POINTS``.

    Returns the log integral, and its error as loadings on the replicates of ``points``.
    """
    dim = len(mode.centre)
    copula = Copula(mode)
    size = _FIRST_SIZE
    log_weights = np.empty((REPLICATES, 0))
    adaptations = 0
    while True:
        x, log_proposal, scores = copula.place(points.normal(log_weights.shape[1], size)[:, :dim])
        latest = log_density(x) - log_proposal
        log_weights = np.column_stack([log_weights, latest.reshape(REPLICATES, -1)])
        log_value, errors = replicated_mean(log_weights)
        is_precise = np.linalg.norm(errors) <= target_mcse and log_weights.size >= least
        if is_precise or size >= _LAST_SIZE:
            return log_value, errors
        is_misled = size == 2 * _FIRST_SIZE and np.linalg.norm(errors) > 6 * target_mcse
        if is_misled and adaptations < _ADAPTATIONS and copula.refit(scores, latest):
            log_weights = log_weights[:, :0]
            adaptations += 1
            size = _FIRST_SIZE
        else:
            size *= 2


def copula_draws(
    log_density: LogDensity, mode: Slices, size: int, rng: np.random.Generator
) -> Array:
    """The copula is refitted once, since draws need even weights more than an integral does."""
    copula = Copula(mode)
    points, log_proposal, scores = copula.place(rng.standard_normal((size // 2, len(mode.centre))))
    copula.refit(scores, log_density(points) - log_proposal)
    points, log_proposal, _ = copula.place(rng.standard_normal((4 * size, len(mode.centre))))
    return resampled(points, log_density(points) - log_proposal, size, rng)


def resampled(points: Array, log_weights: Array, size: int, rng: np.random.Generator) -> Array:
    """Systematically, so that a point repeats only if it holds more than one draw's weight."""
    ranks = (np.arange(size) + rng.random()) / size
    chosen = np.searchsorted(np.cumsum(softmax(log_weights)), ranks)
    return rng.permutation(points[np.minimum(chosen, len(points) - 1)])


@cache
def _spline() -> Array:
    """The matrix that interpolates values on the scan to the middles of the fine panels."""
    from scipy.interpolate import CubicSpline  # slow to load

    return CubicSpline(np.arcsinh(SCAN), np.eye(len(SCAN)))(np.arcsinh(_FINE[1:] - _PANELS / 2)).T


def _moments(slices: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation along each slice, in widths of the scan."""
    weights = np.exp(slices) * _SCAN_WEIGHTS
    weights /= weights.sum(axis=1, keepdims=True)
    mean = weights @ SCAN
    return mean, np.sqrt(np.maximum(weights @ SCAN**2 - mean**2, 0))


def _precision(at_corners: Array, stretch: Array) -> Array:
    """From the four corners around each pair of coordinates; kept positive definite."""
    first, second = np.triu_indices(len(stretch), 1)
    along, across = at_corners.reshape(2, 2, -1).sum(axis=0)
    mixed = (across - along) / 1.96 * stretch[first] * stretch[second]
    precision = np.eye(len(stretch))
    if np.abs(mixed).max(initial=0) > _WEAK_CORRELATION:
        precision[first, second] = precision[second, first] = mixed
        precision += max(0.0, 0.05 - np.linalg.eigvalsh(precision)[0]) * np.eye(len(stretch))
    return precision


def locate(log_density: LogDensity, centre: Array, width: Array) -> Slices | None:
    """Move and stretch a scan along every axis until it sits on the mass; None if it never does."""
    axes = np.eye(len(centre))
    first, second = np.triu_indices(len(centre), 1)
    corners = np.concatenate([axes[first] + sign * axes[second] for sign in (1, -1)])
    lines = (axes[:, None] * SCAN[:, None]).reshape(-1, len(centre))
    offsets = np.concatenate([lines, 0.7 * corners, -0.7 * corners])
    for _ in range(60):
        on_lines, at_corners = np.split(log_density(centre + width * offsets), [len(lines)])
        slices = on_lines.reshape(len(centre), -1)
        tops = slices.max(axis=1, keepdims=True)
        if not (np.isfinite(tops).all() and np.isfinite(at_corners).all()):
            return None
        slices = np.maximum(slices - tops, -700)
        shift, stretch = _moments(slices)
        if np.all((stretch > 0.5) & (stretch < 2)):
            precision = _precision(at_corners, stretch)
            shift = stretch * np.linalg.solve(precision, shift / stretch)
            if np.all(np.abs(shift) < 0.5 * stretch):
                return Slices(centre, width, slices, precision)
            centre = centre + width * shift / max(1, np.abs(shift).max() / _LONGEST_STEP)
            width = width * stretch
        else:
            centre = centre + 0.8 * width * shift
            width = width * np.maximum(stretch, np.maximum(0.2, 0.1 * np.abs(shift)))
    return None
