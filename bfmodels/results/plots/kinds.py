"""Choose the figure and its pair of hypotheses."""

from typing import Any

from bfmodels.core.errors import require_choice
from bfmodels.core.model_names import ModelNames
from bfmodels.results.analysis.tables import headline_pair
from bfmodels.results.details import Details
from bfmodels.results.plots.factors import (
    plot_curve,
    plot_inclusion,
    plot_prior_predictive,
    plot_probabilities,
)
from bfmodels.results.plots.model_index import plot_model_index, plot_pseudo_priors
from bfmodels.results.plots.prior_posterior import plot_prior_posterior
from bfmodels.results.plots.request import Request
from bfmodels.results.scores import Scores

KINDS = {
    "prior_posterior": plot_prior_posterior,
    "prior_predictive": plot_prior_predictive,
    "probabilities": plot_probabilities,
    "inclusion": plot_inclusion,
    "curve": plot_curve,
    "model_index": plot_model_index,
    "pseudo_priors": plot_pseudo_priors,
}


def plot(
    scores: Scores,
    details: Details,
    kind: str | None,
    a: str | None,
    b: str | None,
    var_name: str | None,
    ax: Any,
) -> Any:
    request = Request(scores, details, *headline_pair(scores, a, b), a, var_name, ax)
    kind = kind or _suitable(request)
    require_choice("kind of plot", kind, KINDS)
    return KINDS[kind](request)


def _suitable(request: Request) -> str:
    if request.scores.dims:
        return "curve"
    if request.details.idata is not None:
        return "model_index"
    if isinstance(request.scores.names, ModelNames):
        return "inclusion"
    first, second = (request.details.entries[name].fixed.keys() for name in (request.a, request.b))
    return (
        "prior_posterior"
        if first < second or second < first or request.var_name
        else "probabilities"
    )
