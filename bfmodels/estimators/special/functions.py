"""Special functions that keep their digits at counts and tails where SciPy's lose them."""

import math
from collections.abc import Iterable
from decimal import Decimal, localcontext

import numpy as np
from scipy.special import betaln, stdtr

from bfmodels.core.arrays import Array

_LARGE = 1e6


def log_gamma_ratio(
    above: Iterable[float],
    below: Iterable[float],
    powers: Iterable[tuple[float, float, float]] = (),
) -> float:
    """Log of a ratio of products of gamma functions, times ``(offset + base) ** exponent`` factors.

    At large counts the terms nearly cancel, so those are summed in 40 digits.
    """
    signed = [(1, x) for x in above] + [(-1, x) for x in below]
    powers = [each for each in powers if each[2]]
    if max(x for _, x in signed) < _LARGE:
        terms = [
            exponent * (math.log1p(base) if offset else math.log(base))
            for offset, base, exponent in powers
        ]
        return math.fsum([*(sign * math.lgamma(x) for sign, x in signed), *terms])
    with localcontext(prec=40):
        total = sum(sign * _log_gamma(float(x)) for sign, x in signed)
        return float(
            total
            + sum(
                Decimal(float(e)) * (Decimal(float(o)) + Decimal(float(b))).ln()
                for o, b, e in powers
            )
        )


def _log_gamma(value: float) -> Decimal:
    if value < _LARGE / 100:
        return Decimal(math.lgamma(value))
    x = Decimal(value)
    return (x - Decimal("0.5")) * x.ln() - x + Decimal(math.log(2 * math.pi) / 2 + 1 / (12 * value))


def log_student_density(df: Array | float, x: Array) -> Array:
    return -betaln(df / 2, 0.5) - np.log(df) / 2 - (df + 1) / 2 * np.log1p(x * x / df)


def log_student_cdf(df: Array | float, x: Array) -> Array:
    with np.errstate(divide="ignore"):
        logs = np.log(stdtr(df, x))
    far = (logs < -600) & np.isfinite(x)
    if far.any():  # the incomplete beta function's series in -df / x**2
        df, x = np.broadcast_to(df, far.shape)[far], x[far]
        term = series = np.ones_like(x)
        for n in range(7):
            term = -term * (n + 0.5) / (df / 2 + 1 + n) * df / x**2
            series = series + term
        logs[far] = log_student_density(df, x) + np.log(series * (df + x * x) / (df * -x))
    return logs


def log_difference(larger: Array, smaller: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return larger + np.log(-np.expm1(smaller - larger))


def log_cosh(x: Array | float) -> Array:
    return np.logaddexp(x, -x) - math.log(2)
