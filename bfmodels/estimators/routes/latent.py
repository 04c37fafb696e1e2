"""Integrate the latent Gaussian coordinates out, and the few outer ones by importance sampling.

Where all rows are normal the first step is exact. Elsewhere a normal approximation is only the
proposal, and the weights correct it.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.core.methods import Method
from bfmodels.estimators import error_model
from bfmodels.estimators.estimate import Estimate, in_other_coordinates
from bfmodels.estimators.integral import Integral
from bfmodels.estimators.latent import sites
from bfmodels.estimators.latent.conditional import Conditional, in_order, layout_of
from bfmodels.estimators.latent.effort import weigher_for
from bfmodels.estimators.latent.outer import (
    newton_step,
    peak_near,
    require_one_peak,
    rough_start,
    scales_among,
    shoulders,
)
from bfmodels.estimators.latent.outer_sampling import COSTLY, MOST_OUTER, MOST_WORK, integrate_outer
from bfmodels.estimators.latent.proposal import OuterProposal
from bfmodels.estimators.latent.weights import Weigher
from bfmodels.estimators.modes.peaks import Mode
from bfmodels.estimators.routes.global_search import integrate_globally, is_rugged
from bfmodels.estimators.target import MOST_SEARCHED_DIMENSIONS, Budget

FEWEST_LATENT = 16
_TOO_MANY_TO_SEARCH = (
    f'method="global" takes up to {MOST_SEARCHED_DIMENSIONS} parameters, or a few beside a Gaussian block of '
    'any size under normal data. Use method="auto".'
)
_PRIOR_POINTS, _MOST_REFITS = 32, 60


def integrate_latent(
    integral: Integral, budget: Budget, rng: np.random.Generator, *, must_search: bool = False
) -> Estimate:
    model = integral.find_latent()
    # The scales of separate terms are nearly independent, so the proposal follows more of those.
    most = 2 * MOST_OUTER if model and model.has_plain_scales else MOST_OUTER
    if model is None or len(model.outer) > most or integral.prior is None:
        few = "Too few of the parameters are Gaussian given the others."
        raise EstimationError(_TOO_MANY_TO_SEARCH if must_search else few)
    layout = layout_of(model)
    conditional = Conditional(model := in_order(model, layout), layout)
    is_costly = conditional.work > COSTLY
    if conditional.work * 100 > MOST_WORK or (is_costly and not model.has_plain_scales):
        raise EstimationError("Each factorisation costs too much.")
    is_exact = model.rows is None and model.margins is None
    if is_exact and len(model.outer) and not integral.may_diverge:
        outer = integral.moved(conditional.marginal, lambda points: points[:, model.outer])
        if must_search or (not model.has_plain_scales and is_rugged(outer)):
            return _with_latent_draws(integrate_globally(outer, budget, rng), conditional)
    if must_search:
        raise EstimationError(_TOO_MANY_TO_SEARCH)
    prior = integral.prior(_PRIOR_POINTS, rng)
    if model.rows is None:
        mode = peak_near(conditional.marginal, rough_start(prior[:, model.outer]))
        weigher = Weigher(2, conditional)
    else:
        weigher, mode = _approximated(conditional, prior, rng)
    marginal = weigher.marginal(int(rng.integers(2**62)))
    beside = partial(shoulders, weigher.conditional.marginal, mode, scales_among(model, mode))
    proposal = OuterProposal.around(marginal, mode, beside, is_costly and is_exact, rng)
    if model.rows is None and not proposal.is_close:
        require_one_peak(marginal, mode, prior, model)
    estimate = integrate_outer(weigher, proposal, integral.trace, budget, rng)[0]
    if is_exact and not len(model.outer):
        rounding = error_model.RELATIVE_LOG_ERROR * abs(estimate.log_value)
        mcse = error_model.LINEAR_QUADRATURE_ERROR + rounding
        estimate = replace(estimate, mcse=mcse, method=Method.EXACT)
    kind = "Gaussian block" if model.rows is None else "latent Gaussian block"
    return estimate.noting(reductions=[kind])


def _with_latent_draws(outer: Estimate, conditional: Conditional) -> Estimate:
    def whole(points: Array) -> Array:
        return Weigher(2, conditional)(points, np.random.default_rng(0), keep=True).points[:, 0]

    return in_other_coordinates(outer, whole).noting(reductions=["Gaussian block"])


def _approximated(
    conditional: Conditional, prior: Array, rng: np.random.Generator
) -> tuple[Weigher, Mode]:
    """The sites are refitted after each step towards the outer peak."""
    model = conditional.model
    mode, latent = rough_start(prior[:, model.outer]), np.median(prior[:, model.latent], axis=0)
    conditional = sites.at_the_mode(conditional, mode.centre, latent, rng)
    arrivals = 0
    for _ in range(_MOST_REFITS):
        conditional = sites.refitted(conditional, mode.centre, rng)
        mode, is_peak = newton_step(conditional.marginal, mode)
        if (arrivals := arrivals + is_peak) == 2:
            conditional = sites.refitted(conditional, mode.centre, rng)
            mode = peak_near(conditional.marginal, mode)
            require_one_peak(conditional.marginal, mode, prior, model)
            conditional = sites.tilted(conditional, mode.axes @ mode.axes.T, rng)
            typical = mode.place(rng.standard_normal((4, len(model.outer))))
            return weigher_for(conditional, typical, rng), mode
    raise EstimationError("The outer parameters have no clear peak.")
