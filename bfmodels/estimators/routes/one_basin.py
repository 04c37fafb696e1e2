"""The integral over one mode from a sampler's draws, which may stop short of some of its mass."""

from dataclasses import replace

import numpy as np

from bfmodels.core.errors import EstimationError
from bfmodels.core.methods import Method
from bfmodels.estimators import error_model
from bfmodels.estimators.diagnostics import effective_size, split_r_hat
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.proposals.selection import Draws
from bfmodels.estimators.routes.adaptive import explore_further, mass_left_out
from bfmodels.estimators.routes.cross_fitting import CrossFittedWeights
from bfmodels.estimators.routes.necks import Neck
from bfmodels.estimators.routes.refinement import refine, replicate_size
from bfmodels.estimators.target import Budget, Target

HARMLESS_DIVERGENCES = 0.004
_WORST_R_HAT = 1.2
# Draws that only start our own chains need not agree; they must just not be stuck.
_WORST_R_HAT_OF_STARTS = 2.2
_EXPLORATION_EVALUATIONS = 50_000


def from_basin_draws(
    target: Target,
    draws: Draws,
    divergent_share: float,
    method: Method,
    budget: Budget,
    rng: np.random.Generator,
) -> Estimate:
    """If the draws may lack a region, our own chains go on from them."""
    allowed = budget.evaluations(target, draws.points)
    can_explore = method != Method.RECIPROCAL and target.allowance >= _EXPLORATION_EVALUATIONS
    troubled = divergent_share > HARMLESS_DIVERGENCES
    r_hat = float(split_r_hat(draws.points).max())
    checks = {"r_hat": r_hat, "log_density_ess": effective_size(draws.log_density)}
    are_stuck = _exceeds(r_hat, _WORST_R_HAT_OF_STARTS if can_explore else _WORST_R_HAT, draws)
    if are_stuck and not (can_explore and _all_moved(draws)):
        raise _stuck(r_hat)
    exploring = can_explore and (troubled or _exceeds(r_hat, _WORST_R_HAT, draws))
    fitted = CrossFittedWeights(target, draws, replicate_size(target.dim, allowed), rng)
    estimate = failure = None
    if not exploring:
        try:
            estimate = refine(fitted, method, budget, allowed)
        except EstimationError as error:
            failure = error
    neck = Neck.find(fitted, estimate)
    if (
        neck is not None
        and method != Method.RECIPROCAL
        and (measured := neck.measured(budget, rng))
    ):
        return measured.noting(**checks, explored=False)
    if are_stuck:  # they were good enough only to show a neck, whose measure does not rest on them
        raise _stuck(r_hat)
    if failure is not None:
        raise failure
    if estimate is None or (can_explore and (neck or mass_left_out(estimate))):
        return explore_further(target, fitted, budget=budget, rng=rng).noting(
            **checks, explored=True
        )
    if troubled or mass_left_out(estimate):
        unseen = error_model.UNEXPLORED_MASS * estimate.diagnostics["mass_beyond_draws"]
        estimate = replace(estimate, mcse=float(np.hypot(estimate.mcse, unseen)))
    return (estimate if neck is None else neck.allowed_for(estimate)).noting(
        **checks, explored=False
    )


def _exceeds(r_hat: float, limit: float, draws: Draws) -> bool:
    """With few draws a chain, the largest of many R-hats is above 1 by chance alone."""
    return r_hat > limit + 40 / len(draws)


def _all_moved(draws: Draws) -> bool:
    return len(np.unique(draws.log_density)) > len(draws) / 2


def _stuck(r_hat: float) -> EstimationError:
    return EstimationError(
        f"The chains disagree or are stuck (R-hat {r_hat:.2f}), so they do not describe the "
        "posterior. Sample for longer, with a higher target_accept, or reparameterise."
    )
