"""The integral of a density, mode by mode: from draws, from rough points or from starts alone.

Space is cut into one basin for each mode and every basin is integrated by itself. So the answer
does not depend on how the chains shared their time between modes, nor on their finding them all.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.core.methods import Method
from bfmodels.estimators import error_model
from bfmodels.estimators.estimate import Estimate, add_estimates
from bfmodels.estimators.integral import FEWEST_DRAWS, Trace
from bfmodels.estimators.mcmc.hmc import BATCH_SIZE
from bfmodels.estimators.modes.clusters import split_clusters
from bfmodels.estimators.modes.missed import ModeSearch
from bfmodels.estimators.modes.peaks import Mode, Starts, locate_modes, nearest_mode
from bfmodels.estimators.proposals.selection import Draws
from bfmodels.estimators.routes.adaptive import adaptive
from bfmodels.estimators.routes.necks import MEASURED
from bfmodels.estimators.routes.one_basin import from_basin_draws
from bfmodels.estimators.routes.quadrature import MOST_AUTOMATIC_DIMENSIONS, sharp_quadrature
from bfmodels.estimators.target import Budget, OutOfTimeError, Target

MOST_WITHOUT_MCMC = 40
_STRETCH, _STRETCHED_POINTS, _LEAST_SHARE = 1.5, 4_000, 1e-3
_MOST_DRAWS = 16_000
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

    total = _by_basins(target, draws, visited, starts, budget, rng)
    return total if total.diagnostics.get("neck") == MEASURED else replace(total, method=method)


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
    return _total(target, modes, parts, rng)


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
        try:
            modes = locate_modes(budget.guarding(target), mixed_starts(points, starts, rng))
            if target.dim <= MOST_AUTOMATIC_DIMENSIONS and (
                estimate := sharp_quadrature(target, modes, budget)
            ):
                return estimate
            return from_modes(target, modes, budget=budget, rng=rng)
        except OutOfTimeError:
            raise
        except EstimationError:
            pass  # a normal at the peak may be a far worse start than the points themselves

    def visited(basin: Target, own: Draws) -> Estimate:
        return adaptive(basin, own.points, budget=budget, rng=rng, last_resort=True)

    rough = Draws(points, target(points))
    if not np.isfinite(rough.log_density).any():
        raise EstimationError("The density is zero at every starting point.")
    return _by_basins(target, rough[np.isfinite(rough.log_density)], visited, starts, budget, rng)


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
) -> Estimate:
    """``visited`` integrates a basin in which enough of the draws lie."""
    clusters = split_clusters(target, draws)
    # The search comes first, so that refining an estimate cannot use up its time.
    search = ModeSearch.run(budget.guarding(target), draws, clusters, starts, rng)

    def integrate(modes: list[Mode]) -> Estimate:
        owners = nearest_mode(modes, draws.points) if len(modes) > 1 else np.zeros(len(draws), int)
        enough = min(4 * FEWEST_DRAWS, int(np.bincount(owners).max()))
        parts = []
        for number, mode in enumerate(modes):
            basin = _basin(target, modes, number)
            own = draws[owners == number] if len(modes) > 1 else draws
            if len(own) >= enough:
                parts.append(visited(basin, own))
                continue
            glimpsed = len(own) >= 3 * target.dim and mode.points is None
            points = own.points if glimpsed else _around(target, mode, rng)
            try:
                parts.append(adaptive(basin, points, budget=budget, rng=rng, last_resort=True))
            except OutOfTimeError:
                raise
            except EstimationError:
                return _all_at_once(target, modes, budget, rng)
        return _total(target, modes, parts, rng)

    modes = search.visited + search.reflected
    total = integrate(modes)
    if missed := search.weighty_peaks(target, total, rng):
        total = integrate(modes + missed)
    return total.noting(missed_modes=len(search.reflected) + len(missed))


def _total(
    target: Target, modes: list[Mode], parts: list[Estimate], rng: np.random.Generator
) -> Estimate:
    """A narrow mode's far tail falls in the basin of a wider one, whose proposal never goes there.

    Each basin's sample, stretched about its mode, measures such mass, and it counts as error.
    """
    total = add_estimates(parts)
    if len(modes) == 1:
        return total
    stray, dim = 0.0, target.dim
    stretch, reach = 1 + _STRETCH / np.sqrt(dim), dim + 4 * np.sqrt(2 * dim) + 8
    for number, (mode, part) in enumerate(zip(modes, parts, strict=True)):
        share = np.exp(part.log_value - total.log_value)
        if share < _LEAST_SHARE:
            continue
        points = part.resample(_STRETCHED_POINTS, rng)
        moved = mode.centre + stretch * (points - mode.centre)
        distances = np.array([each.squared_distance(moved) for each in modes])
        is_stray = (distances.argmin(axis=0) != number) & (distances.min(axis=0) > reach)
        if is_stray.any():
            logs = target(moved[is_stray]) - target(points[is_stray]) + dim * np.log(stretch)
            stray += share * np.exp(np.minimum(logs, 0)).sum() / len(points)
    return replace(total, mcse=float(np.hypot(total.mcse, error_model.STRAY_MASS * stray)))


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
    try:
        return adaptive(target, rng.permutation(points), budget=budget, rng=rng, least_efficiency=0)
    except OutOfTimeError:
        raise
    except EstimationError as error:
        raise EstimationError(
            "The posterior has a mode that the chains missed, and its mass could not be measured. "
            "Run more chains from dispersed starting values, or remove the model's symmetries."
        ) from error
