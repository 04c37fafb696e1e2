"""What hypotheses predict, before and after the data, beside those data."""

import numpy as np
from matplotlib.axes import Axes

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_choice
from bfmodels.results.analysis.tables import ranking
from bfmodels.results.personal import predicted_means
from bfmodels.results.plots.request import Request
from bfmodels.results.plots.style import COLOURS, axes, plain

_FEW_VALUES, _MOST_SETS, _MOST_BINS = 12, 1_000, 40


def plot_posterior_predictive(request: Request) -> Axes:
    """The data beside data sets that one hypothesis simulates: by default the most probable."""
    scores = request.scores
    scores.require_one_test("This plot")
    name = request.asked or next(
        scores.names[n] for n in ranking(scores) if scores.names[n] not in scores.parts
    )
    posterior = request.details.entries[name].posterior
    observed, predicted = posterior.observed(), posterior.predictions()
    variable = request.var_name or list(map(str, predicted.data_vars))[-1]
    require_choice(f"observed variable of {name!r}:", variable, predicted.data_vars)
    seen = np.ravel(observed[variable])
    simulated = predicted[variable].values.reshape(-1, len(seen))[:_MOST_SETS]
    ax, label = axes(request.ax), "95% of simulated data"
    ax.set_title(plain(f"Under {name}"), loc="left", fontsize=10, y=1.1)
    if len(seen) <= _FEW_VALUES:
        places = np.arange(1, len(seen) + 1)
        ends = np.quantile(simulated, [0.025, 0.975], axis=0, method="nearest")
        ax.vlines(places, *ends, color=COLOURS[0], linewidth=8, alpha=0.35, label=label)
        ax.plot(places, seen, "D", color="black", label="Observed")
        ax.set(
            xlabel="Observation", ylabel=plain(variable), xticks=places, xlim=(0.5, len(seen) + 0.5)
        )
    else:
        bins = _bins(seen, simulated)
        counts = np.array([np.histogram(each, bins)[0] for each in simulated])
        low, middle, high = np.quantile(counts, [0.025, 0.5, 0.975], axis=0)
        ax.stairs(high, bins, baseline=low, fill=True, color=COLOURS[0], alpha=0.25, label=label)
        ax.stairs(middle, bins, baseline=None, color=COLOURS[0], label="Their median")
        ax.plot(
            (bins[1:] + bins[:-1]) / 2,
            np.histogram(seen, bins)[0],
            "D",
            color="black",
            markersize=4,
            label="Observed",
        )
        ax.set(xlabel=plain(variable), ylabel="Number of observations")
    ax.legend(frameon=False, ncols=3, fontsize=9, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def _bins(seen: Array, simulated: Array) -> Array:
    """Over the data and what is usually simulated, with whole numbers in the middle of theirs."""
    low, high = np.quantile(simulated, [0.005, 0.995], method="nearest")
    span = np.ptp(seen) or 1
    low, high = (
        np.clip(low, seen.min() - span, seen.min()),
        np.clip(high, seen.max(), seen.max() + span),
    )
    count = int(np.clip(np.sqrt(len(seen)) + 3, 8, _MOST_BINS))
    if simulated.dtype.kind == "f":
        return np.linspace(low, high, count + 1)
    step = np.ceil((high - low + 1) / max(count, 15))
    return np.arange(low - 0.5, high + step, step)


def plot_prior_predictive(request: Request) -> Axes:
    """What each hypothesis expected of the data, or of their mean, and what was observed."""
    ax, statistics = axes(request.ax), {}
    for name in (request.a, request.b):
        predicted = predicted_means(request.details.entries[name].posterior.prior_draws())
        if predicted is None:
            raise InputError(
                f"{name!r} has no prior predictions: it has an improper prior, as most default "
                "tests do, or cannot simulate."
            )
        variable = request.var_name or str(next(iter(predicted.data_vars)))
        require_choice(f"observed variable of {name!r}:", variable, predicted.data_vars)
        statistics[name] = predicted[variable].values
        seen, size, is_whole = (predicted[variable].attrs[x] for x in ("observed", "size", "whole"))
    pooled = np.concatenate(list(statistics.values()))
    low, high = np.quantile(pooled, [0.01, 0.99], method="nearest")
    low, high = min(low, seen), max(high, seen)
    step = 1 / size if is_whole else (high - low) / 45
    step *= np.ceil(max(high - low, step) / step / 46)
    bins = np.arange(low - (0.5 / size if is_whole else step / 2), high + step, step)
    for (name, draws), colour in zip(statistics.items(), COLOURS, strict=False):
        ax.stairs(
            np.histogram(draws, bins)[0] / len(draws),
            bins,
            fill=True,
            alpha=0.45,
            color=colour,
            label=plain(name),
        )
    ax.axvline(seen, color="black", label="Observed")
    ax.set(
        xlabel=plain(variable if size == 1 else f"Mean of {variable}"),
        ylabel="Prior predictive probability",
    )
    ax.legend(frameon=False)
    return ax
