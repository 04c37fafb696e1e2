"""The likelihood of a standardised effect given t statistics, and its Bayes factors."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from bfmodels.core.arrays import Array
from bfmodels.default_tests.shared.effects import EffectLine
from bfmodels.default_tests.shared.zellner import log_factor
from bfmodels.estimators.special.concave import one_of_each_row
from bfmodels.estimators.special.functions import log_difference
from bfmodels.estimators.special.quadrature_1d import interpolated, log_integrals
from bfmodels.hypotheses.bell_prior import BellPrior

_STANDARD_EDGES = np.array([-10.0, -4, 0, 4, 9])
_WORTH_INTERPOLATING = 100


def _log_tilted_chi(tilt: Array, degrees: Array) -> Array:
    """``log E exp(tilt * W)`` for a chi variable ``W``, but for a constant that depends on its degrees.

    For a positive tilt it leaves out ``tilt**2 / 2``, which the caller can cancel exactly.
    """
    shift = np.arcsinh(tilt / (2 * np.sqrt(degrees)))
    mode = np.ravel(np.sqrt(degrees) * np.exp(shift))
    k = np.ravel(np.broadcast_to(degrees, shift.shape))
    edges = _STANDARD_EDGES / np.sqrt(mode**2 + k)[:, None]

    def log_integrand(log_ratio: Array, row: Array) -> Array:
        growth = np.expm1(log_ratio)
        return k[row] * (log_ratio - growth) - (mode[row] * growth) ** 2 / 2

    edges = np.column_stack([edges[:, 0] - 40 / k, edges])
    # The mode solves mode - tilt = degrees / mode, which is sqrt(degrees) exp(-shift).
    height = degrees * shift + tilt * np.sqrt(degrees) * np.exp(-np.abs(shift)) / 2
    return height + log_integrals(log_integrand, edges).reshape(shift.shape)


@dataclass(frozen=True)
class TStatistics:
    """One test's statistics, with effective sample sizes and degrees of freedom.

    Several are independent studies, or, with ``log_weights``, the components of a mixture.
    """

    t: Array
    size: Array
    df: Array
    log_weights: Array | None = None

    def tilt(self, effect: Array) -> Array:
        return effect[..., None] * self.t * np.sqrt(self.size / (self.df + self.t**2))

    def each_log_ratio(self, effect: Array) -> Array:
        tilt = self.tilt(effect)
        tilted = _log_tilted_chi(tilt, self.df + 1) - _log_tilted_chi(0 * self.t, self.df + 1)
        # size effect² less tilt², without the subtraction that loses every digit at a huge t.
        left = np.where(tilt > 0, self.df / (self.df + self.t**2), 1)
        return tilted - left * self.size * effect[..., None] ** 2 / 2

    def log_ratio(self, effect: Array) -> Array:
        logs = self.each_log_ratio(effect)
        return (
            logs.sum(axis=-1)
            if self.log_weights is None
            else logsumexp(logs + self.log_weights, axis=-1)
        )

    def line(self, prior: BellPrior, pieces: Array) -> EffectLine:
        estimates = self.t / np.sqrt(self.size)
        precisions = 1 / (1 / self.size + estimates**2 / (2 * self.df))
        weights: Any = [np.ones(len(estimates))]
        if self.log_weights is not None:  # where the effect is free, and under the null
            fitted = self.log_weights + (self.df + 1) / 2 * np.log1p(self.t**2 / self.df)
            weights = [softmax(fitted), np.exp(self.log_weights)]
        peaks = [
            (float(x @ estimates / x.sum()), float(x.sum() ** -0.5)) for x in weights * precisions
        ]
        peaks.insert(1, (prior.location, prior.scale))
        width = max(width for _, width in peaks[::2])
        return EffectLine(
            self.log_ratio, prior.log_density, peaks, 60 * width, pieces, prior.log_masses(pieces)
        )

    def log_factors(self, prior: BellPrior, pieces: Array) -> Array:
        if is_default(prior, pieces) and self.log_weights is not None:
            return logsumexp(
                cauchy_factors(self.t, self.size, self.df, prior.scale) + self.log_weights, axis=1
            )
        return self.line(prior, pieces).log_factors()


def is_default(prior: BellPrior, pieces: Array) -> bool:
    return prior.df == 1 and prior.location == 0 and len(pieces) == 2


def _both_and_against(t: Array, df: Array, width: Array) -> Array:
    """The two-sided log factor, and that of the side which the data speak against."""
    odds = t**2 / df
    return np.array(
        [log_factor(odds, df + 2, np.ones(1), width, wrong_side=side) for side in (False, True)]
    )


def _of_strength(df: Array, width: Array, strength: Array) -> Array:
    return _both_and_against(np.sinh(strength), df, width)


def _common_designs(df: Array, width: Array) -> list[Array]:
    """The rows of each design that so many tests share that interpolating over t pays."""
    if len(df) < _WORTH_INTERPOLATING:
        return []
    _, owners, counts = np.unique(df + 1j * width, return_inverse=True, return_counts=True)
    if counts.max() < _WORTH_INTERPOLATING:
        return []
    groups = np.split(np.argsort(owners), np.cumsum(counts)[:-1])
    return [rows for rows in groups if len(rows) >= _WORTH_INTERPOLATING]


def cauchy_factors(t: Array, size: Array, df: Array, scale: Array | float) -> Array:
    """H1, H+ and H- for flat arrays of tests, with the effect integrated out in closed form."""
    width = size * scale**2
    both = np.empty((2, len(t)))
    left = np.ones(len(t), dtype=bool)
    for rows in _common_designs(df, width):
        of_design = partial(_of_strength, df[rows[0]], width[rows[0]])
        both[:, rows] = interpolated(of_design, np.arcsinh(np.abs(t[rows])))
        left[rows] = False
    if left.any():
        both[:, left] = _both_and_against(t[left], df[left], width[left])
    two_sided, against = both
    towards = log_difference(two_sided + np.log(2), against)
    return np.array(
        [two_sided, np.where(t > 0, towards, against), np.where(t > 0, against, towards)]
    )


def given_the_share(log_odds: Array, squares: Array, sizes: Array) -> tuple[Array, Array, Array]:
    """At these log odds of the first group's share of the variance: the effective size, the
    residual sum of squares, and the log of all else in the density."""
    variances = 2 / (1 + np.exp(log_odds[..., None] * [-1, 1]))
    rest = np.log(variances) @ (1 - sizes / 2) - np.log(np.sum(sizes / variances, axis=-1)) / 2
    return 1 / np.sum(variances / sizes, axis=-1), np.sum(squares / variances, axis=-1), rest


def unequal_variances(difference: float, squares: Array, sizes: Array) -> tuple[TStatistics, Array]:
    """Given the first group's share of the variance the test is an ordinary one, so mix over that.

    The weights are the share's posterior under the null. Also returns each component's standard error.
    """
    df = sizes.sum() - 2
    width = np.sqrt(np.sum(2 / sizes))
    # The share's mode lies between its values if either group bears the whole difference.
    modes = [
        np.log((squares[0] / sizes[0] + a) / (squares[1] / sizes[1] + b))
        for a, b in ((0, difference**2), (difference**2, 0))
    ]
    reach = 8 * width + 40 / sizes.min()
    log_odds = np.arange(modes[0] - reach, modes[1] + reach, width / 2)
    size, residual, log_weights = given_the_share(log_odds, squares, sizes)
    fitted = log_weights - (df + 1) / 2 * np.log(residual)
    null = log_weights - (df + 1) / 2 * np.log(residual + size * difference**2)
    kept = (null > null.max() - 40) | (fitted > fitted.max() - 40) | (len(null) < 300)
    # An interval or a prior can hold the effect anywhere between, and the share with it.
    kept = np.maximum.accumulate(kept) & np.maximum.accumulate(kept[::-1])[::-1]
    error = np.sqrt(residual / df / size)[kept]
    return TStatistics(
        difference / error, size[kept], np.full(len(error), df), null[kept] - logsumexp(null)
    ), error


def draw_sigma(
    statistics: TStatistics, errors: Array, effects: Array, rng: np.random.Generator
) -> Array:
    """The standard deviation given each draw of the effect. Its inverse is a tilted chi variable."""
    component = np.zeros(len(effects), dtype=int)
    if statistics.log_weights is not None:
        grid = np.quantile(effects, np.linspace(0, 1, 64))
        logs = (statistics.each_log_ratio(grid) + statistics.log_weights)[
            np.abs(effects[:, None] - grid).argmin(axis=1)
        ]
        component = one_of_each_row(np.arange(logs.shape[1]), logs, rng)
    tilt = statistics.tilt(effects)[np.arange(len(effects)), component, None]
    degrees = statistics.df[0] + 1
    mode = np.sqrt(degrees) * np.exp(np.arcsinh(tilt / (2 * np.sqrt(degrees))))
    shifts = (np.arange(-120, 50) + rng.random(tilt.shape)) / 10 / np.sqrt(mode**2 + degrees)
    logs = degrees * (shifts - np.expm1(shifts)) - (mode * np.expm1(shifts)) ** 2 / 2
    chosen = one_of_each_row(shifts, logs, rng)
    total = errors * np.sqrt(statistics.size * (statistics.df + statistics.t**2))
    return total[component] / (mode[:, 0] * np.exp(chosen))
