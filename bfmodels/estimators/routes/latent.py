"""Integrate the latent Gaussian coordinates out, and the few outer ones by importance sampling.

Where all rows are normal the first step is exact. Elsewhere a normal approximation is only the
proposal, and the weights correct it.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import logsumexp

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.core.methods import Method
from bfmodels.estimators import error_model
from bfmodels.estimators.diagnostics import PARETO_K_LIMIT, weights_size
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.integral import Integral
from bfmodels.estimators.latent import sites
from bfmodels.estimators.latent.conditional import Conditional, in_order, layout_of
from bfmodels.estimators.latent.effort import weigher_for
from bfmodels.estimators.latent.outer import (
    newton_step,
    peak_near,
    require_one_peak,
    rough_start,
    shoulders,
)
from bfmodels.estimators.latent.proposal import OuterProposal
from bfmodels.estimators.latent.sample import REPLICATES, LatentSample, weighed
from bfmodels.estimators.latent.weights import Weigher
from bfmodels.estimators.modes.peaks import Mode
from bfmodels.estimators.special.nested_sample import NestedSample
from bfmodels.estimators.special.sobol import UniformPoints
from bfmodels.estimators.target import Budget

FEWEST_LATENT, MOST_OUTER = 16, 16
_FIRST_SIZE, _FRUGAL_SIZE, _LAST_SIZE = 32, 4, 2_048
_PRIOR_POINTS, _MOST_REFITS, _ADAPTATIONS = 32, 60, 4
_COSTLY, _CHEAP_WORK, _MOST_WORK = 5e6, 2e7, 2e10
_EFFICIENT = 0.5
_CHECKED_POINTS = 16
# Below this share of its diagonal entry, a pivot has too few digits left for the determinant.
_LEAST_PIVOT = 1e-11


def integrate_latent(integral: Integral, budget: Budget, rng: np.random.Generator) -> Estimate:
    model = integral.find_latent()
    if model is None or len(model.outer) > MOST_OUTER or integral.prior is None:
        raise EstimationError("Too few of the parameters are Gaussian given the others.")
    budget, layout = budget.started(model.rest), layout_of(model)
    conditional = Conditional(model := in_order(model, layout), layout)
    is_costly = conditional.work > _COSTLY
    if conditional.work * 100 > _MOST_WORK or (is_costly and not model.has_plain_scales):
        raise EstimationError("Each factorisation costs too much.")
    prior = integral.prior(_PRIOR_POINTS, rng)
    if model.rows is None:
        mode = peak_near(budget.guarding(conditional.marginal), rough_start(prior[:, model.outer]))
        weigher = Weigher(conditional, 2)
    else:
        weigher, mode = _approximated(conditional, prior, budget, rng)
    marginal = budget.guarding(weigher.marginal(int(rng.integers(2**62))))
    beside = partial(shoulders, budget.guarding(weigher.conditional.marginal), mode, model)
    proposal = OuterProposal.around(marginal, mode, beside, is_costly and model.rows is None, rng)
    if model.rows is None and proposal.copula is not None:
        require_one_peak(marginal, mode, prior, model)
    estimate, sample = _sampled(weigher, proposal, budget, rng)
    _require_sound_weights(estimate, sample, budget)
    _confirm(weigher, sample.resample(_CHECKED_POINTS // (1 + 3 * is_costly), rng), rng)
    if model.rows is None and not len(model.outer):
        rounding = error_model.RELATIVE_LOG_ERROR * abs(estimate.log_value)
        mcse = error_model.LINEAR_QUADRATURE_ERROR + rounding
        estimate = replace(estimate, mcse=mcse, method=Method.EXACT)
    if integral.trace is not None and len(integral.trace.points) and len(model.outer):
        reached = integral.trace.points[:, model.outer]
        beyond = sample.mass_beyond(reached, np.arange(len(model.outer)))
        estimate = estimate.noting(mass_beyond_draws=beyond)
    kind = "Gaussian block" if model.rows is None else "latent Gaussian block"
    return estimate.noting(reductions=[kind], integrated_out=len(model.latent))


def _approximated(
    conditional: Conditional, prior: Array, budget: Budget, rng: np.random.Generator
) -> tuple[Weigher, Mode]:
    """The sites are refitted after each step towards the outer peak."""
    model = conditional.model
    mode, latent = rough_start(prior[:, model.outer]), np.median(prior[:, model.latent], axis=0)
    conditional = sites.at_the_mode(model, conditional.layout, mode.centre, latent, rng)
    arrivals = 0
    for _ in range(_MOST_REFITS):
        conditional = sites.refitted(conditional, mode.centre, rng)
        mode, is_peak = newton_step(budget.guarding(conditional.marginal), mode)
        if (arrivals := arrivals + is_peak) == 2:
            conditional = sites.refitted(conditional, mode.centre, rng)
            mode = peak_near(budget.guarding(conditional.marginal), mode)
            require_one_peak(budget.guarding(conditional.marginal), mode, prior, model)
            conditional = sites.tilted(conditional, mode.axes, rng)
            typical = mode.place(rng.standard_normal((4, len(model.outer))))
            return weigher_for(conditional, typical, rng), mode
    raise EstimationError("The outer parameters have no clear peak.")


def _sampled(
    weigher: Weigher, proposal: OuterProposal, budget: Budget, rng: np.random.Generator
) -> tuple[Estimate, NestedSample]:
    """The estimate, and its sample of the outer coordinates."""
    dim, is_exact = len(weigher.conditional.model.outer), weigher.is_exact
    first = _FRUGAL_SIZE if is_exact and proposal.copula is None else _FIRST_SIZE
    uniform = UniformPoints(dim + 3, REPLICATES, rng, _LAST_SIZE)
    parts: list[NestedSample] = []
    done, size, adaptations = 0, first, 0
    while True:
        parts.append(weighed(weigher, proposal, uniform.between(done, size), rng, keep=False))
        sample = NestedSample.joined(parts)
        estimate, work = sample.estimate(), 2 * size * REPLICATES * weigher.work
        # At this share of the target, a Bayes factor of two such estimates meets it too.
        goal = budget.target_mcse / (8 if work < _CHEAP_WORK else 1.42)
        efficiency = estimate.diagnostics["effective_points"] / (size * REPLICATES)
        is_heavy = _is_heavy(estimate, sample)
        is_poor = is_heavy or (
            efficiency < _EFFICIENT and (size == first or estimate.mcse > 2 * goal)
        )
        if is_poor and proposal.copula is not None and adaptations < _ADAPTATIONS:
            outer, shares = sample.points.reshape(-1, dim), sample.shares.sum(axis=2).ravel()
            proposal, adaptations = proposal.refitted(outer, shares, rng), adaptations + 1
            parts, done, size = [], 0, first
            uniform = UniformPoints(dim + 3, REPLICATES, rng, _LAST_SIZE)
        elif (
            (estimate.mcse < goal and not is_heavy)
            or work > _MOST_WORK
            or size == _LAST_SIZE
            or budget.seconds_left < 0
        ):
            break
        else:
            wanted = size * (2 if is_heavy else np.clip(1.1 * (estimate.mcse / goal) ** 2, 1.25, 2))
            done, size = size, min(first * int(np.ceil(wanted / first)), _LAST_SIZE)
    if proposal.copula is not None:
        unsampled = error_model.UNSAMPLED_POINTS / (size * REPLICATES)
        estimate = replace(estimate, mcse=float(np.hypot(estimate.mcse, unsampled)))
    share = weights_size(sample.shares.ravel()) / sample.shares.size
    whole = LatentSample(weigher, proposal, share, int(rng.integers(2**62)))
    summed = logsumexp(sample.log_weights, axis=2, keepdims=True)
    return replace(estimate, sample=whole), replace(sample, log_weights=summed)


def _is_heavy(estimate: Estimate, sample: NestedSample) -> bool:
    """A tail's shape says little while all weights are alike, or the largest is within the error."""
    shares = sample.shares.sum(axis=2)
    is_large = shares.max() > max(4 / shares.size, estimate.mcse / 2)
    return bool(is_large and estimate.diagnostics["pareto_k"] > PARETO_K_LIMIT)


def _require_sound_weights(estimate: Estimate, sample: NestedSample, budget: Budget) -> None:
    shares = sample.shares[..., 0]
    if _is_heavy(estimate, sample) or estimate.mcse > max(2 * budget.target_mcse, 0.02):
        raise EstimationError("The conditional distributions are too far from normal.")
    if shares[sample.narrowest < _LEAST_PIVOT].sum() > estimate.mcse / 10 + 1e-9:
        raise EstimationError("A scale is too near zero for the digits of the factorisation.")


def _confirm(weigher: Weigher, outer: Array, rng: np.random.Generator) -> None:
    """At points of the final sample, the density as it was read from the graph must be the model's."""
    target = weigher.conditional.model.target
    found = replace(weigher, draws=2)(outer, rng, keep=True)
    read, true = found.log_density[:, 0], target(found.points[:, 0])
    rounding = 1e-4 + 1e-10 * np.abs(true) + 1e-14 * target.dim / found.least_pivots
    if not np.all(np.abs(read - true) < rounding):
        raise EstimationError("The latent variables are not as Gaussian as their graph reads.")
