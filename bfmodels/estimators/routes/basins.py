"""The integral of a density, mode by mode: from draws, from rough points or from starts alone.

Space is cut into one basin for each mode and every basin is integrated by itself. So the answer
does not depend on how the chains shared their time between modes, nor on their finding them all.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.core.methods import Method
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.integral import FEWEST_DRAWS, Trace
from bfmodels.estimators.mcmc.hmc import BATCH_SIZE
from bfmodels.estimators.modes.bumps import weighty_bumps
from bfmodels.estimators.modes.clusters import split_clusters
from bfmodels.estimators.modes.missed import ModeSearch
from bfmodels.estimators.modes.peaks import Mode, Starts, locate_modes, nearest_mode
from bfmodels.estimators.modes.strays import sum_of_basins
from bfmodels.estimators.proposals.selection import Draws
from bfmodels.estimators.routes.adaptive import adaptive
from bfmodels.estimators.routes.one_basin import from_basin_draws
from bfmodels.estimators.routes.quadrature import MOST_AUTOMATIC_DIMENSIONS, sharp_quadrature
from bfmodels.estimators.target import Budget, Target

MOST_WITHOUT_MCMC = 40
_MOST_DRAWS = 16_000
_LAST_ATTEMPTS = 3  # whether a proposal follows a whole ridge depends on its start
_MOST_VALUES = 8_000_000  # fitting holds about ten copies of them


def from_trace(
    target: Target,
    trace: Trace,
    *,
    method: Method,
    budget: Budget,
    rng: np.random.Generator,
    starts: Starts | None = None,
) -> Estimate:
    """Integrate with the help of draws from the target."""
    draws = _evaluate(target, trace.points, budget.evaluations(target, trace.points))

    def visited(basin: Target, own: Draws) -> Estimate:
        return from_basin_draws(basin, own, trace.divergent_share, method, budget, rng)

    return _by_basins(target, draws, visited, starts, budget, rng, are_draws=True)


def from_modes(
    target: Target,
    modes: list[Mode],
    *,
    budget: Budget,
    rng: np.random.Generator,
    last_resort: bool = False,
) -> Estimate:
    """Integrate by adaptive importance sampling around each mode."""
    parts = [
        adaptive(
            _basin(target, modes, number),
            _around(target, mode, rng),
            budget=budget,
            rng=rng,
            last_resort=last_resort,
        )
        for number, mode in enumerate(modes)
    ]
    total, summits = sum_of_basins(target, modes, parts, rng), modes[0].summits
    bumps = [] if summits is None else weighty_bumps(target, summits, modes, total.log_value, rng)
    if not bumps:
        return total
    apart = [replace(mode, summits=None) for mode in modes + bumps]
    return from_modes(target, apart, budget=budget, rng=rng, last_resort=last_resort)


def from_rough_points(
    target: Target,
    points: Array,
    *,
    budget: Budget,
    rng: np.random.Generator,
    starts: Starts | None = None,
) -> Estimate:
    """Integrate from points that lie in or near the mass, such as draws of a related density."""
    if target.dim <= MOST_WITHOUT_MCMC:
        # A normal at the peak may be a far worse start than the points.
        with suppress(EstimationError):
            modes = locate_modes(target, mixed_starts(points, starts, rng))
            if target.dim <= MOST_AUTOMATIC_DIMENSIONS and (
                estimate := sharp_quadrature(target, modes, budget)
            ):
                return estimate
            return from_modes(target, modes, budget=budget, rng=rng)

    def visited(basin: Target, own: Draws) -> Estimate:
        return adaptive(basin, own.points, budget=budget, rng=rng, last_resort=True)

    rough = Draws(points, target(points))
    if not np.isfinite(rough.log_density).any():
        raise EstimationError("The density is zero at every starting point.")
    rough = rough[np.isfinite(rough.log_density)]
    return _by_basins(target, rough, visited, starts, budget, rng, are_draws=False)


def mixed_starts(points: Array, starts: Starts | None, rng: np.random.Generator) -> Starts:
    """Points near known mass, and as many from the prior for the modes that those do not show."""
    if starts is None:
        return lambda count: rng.choice(points, count)
    return lambda count: np.concatenate([rng.choice(points, count // 2), starts(count // 2)])


def _evaluate(target: Target, points: Array, allowed: int) -> Draws:
    most = min(_MOST_DRAWS, max(allowed // 4, min(10 * target.dim, allowed)))
    most = min(most, max(2_000, _MOST_VALUES // target.dim))
    points = points[:: -(-len(points) // most)]
    if target.value_and_gradient is None:
        draws = Draws(points, target(points))
    else:
        draws = Draws(points, *target.with_slope(points))
    usable = np.isfinite(draws.log_density)
    if usable.mean() < 0.99:
        raise EstimationError(
            f"The log density is NaN or infinite at {np.sum(~usable)} of {len(usable)} draws, so "
            "they are not draws from this model. Sample this model again."
        )
    return draws if usable.all() else draws[usable]


def _by_basins(
    target: Target,
    draws: Draws,
    visited: Callable[[Target, Draws], Estimate],
    starts: Starts | None,
    budget: Budget,
    rng: np.random.Generator,
    *,
    are_draws: bool,
) -> Estimate:
    """``visited`` integrates a basin in which enough of the points lie."""
    clusters = split_clusters(target, draws)
    # The search comes first, so that refining an estimate cannot use up its time.
    search = ModeSearch.run(target, draws, clusters, starts, rng)

    def in_basin(modes: list[Mode], number: int, owners: Array) -> Estimate | None:
        basin, mode = _basin(target, modes, number), modes[number]
        own = draws[owners == number] if len(modes) > 1 else draws
        if len(own) >= min(4 * FEWEST_DRAWS, int(np.bincount(owners).max())):
            return visited(basin, own)
        glimpsed = len(own) >= 3 * target.dim and mode.points is None
        points = own.points if glimpsed else _around(target, mode, rng)
        with suppress(EstimationError):
            return adaptive(basin, points, budget=budget, rng=rng, last_resort=True)
        return None

    def integrate(modes: list[Mode]) -> tuple[Estimate, list[Estimate]]:
        owners, parts = nearest_mode(modes, draws.points), []
        for number in range(len(modes)):
            if (part := in_basin(modes, number, owners)) is None:
                return _all_at_once(target, modes, budget, rng), []
            parts.append(part)
        # The first basin is one that the points visit, and so names the method.
        return replace(sum_of_basins(target, modes, parts, rng), method=parts[0].method), parts

    modes = search.visited + search.reflected
    total, parts = integrate(modes)
    if missed := search.weighty_peaks(target, total, rng):
        total, parts = integrate(modes + missed)
    if are_draws and parts:
        bumps = weighty_bumps(target, search.peaks.summits, modes + missed, total.log_value, rng)
        if bumps:
            total, _ = integrate(modes + missed + bumps)
    return total.noting(missed_modes=len(search.reflected) + len(missed))


def _basin(target: Target, modes: list[Mode], number: int) -> Target:
    if len(modes) == 1:
        return target
    return target.restricted(lambda points: nearest_mode(modes, points) == number)


def _around(target: Target, mode: Mode, rng: np.random.Generator) -> Array:
    if mode.points is not None:
        return mode.points
    return target.fold(mode.place(rng.standard_normal((BATCH_SIZE, target.dim))))


def _all_at_once(
    target: Target, modes: list[Mode], budget: Budget, rng: np.random.Generator
) -> Estimate:
    """Basins can cut one curved ridge into awkward pieces, where a single proposal does better.

    Chains start in every mode, so a proposal that leaves one out is rejected. No cheaper route is
    left, so one that wastes most of its points is not.
    """
    points = np.concatenate([rng.choice(_around(target, x, rng), BATCH_SIZE) for x in modes])
    for _ in range(_LAST_ATTEMPTS):
        with suppress(EstimationError):
            starts = rng.permutation(points)
            return adaptive(target, starts, budget=budget, rng=rng, least_efficiency=0)
    raise EstimationError(
        "The posterior has a mode that the chains missed, and its mass could not be measured. "
        "Run more chains from dispersed starting values, or remove the model's symmetries."
    )
