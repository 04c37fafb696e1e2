"""Integrate independent groups out by quadrature, and the few outer coordinates by importance sampling."""

from functools import partial

import numpy as np

from bfmodels.core.errors import EstimationError
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.integral import Integral
from bfmodels.estimators.latent.group_quadrature import GroupQuadrature
from bfmodels.estimators.latent.outer import (
    peak_near,
    require_one_peak_from,
    rough_start,
    shoulders,
)
from bfmodels.estimators.latent.outer_sampling import integrate_outer
from bfmodels.estimators.latent.proposal import OuterProposal
from bfmodels.estimators.target import Budget

_PRIOR_POINTS, _CLIMBS, _CHECKED_POINTS = 32, 6, 8
# A few thousand outer points then cost about what NUTS does.
_MOST_WORK = 1e8


def integrate_groups(integral: Integral, budget: Budget, rng: np.random.Generator) -> Estimate:
    model = integral.find_groups()
    if model is None or integral.prior is None:
        raise EstimationError("The parameters do not fall into many small, independent groups.")
    prior = integral.prior(_PRIOR_POINTS, rng)
    mode, seed = rough_start(prior[:, model.outer]), int(rng.integers(2**62))
    inner = GroupQuadrature.of(model, prior)
    if inner.work > _MOST_WORK:
        raise EstimationError("Each quadrature costs too much.")
    mode = peak_near(inner.around(mode.centre).marginal(seed), mode)
    inner = inner.around(mode.centre)
    marginal = inner.marginal(seed)
    require_one_peak_from(marginal, mode, prior[:_CLIMBS, model.outer])
    beside = partial(shoulders, marginal, mode, model.are_scales)
    proposal = OuterProposal.around(marginal, mode, beside, False, rng)
    estimate, outer = integrate_outer(inner, proposal, integral.trace, budget, rng)
    inner.require_whole_mass(outer[:_CHECKED_POINTS], rng.choice(prior, _CHECKED_POINTS), rng)
    return estimate.noting(reductions=["independent groups"])
