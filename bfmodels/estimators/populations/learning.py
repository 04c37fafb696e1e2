"""Improve a proposal in rounds, from its own weighted points and from moves of them."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logsumexp, softmax

from bfmodels.core.arrays import Array
from bfmodels.estimators.diagnostics import weights_size
from bfmodels.estimators.populations.climbers import new_summits
from bfmodels.estimators.populations.moves import Landscape
from bfmodels.estimators.populations.nested_sampling import Weighted
from bfmodels.estimators.populations.proposal import OUT_OF_REACH, ProductProposal
from bfmodels.estimators.special.copula import resampled
from bfmodels.estimators.target import Target

_MOST_ROUNDS, _GAIN, _EFFICIENT = 24, 1.2, 0.5
_LEGS, _STEPS, _SCOUTS_SHARE = 4, 5, 0.2
_MOST_LURE = np.log(3_000)  # a weight over the mean of all
_MOST_NEW, _KEPT = 0.005, 2


def heights_at(target: Target, cube: Array) -> Array:
    heights, inside = np.full(len(cube), -np.inf), ~np.isnan(cube).any(axis=1)
    heights[inside] = target(cube[inside])
    return heights


def learnt(
    land: Landscape,
    draws: Weighted,
    size: int,
    rng: np.random.Generator,
    *,
    must_climb: bool = False,
) -> ProductProposal:
    """From ``size`` new points a round, until they find no new mass and their weights stop improving."""
    labels, dim = land.labels.kept_apart_by(land.target, draws.best), land.target.dim
    proposal, best = ProductProposal.fitted(draws, labels), 0.0
    earlier: list[ProductProposal] = []
    scouts = (new_summits(land, draws, proposal, rng) if must_climb else None) or draws
    for _ in range(_MOST_ROUNDS):
        cube = proposal.place(rng.random((size, 3 * dim + 1)))
        heights = heights_at(land.target, cube)
        cube, heights = cube[heights > -np.inf], heights[heights > -np.inf]
        logs = heights - proposal.log_density(cube)
        shares, mass = softmax(logs), logsumexp(logs) - np.log(size)
        old = draws.heights - proposal.log_density(draws.points)
        draws = _pooled(draws, old, Weighted(cube, heights, np.ones(len(cube)), size), logs)
        draws = thinned(draws, _KEPT * size, rng)
        efficiency = weights_size(shares) / size
        new = np.arange(len(cube))
        for each in earlier[::-1]:
            new = new[heights[new] - each.log_density(cube[new]) - mass > OUT_OF_REACH]
        is_done = shares[new].sum() < _MOST_NEW and not _GAIN * best < efficiency < _EFFICIENT
        if not is_done:
            count = size // (8 if len(earlier) > 1 else 16)  # more, where they have found much
            scouts = _scouted(land, _joined(draws, scouts), proposal, mass, count, rng)
        earlier, best = [*earlier, proposal], max(best, efficiency)
        proposal = ProductProposal.fitted(_joined(draws, scouts), labels)
        if is_done:
            break
    return proposal


def thinned(draws: Weighted, most: int, rng: np.random.Generator) -> Weighted:
    """Light points are dropped at random, and those that are left take over their weight."""
    kept = rng.random(len(draws.weights)) < most * draws.weights
    weights = np.maximum(draws.weights[kept], 1 / most)
    size = min(draws.size, weights_size(weights))
    return Weighted(draws.points[kept], draws.heights[kept], weights / weights.sum(), size)


def _joined(draws: Weighted, scouts: Weighted) -> Weighted:
    share = min(_SCOUTS_SHARE, scouts.size / draws.size)
    return Weighted(
        np.concatenate([draws.points, scouts.points]),
        np.append(draws.heights, scouts.heights),
        np.append((1 - share) * draws.weights, share * scouts.weights),
        draws.size / (1 - share),
    )


def _pooled(old: Weighted, old_logs: Array, new: Weighted, new_logs: Array) -> Weighted:
    """As draws of a mixture of the proposal and the target, so that no weight is large, and a mode
    that the proposal has lost keeps its old points."""
    ratios = np.append(old_logs, new_logs) - logsumexp(new_logs) + np.log(old.size)
    counts = np.append(old.size * old.weights / old.weights.sum(), new.weights)
    weights = counts * expit(ratios)
    points, heights = np.concatenate([old.points, new.points]), np.append(old.heights, new.heights)
    size = weights.sum() ** 2 / np.sum(weights**2 / counts)
    return Weighted(points, heights, weights / weights.sum(), size)


def _scouted(
    land: Landscape,
    draws: Weighted,
    proposal: ProductProposal,
    log_mass: float,
    count: int,
    rng: np.random.Generator,
) -> Weighted:
    """Points that seek out the mass that the proposal misses, as at the end of a ridge.

    They move under the target times its weight, which draws them there where a plain walk would diffuse.
    """

    def lure(cube: Array, heights: Array) -> Array:
        return np.clip(heights - proposal.log_density(cube) - log_mass, 0, _MOST_LURE)

    def lured(cube: Array) -> Array:
        return (heights := land.target(cube)) + lure(cube, heights)

    drawn = replace(land, target=replace(land.target, log_density=lured))
    lures = lure(draws.points, draws.heights)
    rows = resampled(np.arange(len(lures)), np.log(draws.weights) + lures, count, rng)
    points, heights, seen = draws.points[rows], (draws.heights + lures)[rows], []
    guides = draws.points[
        np.unique(resampled(np.arange(len(lures)), np.log(draws.weights) + lures, 8 * count, rng))
    ]
    for _ in range(_LEGS):
        points, heights = drawn.walked(points, heights, guides, _STEPS, rng)
        # Above the proposal, the lure is half of a lured height's excess.
        own = np.clip((heights - proposal.log_density(points) - log_mass) / 2, 0, _MOST_LURE)
        seen.append((points, heights - own))
        rows = resampled(np.arange(count), own / 2, count, rng)
        guides, points, heights = np.concatenate([guides, points]), points[rows], heights[rows]
    points, heights = (np.concatenate(each) for each in zip(*seen, strict=True))
    return Weighted(points, heights, np.ones(len(points)) / len(points), len(points) / 2)
