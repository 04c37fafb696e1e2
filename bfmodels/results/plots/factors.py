"""Figures of Bayes factors and probabilities."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import FuncFormatter, MaxNLocator

from bfmodels.core.errors import InputError
from bfmodels.results.analysis.inclusion import inclusion_table
from bfmodels.results.plots.request import Request
from bfmodels.results.plots.style import COLOURS, GREY, axes, plain
from bfmodels.results.text.wording import format_factor, strength

_MOST_BARS = 15
_BAND_ENDS = np.log([1, 3, 10, 30, 100])


def _tick(log_bf: float, _: Any = None) -> str:
    size = abs(log_bf)
    text = (
        f"{math.exp(size):.3g}"
        if size < 6.9
        else format_factor(size, 1).replace("e+0", "e").replace("e+", "e")
    )
    return f"1/{text}" if log_bf < -1e-9 else text


def factor_axis(axis: Any, low: float, high: float) -> tuple[float, float]:
    """Ticks that read as factors, for values that are their logs. Returns limits that hold them."""
    low, high = min(low, -1.2), max(high, 1.2)
    if high - low < 11:
        ticks = np.log([1, 3, 10, 30, 100, 1e3, 1e4])
        ticks = np.union1d(-ticks, ticks)
    else:
        ticks = np.log(10) * MaxNLocator(7, integer=True).tick_values(
            low / np.log(10), high / np.log(10)
        )
    margin = 0.08 * (high - low)
    axis.set_ticks(ticks[(ticks >= low - margin) & (ticks <= high + margin)])
    axis.set_major_formatter(FuncFormatter(_tick))
    return low - margin, high + margin


def _bars(ax: Axes | None, labels: list[str], lengths: Any, texts: list[str], colours: Any) -> Axes:
    ax = axes(ax, 6, 1.1 + 0.38 * len(labels))
    ax.bar_label(
        ax.barh(range(len(labels)), lengths, 0.6, color=colours), texts, padding=3, fontsize=9
    )
    ax.set_yticks(range(len(labels)), [plain(label) for label in labels])
    ax.set_ylim(len(labels) - 0.5, -0.5)
    return ax


def plot_probabilities(request: Request) -> Axes:
    scores = request.scores
    if scores.dims:
        raise InputError('This result has extra dimensions. Use kind="curve".')
    count = len(scores.names)
    shown = (
        np.arange(count) if count <= _MOST_BARS else np.argsort(-scores.log_posteriors)[:_MOST_BARS]
    )
    logs = scores.log_posteriors[shown]
    ax = _bars(
        request.ax,
        [f"{x} (part of H1)" if x in scores.parts else x for x in (scores.names[n] for n in shown)],
        np.exp(logs),
        [format_factor(x, 3) for x in logs],
        COLOURS[0],
    )
    ax.barh(
        np.arange(len(shown)) + 0.38,
        np.exp(scores.log_priors[shown]),
        0.12,
        color=GREY,
        label="Prior",
    )
    ax.set_xlabel(
        "Posterior probability"
        + (f" (the best {len(shown)} of {count:,})" if count > len(shown) else "")
    )
    ax.margins(x=0.14)
    ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    return ax


def plot_inclusion(request: Request) -> Axes:
    if request.scores.dims:
        return _inclusion_curves(request)
    logs = inclusion_table(request.scores, None)["log_bf"]
    ax = _bars(
        request.ax,
        list(logs.index),
        logs,
        [format_factor(x, 3) for x in logs],
        np.where(logs > 0, *COLOURS[:2]),
    )
    room = 0.15 * max(np.ptp([0, *logs]), 2.4)
    ax.set_xlim(factor_axis(ax.xaxis, min(logs.min(), 0) - room, max(logs.max(), 0) + room))
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_xlabel("Inclusion Bayes factor (← against the term, for the term →)")
    return ax


def _inclusion_curves(request: Request) -> Axes:
    table = inclusion_table(request.scores, None)
    ax, x = axes(request.ax, 7), _positions(request, 0)
    order = np.argsort(x)
    for number, (term, own) in enumerate(table.groupby("term", sort=False)):
        logs, errors = (own[key].to_numpy()[order] for key in ("log_bf", "mcse"))
        colour, dashes = (
            COLOURS[number % len(COLOURS)],
            ("-", "--", ":")[number // len(COLOURS) % 3],
        )
        ax.fill_between(
            x[order], logs - 2 * errors, logs + 2 * errors, color=colour, alpha=0.25, lw=0
        )
        marker = "o" if len(x) <= 30 else ""
        ax.plot(
            x[order], logs, dashes, color=colour, marker=marker, markersize=4, label=plain(term)
        )
    ax.set_ylim(factor_axis(ax.yaxis, table["log_bf"].min(), table["log_bf"].max()))
    ax.set(xlabel=_dim_label(request), ylabel="Inclusion Bayes factor")
    evidence_bands(ax, "the term", "its absence")
    ax.legend(frameon=False, ncols=4, fontsize=9, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def _dim_label(request: Request) -> str:
    dim, counted = request.scores.dims[-1], request.details.counted
    return plain(counted[0].upper() + counted[1:] if dim == "n" else dim)


def _positions(request: Request, axis: int) -> Any:
    scores = request.scores
    labels = np.asarray(
        scores.coords.get(scores.dims[axis], range(scores.log_evidence.shape[axis + 1]))
    )
    return labels if labels.dtype.kind in "iufM" else [plain(each) for each in labels]


def plot_curve(request: Request) -> Axes:
    scores, label = request.scores, plain(f"BF({request.a} / {request.b})")
    if len(scores.dims) not in (1, 2):
        raise InputError(
            "A curve needs one or two extra dimensions, as .sensitivity() and .sequential() give."
        )
    logs, errors, ax = scores.log_bf(*request.pair), scores.mcse(*request.pair), axes(request.ax)
    ax.set_xlabel(_dim_label(request))
    if not np.isfinite(logs).any():
        raise InputError(
            f"The data rule out {request.a!r} or {request.b!r} throughout, so there is no curve."
        )
    is_decided, logs = np.isinf(logs), np.where(np.isinf(logs), np.nan, logs)
    ax.set_title(
        "The factor is 0 or infinite where none is drawn" * bool(is_decided.any()), fontsize=9
    )
    x = _positions(request, len(scores.dims) - 1)
    if logs.ndim == 2:
        mesh = ax.pcolormesh(
            x, _positions(request, 0), logs, cmap="RdBu", norm=CenteredNorm(), rasterized=True
        )
        bar = ax.figure.colorbar(mesh, ax=ax, label=label)
        reach = np.nanmax(np.abs(logs))
        factor_axis(bar.ax.yaxis, -reach, reach)
        bar.ax.set_ylim(-reach, reach)
        ax.set_ylabel(plain(scores.dims[0]))
        return ax
    if isinstance(x, np.ndarray):
        order = np.argsort(x)
        x, logs, errors = x[order], logs[order], errors[order]
        ax.fill_between(
            x, logs - 2 * errors, logs + 2 * errors, color=COLOURS[0], alpha=0.25, linewidth=0
        )
    ax.plot(
        x,
        logs,
        color=COLOURS[0],
        marker="o" if len(logs) <= 30 else "",
        markersize=4,
        linestyle="-" if isinstance(x, np.ndarray) else "",
    )
    ax.set_ylim(factor_axis(ax.yaxis, np.nanmin(logs), np.nanmax(logs)))
    ax.set_ylabel(label)
    evidence_bands(ax, request.a, request.b)
    return ax


def evidence_bands(ax: Axes, a: str, b: str) -> None:
    low, high = ax.get_ylim()
    ax.axhline(0, color="black", linewidth=0.8)
    for sign, name, limit, corner, side in (
        (1, a, high, 0.99, "top"),
        (-1, b, -low, 0.01, "bottom"),
    ):
        ax.text(
            0.01,
            corner,
            plain(f"{'↑' if sign > 0 else '↓'} evidence for {name}"),
            transform=ax.transAxes,
            va=side,
            fontsize=9,
            color=GREY,
        )
        for start, stop in zip(_BAND_ENDS, [*_BAND_ENDS[1:], limit], strict=True):
            if min(stop, limit) - start > 0.045 * (high - low):
                ax.axhline(sign * start, color=GREY, linewidth=0.4, linestyle=":")
                ax.text(
                    1.01,
                    sign * (start + min(stop, limit)) / 2,
                    strength(start + 1e-6),
                    transform=ax.get_yaxis_transform(),
                    va="center",
                    fontsize=8,
                    color=GREY,
                )
