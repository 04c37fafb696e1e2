"""Which values are tied: those that differ only by the rounding of floats."""

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.data.decimals import as_on_paper

# A value may be a difference that the user took, which loses up to this share of its digits.
_LOST_DIGITS = 0.3


def rounding_of(
    values: Array, operands: Array | None, precision: float, origin: float = 0
) -> Array:
    """How far each value's distance from ``origin`` may lie from what it is on paper. Whole numbers are exact."""
    if not np.any(values % 1):
        return np.full(len(values), 2 * np.finfo(float).eps * abs(origin) * bool(origin % 1))
    operands = np.abs(values) if operands is None else operands
    lost = min(precision, float(np.finfo(np.float32).eps)) ** (1 - _LOST_DIGITS)
    stored = precision / 2 * operands + 2 * np.finfo(float).eps * (operands + abs(origin))
    return stored + lost * np.minimum(np.abs(values), np.ptp(values))


def dense_ranks(values: Array, rounding: Array) -> Array:
    """From zero. A run of neighbours is tied if all of it lies within their ``rounding``. A longer run
    is of values that are only dense, among which none but equal ones are tied."""
    order = np.argsort(values, kind="stable")
    values, allowed = values[order], rounding[order]
    starts = np.r_[True, np.diff(values) > allowed[1:] + allowed[:-1]]
    first, last = np.flatnonzero(starts), np.flatnonzero(np.roll(starts, -1))
    is_dense = values[last] - values[first] > allowed[first] + allowed[last]
    starts[1:] |= is_dense[np.cumsum(starts)[1:] - 1] & (np.diff(values) > 0)
    ranks = np.empty_like(order)
    ranks[order] = np.cumsum(starts) - 1
    return ranks


def with_equal_ties(values: Array, operands: Array | None, precision: float) -> Array:
    """Each value as the first of those that it is tied with."""
    if not len(values):
        return values
    values = as_on_paper(values, precision)
    ranks = dense_ranks(values, rounding_of(values, operands, precision))
    return values[np.unique(ranks, return_index=True)[1]][ranks]
