"""The test of a Pearson correlation (Ly, Verhagen and Wagenmakers 2016)."""

import math
from typing import Any

import numpy as np
from scipy.special import betaln, hyp2f1

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_positive
from bfmodels.data.columns import dropped_rows_note
from bfmodels.data.formulas import require_variation
from bfmodels.data.statistics import (
    Layout,
    broadcast,
    label_of,
    require_counts,
    require_same_rows,
    sample_of,
)
from bfmodels.default_tests.effects import Drawing, Effect, EffectModel, combined, effect_comparison
from bfmodels.estimators.special.functions import log_cosh
from bfmodels.estimators.special.quadrature_1d import interpolated, log_integrals
from bfmodels.results.comparison import Comparison

_SERIES_FROM = 25
_NEAR = np.array([-9.0, -3, 0, 3, 9])
_BEYOND = np.array([0.0, 3, 9, 27])
_SIDES = np.array([[-np.inf, 0], [0, np.inf]])


def correlation_test(x: Any, y: Any, *, kappa: float = 1) -> Comparison:
    """Is the correlation of two normal variables zero, or ``(1 + rho) / 2 ~ Beta(1/kappa, 1/kappa)``?

    Pairs with a missing value are left out.
    """
    labels, pair = (label_of(x, "x"), label_of(y, "y")), [sample_of(x, "x"), sample_of(y, "y")]
    require_same_rows(x, y, (len(pair[0]), len(pair[1])))
    complete = ~np.isnan(pair[0] + pair[1])
    data = np.array(pair)[:, complete]
    if data.shape[1] < 3:
        raise InputError("Too few observations: a correlation needs three complete pairs.")
    for label, values in zip(labels, data, strict=True):
        require_variation(label, values)
    centred = data - data.mean(axis=1, keepdims=True)
    first, second = centred / np.sqrt(np.vecdot(centred, centred))[:, None]
    # Fisher's z from the two diagonals of the cloud keeps its digits when r is close to 1.
    along, across = (
        np.vecdot(first + second, first + second),
        np.vecdot(first - second, first - second),
    )
    if min(along, across) < 1e-24:
        raise InputError(
            f"{labels[0]} and {labels[1]} lie on a straight line, so the evidence is unbounded."
        )
    notes = dropped_rows_note(len(complete) - data.shape[1])
    return _compare(
        np.array(math.log(along / across) / 2),
        np.array(1.0 * data.shape[1]),
        kappa,
        Layout(),
        labels,
        notes,
        data,
    )


def correlation_from_stats(r: Any, n: Any, *, kappa: float = 1) -> Comparison:
    """`correlation_test` from a sample correlation and its sample size. Arrays broadcast.

    Examples
    --------
    >>> round(correlation_from_stats(0.3, 50).bf10, 3)
    1.555
    """
    (r, n), layout = broadcast(r=r, n=n)
    require_counts("n", n, 3)
    if np.any(np.abs(r) >= 1):
        raise InputError("r must lie strictly between -1 and 1.")
    return _compare(np.arctanh(r), n, kappa, layout, ("x", "y"), ())


def _log_hypergeometric(n: Array, x: Array) -> Array:
    """2F1(1/2, 1/2; n - 1/2; x). SciPy's overflows at large n, where the series is short."""
    smallest = float(n.min())
    if smallest < _SERIES_FROM:
        few = np.log(hyp2f1(0.5, 0.5, np.minimum(n, _SERIES_FROM) - 0.5, x))
        return (
            few
            if n.max() < _SERIES_FROM
            else np.where(
                n < _SERIES_FROM, few, _log_hypergeometric(np.maximum(n, _SERIES_FROM), x)
            )
        )
    orders = np.arange(3 + int(300 / smallest))
    coefficients = np.cumprod(
        (orders + 0.5) ** 2 / ((orders + 1) * (n[..., None] - 0.5 + orders)), axis=-1
    )
    return np.log1p(
        np.vecdot(np.cumprod(np.repeat(x[..., None], len(orders), -1), axis=-1), coefficients)
    )


