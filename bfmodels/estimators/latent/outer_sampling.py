"""Importance sampling of the outer coordinates, each point weighed by an inner integral."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from bfmodels.core.arrays import Array
from bfmodels.core.clock import seconds_left
from bfmodels.core.errors import EstimationError
from bfmodels.estimators import error_model
from bfmodels.estimators.diagnostics import PARETO_K_LIMIT, weights_size
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.integral import Trace
from bfmodels.estimators.latent.inner import InnerIntegral
from bfmodels.estimators.latent.proposal import OuterProposal
from bfmodels.estimators.latent.sample import REPLICATES, LatentSample, weighed
from bfmodels.estimators.special.nested_sample import NestedSample
from bfmodels.estimators.special.sobol import UniformPoints
from bfmodels.estimators.target import Budget

MOST_OUTER = 16
COSTLY, MOST_WORK = 5e6, 2e10
_FIRST_SIZE, _FRUGAL_SIZE, _LAST_SIZE = 32, 4, 2_048
_ADAPTATIONS, _EFFICIENT, _CHEAP_WORK = 4, 0.5, 2e7
_CHECKED_POINTS, _REPEATS, _MOST_VARIANCE = 16, 16, 2.0
_BEYOND = 0.3  # from a normal's last hundredth to its last thousandth
# Below this share of its diagonal entry, a pivot has too few digits left for the determinant.
_LEAST_PIVOT = 1e-11


def integrate_outer(
    inner: InnerIntegral,
    proposal: OuterProposal,
    trace: Trace | None,
    budget: Budget,
    rng: np.random.Generator,
) -> tuple[Estimate, Array]:
    """The estimate, and a few draws of the outer coordinates."""
    estimate, sample = _sampled(inner, proposal, budget, rng)
    _require_sound_weights(estimate, sample, budget)
    _require_steady_tails(inner, sample, rng)
    outer = sample.resample(_CHECKED_POINTS, rng)
    _confirm(inner, outer[:: 4 if inner.work > COSTLY else 1], rng)
    if trace is not None and len(trace.points) and len(inner.outer):
        beyond = sample.mass_beyond(trace.points[:, inner.outer], np.arange(len(inner.outer)))
        estimate = estimate.noting(mass_beyond_draws=beyond)
    return estimate.noting(integrated_out=inner.target.dim - len(inner.outer)), outer


def _sampled(
    inner: InnerIntegral, proposal: OuterProposal, budget: Budget, rng: np.random.Generator
) -> tuple[Estimate, NestedSample]:
    """The estimate, and its sample of the outer coordinates."""
    dim, is_exact = len(inner.outer), inner.is_exact
    first = _FRUGAL_SIZE if is_exact and proposal.is_close else _FIRST_SIZE
    uniform = UniformPoints(dim + 3, REPLICATES, rng, _LAST_SIZE)
    parts: list[NestedSample] = []
    done, size, adaptations = 0, first, 0
    while True:
        parts.append(weighed(inner, proposal, uniform.between(done, size), rng, keep=False))
        sample = NestedSample.joined(parts)
        estimate, work = sample.estimate(), 2 * size * REPLICATES * inner.work
        # At this share of the target, a Bayes factor of two such estimates meets it too.
        goal = budget.target_mcse / (8 if work < _CHEAP_WORK else 1.42)
        efficiency = estimate.diagnostics["effective_points"] / (size * REPLICATES)
        is_heavy = _is_heavy(estimate, sample)
        is_poor = is_heavy or (
            efficiency < _EFFICIENT and (size == first or estimate.mcse > 2 * goal)
        )
        if is_poor and not proposal.is_close and adaptations < _ADAPTATIONS:
            outer, shares = sample.points.reshape(-1, dim), sample.shares.sum(axis=2).ravel()
            proposal, adaptations = proposal.refitted(outer, shares, rng), adaptations + 1
            parts, done, size = [], 0, first
            uniform = UniformPoints(dim + 3, REPLICATES, rng, _LAST_SIZE)
        elif (
            (estimate.mcse < goal and not is_heavy)
            or work > MOST_WORK
            or size == _LAST_SIZE
            or seconds_left() < 0
        ):
            break
        else:
            wanted = size * (2 if is_heavy else np.clip(1.1 * (estimate.mcse / goal) ** 2, 1.25, 2))
            done, size = size, min(first * int(np.ceil(wanted / first)), _LAST_SIZE)
    if not proposal.is_close:
        unsampled = error_model.UNSAMPLED_POINTS / (size * REPLICATES)
        estimate = replace(estimate, mcse=float(np.hypot(estimate.mcse, unsampled)))
    share = weights_size(sample.shares.ravel()) / sample.shares.size
    whole = LatentSample(inner, proposal, share, int(rng.integers(2**62)))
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
        raise EstimationError(
            "The inner integral fails at some outer points, as where a scale is near zero."
        )


def _require_steady_tails(
    inner: InnerIntegral, sample: NestedSample, rng: np.random.Generator
) -> None:
    """Where an inner estimate's log varies by much more than 1, it is nearly always far too low.

    The sample then seems to end there, and shows no large weight, while the mass goes on.
    """
    if inner.is_exact or not len(inner.outer):
        return
    draws = sample.resample(1_000, rng)
    ends = draws[np.argsort(draws, axis=0)[[10, -10]].ravel()]
    ends += _BEYOND * (ends - np.median(draws, axis=0))
    found = inner(np.repeat(ends, _REPEATS, axis=0), rng, keep=False)
    logs = logsumexp(found.log_weights, axis=1).reshape(len(ends), _REPEATS)
    if not np.all(logs.var(axis=1, ddof=1) < _MOST_VARIANCE):
        raise EstimationError(
            "The inner integral is too noisy in the tails of the outer parameters."
        )


def _confirm(inner: InnerIntegral, outer: Array, rng: np.random.Generator) -> None:
    """At points of the final sample, the density as it was read from the graph must be the model's."""
    target = inner.target
    found = replace(inner, draws=2)(outer, rng, keep=True)
    read, true = found.log_density[:, 0], target(found.points[:, 0])
    rounding = 1e-4 + 1e-10 * np.abs(true) + 1e-14 * target.dim / found.least_pivots
    if not np.all(np.abs(read - true) < rounding):
        raise EstimationError("The latent variables are not as their graph reads.")
