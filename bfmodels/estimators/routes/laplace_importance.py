"""Importance sampling from a Student t mixture for a few coordinates and a Laplace fit for the rest.

The weights correct both approximations. In a funnel the scales are the few, and then the neck is
as easy as any other part.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from bfmodels.core.arrays import Array
from bfmodels.core.clock import seconds_left
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.diagnostics import PARETO_K_LIMIT, weights_size
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.proposals.conditional_laplace import (
    ConditionalLaplace,
    coupled,
    dense_curvature,
)
from bfmodels.estimators.proposals.student_mixture import StudentMixture, defensive_mixture
from bfmodels.estimators.special.nested_sample import NestedSample
from bfmodels.estimators.special.sobol import UniformPoints
from bfmodels.estimators.target import Budget, Target, zero_where_undefined

MOST_OUTER, _MOST_LATENT = 6, 4_000
_REPLICATES, _FIRST_SIZE, _LAST_SIZE = 16, 64, 1_024
_ADAPTATIONS, _ADAPTING_POINTS = 4, 512
_ADAPTED_EFFICIENCY = 0.7
_PAIRS = 4  # of mirrored latent draws for each outer point
_COMPONENTS = 5
_MOST_WORK, _CHEAP_WORK = 2e10, 4e9
_FEWEST_EFFECTIVE = 100
_CHECKED_DRAWS = 200
_MOST_KEPT_VALUES = 2_000  # for each outer point
_NARROWEST = 1e-6  # of a coordinate's usual spread: in a narrower neck its digits are lost


def laplace_importance(
    target: Target, draws: Array, candidates: list[int], budget: Budget, rng: np.random.Generator
) -> Estimate:
    """The first of the ``candidates`` is outer, and so is any other that bends the density."""
    if target.value_and_gradient is None or not 1 < target.dim <= _MOST_LATENT:
        raise EstimationError("The density has no gradient, or too many coordinates.")
    laplace = _split(target, draws, candidates)
    affordable = _MOST_WORK / (4 * laplace.work * _REPLICATES)
    if affordable < _FIRST_SIZE:
        raise EstimationError("Each conditional fit costs too much.")
    student = _adapted(laplace, draws[:, laplace.outer], rng)
    uniform = UniformPoints(len(laplace.outer) + 2, _REPLICATES, rng, _LAST_SIZE)
    batches: list[NestedSample] = []
    done, size = 0, _FIRST_SIZE
    while True:
        batches.append(_weighted(laplace, student, uniform.between(done, size), rng))
        sample = NestedSample.joined(batches)
        estimate = sample.estimate()
        is_cheap = 2 * size * 4 * laplace.work * _REPLICATES < _CHEAP_WORK
        is_done = estimate.mcse < budget.target_mcse / (4 if is_cheap else 1.5)
        if is_done or 2 * size > min(affordable, _LAST_SIZE) or seconds_left() < 0:
            break
        done, size = size, 2 * size
    _require_coverage(laplace, student, sample, estimate, draws)
    return estimate.noting(mass_beyond_draws=sample.mass_beyond(draws, laplace.outer))


def _split(target: Target, draws: Array, candidates: list[int]) -> ConditionalLaplace:
    centre, scale = draws.mean(axis=0), draws.std(axis=0) + 1e-300
    # A draw is in general position, where the mean may make couplings vanish.
    point, outer = draws[len(draws) // 2], candidates[:1]
    curvature = dense_curvature(target, point, scale)
    for column in candidates[1 : 2 * MOST_OUTER]:
        rest = np.setdiff1d(np.arange(target.dim), outer)
        if len(outer) == MOST_OUTER or len(rest) == 1:
            break
        moved = point + scale * (np.arange(target.dim) == column)
        before, after = (
            x[np.ix_(rest, rest)] for x in (curvature, dense_curvature(target, moved, scale))
        )
        root = np.sqrt(np.abs(np.diag(before))) + 1e-300
        bends = np.linalg.norm((after - before) / np.outer(root, root)) > 0.1
        # A coordinate that is coupled to most others would leave the curvature no band.
        is_hub = coupled(before)[np.searchsorted(rest, column)].sum() > max(len(rest) / 2, 20)
        if bends or is_hub:
            outer = [*outer, column]
    return ConditionalLaplace.of(target, np.array(outer), curvature, centre, scale)


def _adapted(laplace: ConditionalLaplace, draws: Array, rng: np.random.Generator) -> StudentMixture:
    """Each round refits to the points of all rounds, weighted against all their proposals."""
    proposals = [defensive_mixture(draws, np.ones(len(draws)), _COMPONENTS, rng)]
    points, log_marginals = draws[:0], np.empty(0)
    for _ in range(_ADAPTATIONS):
        uniform = UniformPoints(draws.shape[1] + 2, 1, rng, _ADAPTING_POINTS)
        sample = _weighted(laplace, proposals[-1], uniform.between(0, _ADAPTING_POINTS), rng)
        added = sample.points[0, :, 0][:, laplace.outer]
        logs = logsumexp(sample.log_weights[0], axis=1) + proposals[-1].log_density(added)
        points, log_marginals = np.concatenate([points, added]), np.append(log_marginals, logs)
        if not np.isfinite(log_marginals).any():
            raise EstimationError("The density is zero at every proposal point.")
        weights = softmax(
            log_marginals - logsumexp([x.log_density(points) for x in proposals], axis=0)
        )
        # Truncated weights keep one lucky point from collapsing the fit (Ionides 2008).
        proposals.append(
            defensive_mixture(points, np.minimum(weights, len(points) ** -0.5), _COMPONENTS, rng)
        )
        if weights_size(sample.shares.sum(axis=2).ravel()) > _ADAPTED_EFFICIENCY * _ADAPTING_POINTS:
            break
    return proposals[-1]


@np.errstate(all="ignore")
def _weighted(
    laplace: ConditionalLaplace, student: StudentMixture, uniform: Array, rng: np.random.Generator
) -> NestedSample:
    parts = []
    for replicate in uniform:
        outer = student.place(replicate)
        modes, factors = laplace.fit(outer)
        normal = rng.standard_normal((len(outer), _PAIRS, len(laplace.latent)))
        points, log_latent = laplace.place(
            modes, factors, np.concatenate([normal, -normal], axis=1)
        )
        values = laplace.target(points.reshape(-1, points.shape[-1])).reshape(log_latent.shape)
        logs = zero_where_undefined(
            values - log_latent - student.log_density(outer)[:, None]
        ) - np.log(2 * _PAIRS)
        if points[0].size > _MOST_KEPT_VALUES:  # one draw, picked by its weight, stands for all
            picked = np.argmax(logs + rng.gumbel(size=logs.shape), axis=1)
            points, logs = (
                points[np.arange(len(points)), picked, None],
                logsumexp(logs, axis=1, keepdims=True),
            )
        parts.append((points, logs, 1 / factors[:, 0].max(axis=1)))
    return NestedSample(*map(np.array, zip(*parts, strict=True)))


def _require_coverage(
    laplace: ConditionalLaplace,
    student: StudentMixture,
    sample: NestedSample,
    estimate: Estimate,
    draws: Array,
) -> None:
    """The sampler's draws show any mass that the normal fits leave out, as a second latent mode."""
    checks, shares = estimate.diagnostics, sample.shares.sum(axis=2)
    is_heavy = checks["pareto_k"] > PARETO_K_LIMIT and shares.max() > 0.01
    if checks["effective_points"] < _FEWEST_EFFECTIVE or is_heavy:
        raise EstimationError("The conditional distributions are too far from normal.")
    some = draws[:: -(-len(draws) // _CHECKED_DRAWS)]
    log_proposal = laplace.log_density(some) + student.log_density(some[:, laplace.outer])
    excess = laplace.target(some) - log_proposal - estimate.log_value
    if np.mean(excess > np.log(2 * _PAIRS * shares.size / 30)) > max(estimate.mcse, 1 / len(some)):
        raise EstimationError("The normal fits do not cover the draws.")
    if shares[sample.narrowest < _NARROWEST].sum() > estimate.mcse:
        raise EstimationError("The neck holds mass beyond the reach of double precision.")