def _log_likelihood(z: Array, observed: Array, n: Array) -> Array:
    """Of Fisher's z, up to a constant."""
    bend = _log_hypergeometric(n, (1 + np.tanh(z) * np.tanh(observed)) / 2)
    return bend - log_cosh(z) / 2 - (n - 1.5) * log_cosh(z - observed)


def _log_prior(z: Array, kappa: float) -> Array:
    return -2 / kappa * log_cosh(z) - betaln(0.5, 1 / kappa)


def _log_sides(observed: Array, n: Array, kappa: float) -> Array:
    """The masses below and above zero, for flat arrays. One side is the other's mirror image."""
    signed, n = np.concatenate([-observed, observed]), np.concatenate([n, n])
    information = n + 2 / kappa
    centre, width = (signed * n / information)[:, None], information[:, None] ** -0.5
    decay = 1 / (1 / width + (n * np.maximum(-np.tanh(signed), 0))[:, None])
    edges = np.concatenate(
        [
            np.maximum(centre + width * _NEAR, 0),
            decay * _BEYOND,
            np.abs(signed)[:, None] + 12 * width + 45 / (n[:, None] - 1),
        ],
        axis=1,
    )
    edges.sort(axis=1)
    logs = log_integrals(
        lambda z, row: _log_likelihood(z, signed[row], n[row]) + _log_prior(z, kappa), edges
    )
    return (logs - _log_likelihood(0 * signed, signed, n)).reshape(2, -1)


def _compare(
    z: Array,
    n: Array,
    kappa: float,
    layout: Layout,
    labels: tuple[str, str],
    notes: tuple[str, ...],
    data: Array | None = None,
) -> Comparison:
    kappa = require_positive("kappa", kappa)
    if z.size > 1 and np.ptp(n) == 0:
        sides = interpolated(lambda x: _log_sides(x, np.full(len(x), n.flat[0]), kappa), z.ravel())
    else:
        sides = _log_sides(z.ravel(), n.ravel(), kappa)
    halves = np.full(2, -math.log(2))
    logs = combined(sides) - combined(halves)[:, None]

    def model() -> EffectModel:
        peaks = [(float(z), float(n) ** -0.5), (0.0, math.sqrt(kappa))]
        return EffectModel(
            lambda x: _log_likelihood(x, z, n) - _log_likelihood(0 * z, z, n),
            lambda x: _log_prior(x, kappa),
            peaks,
            30,
            _SIDES,
        )

    def full() -> Any:
        from bfmodels.default_tests.models import correlation_model

        return correlation_model(data, float(np.tanh(z)), int(n), kappa)

    def growing() -> Comparison:
        assert data is not None
        x, y = data - data[:, :1]
        sizes = np.arange(1.0, len(x) + 1)
        xx, xy, yy = (
            np.cumsum(a * b) - np.cumsum(a) * np.cumsum(b) / sizes
            for a, b in ((x, x), (x, y), (y, y))
        )
        ready = (sizes >= 3) & (xy**2 < xx * yy * (1 - 1e-10))
        steps = Layout(("n",), {"n": sizes[ready].astype(int)})
        return _compare(
            np.arctanh(xy[ready] / np.sqrt(xx * yy)[ready]),
            sizes[ready],
            kappa,
            steps,
            labels,
            notes,
        )

    meaning = f"the correlation of {labels[0]} and {labels[1]}"
    return effect_comparison(
        "Correlation test"
        if layout.dims
        else f"Correlation test, r = {math.tanh(z):.3f}, n = {n:,.0f}",
        Effect("rho", meaning, "correlation", "0", f"stretched Beta(kappa={kappa:g})"),
        logs.reshape(3, *z.shape),
        full=full,
        drawing=Drawing(model, lambda: halves, link=np.arctanh, unlink=np.tanh),
        notes=notes,
        settings=("kappa",),
        again=lambda kappa: _compare(z, n, kappa, layout, labels, notes),
        growing=None if data is None else growing,
        **vars(layout),
    )
