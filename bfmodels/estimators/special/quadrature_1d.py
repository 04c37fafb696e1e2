"""Many one-dimensional integrals at once, in logs, to about ten digits."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, legendre
from scipy.special import softmax

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError

_ORDER = 16
_NODES, _WEIGHTS = legendre.leggauss(_ORDER)
# A panel's integral, and the last two coefficients of its Legendre series. The rule is exact to
# twice their degree, so its error is about their square.
_RULES = np.column_stack(
    [_WEIGHTS, (legendre.legvander(_NODES, _ORDER - 1) * _WEIGHTS[:, None])[:, -2:] * _ORDER]
)
_TOLERANCE = 2e-5
_ROWS_AT_ONCE = 1_024


def log_integrals(log_function: Callable[[Array, Array], Array], edges: Array) -> Array:
    """The log integral for each row of ``edges``, the sorted ends of its first panels.

    ``log_function(x, rows)`` gets a line of nodes for each panel and a column of their row numbers.
    Panels are halved until they are resolved, so the edges need only not step over a peak.
    """
    with np.errstate(all="ignore"):
        if len(edges) <= _ROWS_AT_ONCE:
            return _batch(log_function, edges, 0)
        starts = range(0, len(edges), _ROWS_AT_ONCE)
        return np.concatenate(
            [_batch(log_function, edges[n : n + _ROWS_AT_ONCE], n) for n in starts]
        )


def _batch(log_function: Callable[[Array, Array], Array], edges: Array, first: int) -> Array:
    halves = (edges[:, 1:] - edges[:, :-1]) / 2
    rows, columns = np.nonzero(halves > 0)
    half = halves[rows, columns]
    middle, settled = edges[rows, columns] + half, np.full(len(edges), -np.inf)
    for _ in range(60):
        logs = log_function(middle[:, None] + half[:, None] * _NODES, first + rows[:, None])
        top = np.maximum(logs.max(axis=1), -1e300)
        sums = np.exp(logs - top[:, None]) @ _RULES
        masses = top + np.log(half * sums[:, 0])
        totals = settled.copy()
        np.logaddexp.at(totals, rows, masses)
        doubt = top + np.log(half * np.abs(sums[:, 1:]).sum(axis=1))
        # Huge logs carry rounding errors that no halving removes.
        rough = doubt > totals[rows] + np.log(_TOLERANCE + 1e-13 * np.abs(top))
        if not rough.any():
            if np.isnan(totals).any():
                break
            return totals
        np.logaddexp.at(settled, rows[~rough], masses[~rough])
        half = half[rough] / 2
        middle = np.concatenate([middle[rough] - half, middle[rough] + half])
        half, rows = np.tile(half, 2), np.tile(rows[rough], 2)
    raise EstimationError(
        "An integral could not be resolved: the input is too extreme for double precision."
    )


def edges_around(peaks: Sequence[tuple[float, float]], pieces: Array, reach: float) -> Array:
    """For each ``(low, high)`` piece, edges that widen away from every ``(centre, width)`` peak.

    They end ``reach`` beyond the outermost peak or finite end.
    """
    marks = [*(centre for centre, _ in peaks), *pieces[np.isfinite(pieces)]]
    start, stop = min(marks) - reach, max(marks) + reach
    edges = [start, stop]
    for centre, width in peaks:
        edges.append(centre)
        while (width := 3 * width) < stop - start:
            edges += [centre - width, centre + width]
    return np.minimum(
        np.maximum(np.sort(edges), np.maximum(pieces[:, :1], start)),
        np.minimum(pieces[:, 1:], stop),
    )


def draw_from(
    log_density: Callable[[Array], Array], edges: Array, size: int, rng: np.random.Generator
) -> Array:
    """Draws within rows of edges, from panels that are halved until none holds much of the mass."""
    low, high = edges[:, :-1].ravel(), edges[:, 1:].ravel()
    low, width = low[high > low], high[high > low] - low[high > low]
    logs = log_density(low + width / 2)
    for step in range(80):
        masses = logs + np.log(width)
        heavy = softmax(masses) > 1 / 400 if step > 3 else masses > -np.inf
        if not heavy.any():
            break
        half = np.tile(width[heavy] / 2, 2)
        starts = np.concatenate([low[heavy], low[heavy] + width[heavy] / 2])
        low, width = np.append(low[~heavy], starts), np.append(width[~heavy], half)
        logs = np.append(logs[~heavy], log_density(starts + half / 2))
    masses = logs + np.log(width)
    panels = rng.choice(len(low), size, p=softmax(masses))
    return low[panels] + width[panels] * rng.random(size)


def interpolated(function: Callable[[Array], Array], x: Array) -> Array:
    """A smooth function's ``(outputs, n)`` values, from a Chebyshev series if that saves work."""
    low, high = x.min(), x.max()

    def standardised(u: Array) -> Any:
        return function(low + (high - low) * (u + 1) / 2).T

    for degree in (24, 48, 96, 192):
        if len(x) < 3 * degree or low == high:
            break
        series: Array = chebyshev.chebinterpolate(standardised, degree)
        if np.all(np.abs(series[-4:]).sum(axis=0) < 1e-8 + 1e-14 * np.abs(series).max()):
            return np.asarray(chebyshev.chebval(2 * (x - low) / (high - low) - 1, series))
    return function(x)
