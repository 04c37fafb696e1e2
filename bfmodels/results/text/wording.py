"""Numbers and verdicts as people read them."""

import math
from collections.abc import Iterable, Sequence

from bfmodels.results.text.styles import SUPERSCRIPTS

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


def printed_factor(log_value: float, error: float) -> str:
    """As a journal prints it, with three digits or the fewer that its error supports."""
    if not math.isfinite(log_value):
        return {math.inf: "∞", -math.inf: "0"}.get(log_value, "undefined")
    digits = 3 if error < 0.03 else 2
    if digits * _LOG_10 - 0.006 < log_value < 5 * _LOG_10:
        return f"{float(f'{math.exp(log_value):.{digits}g}'):,.0f}"
    mantissa, _, exponent = format_factor(log_value, digits).partition("e")
    power = str(int(exponent or 0)).translate(str.maketrans("0123456789-", SUPERSCRIPTS))
    return f"{mantissa} × 10{power}" if exponent else mantissa


def format_quantiles(
    values: Iterable[float], errors: Iterable[float], digits: int = 3
) -> list[str]:
    """To so many digits of the interval that the last two span, but none that is worth less than
    1.5 of its errors. All end at one place, unless one end is far less sure than the rest."""
    numbers, errors = [float(x) for x in values], [float(x) for x in errors]
    finite = [each for each in numbers if math.isfinite(each)]
    if all(each.is_integer() and abs(each) < 1e9 for each in finite):
        return [f"{each:.0f}" for each in numbers]
    span = min(filter(None, [max(finite[-2:]) - min(finite[-2:]), max(map(abs, finite))]))
    nearer = abs(numbers[-3] - numbers[-2]) or span
    if errors[-3] > 0 and (10 * errors[-3] < max(errors) or nearer < 30 * max(errors)):
        span = min(span, nearer)  # a long tail's error would leave the rest without digits
    else:
        errors = [max(errors)] * len(errors)
    least = math.floor(math.log10(span) + 0.5) + 1 - digits
    places = [
        max(least, math.ceil(math.log10(1.5 * x))) if 0 < x < math.inf else least for x in errors
    ]
    return [_ending_at(each, place) for each, place in zip(numbers, places, strict=True)]


def _ending_at(value: float, place: int) -> str:
    """With its last digit worth this power of ten."""
    if not math.isfinite(value):
        return str(value)
    rounded = round(value, -place) + 0.0
    if -9 < place < 9 or not rounded:
        return f"{rounded:.{max(-place, 0) * (place > -9)}f}"
    return f"{rounded:.{max(math.floor(math.log10(abs(rounded))) - place, 0)}e}"


def format_estimate(value: float, error: float) -> str:
    """A value with as many decimals as its error supports, up to six."""
    if error == 0 or not math.isfinite(value):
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
    if math.isnan(log_bf):
        return "the data rule out both"
    winner, loser = (a, b) if log_bf > 0 else (b, a)
    if math.isinf(log_bf):
        return f"the data rule out {loser}"
    return f"{strength(log_bf)} evidence for {winner} over {loser}"


def split_shared(descriptions: Sequence[str]) -> tuple[list[list[str]], list[str]]:
    """The lines that are each description's own, and those that all of several have in common."""
    lines = [[line.strip() for line in each.splitlines()] for each in descriptions]
    common = set.intersection(*map(set, lines)) if len(lines) > 1 else set()
    shared = [line for each in lines[:1] for line in each if line in common]
    return [[line for line in each if line not in common] for each in lines], shared
