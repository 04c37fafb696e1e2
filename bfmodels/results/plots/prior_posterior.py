"""Prior and posterior of the tested parameter, with the Savage-Dickey points and the wheel."""

import numpy as np
from arviz_stats.base import array_stats
from matplotlib.axes import Axes
from scipy.special import expit

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, unknown_name
from bfmodels.results.elements import elements_of, plotted_grid, without_quotes
from bfmodels.results.plots.request import Request
from bfmodels.results.plots.style import COLOURS, GREY, axes, plain
from bfmodels.results.posterior import Posterior
from bfmodels.results.public import public_details
from bfmodels.results.text.wording import format_factor


def plot_prior_posterior(request: Request) -> Axes:
    scores, details, a, b, var_name = (
        request.scores,
        request.details,
        request.a,
        request.b,
        request.var_name,
    )
    details = details if var_name else public_details(scores, details)
    free, null = (b, a) if len(details.entries[a].fixed) > len(details.entries[b].fixed) else (a, b)
    fixed = {
        key: x
        for key, x in details.entries[null].fixed.items()
        if key not in details.entries[free].fixed
    }
    elements = elements_of(details.entries[free].posterior.draws()["posterior"])
    if not elements:
        raise InputError(f"{free!r} has no free parameter to plot. Choose another with a=.")
    label = (
        without_quotes(var_name)
        if var_name
        else next((x for x in fixed if x in elements), next(iter(elements)))
    )
    if label not in elements:
        raise unknown_name(f"parameter of {free!r}:", label, elements)
    draws, point = elements[label], fixed.get(label)
    if np.ptp(draws) == 0:
        raise InputError(f"{label!r} is fixed under {free!r}. Choose another with var_name= or a=.")
    grid = plotted_grid(draws, point)
    posterior = _density(details.entries[free].posterior, "posterior", label, grid)
    prior = _density(details.entries[free].posterior, "prior", label, grid)
    shown = (prior > 0) | (posterior > 0)
    ax = axes(request.ax, height=4.6)
    ax.plot(grid, posterior, color=COLOURS[0], linewidth=2, label="Posterior")
    ax.plot(grid, prior, color=GREY, linestyle="--", label="Prior")
    peak = max(posterior.max(), np.quantile(prior, 0.98))
    if point is not None:
        log_bf = float(scores.log_bf(scores.position(free), scores.position(null)))
        heights = [_height_at(point, grid, each) for each in (prior, posterior)]
        # Far in the tail draws cannot show the density, but the Bayes factor gives it.
        if len(fixed) == 1 and heights[1] < 0.02 * peak:
            heights[1] = min(heights[0] * np.exp(-log_bf), 0.02 * peak)
        ax.plot(
            [point] * 2,
            heights,
            "o",
            color="lightgrey",
            markeredgecolor="black",
            markersize=8,
            clip_on=False,
            zorder=5,
        )
    low, median, high = details.entries[free].posterior.quantiles(label, [0.025, 0.5, 0.975])
    ax.errorbar(
        median,
        1.08 * peak,
        xerr=[[median - low], [high - median]],
        color="black",
        capsize=4,
        linewidth=1,
    )
    ax.set(xlabel=plain(f"{label} under {free}"), ylabel="Density", ylim=(0, 1.15 * peak))
    ax.set_xlim(
        min(grid[shown][0], grid[-1] if point is None else point),
        max(grid[shown][-1], grid[0] if point is None else point),
    )
    ax.legend(
        frameon=False,
        loc="upper left" if median > grid[shown].mean() else "upper right",
        bbox_to_anchor=(0, 0, 1, 0.9),
    )
    ax.set_title(
        f"Median {median:.3g}\n95% CI [{low:.3g}, {high:.3g}]", loc="right", fontsize=9, y=1.08
    )
    _wheel(ax, float(scores.log_bf(scores.position(a), scores.position(b))), a, b)
    return ax


def _density(posterior: Posterior, group: str, label: str, grid: Array) -> Array:
    exact = posterior.density(group, label, grid)
    if exact is not None:
        return exact
    trace = posterior.prior_draws() if group == "prior" else posterior.draws()
    draws = elements_of(trace[group]).get(label)
    if draws is None:
        raise InputError(
            f"{label!r} rests on an improper prior, which cannot be drawn. Choose another with "
            "var_name=."
        )
    near = draws[np.abs(draws - grid.mean()) < np.ptp(grid)]
    if len(near) < 20:
        return np.full(len(grid), (len(near) + 1) / len(draws) / (2 * np.ptp(grid)))
    places, heights, _ = array_stats.kde(near)
    return np.interp(grid, places, heights, left=0, right=0) * len(near) / len(draws)


def _height_at(point: float, grid: Array, density: Array) -> float:
    """At the edge of a one-sided prior, the height on the side that has mass."""
    near = np.clip(np.searchsorted(grid, point) + np.array([-1, 0, 1]), 0, len(grid) - 1)
    return float(np.interp(point, grid, density) if density[near].all() else density[near].max())


def _wheel(ax: Axes, log_bf: float, a: str, b: str) -> None:
    """Each hypothesis's share of the wheel is its share of the evidence."""
    lines = (
        f"BF({a} / {b}) = {format_factor(log_bf)}",
        f"BF({b} / {a}) = {format_factor(-log_bf)}",
    )
    ax.set_title(plain("\n".join(lines)), loc="left", fontsize=9, y=1.08)
    wheel, share = ax.inset_axes((0.45, 1.07, 0.16, 0.16)), expit(log_bf)
    edges = {"edgecolor": "black", "linewidth": 0.8}
    wheel.pie(
        [share, 1 - share],
        startangle=90 - 180 * share,
        colors=[COLOURS[1], "white"],
        wedgeprops=edges,
    )
    for name, height, side in ((a, 1.1, "bottom"), (b, -1.1, "top")):
        wheel.text(0, height, plain(f"data | {name}"), ha="center", va=side, fontsize=8)
