"""The integral of a density: from draws of it, or from starting points alone.

Space is cut into one basin for each mode and every basin is integrated by itself. So the answer
does not depend on how the chains shared their time between modes, nor on their finding them all.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.diagnostics import effective_size, split_r_hat
from bfmodels.estimators.estimate import Estimate, add_estimates
from bfmodels.estimators.mcmc.hmc import BATCH_SIZE
from bfmodels.estimators.modes.clusters import split_clusters
from bfmodels.estimators.modes.peaks import (
    MOST_MODES,
    NEGLIGIBLE_LOG_MASS,
    Mode,
    Starts,
    find_peaks,
    laplace,
    nearest_mode,
    too_many_modes,
)
from bfmodels.estimators.proposals.selection import Draws
from bfmodels.estimators.routes.adaptive import adaptive, explore_further, mass_left_out
from bfmodels.estimators.routes.cross_fitting import CrossFittedWeights
from bfmodels.estimators.routes.quadrature import quadrature
from bfmodels.estimators.routes.refinement import refine, replicate_size
from bfmodels.estimators.target import Budget, Target

FEWEST_DRAWS = 100
MOST_WITHOUT_MCMC = 40
_MOST_DRAWS = 16_000
_MOST_VALUES = 8_000_000  # fitting holds about ten copies of them
_WORST_R_HAT = 1.2

_EXPLORATION_EVALUATIONS = 50_000
_MOST_AUTOMATIC_QUADRATURE = 2


def from_draws(
    target: Target,
    points: Array,
    *,
    method: str,
    budget: Budget,
    rng: np.random.Generator,
    starts: Starts | None = None,
    troubled: bool = False,
) -> Estimate:
    """Integrate with the help of ``(n, dim)`` draws from the target, given chain after chain.

    ``troubled`` says that the sampler reported divergences, so the draws may lack a region.
    """
    allowed = budget.evaluations(target, points)
    draws = _evaluate(target, points, allowed)
    clusters = split_clusters(target, draws)
    modes = [Mode.of_draws(draws.points[rows], draws.log_density[rows]) for rows in clusters]
    parts = _visited(target, draws, modes, method, troubled, budget, rng)
    missed = _missed_modes(target, draws, clusters, add_estimates(parts), starts, allowed, rng)
    if missed:
        parts = _visited(target, draws, modes + missed, method, troubled, budget, rng)
    total = add_estimates(parts)
    return replace(
        total, method=method, diagnostics={**total.diagnostics, "missed_modes": len(missed)}
    )


def from_modes(
    target: Target,
    modes: list[Mode],
    *,
    budget: Budget,
    rng: np.random.Generator,
    last_resort: bool = False,
) -> Estimate:
    """Integrate by adaptive importance sampling around each mode."""
    return add_estimates(
        [
            adaptive(
                _basin(target, modes, number),
                _around(target, mode, rng),
                budget=budget,
                rng=rng,
                last_resort=last_resort,
            )
            for number, mode in enumerate(modes)
        ]
    )


def from_starts(
    target: Target,
    starts: Starts,
    *,
    budget: Budget,
    rng: np.random.Generator,
    last_resort: bool = False,
) -> Estimate:
    """Integrate with no draws: by quadrature where that is accurate, else adaptively."""
    modes = locate_modes(target, starts)
    if target.dim <= _MOST_AUTOMATIC_QUADRATURE:
        estimate = quadrature(target, modes, budget)
        if estimate.mcse < min(budget.target_mcse, 1e-3):
            return estimate
    return from_modes(target, modes, budget=budget, rng=rng, last_resort=last_resort)


def from_rough_points(
    target: Target, points: Array, *, budget: Budget, rng: np.random.Generator
) -> Estimate:
    """Integrate from points that lie in or near the mass, such as draws of a related density."""
    if target.dim <= MOST_WITHOUT_MCMC:
        with suppress(EstimationError):
            return from_starts(
                target, lambda count: rng.choice(points, count), budget=budget, rng=rng
            )
    clusters = split_clusters(target, Draws(points, target(points)))
    modes = [Mode.of_draws(points[rows], np.zeros(1)) for rows in clusters]
    parts = [
        adaptive(
            _basin(target, modes, number), points[rows], budget=budget, rng=rng, last_resort=True
        )
        for number, rows in enumerate(clusters)
    ]
    return add_estimates(parts)


def locate_modes(target: Target, starts: Starts) -> list[Mode]:
    """The modes that hold mass, found from dispersed starts."""
    peaks = find_peaks(target, starts, _start_count(target), steps=300)
    if not peaks:
        raise EstimationError(
            "The density is zero at every starting point. Check that the prior allows the data."
        )
    modes = [laplace(target, peak, height, 1.0) for peak, height in peaks[: 4 * MOST_MODES]]
    return _weighty(modes, max(mode.log_mass for mode in modes))


def _start_count(target: Target) -> int:
    """For a small model, many starts in one batch cost little more than a few."""
    return 16 * int(np.clip(10_000 / (target.work + 100 * target.dim), 1, 8))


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


def _basin(target: Target, modes: list[Mode], number: int) -> Target:
    if len(modes) == 1:
        return target
    return target.restricted(lambda points: nearest_mode(modes, points) == number)


def _around(target: Target, mode: Mode, rng: np.random.Generator) -> Array:
    return target.fold(mode.place(rng.standard_normal((BATCH_SIZE, target.dim))))


def _visited(
    target: Target,
    draws: Draws,
    modes: list[Mode],
    method: str,
    troubled: bool,
    budget: Budget,
    rng: np.random.Generator,
) -> list[Estimate]:
    """Each basin's integral: by ``method`` if the chains spent enough time there."""
    basins = nearest_mode(modes, draws.points) if len(modes) > 1 else np.zeros(len(draws))
    enough = min(4 * FEWEST_DRAWS, int(np.bincount(basins.astype(int)).max()))
    parts = []
    for number, mode in enumerate(modes):
        basin, own = (
            _basin(target, modes, number),
            draws[basins == number] if len(modes) > 1 else draws,
        )
        if len(own) < enough:
            glimpsed = len(own) >= 3 * target.dim
            parts.append(
                _unvisited(
                    basin, own.points if glimpsed else _around(target, mode, rng), budget, rng
                )
            )
            continue
        parts.append(_from_trace(basin, own, method, troubled, budget, rng))
    return parts


