"""Figures of effects and of marginal means."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from bfmodels.core.errors import InputError, unknown_name
from bfmodels.data.readouts import Role
from bfmodels.results.analysis.estimates import (
    factors_of,
    individuals_of,
    means_of,
    quantities_under,
)
from bfmodels.results.plots.request import Request
from bfmodels.results.plots.style import COLOURS, GREY, axes, plain
from bfmodels.results.public import public_details
from bfmodels.results.text.wording import format_quantiles

_MOST_ROWS = 40
_MARKERS = "osD^v<>"


def whose(request: Request) -> str:
    return "averaged over the hypotheses" if request.asked is None else f"under {request.asked}"


def plot_effects(request: Request) -> Axes:
    """``var_name`` picks a term."""
    details = (
        request.details if request.var_name else public_details(request.scores, request.details)
    )
    found = quantities_under(request.scores, details, request.asked, Role.EFFECT)
    if request.var_name is not None:
        terms = dict.fromkeys(each.term for each in found)
        if not (found := [each for each in found if each.term == request.var_name]):
            raise unknown_name("term", request.var_name, terms)
    if not found:
        raise InputError("There is no effect to plot. Name a hypothesis that has one, with a=.")
    shown = found[:_MOST_ROWS]
    ax, rows = axes(request.ax, 7.5, 1.3 + 0.3 * len(shown)), np.arange(len(shown))
    intervals = [each.marginal.interval(0.95) for each in shown]
    median, low, high = np.transpose([quantiles for quantiles, _ in intervals])
    ax.hlines(rows, low, high, color=COLOURS[0])
    ax.plot(median, rows, "s", color=COLOURS[0], markersize=5)
    ax.set_yticks(rows, [plain(each.label) for each in shown])
    ax.set_ylim(len(shown) - 0.5, -0.5)
    for row, interval in enumerate(intervals):
        text = "{} [{}, {}]".format(*format_quantiles(*interval))
        ax.text(1.02, row, text, transform=ax.get_yaxis_transform(), va="center", fontsize=9)
    are_ratios = all(each.is_ratio for each in shown)
    if are_ratios and max(high.max(), 1) > 4 * min(low.min(), 1):
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if high.max() < 300 * low.min() else (1,))
        )
        ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
    if any(each.measure != "parameter" for each in shown):
        ax.axvline(1 if are_ratios else 0, color=GREY, linewidth=0.8, linestyle=":")
    cut = f" (the first {len(shown)} of {len(found):,})" * (len(found) > len(shown))
    ax.set_xlabel(plain(f"Median and 95% credible interval,\n{whose(request)}{cut}"))
    return ax


def plot_individuals(request: Request) -> Axes:
    """In the order of their effects, beside those that they have when free to vary. No one is named."""
    shown = {whose(request): individuals_of(request.scores, request.details, request.asked)}
    if request.asked != "varying" and "varying" in request.scores.names:
        shown = {
            "under varying": individuals_of(request.scores, request.details, "varying")
        } | shown
    intervals = np.array([[x.marginal.interval(0.95)[0] for x in own] for own in shown.values()])
    ax, first, count = axes(request.ax, 7.5), shown[whose(request)][0], intervals.shape[1]
    order, size = np.argsort(intervals[0, :, 0]), min(1, 40 / count)
    for number, (label, own) in enumerate(zip(shown, intervals, strict=True)):
        colour = COLOURS[0] if label == whose(request) else GREY
        at = np.arange(1, count + 1) + 0.3 * (number - (len(shown) - 1) / 2)
        median, low, high = own[order].T
        ax.vlines(at, low, high, color=colour, linewidth=max(1.2 * size, 0.3))
        ax.plot(at, median, "o", color=colour, markersize=max(4 * size, 1.5), label=plain(label))
    ax.axhline(first.is_ratio, color=GREY, linewidth=0.8, linestyle=":")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel=plain(f"Each {first.term}, from the lowest effect up"), xlim=(0.3, count + 0.7))
    ax.set_ylabel(plain(f"{textwrap.fill(first.measure, 45)},\nmedian and 95% interval"))
    ax.legend(frameon=False, ncols=2, fontsize=9, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def plot_means(request: Request) -> Axes:
    """The last factor runs along the axis, and each level of the others has a line."""
    details = (
        request.details if request.var_name else public_details(request.scores, request.details)
    )
    found = means_of(request.scores, details, request.var_name, request.asked)
    ax, (*others, along) = axes(request.ax), factors_of(found[0])
    levels = list(dict.fromkeys(each.cell[-1] for each in found))
    lines = list(dict.fromkeys(each.cell[:-1] for each in found))
    for number, line in enumerate(lines):
        own = [each for each in found if each.cell[:-1] == line]
        median, low, high = np.transpose([each.marginal.interval(0.95)[0] for each in own])
        shift = 0.3 * ((number + 0.5) / len(lines) - 0.5)
        ax.errorbar(
            [levels.index(each.cell[-1]) + shift for each in own],
            median,
            [median - low, high - median],
            color=COLOURS[number % len(COLOURS)],
            marker=_MARKERS[(number + number // len(_MARKERS)) % len(_MARKERS)],
            capsize=3,
            label=plain(", ".join(line)),
        )
    ax.set_xticks(range(len(levels)), [plain(each) for each in levels])
    ax.set(xlabel=plain(along), xlim=(-0.5, len(levels) - 0.5))
    ax.set_ylabel(plain(f"Mean and 95% credible interval,\n{whose(request)}"))
    if others:
        ax.legend(
            title=plain(", ".join(others)), frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
        )
    return ax
