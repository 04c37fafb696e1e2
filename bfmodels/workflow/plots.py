"""Figures of design analyses and calibrations."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from bfmodels.core.model_names import position_of
from bfmodels.results.plots.factors import factor_axis
from bfmodels.results.plots.style import COLOURS, GREY, axes, plain
from bfmodels.workflow.calibration import Calibration, recalibrated

if TYPE_CHECKING:
    from bfmodels.workflow.design import DesignAnalysis

_TRUTHS = ("Effect is real", "Null is true")


def plot_design(design: DesignAnalysis, ax: Axes | None) -> Axes:
    ax, table = axes(ax), design.table()
    if len(design.sizes) > 1:
        for (_, rows), truth, colour in zip(
            table.groupby("truth", sort=False), _TRUTHS, COLOURS, strict=False
        ):
            for outcome, style in (("compelling", "-"), ("misleading", "--")):
                ax.plot(
                    design.sizes, rows[outcome], style, color=colour, label=f"{truth}: {outcome}"
                )
        chance = "Chance of having stopped" if design.sequential else "Chance"
        ax.set(
            xlabel="n in each group",
            ylabel=f"{chance} at a factor of {design.threshold:g}",
            ylim=(0, 1),
        )
    else:
        limit, logs = np.log(design.threshold), design.log_bf[..., 0]
        bins = np.linspace(
            min(np.quantile(logs, 0.002), -limit), max(np.quantile(logs, 0.99), limit), 70
        )
        for own, truth, colour, chance in zip(
            logs, _TRUTHS, COLOURS, table["compelling"], strict=False
        ):
            ax.stairs(
                np.histogram(own, bins)[0] / len(own),
                bins,
                fill=True,
                alpha=0.5,
                color=colour,
                label=f"{truth}: {chance:.0%} compelling",
            )
        ax.set_xlim(factor_axis(ax.xaxis, bins[0], bins[-1]))
        ax.axvspan(
            -limit, limit, color=GREY, alpha=0.12, linewidth=0, zorder=0, label="Inconclusive"
        )
        ax.set(
            xlabel=plain(f"BF({design.alternative} / H0) at n = {design.sizes[0]}"),
            ylabel="Share of studies",
        )
    ax.legend(frameon=False, fontsize=9, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def plot_calibration(calibration: Calibration, name: str, ax: Axes | None) -> Axes:
    number, ax = position_of(calibration.names, name), axes(ax, 4.5, 4.5)
    predicted = calibration.probabilities[:, number]
    redrawn = np.random.default_rng(0).random((300, len(predicted))) < predicted
    levels, _, curves = recalibrated(predicted, np.vstack([calibration.truths == number, redrawn]))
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
