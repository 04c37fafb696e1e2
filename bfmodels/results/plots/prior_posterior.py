"""Prior and posterior of the tested quantity, with the Savage-Dickey points and the wheel."""

from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from matplotlib.axes import Axes
from scipy.special import expit

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, unknown_name
from bfmodels.data.readouts import Role
from bfmodels.results.analysis.subjects import (
    free_and_other,
    quantities_of,
    tested_keys,
    tested_quantities,
)
from bfmodels.results.details import Details
from bfmodels.results.elements import elements_of, plotted_grid, without_quotes
from bfmodels.results.plots.request import Request
from bfmodels.results.plots.style import COLOURS, GREY, axes, plain
from bfmodels.results.posterior import DRAWS, Posterior
from bfmodels.results.public import public_details
from bfmodels.results.quantities import Quantity
from bfmodels.results.text.wording import format_factor, format_quantiles

# Of the higher dot's height. A density estimated from draws is off by about half of this.
_MOST_OFF_A_CURVE = 0.08
_LONGEST_BESIDE_A_WHEEL = 32


def plot_prior_posterior(request: Request) -> Axes:
    scores, a, b = request.scores, request.a, request.b
    scores.require_one_test("This plot")
    details = request.details if request.var_name else public_details(scores, request.details)
    free, other = free_and_other(scores, details, a, b)
    shown, source = _chosen(request, details, free, other), details.entries[free].posterior
    if shown.marginal.point is not None:
        raise InputError(
            f"{shown.label!r} is fixed under {free!r}. Choose another with var_name= or a=."
        )
    point = _null_point(details, shown, free, other)
    intervals = _intervals(details, shown, [x for x in (a, b) if x != free or point is None])
    ends = [end for each in intervals[1] for end in each if np.isfinite(end)]
    grid = plotted_grid(shown.marginal, [point] if point is not None else ends)
    posterior, prior = _posterior(source, shown, grid), _prior(source, shown, grid)
    ax = axes(request.ax, height=4.6)
    ax.plot(grid, posterior, color=COLOURS[0], linewidth=2, label="Posterior")
    peak, has_mass = posterior.max(), posterior > 0
    if prior is not None:
        ax.plot(grid, prior, color=GREY, linestyle="--", label="Prior")
        peak, has_mass = max(peak, np.quantile(prior, 0.98)), has_mass | (prior > 0)
    if point is not None:
        log_bf = float(scores.log_bf(scores.position(free), scores.position(other)))
        _mark(ax, point, _dots(point, grid, prior, posterior, log_bf))
    marks = [*grid[has_mass][[0, -1]], *([point] if point is not None else ends)]
    for number, (low, high) in enumerate(intervals[1]):
        label = None if number else plain(intervals[0])
        ax.axvspan(
            max(low, grid[0]), min(high, grid[-1]), color=COLOURS[4], alpha=0.2, lw=0, label=label
        )
    (median, low, high), error = shown.marginal.interval(0.95)
    ax.errorbar(
        median,
        1.08 * peak,
        xerr=[[median - low], [high - median]],
        color="black",
        capsize=4,
        linewidth=1,
    )
    name = shown.phrase.removeprefix("the ")
    name = name if name == shown.phrase else name[0].upper() + name[1:]
    ax.set(xlabel=plain(f"{name} under {free}"), ylabel="Density", ylim=(0, 1.15 * peak))
    ax.set_xlim(min(marks), max(marks))
    side: Any = "upper left" if median > np.mean(ax.get_xlim()) else "upper right"
    ax.legend(frameon=False, loc=side, bbox_to_anchor=(0, 0, 1, 0.9))
    texts = format_quantiles(np.array([median, low, high]), error)
    ax.set_title("Median {}\n95% CI [{}, {}]".format(*texts), loc="right", fontsize=9, y=1.08)
    _wheel(ax, float(scores.log_bf(*request.pair)), a, b)
    return ax


def _chosen(request: Request, details: Details, free: str, other: str) -> Quantity:
    """A standardised effect comes first, since its prior does not depend on the residual sd."""
    source = details.entries[free].posterior
    bounded = [
        x[0] for name in (request.a, request.b) for x in details.entries[name].wording.intervals
    ]
    if request.var_name is None:
        keys = tested_keys(request.scores, details, request.a, request.b)
        standard = [x for x in quantities_of(details, free, Role.STANDARD) if x.term in keys]
        found = [
            *standard * bool(details.entries[other].fixed),
            *tested_quantities(details, free, keys),
            *standard,
        ]
        if found := [x for x in found if not bounded or bounded[0] in (x.label, x.element)]:
            return found[0]
    elements = elements_of(source.draws()["posterior"])
    if not elements:
        raise InputError(f"{free!r} has no free parameter to plot. Choose another with a=.")
    label = without_quotes(
        request.var_name or next((x for x in bounded if x in elements), next(iter(elements)))
    )
    if label in elements:
        return Quantity.of_element(label, source.marginal(label, elements[label]))
    quoted = {
        x.label: x for x in quantities_of(details, free, Role.CONTRAST, Role.SPREAD, Role.EFFECT)
    }
    if request.var_name not in quoted:
        raise unknown_name(f"parameter of {free!r}:", label, [*elements, *quoted])
    return quoted[str(request.var_name)]


