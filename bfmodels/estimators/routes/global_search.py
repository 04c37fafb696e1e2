"""From the prior to the posterior with no trace, for any number of modes.

Independent populations each find the mass and learn a proposal. The estimate is importance sampling
from all those proposals, and the mass that only one of them reaches measures what none may.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from bfmodels.core.arrays import Array
from bfmodels.core.clock import seconds_left, while_there_is_time
from bfmodels.core.errors import EstimationError
from bfmodels.core.methods import Method
from bfmodels.core.progress import counted
from bfmodels.estimators import error_model
from bfmodels.estimators.diagnostics import PARETO_K_LIMIT, weights_size
from bfmodels.estimators.estimate import Estimate, in_other_coordinates, log_mean
from bfmodels.estimators.integral import Integral
from bfmodels.estimators.modes.ruggedness import LINE_POINTS, rugged_coordinates, stays_rugged
from bfmodels.estimators.populations.cube import Quantiles
from bfmodels.estimators.populations.labels import Labels
from bfmodels.estimators.populations.learning import heights_at, learnt
from bfmodels.estimators.populations.moves import Landscape
from bfmodels.estimators.populations.nested_sampling import Weighted, ascend
from bfmodels.estimators.populations.proposal import ProductProposal
from bfmodels.estimators.special.nested_sample import NestedSample
from bfmodels.estimators.special.sobol import UniformPoints
from bfmodels.estimators.target import Budget, Target

_PRIOR_POINTS = 8_192
_REPLICATES, _FIRST_SIZE, _LAST_SIZE = 16, 512, 2**15
_MOST_POPULATIONS = 6
_MOST_WORK = 3e11  # array elements, which is some ten minutes of NumPy
_TRIAL_WORK, _PROMISING = 8e10, 0.06
_OWN_WORK = 4e4  # of the moves and the fits, for each evaluation
_MOST_IN_A_ROUND = 12_288
_CHEAP_WORK = 1e8
_RIM = 1e-13  # beside 1, it holds a thousand floats
_LEAST_SHARE = 1 / 6
_CLOSE = 0.15  # the efficiency from which more points cost less than another proposal
_LEAST_REACH = 0.01
_MOST_ERROR = 0.3


class _NoEvaluationsLeftError(EstimationError):
    pass


class Evaluations:
    """Counts the points at which a density is asked for, up to the ``most`` that are allowed."""

    def __init__(self, target: Target, most: float) -> None:
        self.used, self.most, self._inner = 0, most, target
        self.target = replace(target, log_density=self._log_density)

    def _log_density(self, points: Array) -> Array:
        if self.used + len(points) > self.most:
            raise _NoEvaluationsLeftError(
                f"max_evaluations={self.most:,} is too few for the search for modes that a sound "
                "estimate needs. Allow more, or narrow the prior."
            )
        self.used += len(points)
        return self._inner(points)


@dataclass(frozen=True)
class _Population:
    """Unless it ``has_searched``, its proposal was learnt from the points of all others."""

    proposal: ProductProposal
    size: int
    has_searched: bool = True


def is_rugged(integral: Integral) -> bool:
    assert integral.prior is not None
    target = integral.target
    count = int(np.clip(target.allowance / (4 * target.dim), LINE_POINTS / 3, LINE_POINTS))
    with np.errstate(all="ignore"):
        return stays_rugged(target, integral.prior(count, np.random.default_rng(0)))


def integrate_globally(
    integral: Integral, budget: Budget, rng: np.random.Generator, *, on_trial: bool = False
) -> Estimate:
    assert integral.prior is not None
    prior, target = integral.prior(_PRIOR_POINTS, rng), integral.target
    if len(prior) < _PRIOR_POINTS / 16:
        raise EstimationError(
            "The data are impossible at nearly all points of the prior. Narrow the prior."
        )
    labels = Labels.of(target, prior[:LINE_POINTS])
    # Components must share one map, or their labellings would not be mirror images on the cube.
    turns = labels.orders[np.arange(len(prior)) % len(labels.orders)]
    pooled = np.take_along_axis(prior, turns, axis=1)
    quantiles = Quantiles.of(pooled)
    for values in (quantiles.values, quantiles.slopes):
        values[:, labels.columns] = values[:, labels.columns[:1]]
    known = quantiles.enter(integral.typical_points(4_000, rng)) if integral.trace else None
    cube = quantiles.on_the_cube(target)
    found = integrate_cube(cube, budget, rng, labels=labels, known=known, on_trial=on_trial)
    return in_other_coordinates(found, quantiles.place)


def integrate_cube(
    target: Target,
    budget: Budget,
    rng: np.random.Generator,
    *,
    labels: Labels | None = None,
    known: Array | None = None,
    most_evaluations: float = np.inf,
    on_trial: bool = False,
) -> Estimate:
    """Over the unit cube. ``known`` points are a sampler's draws, which may have missed modes.

    ``on_trial``, it gives up unless it shows promise within about the work that chains would take.
    """
    trial = int(_TRIAL_WORK / (target.work + _OWN_WORK))
    counter = Evaluations(target, trial if on_trial else most_evaluations)
    target, probes = counter.target, rng.random((LINE_POINTS, target.dim))
    labels = labels or Labels.of(target, probes)
    rugged = np.unique(labels.orders[:, rugged_coordinates(target, probes)])
    land = Landscape(target, labels, rugged)
    size = 512 if len(land.rugged) else 192
    populations = [_searched(land, size, rng) for _ in counted(range(2), 2)]
    if known is not None and len(known) > 10 * target.dim:
        draws = Weighted(known, target(known), np.ones(len(known)) / len(known), len(known) / 8)
        populations.append(_Population(learnt(land, draws, 8 * size, rng), size))
    estimate = _estimated(populations, counter, budget, rng)
    with suppress(_NoEvaluationsLeftError), while_there_is_time():
        while estimate.mcse > budget.target_mcse:
            if estimate.mcse < _PROMISING:
                counter.most = most_evaluations
            if _is_spent(populations, counter):
                break
            size *= 2
            more = [*populations, _one_more(land, estimate, size, rng)]
            populations, estimate = more, _estimated(more, counter, budget, rng)
    if on_trial and estimate.mcse > max(_PROMISING, budget.target_mcse):
        raise EstimationError("A brief search showed no promise.")
    searches = sum(each.has_searched for each in populations)
    return _judged(estimate, budget).noting(populations=searches, evaluations=counter.used)


def _is_spent(populations: Sequence[_Population], counter: Evaluations) -> bool:
    most = min(_MOST_WORK / (counter.target.work + _OWN_WORK), counter.most)
    return 2 * counter.used > most or len(populations) >= _MOST_POPULATIONS


def _one_more(
    land: Landscape, estimate: Estimate, size: int, rng: np.random.Generator
) -> _Population:
    """Another search if the error is mostly that of the search, and else a closer proposal."""
    if _unseen(estimate.diagnostics["found_by_one"]) > estimate.mcse / 1.42:
        return _searched(land, size, rng)
    points = np.unique(estimate.resample(24 * size, rng), axis=0, return_counts=True)
    # Truncated weights keep one lucky point from taking over the fit (Ionides 2008).
    weights = np.minimum(points[1], 16) / np.minimum(points[1], 16).sum()
    draws = Weighted(points[0], land.target(points[0]), weights, weights_size(weights))
    return _Population(learnt(land, draws, _round_size(size), rng), 2 * size, has_searched=False)


def _round_size(size: int) -> int:
    """A fit costs as the square of its points, since its components grow with them."""
    return min(8 * size, _MOST_IN_A_ROUND)


def _unseen(found_by_one: float) -> float:
    return error_model.FOUND_BY_ONE_POPULATION * found_by_one


def _searched(land: Landscape, size: int, rng: np.random.Generator) -> _Population:
    steps = (4 + land.target.dim) * (2 if len(land.rugged) else 1)
    draws = ascend(land, size, steps, rng)
    return _Population(learnt(land, draws, _round_size(size), rng, must_climb=True), size)


def _estimated(
    populations: Sequence[_Population],
    counter: Evaluations,
    budget: Budget,
    rng: np.random.Generator,
) -> Estimate:
    """With more points while those help, and cost less than a better proposal would."""
    dim, parts, lonely = counter.target.dim, [], []
    uniform = UniformPoints(3 * dim + 2, _REPLICATES, rng, _LAST_SIZE)
    plenty = counter.used if _is_spent(populations, counter) else counter.used / 4
    plenty = max(plenty, min(_CHEAP_WORK / counter.target.work, 2**17))
    most = (counter.most - counter.used) / _REPLICATES
    # What was hard to learn has far tails, which a small sample misses along with their error.
    fewest = np.clip(counter.used * _LEAST_SHARE / _REPLICATES, _FIRST_SIZE, _LAST_SIZE / 4)
    done, size = 0, int(np.clip(most, _FIRST_SIZE / 4, 2 ** np.round(np.log2(fewest))))
    while True:
        part, alone = _weighed(populations, counter.target, uniform.between(done, size))
        parts.append(part)
        lonely.append(alone)
        sample = NestedSample.joined(parts)
        estimate = sample.estimate()
        share = float(sample.shares[..., 0][np.concatenate(lonely, axis=1)].sum())
        unseen = _unseen(share)
        mcse = float(np.linalg.norm([estimate.mcse, unseen, sample.shares.max()]))
        is_cheap = 2 * size * _REPLICATES * counter.target.work < _CHEAP_WORK
        is_done = mcse < budget.target_mcse / (5 if is_cheap else 1) or estimate.mcse < unseen / 2
        is_close = estimate.diagnostics["effective_points"] > _CLOSE * size * _REPLICATES
        affordable = min(most, _LAST_SIZE, np.inf if is_close else plenty // _REPLICATES)
        done, size = size, int(min(2 * size, affordable))
        if is_done or size <= done or seconds_left() < 0:
            return replace(estimate, mcse=mcse, method=Method.GLOBAL).noting(found_by_one=share)


def _weighed(
    populations: Sequence[_Population], target: Target, uniform: Array
) -> tuple[NestedSample, Array]:
    """The sample, and which of its points lie where at most one population has been."""
    shape, uniform = uniform.shape[:2], uniform.reshape(-1, uniform.shape[-1])
    shares = np.array([each.size for each in populations]) / sum(x.size for x in populations)
    owners = np.searchsorted(np.cumsum(shares)[:-1], uniform[:, 0])
    cube = np.empty((len(uniform), target.dim))
    for number, each in enumerate(populations):
        cube[owners == number] = each.proposal.place(uniform[owners == number, 1:])
    heights, cube = heights_at(target, cube), np.nan_to_num(cube, nan=0.5)
    own = np.array([each.proposal.log_density(cube) for each in populations])
    mixed = logsumexp(own, axis=0, b=shares[:, None])
    logs = heights - mixed
    posterior = heights - logsumexp(logs) + np.log(len(logs))
    reached = own > np.minimum(mixed, posterior) + np.log(_LEAST_REACH)
    sample = NestedSample(cube.reshape(*shape, 1, -1), logs.reshape(*shape, 1), np.ones(shape))
    return sample, (reached[[x.has_searched for x in populations]].sum(axis=0) < 2).reshape(shape)


def _judged(estimate: Estimate, budget: Budget) -> Estimate:
    assert estimate.sample is not None
    at_a_face = log_mean(
        estimate.sample, lambda cube: np.log(np.any(np.abs(cube - 0.5) > 0.5 - _RIM, axis=1) * 1.0)
    )
    if at_a_face.log_value > np.log(estimate.mcse):
        raise EstimationError(
            "The posterior lies so far out in the prior's tail that floats cannot follow it there. "
            "Widen the prior, or check the units of the data."
        )
    if estimate.mcse <= budget.target_mcse:
        return estimate
    if _unseen(estimate.diagnostics["found_by_one"]) > _MOST_ERROR:
        raise EstimationError(
            "Independent searches kept finding different modes, so others may have been missed. "
            "Narrow the prior, or order the components of the model."
        )
    if estimate.mcse > _MOST_ERROR or (
        estimate.diagnostics["pareto_k"] > PARETO_K_LIMIT
        and estimate.diagnostics["effective_points"] < 30
    ):
        raise EstimationError(
            "No proposal was found that follows the posterior. Reparameterise the model so that "
            "its parameters depend less on each other, or integrate some of them out."
        )
    remedy = "A narrower prior helps." if seconds_left() > 0 else "A longer max_time helps."
    return estimate.noting(
        advice=f"The error is above target_mcse, as the posterior is hard to search. {remedy}"
    )
