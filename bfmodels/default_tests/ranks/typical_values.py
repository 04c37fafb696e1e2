"""Where latent normal values lie, roughly, given their order."""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.special import log_ndtr, ndtri, ndtri_exp

from bfmodels.core.arrays import Array
from bfmodels.estimators.special.functions import log_difference

_VALUES_A_CELL, _MOST_STEPS = 7, 200
_RIDGE = 1e-3  # holds a threshold in the empty space between two groups


def _log_between(low: Array, high: Array) -> Array:
    """Of a standard normal, from the tail that keeps its digits; minus infinity unless low < high."""
    larger, smaller = log_ndtr(np.where(low > 0, [-low, -high], [high, low]))
    return log_difference(larger, np.minimum(smaller, larger))


def _cells(blocks: Array) -> Array:
    """Runs of small blocks, taken as ties. A large block stays by itself."""
    sizes = blocks.sum(axis=1)
    before, is_large = np.cumsum(sizes) - sizes, sizes > _VALUES_A_CELL
    length = min(_VALUES_A_CELL, 1 + sizes.sum() // 32)
    is_first = (np.diff(before // length, prepend=-1) > 0) | is_large
    return np.add.reduceat(blocks, np.flatnonzero(is_first))


def _thresholds(cells: Array, shifts: Array, floor: float) -> Array:
    """The likeliest ends of the cells, by Newton's method on an ordinal probit, which is concave."""
    shares = np.cumsum(cells.sum(axis=1))[:-1] / cells.sum()
    inner = ndtri(shares if floor < 0 else (1 + shares) / 2)
    ends = np.tile(np.r_[max(floor, -1e3), inner, 1e3], (len(shifts), 1))
    means, counts = np.array([shifts, -shifts])[..., None], cells.T[:, None]
    for _ in range(_MOST_STEPS if len(inner) else 0):
        low, high = ends[:, :-1] - means, ends[:, 1:] - means
        masses = _log_between(low, high) + np.log(2 * np.pi) / 2
        down, up = (np.exp(-(x**2) / 2 - masses) for x in (low, high))
        pulls = [
            np.sum(counts * x, axis=0) for x in (up, down, up * (up + high), down * (down - low))
        ]
        slope = pulls[0][:, :-1] - pulls[1][:, 1:] - _RIDGE * ends[:, 1:-1]
        curvature = pulls[2][:, :-1] + pulls[3][:, 1:] + _RIDGE
        links = -np.sum(counts * up * down, axis=0)[:, :-1]
        links[:, 0] = 0  # between one shift's system and the next
        step = solveh_banded([links.ravel(), curvature.ravel()], slope.ravel()).reshape(slope.shape)
        closing = -np.diff(step, prepend=0, append=0) / np.diff(ends)
        limits = np.maximum(closing.max(axis=1) / 0.7, np.abs(step).max(axis=1) / 3)
        ends[:, 1:-1] += step / np.maximum(limits, 1)[:, None]
        if np.vecdot(step, slope).max() < 0.1:
            break
    return ends


def typical_values(blocks: Array, shifts: Array, floor: float) -> Array:
    """For each shift all values in order: each cell's at the quantiles of their own group there."""
    cells = _cells(blocks)
    ends, found = _thresholds(cells, shifts, floor), []
    for counts, means in zip(cells.T, (shifts[:, None], -shifts[:, None]), strict=True):
        owners = np.repeat(np.arange(len(counts)), counts)
        shares = (np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners] + 0.5) / counts[
            owners
        ]
        low, high = ends[:, :-1] - means, ends[:, 1:] - means
        signs = np.where(low + high > 0, -1, 1)
        first, second = (log_ndtr(signs * x)[:, owners] for x in (low, high))
        below = np.logaddexp(first + np.log1p(-shares), second + np.log(shares))
        found.append(means + signs[:, owners] * ndtri_exp(below))
    return np.sort(np.hstack(found))