def _null_point(details: Details, shown: Quantity, free: str, other: str) -> float | None:
    entry = details.entries[other]
    if not entry.is_point_in(details.entries[free]):
        return None
    if (known := entry.fixed.get(shown.element or shown.label)) is not None:
        return known
    roles = (Role.STANDARD, Role.EFFECT, Role.SPREAD)
    own = [x for role in roles for x in entry.posterior.own_quantities(role) or ()]
    return next((x.marginal.point for x in own if x.phrase == shown.phrase), None)


def _intervals(
    details: Details, shown: Quantity, names: list[str]
) -> tuple[str, list[tuple[float, float]]]:
    """Those of the hypothesis that has the fewest, and its name."""
    found = {
        name: [
            x[1:]
            for x in details.entries[name].wording.intervals
            if x[0] in (shown.label, shown.element)
        ]
        for name in names
    }
    return min(found.items(), key=lambda each: len(each[1]) or np.inf, default=("", []))


def _posterior(source: Posterior, shown: Quantity, grid: Array) -> Array:
    exact = None if shown.element is None else source.density("posterior", shown.element, grid)
    if exact is not None:
        return exact
    if shown.marginal.is_smooth:
        return shown.marginal.density(grid)
    return _estimated(shown.marginal.quantiles((np.arange(DRAWS) + 0.5) / DRAWS), grid)


def _prior(source: Posterior, shown: Quantity, grid: Array) -> Array | None:
    """None if it is improper, or the quantity is no variable."""
    if shown.element is None:
        return None
    if (exact := source.density("prior", shown.element, grid)) is not None:
        return exact
    try:
        draws = elements_of(source.prior_draws()["prior"]).get(shown.element)
    except InputError:
        return None
    return None if draws is None else _estimated(draws, grid)


def _estimated(draws: Array, grid: Array) -> Array:
    near = draws[np.abs(draws - grid.mean()) < np.ptp(grid)].astype(float)
    if len(near) < 20 or not np.ptp(near):
        return np.full(len(grid), (len(near) + 1) / len(draws) / (2 * np.ptp(grid)))
    places, heights, _ = array_stats.kde(near, bw="silverman")
    return np.interp(grid, places, heights, left=0, right=0) * len(near) / len(draws)


def _dots(
    point: float, grid: Array, prior: Array | None, posterior: Array, log_bf: float
) -> Array | None:
    """Heights whose ratio is the factor. None unless both then lie on their curves, as they do not
    where the hypotheses differ in more than this point."""
    if prior is None or not np.isfinite(log_bf) or abs(log_bf) > 600:
        return None
    curves = np.array([_height_at(point, grid, each) for each in (prior, posterior)])
    # One dot is on its curve, and the factor places the other.
    choices = np.array([curves[0] * np.exp([0, -log_bf]), curves[1] * np.exp([log_bf, 0])])
    misses = np.where(choices.min(axis=1) > 0, np.abs(choices - curves).max(axis=1), np.inf)
    return choices[misses.argmin()] if misses.min() < _MOST_OFF_A_CURVE * curves.max() else None


def _mark(ax: Axes, point: float, dots: Array | None) -> None:
    if dots is None:
        ax.axvline(point, color=GREY, linewidth=0.8, linestyle=":")
        return
    style = {"color": "lightgrey", "markeredgecolor": "black", "markersize": 8, "zorder": 5}
    ax.plot([point] * 2, dots, "o", clip_on=False, **style)  # type: ignore[arg-type]


def _height_at(point: float, grid: Array, density: Array) -> float:
    """At the edge of a one-sided prior, the height on the side that has mass."""
    near = np.clip(np.searchsorted(grid, point) + np.array([-2, -1, 0, 1, 2]), 0, len(grid) - 1)
    return float(np.interp(point, grid, density) if density[near].all() else density[near].max())


def _wheel(ax: Axes, log_bf: float, a: str, b: str) -> None:
    """Each hypothesis's share of the wheel is its share of the evidence."""
    lines = (
        f"BF({a} / {b}) = {format_factor(log_bf)}",
        f"BF({b} / {a}) = {format_factor(-log_bf)}",
    )
    ax.set_title(plain("\n".join(lines)), loc="left", fontsize=9, y=1.08)
    if len(lines[0]) > _LONGEST_BESIDE_A_WHEEL:
        return
    wheel, share = ax.inset_axes((0.52, 1.07, 0.16, 0.16)), expit(log_bf)
    edges = {"edgecolor": "black", "linewidth": 0.8}
    wheel.pie(
        [share, 1 - share],
        startangle=90 - 180 * share,
        colors=[COLOURS[1], "white"],
        wedgeprops=edges,
    )
    for name, height, side in ((a, 1.1, "bottom"), (b, -1.1, "top")):
        wheel.text(0, height, plain(f"data | {name}"), ha="center", va=side, fontsize=8)
