"""The numbers behind floats that have lost digits in a subtraction."""

import math

import numpy as np

from bfmodels.core.arrays import Array

_FARTHEST, _CHANCE = 0.1, 1e-3
_WRITTEN_STEP = 2.0**-7  # its multiples are halves or eighths that someone wrote down
_LUCKIEST = 16
_CHANCE_BY_BITS, _CHANCE_BY_GAP = 0.02, 1e-5


def as_on_paper(values: Array, precision: float = 0, origin: float = 0) -> Array:
    """In single precision 900.3 - 900.1 is 0.2000122, and 900.6 - 900.4 is 0.1999512.

    A difference errs by at most twice its lowest set bit, which is no finer than those of its operands.
    Values that near to decimals become those. On any other scale, distances from ``origin`` that near
    to each other become equal. Either must be nearer than by chance.
    """
    if not np.any(values % 1):
        return values
    sizes = np.unique(np.abs(values[values != 0]))
    if scale := _decimal_scale(sizes, _allowed(sizes, precision)):
        return np.rint(values * scale) / scale
    if not np.any(values % _WRITTEN_STEP):
        return values
    distances = np.abs(np.r_[0, values - origin])
    distinct, first, places = np.unique(distances, return_index=True, return_inverse=True)
    joined = _joined(distinct, _allowed(np.r_[0, values], precision)[first])[places[1:]]
    return np.where(joined == distances[1:], values, origin + np.sign(values - origin) * joined)


def _allowed(values: Array, precision: float) -> Array:
    mantissas, exponents = np.frexp(np.abs(values))
    bits = np.ldexp(mantissas, 53).astype(np.int64)
    return 2 * (np.ldexp((bits & -bits).astype(float), exponents - 53) + precision * np.abs(values))


def _decimal_scale(sizes: Array, allowed: Array) -> float | None:
    first = max(0, -math.ceil(math.log10(sizes[0])))
    scales = 10.0 ** np.arange(first, first + 12)[:, None]
    offsets = np.abs(sizes * scales - np.maximum(np.rint(sizes * scales), 1))
    worst, inexact = offsets.max(axis=1), np.count_nonzero(offsets, axis=1)
    fits = np.all(offsets <= np.minimum(allowed * scales, _FARTHEST), axis=1)
    fits &= (worst == 0) | (np.minimum(2 * worst, 1) ** inexact <= _CHANCE)
    fits &= allowed.min() * scales[:, 0] < 1  # any float is a long enough decimal
    return float(scales[fits.argmax(), 0]) if fits.any() else None


def _joined(distinct: Array, allowed: Array) -> Array:
    """Each of the sorted values as the first of its cluster, if the gaps are of two far different sizes."""
    gaps = np.diff(distinct)
    ordered = np.sort(gaps)
    # A round number such as 5000 ends in many zero bits by luck, which says nothing of its error.
    allowed = np.minimum(allowed, _LUCKIEST * np.median(allowed[1:]))
    for count in np.flatnonzero(ordered[:-1] <= _FARTHEST * ordered[1:])[::-1] + 1:
        starts = np.r_[True, gaps >= ordered[count]]
        if starts.sum() < 3:  # all the data, apart only from the origin, are no tie
            continue
        firsts = np.flatnonzero(starts)[np.cumsum(starts) - 1]
        offsets = distinct - distinct[firsts]
        split = len(np.unique(firsts[~starts]))
        chance = min(offsets.max() / ordered[count], 1) ** split
        by_bits = np.all(offsets <= allowed + allowed[firsts]) and chance <= _CHANCE_BY_BITS
        # A change of units hides the lowest bit, for which the smallest gap then stands.
        by_gap = offsets.max() <= 4.5 * ordered[0] and (split > 1 or (count == 1 and len(gaps) > 2))
        if by_bits or (by_gap and chance <= _CHANCE_BY_GAP):
            return distinct[firsts]
    return distinct
