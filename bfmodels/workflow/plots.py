"""Figures of design analyses and calibrations."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bfmodels.core.arrays import Array
from bfmodels.results.plots.factors import factor_axis
from bfmodels.results.plots.style import COLOURS, GREY, axes, plain
from bfmodels.workflow.reliability import recalibrated

_TRUTHS = ("Effect is real", "Null is true")


def _with_legend_above(ax: Axes) -> Axes:
    ax.legend(frameon=False, fontsize=9, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def plot_chances(table: pd.DataFrame, threshold: float, sequential: bool, ax: Axes | None) -> Axes:
    """A design analysis's table, along its sizes."""
    ax = axes(ax)
    by_truth = table.groupby("truth", sort=False)
    for (_, rows), truth, colour in zip(by_truth, _TRUTHS, COLOURS, strict=False):
        sizes = rows.index.get_level_values("n")
        for outcome, style in (("compelling", "-"), ("misleading", "--")):
            ax.plot(sizes, rows[outcome], style, color=colour, label=f"{truth}: {outcome}")
    chance = "Chance of having stopped" if sequential else "Chance"
    ax.set(xlabel="n in each group", ylabel=f"{chance} at a factor of {threshold:g}", ylim=(0, 1))
    return _with_legend_above(ax)


def plot_expected_factors(
    table: pd.DataFrame, logs: Array, threshold: float, alternative: str, ax: Axes | None
) -> Axes:
    """For a design of one size, the log factors of the studies under each truth."""
    ax = axes(ax)
    limit = np.log(threshold)
    low, high = np.quantile(logs, [0.002, 0.99])
    bins = np.linspace(min(low, -limit), max(high, limit), 70)
    chances = table["compelling"]
    for own, truth, colour, chance in zip(logs, _TRUTHS, COLOURS, chances, strict=False):
        shares = np.histogram(own, bins)[0] / len(own)
        label = f"{truth}: {chance:.0%} compelling"
        ax.stairs(shares, bins, fill=True, alpha=0.5, color=colour, label=label)
    ax.set_xlim(factor_axis(ax.xaxis, bins[0], bins[-1]))
    ax.axvspan(-limit, limit, color=GREY, alpha=0.12, linewidth=0, zorder=0, label="Inconclusive")
    size = table.index.get_level_values("n")[0]
    ax.set(xlabel=plain(f"BF({alternative} / H0) at n = {size}"), ylabel="Share of studies")
    return _with_legend_above(ax)


def plot_calibration(name: str, predicted: Array, was_true: Array, ax: Axes | None) -> Axes:
    """One hypothesis's probability in each simulation, against whether it made the data."""
    ax = axes(ax, 4.5, 4.5)
    redrawn = np.random.default_rng(0).random((300, len(predicted))) < predicted
    levels, _, curves = recalibrated(predicted, np.vstack([was_true, redrawn]))
    low, high = np.quantile(curves[1:], [0.025, 0.975], axis=0)
    ax.fill_between(
        levels, low, high, color=GREY, alpha=0.2, linewidth=0, label="95% band if correct"
    )
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    ax.plot(
        levels,
        curves[0],
        color=COLOURS[0],
        marker="o" if len(levels) <= 30 else "",
        markersize=4,
        label="Simulations",
    )
    ax.set(
        xlabel=plain(f"Posterior probability of {name}"),
        ylabel=plain(f"How often {name} was true"),
        aspect="equal",
    )
    ax.legend(frameon=False, loc="upper left")
    return ax
