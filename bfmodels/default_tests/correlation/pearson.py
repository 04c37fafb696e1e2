"""The correlation test, from pairs of observations or from their statistics."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_positive
from bfmodels.data.columns import dropped_rows_note
from bfmodels.data.statistics import (
    Layout,
    broadcast,
    centred,
    label_of,
    paired_samples,
    require_counts,
)
from bfmodels.data.structure import require_variation
from bfmodels.default_tests.correlation.fisher_z import log_likelihood, log_prior, log_sides
from bfmodels.default_tests.shared.effect_record import EffectTest
from bfmodels.default_tests.shared.effects import Effect, EffectLine, combined
from bfmodels.estimators.error_model import OBSERVATION_ROUNDING, RESIDUAL_ROUNDING
from bfmodels.estimators.special.quadrature_1d import interpolated
from bfmodels.hypotheses.hypothesis import Hypothesis
from bfmodels.results.comparison import Comparison

_LOG_HALVES = np.full(2, -math.log(2))
# Of 1 - r²: below this the residuals are within 1e-12 of the data, which is mostly rounding.
_LEAST_UNEXPLAINED = 1e-24


def correlation_test(x: Any, y: Any, *, kappa: float = 1) -> Comparison:
    """Is the correlation of two normal variables zero, or ``(1 + rho) / 2 ~ Beta(1/kappa, 1/kappa)``?

    Series are paired by their labels. Pairs with a missing value are left out.
    """
    labels = label_of(x, "x"), label_of(y, "y")
    pair, notes = paired_samples(x, y)
    complete = ~np.isnan(pair[0] + pair[1])
    data = np.array(pair)[:, complete]
    if data.shape[1] < 3:
        raise InputError("Too few observations: a correlation needs three complete pairs.")
    for label, values in zip(labels, data, strict=True):
        require_variation(label, values)
    z = _fisher_z(data, labels)
    size = data.shape[1]
    return CorrelationTest(
        np.array(z),
        np.array(float(size)),
        kappa,
        labels,
        data,
        rounding=RESIDUAL_ROUNDING * size * math.cosh(z),
        cleaning=(*notes, *dropped_rows_note(len(complete) - size)),
    ).compare()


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
    return CorrelationTest(np.arctanh(r), n, kappa, layout=layout).compare()


def _fisher_z(data: Array, labels: tuple[str, str]) -> float:
    """From the two diagonals of the cloud, which keeps its digits when r is close to 1."""
    deviations = centred(data, axis=1)
    first, second = deviations / np.sqrt(np.vecdot(deviations, deviations))[:, None]
    along = np.vecdot(first + second, first + second)
    across = np.vecdot(first - second, first - second)
    if min(along, across) < _LEAST_UNEXPLAINED:
        raise InputError(
            f"{labels[0]} and {labels[1]} lie on a straight line, so the evidence is unbounded."
        )
    return math.log(along / across) / 2


def _running_products(a: Array, b: Array) -> Array:
    """The centred cross-product of every prefix."""
    return np.cumsum(a * b) - np.cumsum(a) * np.cumsum(b) / np.arange(1, len(a) + 1)


@dataclass(frozen=True, eq=False)
class CorrelationTest(EffectTest):
    """``z`` is Fisher's z of the sample, and ``data`` its two rows if they were given.

    ``rounding`` is the error in the log factors that comes from computing ``z``.
    """

    settings = ("kappa",)

    z: Array
    n: Array
    kappa: float
    labels: tuple[str, str] = ("x", "y")
    data: Array | None = None
    rounding: Array | float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "kappa", require_positive("kappa", self.kappa))

    @property
    def title(self) -> str:
        if self.layout.dims:
            return "Correlation test"
        return f"Correlation test, r = {math.tanh(self.z):.3f}, n = {self.n:,.0f}"

    @cached_property
    def effect(self) -> Effect:
        meaning = f"the correlation of {self.labels[0]} and {self.labels[1]}"
        prior, phrase = f"stretched Beta(kappa={self.kappa:g})", "the correlation"
        return Effect("rho", meaning, "correlation", "0", prior, "correlation", phrase)

    @property
    def has_observations(self) -> bool:
        return self.data is not None

    def in_words(self) -> tuple[str, str, str]:
        named = "" if self.data is None else f" of {self.labels[0]} and {self.labels[1]}"
        prior = f"a stretched beta prior of width {self.kappa:g}"
        return (
            f"{self.n:,.0f} pairs{named}, r = {math.tanh(self.z):.3f},",
            "a Bayesian test of Pearson's correlation",
            "a uniform prior" if self.kappa == 1 else prior,
        )

    def log_prior_masses(self) -> Array:
        return _LOG_HALVES

    def log_factors(self) -> Array:
        z = self.z.ravel()
        n = self.n.ravel()
        if len(z) > 1 and np.ptp(n) == 0:
            sides = interpolated(lambda x: log_sides(x, np.full(len(x), n[0]), self.kappa), z)
        else:
            sides = log_sides(z, n, self.kappa)
        return (combined(sides) - combined(_LOG_HALVES)[:, None]).reshape(3, *self.z.shape)

    def errors(self, log_factors: Array) -> Array:
        rounding = self.rounding + OBSERVATION_ROUNDING * self.n
        return np.maximum(super().errors(log_factors), rounding)

    def line(self) -> EffectLine:
        null = log_likelihood(np.zeros(()), self.z, self.n)
        return EffectLine(
            lambda x: log_likelihood(x, self.z, self.n) - null,
            lambda x: log_prior(x, self.kappa),
            [(float(self.z), float(self.n) ** -0.5), (0.0, math.sqrt(self.kappa))],
            30,
            self.effect.pieces(),
            _LOG_HALVES,
        )

    def to_line(self, effects: Array) -> Array:
        return np.arctanh(effects)

    def from_line(self, x: Array) -> Array:
        return np.tanh(x)

    def growing(self) -> Self | None:
        if self.data is None:
            return None
        x, y = (self.data - self.data[:, :1]) / np.exp2(np.frexp(np.ptp(self.data, axis=1))[1])[
            :, None
        ]
        xx, xy, yy = (_running_products(*pair) for pair in ((x, x), (x, y), (y, y)))
        # xx yy - xy² cancels when r is close to 1. Taking the final slope out of y leaves its value.
        e = y - xy[-1] / xx[-1] * x
        uncancelled = xx * _running_products(e, e)
        determinant = uncancelled - _running_products(x, e) ** 2
        sizes = np.arange(1.0, len(x) + 1)
        least = np.maximum(1e-10 * uncancelled, _LEAST_UNEXPLAINED / 2 * xx * yy)
        ready = (sizes >= 3) & (yy > 0) & (determinant > least)
        z = np.arcsinh(xy[ready] / np.sqrt(determinant[ready]))
        amplification = np.cosh(z) + uncancelled[ready] / determinant[ready]
        n = sizes[ready]
        rounding = RESIDUAL_ROUNDING * n * amplification
        return replace(self, z=z, n=n, rounding=rounding, layout=Layout.of_sizes(n))

    def full_model(self) -> Hypothesis:
        from bfmodels.default_tests.correlation.pearson_model import correlation_model, stand_ins

        data = stand_ins(math.tanh(self.z), int(self.n)) if self.data is None else self.data
        return correlation_model(data, self.kappa)
