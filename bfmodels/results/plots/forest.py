"""The forest plot of a meta-analysis."""

import numpy as np
from matplotlib.axes import Axes

from bfmodels.data.readouts import Role
from bfmodels.results.analysis.estimates import studies_of
from bfmodels.results.marginal import Marginal
from bfmodels.results.plots.estimates import whose
from bfmodels.results.plots.request import Request
from bfmodels.results.plots.style import COLOURS, GREY, axes, plain
from bfmodels.results.text.wording import format_quantiles

_MOST_LABELLED = 60


def _summaries(request: Request) -> dict[str, Marginal]:
    """The mean effect under each hypothesis that has one, over those, and last a new study's."""
    scores, found = request.scores, {}
    assert scores.terms is not None
    positions = np.flatnonzero(scores.terms.masks & 1)
    for name in (scores.names[n] for n in positions.tolist()):
        mean, *others = request.details.entries[name].posterior.quantities(Role.EFFECT)
        found[f"Mean, {name}"] = mean.marginal
    if (logs := scores.log_posteriors[positions]).max() > -np.inf:
        found["Mean, given an effect"] = Marginal.mixed(
            list(found.values()), np.exp(logs - logs.max())
        )
    return found | {f"New study, {name}": others[0].marginal}


def plot_forest(request: Request) -> Axes:
    """Of many studies, the rows are in order of their effects and have no labels."""
    observed, shrunk = studies_of(request.scores, request.details, request.asked)
    summaries, count = _summaries(request), len(observed)
    height = min(count, _MOST_LABELLED)
    ax = axes(request.ax, 8, 2.8 + 0.3 * height)
    own = [[x.marginal.interval(0.95) for x in each] for each in (observed, shrunk)]
    rows, is_labelled = np.arange(count, dtype=float), count <= _MOST_LABELLED
    if not is_labelled:
        rows = np.argsort(np.argsort([x[0][0] for x in own[0]])) * (height - 1) / (count - 1)
    styles = (GREY, "s", "Observed"), (COLOURS[0], "o", f"Estimated, {whose(request)}")
    for intervals, shift, (colour, marker, label) in zip(own, (-0.16, 0.16), styles, strict=True):
        median, low, high = np.transpose([quantiles for quantiles, _ in intervals])
        at = rows + shift * height / count
        ax.hlines(at, low, high, color=colour, linewidth=1.3 if is_labelled else 0.3)
        ax.plot(
            median, at, marker, color=colour, markersize=4 if is_labelled else 1, label=plain(label)
        )
    lines = list(zip(rows, (x.label for x in shrunk), own[1], strict=True)) * is_labelled
    for row, (label, marginal) in enumerate(summaries.items(), height + 1):
        lines.append((row, label, interval := marginal.interval(0.95)))
        median, low, high = interval[0]
        if row < height + len(summaries):
            ax.fill(
                [low, median, high, median], row + np.array([0, 0.3, 0, -0.3]), color=COLOURS[1]
            )
        else:
            ax.plot([low, high], [row, row], color=COLOURS[1], linewidth=3, solid_capstyle="butt")
    for place, _, interval in lines:
        text = "{} [{}, {}]".format(*format_quantiles(*interval))
        ax.text(1.02, place, text, transform=ax.get_yaxis_transform(), va="center", fontsize=9)
    ax.set_yticks([x[0] for x in lines], [plain(x[1]) for x in lines])
    ax.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    ax.set(ylim=(lines[-1][0] + 0.8, -0.8), xlabel="Effect: median and 95% interval")
    ax.legend(frameon=False, ncols=2, fontsize=9, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax
