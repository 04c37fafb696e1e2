"""Figures of a product-space run."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, unknown_name
from bfmodels.core.markup import prefix_of
from bfmodels.results.elements import elements_of, without_quotes
from bfmodels.results.plots.request import Request
from bfmodels.results.plots.style import COLOURS, GREY, axes, plain
from bfmodels.results.public import public_details

_TRACED_DRAWS = 200
_MOST_PANELS = 12


def _index(request: Request) -> Array:
    if request.details.idata is None:
        raise InputError("This plot needs the result of product_space(...).sample().")
    return np.asarray(request.details.idata["posterior/model_index"])


def plot_model_index(request: Request) -> Axes:
    index, names, ax = _index(request), request.scores.names, axes(request.ax, 7, 3)
    shown = index[:4, :_TRACED_DRAWS]
    for chain, (path, offset) in enumerate(
        zip(shown, 0.06 * (np.arange(len(shown)) - (len(shown) - 1) / 2), strict=True)
    ):
        if chain == 0:
            ax.step(range(len(path)), path + offset, where="mid", color=COLOURS[0], linewidth=0.4)
        ax.plot(path + offset, "|", color=COLOURS[chain], markersize=5, label=f"chain {chain}")
    ax.set_yticks(
        range(len(names)),
        [plain(f"{name}\n{np.mean(index == n):.1%}") for n, name in enumerate(names)],
    )
    ax.set(
        xlabel=f"Draw (the first {shown.shape[1]} of {index.shape[1]:,})",
        ylabel="Share of all draws",
    )
    ax.legend(frameon=False, ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), markerscale=2)
    return ax


def plot_pseudo_priors(request: Request) -> Any:
    """A panel for each parameter: its draws while its hypothesis is active, and while it is not."""
    index, panels = _index(request).ravel(), []
    details = request.details
    details = details if request.var_name else public_details(request.scores, details)
    joint = elements_of(details.idata["posterior"])  # type: ignore[index]
    for number, name in enumerate(request.scores.names):
        prefix = prefix_of(name)
        own = {
            key.removeprefix(prefix): x
            for key, x in joint.items()
            if key.startswith(prefix) and np.ptp(x) != 0
        }
        if request.asked in (None, name):
            panels += [(name, label, draws, index == number) for label, draws in own.items()]
    if request.var_name is not None:
        known, wanted = [label for _, label, *_ in panels], without_quotes(request.var_name)
        panels = [panel for panel in panels if wanted in (panel[1], panel[1].partition("[")[0])]
        if not panels:
            raise unknown_name("parameter", wanted, known)
    if not panels:
        raise InputError("No hypothesis has a free parameter to plot.")
    grid = np.ravel(request.ax) if request.ax is not None else _grid(len(panels))
    for ax, (name, label, draws, active) in zip(grid, panels, strict=False):
        bins = np.histogram_bin_edges(np.nanquantile(draws, [0.003, 0.997]), 44).tolist()
        axes(ax).hist(
            draws[active], bins, density=True, color=COLOURS[0], alpha=0.5, label="Posterior"
        )
        ax.hist(
            draws[~active],
            bins,
            density=True,
            histtype="step",
            color=GREY,
            linewidth=1.5,
            label="Pseudo-prior",
        )
        ax.set(xlabel=plain(f"{label} under {name}"), yticks=[])
    grid[0].legend(frameon=False, fontsize=8, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return grid[0] if len(grid) == 1 else grid


def _grid(count: int) -> Array:
    shown = min(count, _MOST_PANELS)
    columns = min(shown, 3)
    rows = -(-shown // columns)
    figure = plt.figure(figsize=(3.2 * columns, 2.4 * rows), layout="constrained")
    if shown < count:
        figure.suptitle(
            f"The first {shown} of {count} parameters; choose others with a= or var_name=",
            fontsize=9,
        )
    return np.array([figure.add_subplot(rows, columns, n + 1) for n in range(shown)])