def _from_trace(
    target: Target,
    draws: Draws,
    method: str,
    troubled: bool,
    budget: Budget,
    rng: np.random.Generator,
) -> Estimate:
    """One basin's estimate. If the draws stop short of some of its mass, points go on from them."""
    allowed = budget.evaluations(target, draws.points)
    can_explore = method != "reciprocal" and allowed >= _EXPLORATION_EVALUATIONS
    exploring = troubled and can_explore
    checks: dict[str, Any] = _require_convergence(draws, _WORST_R_HAT + exploring)
    fitted = CrossFittedWeights(target, draws, replicate_size(target.dim, allowed), rng)
    if not exploring:
        estimate = refine(fitted, method, budget, allowed)
        beyond = estimate.diagnostics["mass_beyond_draws"]
        if troubled or mass_left_out(estimate):
            exploring = can_explore
            estimate = replace(estimate, mcse=float(np.hypot(estimate.mcse, 2 * beyond)))
    if exploring:
        estimate = explore_further(target, fitted, budget=budget, rng=rng)
    return replace(estimate, diagnostics={**estimate.diagnostics, **checks, "explored": exploring})


def _unvisited(basin: Target, points: Array, budget: Budget, rng: np.random.Generator) -> Estimate:
    try:
        return adaptive(basin, points, budget=budget, rng=rng, last_resort=True)
    except EstimationError as error:
        raise EstimationError(
            "The posterior has a mode that the chains missed, and its mass could not be measured. "
            "Run more chains from dispersed starting values, or remove the model's symmetries."
        ) from error


def _require_convergence(draws: Draws, limit: float) -> dict[str, float]:
    worst = float(split_r_hat(draws.points).max())
    size = effective_size(draws.log_density)
    # With few draws a chain, the largest of many R-hats is above 1 by chance alone.
    if worst > limit + 40 / len(draws):
        raise EstimationError(
            f"The chains disagree or are stuck (R-hat {worst:.2f}), so they do not describe the "
            "posterior. Sample for longer, with a higher target_accept, or reparameterise."
        )
    return {"r_hat": worst, "log_density_ess": size}


def _missed_modes(
    target: Target,
    draws: Draws,
    clusters: list[Array],
    visited: Estimate,
    starts: Starts | None,
    allowed: int,
    rng: np.random.Generator,
) -> list[Mode]:
    """Climb from the prior, from mirror images of the draws and from far around them."""
    largest = draws.points[max(clusters, key=len)]
    centre, scale = largest.mean(axis=0), largest.std(axis=0)
    slope_cost = 3 if target.value_and_gradient else target.dim + 1
    steps = int(np.clip(allowed / (2 * _start_count(target) * slope_cost), 0, 60))
    if steps < 10:
        return []

    def dispersed(count: int) -> Array:
        shape = (count // 2, target.dim)
        signs = rng.choice([-1, 1], shape)
        signs[0] = -1
        mirrored = rng.choice(draws.points, count // 2) * signs
        widths = np.geomspace(4, 200, count // 2)[:, None] * scale
        scattered = centre + widths * rng.standard_normal(shape)
        if starts is None:
            return np.concatenate([mirrored, scattered, centre + 3 * rng.standard_normal(shape)])
        return np.concatenate([mirrored[: count // 4], scattered[::2], starts(count)])

    known = np.concatenate([draws.points[rng.choice(rows, 2)] for rows in clusters])
    peaks = find_peaks(
        target, dispersed, _start_count(target), steps=steps, scale=scale, known=known
    )
    modes = [laplace(target, peak, height, scale) for peak, height in peaks[: 4 * MOST_MODES]]
    # A peak amid the draws is a ripple on a mode that the chains did visit.
    radius = 3 * target.dim + 30
    modes = [mode for mode in modes if mode.squared_distance(draws.points).min() > radius]
    if target.dim > 300:  # no curvature was measured, so the heights must do
        return [mode for mode in modes if mode.log_height > draws.log_density.max()]
    # The tip of a funnel looks like a mode, but points around it find no mass.
    floor = visited.log_value - NEGLIGIBLE_LOG_MASS - target.dim
    return [
        mode
        for mode in _weighty(modes, visited.log_value)
        if _sampled_mass(target, mode, rng) > floor
    ]


def _sampled_mass(target: Target, mode: Mode, rng: np.random.Generator) -> float:
    normal = rng.standard_normal((64, target.dim))
    log_weights = target(target.fold(mode.place(normal))) + np.sum(normal**2, axis=1) / 2
    return float(np.quantile(log_weights, 0.9, method="higher")) + mode.log_mass - mode.log_height


def _weighty(modes: list[Mode], log_total: float) -> list[Mode]:
    kept = [mode for mode in modes if mode.log_mass > log_total - NEGLIGIBLE_LOG_MASS]
    if len(kept) > MOST_MODES:
        raise too_many_modes()
    return kept
