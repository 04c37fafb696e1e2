"""Choose the figure and its pair of hypotheses."""

from typing import Any

from bfmodels.core.errors import require_choice
from bfmodels.core.wording import ABOUT_INDIVIDUALS
from bfmodels.data.readouts import Role
from bfmodels.results.analysis.subjects import quantities_of
from bfmodels.results.analysis.tables import headline_pair
from bfmodels.results.details import Details
from bfmodels.results.plots.estimates import plot_effects, plot_individuals, plot_means
from bfmodels.results.plots.factors import (
    plot_curve,
    plot_inclusion,
    plot_probabilities,
)
from bfmodels.results.plots.forest import plot_forest
from bfmodels.results.plots.model_index import plot_model_index, plot_pseudo_priors
from bfmodels.results.plots.predictions import plot_posterior_predictive, plot_prior_predictive
from bfmodels.results.plots.prior_posterior import plot_prior_posterior
from bfmodels.results.plots.request import Request
from bfmodels.results.scores import Scores

KINDS = {
    "prior_posterior": plot_prior_posterior,
    "prior_predictive": plot_prior_predictive,
    "posterior_predictive": plot_posterior_predictive,
    "effects": plot_effects,
    "forest": plot_forest,
    "individuals": plot_individuals,
    "means": plot_means,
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
    kind = kind or _suitable(request, has_pair=bool(a or b))
    require_choice("kind of plot", kind, KINDS)
    return KINDS[kind](request)


def _suitable(request: Request, *, has_pair: bool) -> str:
    if request.scores.terms and not request.scores.dims:
        has_studies = request.details.entries[request.a].posterior.own_quantities(Role.OBSERVED)
        if has_studies and not (has_pair or request.var_name):
            return "forest"
    elif request.scores.models and not (request.scores.dims and has_pair):
        return "inclusion"
    if request.scores.dims:
        return "curve"
    if request.details.idata is not None:
        return "model_index"
    is_about_units = tuple(request.scores.names) == ABOUT_INDIVIDUALS and not (
        has_pair or request.var_name
    )
    if is_about_units and quantities_of(request.details, "varying", Role.UNIT):
        return "individuals"
    first, second = (request.details.entries[name] for name in (request.a, request.b))
    has_interval = first.wording.intervals or second.wording.intervals
    is_nested = first.is_point_in(second) or second.is_point_in(first)
    return "prior_posterior" if is_nested or has_interval or request.var_name else "probabilities"
