"""The integral over one mode, with no trace: adapt a proposal to it and weigh its points."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.clock import while_there_is_time
from bfmodels.core.errors import EstimationError
from bfmodels.core.methods import Method
from bfmodels.estimators import error_model
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.mcmc.hmc import BATCH_SIZE, BatchedHMC
from bfmodels.estimators.proposals.flow import Flow
from bfmodels.estimators.routes.bridge import ForeignDrawsError
from bfmodels.estimators.routes.cross_fitting import CrossFittedWeights
from bfmodels.estimators.routes.necks import Neck
from bfmodels.estimators.routes.refinement import refine, replicate_size
from bfmodels.estimators.target import Budget, Target

_ROUNDS = 3
_ALIKE = 3
_CHEAP = 6_000
_LEAST_EFFICIENCY = 0.03  # below this another route is cheaper
_MOST_OUT_OF_REACH = 0.002
_KEPT_MOVES = 8
# Independent draws leave about one draw's worth of mass beyond their extremes, NUTS about five.
_MASS_BEYOND_EACH_DRAW = 14


def adaptive(
    target: Target,
    points: Array,
    *,
    budget: Budget,
    rng: np.random.Generator,
    last_resort: bool = False,
    least_efficiency: float = _LEAST_EFFICIENCY,
) -> Estimate:
    """Importance sampling from a proposal adapted to one mode, starting from rough points.

    The estimate uses the proposal points alone. The moved chains are the check: they go where
    the target has mass whatever the proposal says, so large weights there expose what the
    proposal misses. As a ``last_resort``, where no other sampler can take over, the chains
    run longer and serve as the draws of a bridge.
    """
    allowed = budget.evaluations(target, points)
    chains = BatchedHMC(target, points, rng)
    chains.settle()
    flow: Flow | None = None
    enough = budget.target_mcse / (7 if target.work + 50 * target.dim < _CHEAP else 1)
    accepted: list[Estimate] = []
    check = partial(_require_coverage, least_efficiency)
    for _ in range(_ROUNDS):
        draws = None
        with while_there_is_time() if accepted else nullcontext():
            draws = chains.draws(flow, _KEPT_MOVES * (1 + len(accepted)))
        if draws is None:
            break
        fitted = CrossFittedWeights(target, draws, replicate_size(target.dim, allowed), rng)
        flow = fitted.flows[0]
        with suppress(EstimationError):
            estimate = refine(fitted, Method.IMPORTANCE, budget, allowed, check)
            # Where the chains have not been they check nothing, so some mass may be missing there.
            unchecked = error_model.UNCHECKED_MASS * mass_left_out(estimate)
            accepted.append(replace(estimate, mcse=float(np.hypot(estimate.mcse, unchecked))))
        # Moves in the fitted coordinates reach the tails, so a second round is usually much better.
        if len(accepted) == 2 or (accepted and accepted[0].mcse < enough):
            break
    best = _pooled(accepted) if accepted else None
    neck = Neck.find(fitted, best)
    if neck is not None and (measured := neck.measured(budget, rng)):
        return measured
    if best is not None:
        return best if neck is None else neck.allowed_for(best)
    if last_resort:
        return _bridge_when_steady(target, chains, fitted.flows[0], 3 * _KEPT_MOVES, budget, rng)
    raise EstimationError(
        "Adaptive importance sampling found no proposal that covers the posterior. "
        'Use method="bridge", which samples with NUTS first.'
    )


def _pooled(estimates: list[Estimate]) -> Estimate:
    """A round that misses its largest weights is both low and sure of itself, so choosing the
    surest would be biased. Rounds of like quality are averaged, and their gap counts as error."""
    best = min(estimates, key=lambda estimate: estimate.mcse)
    alike = [each for each in estimates if each.mcse <= _ALIKE * best.mcse]
    values, errors = np.array([(each.log_value, each.mcse) for each in alike]).T
    mcse = max(np.linalg.norm(errors) / len(alike), error_model.GAP_BETWEEN_RUNS * np.ptp(values))
    return replace(best, log_value=float(values.mean()), mcse=float(mcse))


def mass_left_out(estimate: Estimate) -> float:
    """The mass that lies beyond the draws, if that is more than chance explains."""
    beyond, count = (estimate.diagnostics[key] for key in ("mass_beyond_draws", "draws"))
    return beyond if beyond > _MASS_BEYOND_EACH_DRAW / count else 0.0


def _require_coverage(
    least_efficiency: float, fitted: CrossFittedWeights, estimate: Estimate
) -> None:
    """The chains may hold next to no mass at weights that the proposal points cannot reach."""
    count = fitted.at_points.size
    out_of_reach = np.mean(fitted.at_draws > estimate.log_value + np.log(count / 100))
    efficiency = estimate.diagnostics["effective_points"] / count
    if out_of_reach > min(estimate.mcse / 2, _MOST_OUT_OF_REACH) or efficiency < least_efficiency:
        raise EstimationError("The proposal does not cover the posterior.")


def explore_further(
    target: Target, fitted: CrossFittedWeights, *, budget: Budget, rng: np.random.Generator
) -> Estimate:
    """Estimate again from points that may enter where a sampler could not, such as a funnel's neck.

    They move in the fitted proposal's coordinates, in which the funnel is no longer there.
    """
    chains = BatchedHMC(target, rng.choice(fitted.draws, 2 * BATCH_SIZE), rng)
    return _bridge_when_steady(target, chains, fitted.flows[0], _KEPT_MOVES, budget, rng)


def _bridge_when_steady(
    target: Target,
    chains: BatchedHMC,
    flow: Flow,
    moves: int,
    budget: Budget,
    rng: np.random.Generator,
) -> Estimate:
    """Two runs in a row must agree, or the chains are still on their way."""
    previous = None
    for run in range(2 * _ROUNDS):
        draws = chains.draws(flow, moves)
        allowed = budget.evaluations(target, draws.points)
        fitted = CrossFittedWeights(target, draws, replicate_size(target.dim, allowed), rng)
        flow = fitted.flows[0]
        try:
            latest = refine(fitted, Method.BRIDGE, budget, allowed)
        except ForeignDrawsError:
            previous = None
            continue
        # A neck's measure does not rest on the chains, so it need not wait for them to be steady.
        early = Neck.find(fitted, latest) if run == 0 else None
        if early is not None and (measured := early.measured(budget, rng)):
            return measured
        if previous is not None:
            gap = abs(latest.log_value - previous.log_value)
            if gap < 2 * np.hypot(latest.mcse, previous.mcse):
                steady = replace(
                    latest, mcse=float(np.hypot(latest.mcse, error_model.GAP_BETWEEN_RUNS * gap))
                )
                neck = Neck.find(fitted, steady)
                if neck is None:
                    return steady
                return neck.measured(budget, rng) or neck.allowed_for(steady)
        previous = latest
    raise EstimationError(
        "The estimate kept drifting as its points moved, so it cannot be trusted. Reparameterise "
        "the model, for example in non-centred form."
    )
