"""Quantiles at fixed normal scores, computed from a density or a distribution function."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri, stdtr

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.error_model import REPLICATE_SAFETY
from bfmodels.estimators.special.panels import NODES, SERIES, running_to

# Out to one part in ten million. The median and the ends of a 95% interval are among them.
SCORES = np.arange(-64, 65) * ndtri(0.975) / 24
PROBABILITIES = ndtr(SCORES)
SCORE_WEIGHTS = np.exp(-(SCORES**2) / 2) / np.exp(-(SCORES**2) / 2).sum()

_STEPS, _TOLERANCE = 512, 1e-7
_FIRST_KNOTS, _DOUBLINGS, _DENSE = 17, 6, np.linspace(0, 1, 2_049)
_TABLE = np.linspace(-1, 1, 4_097)
_BATCH_VALUES = 2**15

type Cdf = Callable[[Array], Array]


@cache
def _fine_steps() -> Array:
    return running_to(np.linspace(-1, 1, _STEPS + 1))


@np.errstate(all="ignore")
def of_density(log_density: Callable[[Array], Array], edges: Array) -> Array:
    """Panels between the sorted ``edges`` are halved until a polynomial follows each."""
    nodes, last, running = NODES, SERIES[-2:].T, _fine_steps()
    edges = np.unique(edges)
    low, half = edges[:-1], np.diff(edges) / 2
    logs = log_density(low[:, None] + half[:, None] * (1 + nodes))
    for _ in range(60):
        values = np.exp(logs - logs.max()) * half[:, None]
        rough = np.abs(values @ last).sum(axis=1) > (_TOLERANCE + 1e-13 * abs(logs.max())) * np.sum(
            values @ running[:, -1]
        )
        if not rough.any():
            break
        halves = np.tile(half[rough] / 2, 2)
        starts = np.concatenate([low[rough], low[rough] + half[rough]])
        low, half = np.append(low[~rough], starts), np.append(half[~rough], halves)
        logs = np.vstack(
            [logs[~rough], log_density(starts[:, None] + halves[:, None] * (1 + nodes))]
        )
    if rough.any() or not np.isfinite(values).all():
        raise EstimationError("The posterior is too extreme for its quantiles to be computed.")
    order = np.argsort(low)
    within = values[order] @ running
    below = (np.cumsum(within[:, -1]) - within[:, -1])[:, None] + within
    places = low[order, None] + half[order, None] * np.linspace(0, 2, _STEPS + 1)
    return np.interp(
        PROBABILITIES * below[-1, -1], np.maximum.accumulate(below.ravel()), places.ravel()
    )


def of_cdfs(cdf: Callable[[Array, Array], Array], spans: Array, tolerance: float) -> Array:
    """A row for each of several distributions, whose ``spans`` are a low end, a centre, a high end
    and a width. ``cdf(x, rows)`` gets a line of values for each of some rows.

    Normal scores are smooth in the values, so a spline through a few knots follows them.
    """
    from scipy.interpolate import CubicSpline  # slow to load

    low, centre, high, width = spans[..., None]
    start, stop = np.arcsinh((low - centre) / width), np.arcsinh((high - centre) / width)

    def values(u: Array, rows: Array) -> Array:
        return centre[rows] + width[rows] * np.sinh(start[rows] + (stop - start)[rows] * u)

    def scores(u: Array, rows: Array) -> Array:
        return ndtri(np.clip(cdf(values(u, rows), rows), 1e-13, 1 - 1e-13))

    tables, rows = np.empty((len(low), len(SCORES))), np.arange(len(low))
    knots = np.linspace(0, 1, _FIRST_KNOTS)
    known = scores(knots, rows)
    for doubling in range(_DOUBLINGS):
        middles = (knots[1:] + knots[:-1]) / 2
        found = scores(middles, rows)
        misses = np.abs(ndtr(CubicSpline(knots, known, axis=1)(middles)) - ndtr(found)).max(axis=1)
        order = np.argsort(np.append(knots, middles))
        knots, known = np.append(knots, middles)[order], np.hstack([known, found])[:, order]
        # With twice the knots, a cubic spline errs by a sixteenth.
        is_done = (misses < 16 * tolerance) | (doubling == _DOUBLINGS - 1)
        if is_done.any():
            dense = np.maximum.accumulate(
                CubicSpline(knots, known[is_done], axis=1)(_DENSE), axis=1
            )
            places = np.array([np.interp(SCORES, each, _DENSE) for each in dense])
            tables[rows[is_done]] = values(places, rows[is_done])
        rows, known = rows[~is_done], known[~is_done]
        if not len(rows):
            break
    return tables


def _tabulated(cdf: Cdf) -> Cdf:
    """Some thirty times as fast as an incomplete beta or gamma function, and good to 3e-7."""
    table = np.concatenate([[0], cdf(_TABLE[1:-1] / (1 - np.abs(_TABLE[1:-1]))), [1]])
    rises, middle = np.diff(table, append=1), len(_TABLE) // 2

    def looked_up(x: Array) -> Array:
        places = middle * (x / (1 + np.abs(x)) + 1)
        whole = places.astype(np.intp)
        return table.take(whole) + (places - whole) * rises.take(whole)

    return looked_up


@lru_cache(16)
def student_cdf(df: float) -> Cdf:
    return _tabulated(lambda x: stdtr(df, x))


@lru_cache(16)
def log_sd_cdf(df: float) -> Cdf:
    """Of the log of ``sqrt(df / chi²)``, in units of ``1 / sqrt(2 df)``."""
    return _tabulated(lambda x: chdtrc(df, df * np.exp(np.minimum(-x * np.sqrt(2 / df), 300))))


def of_mixtures(
    standard: Cdf, weights: Array, locations: Array, scales: Array, replicates: Array
) -> tuple[Array, Array]:
    """The arrays have a row for each mixture and a column for each component.

    If the components are a sample, ``replicates`` numbers its independent parts, and else is -1.
    Also returns for each mixture the number of plain draws that would give its quantiles as closely.
    """

    def below(x: Array, row: int) -> Array:
        return standard((x[:, None] - locations[row]) / scales[row])

    def cdf(x: Array, rows: Array) -> Array:
        parts = 1 + x.shape[1] * weights.shape[1] // _BATCH_VALUES
        return np.array(
            [
                np.concatenate(
                    [below(part, row) @ weights[row] for part in np.array_split(own, parts)]
                )
                for own, row in zip(x, rows, strict=True)
            ]
        )

    count = replicates.max() + 1
    far = np.geomspace(4, 1e9, 120)
    reach = far[np.argmax(np.maximum(standard(-far), 1 - standard(far)) < 1e-8) or -1]
    counts = weights > 1e-9
    centre = np.vecdot(weights, locations)
    width = np.exp(np.vecdot(weights, np.log(scales)))
    low = np.min(locations - reach * scales, axis=1, where=counts, initial=np.inf)
    high = np.max(locations + reach * scales, axis=1, where=counts, initial=-np.inf)
    tables = of_cdfs(cdf, np.array([low, centre, high, 2 * width]), 1e-5 if count else 1e-6)
    sizes, quoted = np.full(len(tables), np.inf), len(SCORES) // 2 + np.array([-24, 0, 24])
    for row in range(len(tables) if count else 0):
        shares = PROBABILITIES[quoted]
        terms = (below(tables[row, quoted], row) - shares[:, None]) * weights[row]
        sums = [np.bincount(replicates + 1, each, count + 1)[1:] for each in terms]
        variances = REPLICATE_SAFETY**2 * count * np.var(sums, axis=1, ddof=1)
        sizes[row] = np.min(shares * (1 - shares) / (variances + 1e-12))
    return tables, sizes
