"""Numbers and verdicts as people read them."""

import math
from collections.abc import Sequence

# Jeffreys's bands, as named by Andraszewicz et al. (2015).
_BANDS = ((100, "extreme"), (30, "very strong"), (10, "strong"), (3, "moderate"), (1, "anecdotal"))
_LOG_10 = math.log(10)


def format_factor(log_value: float, digits: int = 4) -> str:
    """A factor from its log, also beyond the range of floats."""
    if not math.isfinite(log_value):
        return str(math.exp(log_value))
    if -3 * _LOG_10 <= log_value < (digits - 0.0001) * _LOG_10:
        return f"{math.exp(log_value):#.{digits}g}".rstrip(".")
    exponent = math.floor(log_value / _LOG_10)
    mantissa = round(10 ** (log_value / _LOG_10 - exponent), digits - 1)
    if mantissa >= 10:
        mantissa, exponent = mantissa / 10, exponent + 1
    return f"{mantissa:.{digits - 1}f}e{exponent:+03d}"


def format_estimate(value: float, error: float) -> str:
    """A value with as many decimals as its error supports, up to six."""
    if error == 0:
        return f"{value:.4f}"
    decimals = min(max(1 - math.floor(math.log10(error)), 0), 6)
    shown = f"{error:.{decimals}f}" if error >= 1e-5 else f"{error:.0e}"
    return f"{value:.{decimals}f} ± {shown}"


def format_relative_error(mcse: float) -> str:
    """The standard error of a factor, from that of its log."""
    if mcse == 0:
        return "exact"
    return (
        "± <0.001%"
        if mcse < 1e-5
        else f"± {100 * mcse:.2g}%"
        if mcse < 0.995
        else f"± {100 * mcse:.0f}%"
    )


def strength(log_bf: float) -> str:
    size = abs(log_bf) + 1e-12  # a factor of exactly 3 must not fall short by rounding
    return next(label for bound, label in _BANDS if size >= math.log(bound))


def verdict(log_bf: float, a: str, b: str) -> str:
    if abs(log_bf) < 1e-9:
        return "no evidence either way"
    winner, loser = (a, b) if log_bf > 0 else (b, a)
    return f"{strength(log_bf)} evidence for {winner} over {loser}"


def split_shared(descriptions: Sequence[str]) -> tuple[list[list[str]], list[str]]:
    """The lines that are each description's own, and those that all of several have in common."""
    lines = [[line.strip() for line in each.splitlines()] for each in descriptions]
    common = set.intersection(*map(set, lines)) if len(lines) > 1 else set()
    shared = [line for each in lines[:1] for line in each if line in common]
    return [[line for line in each if line not in common] for each in lines], shared
