"""The trapezoid rule in a few dimensions, on axes that a sinh map stretches around each mode.

For a smooth density the error falls exponentially with the step, whatever the tails. Grids
shifted against each other give the error, so kinks and edges are not mistaken for accuracy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import log_softmax, logsumexp

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.diagnostics import weights_size
from bfmodels.estimators.estimate import Average, Estimate
from bfmodels.estimators.modes.peaks import Mode
from bfmodels.estimators.target import Budget, Target, UnboundedMassError, zero_where_undefined

MOST_QUADRATURE_DIMENSIONS = 4
_TOLERANCE = 1e-8
_FIRST_STEP = {1: 0.02, 2: 0.2, 3: 0.4, 4: 0.6}
_SHIFTS = 4
_FIRST_REACH, _LAST_REACH = 3.0, 60.0
_NEGLIGIBLE_EDGE = np.log(1e-10)


@dataclass(frozen=True)
class _Grids:
    """Points and normalised log weights of several shifted grids, as a sample of the target."""

    points: list[Array]
    log_weights: list[Array]
    target: Target

    def resample(self, size: int, rng: np.random.Generator) -> Array:
        weights = np.exp(np.concatenate(self.log_weights))
        points = rng.choice(np.concatenate(self.points), size, p=weights / weights.sum())
        # Metropolis steps take the points off the grid.
        spread = np.ptp(np.quantile(points, [0.3, 0.7], axis=0), axis=0)
        for _ in range(6):
            moved = points + 0.4 * rng.standard_normal(points.shape) * spread
            accepted = np.log(rng.random(size)) < self.target(moved) - self.target(points)
            points[accepted] = moved[accepted]
        return points

    def log_mean(self, log_function: Callable[[Array], Array]) -> Average:
        terms = [
            log_weights + zero_where_undefined(log_function(points))
            for points, log_weights in zip(self.points, self.log_weights, strict=True)
        ]
        values = np.array([logsumexp(each) for each in terms])
        if not np.isfinite(values).all():
            return Average(-np.inf, np.zeros(len(values)), 0.0)
        size = weights_size(np.exp(terms[0] - values[0]))
        return Average(float(values.mean()), values - values.mean(), size)


def quadrature(
    target: Target, modes: list[Mode], budget: Budget, tolerance: float = _TOLERANCE
) -> Estimate:
    """Halve the step until the shifted grids agree or the budget is spent."""
    allowed = budget.evaluations(target, modes[0].centre[None]) * (4 if target.dim > 2 else 1)
    step = _FIRST_STEP[target.dim]
    reaches = [_reach(target, modes, number) for number in range(len(modes))]
    # Irrational offsets, so that no edge of the support lines up with all the grids.
    shifts = (np.arange(_SHIFTS)[:, None] + 0.5) * np.sqrt([2, 3, 5, 7])[: target.dim] % 1
    previous, change = np.nan, 0.0
    while True:
        grids = [_all_modes(target, modes, reaches, step, shift) for shift in shifts]
        values = np.array([logsumexp(log_weights) for _, log_weights in grids])
        if not np.isfinite(values).all():
            raise EstimationError("Quadrature found no mass. Use method='bridge'.")
        log_value = float(logsumexp(values) - np.log(_SHIFTS))
        change = abs(log_value - previous) / 2 if np.isfinite(previous) else 0.0
        spread = float(np.std(values, ddof=1))
        # Once the grids agree closely, the coarser level says nothing about this one's error.
        error = spread if spread < tolerance else max(spread, change)
        used = sum(len(points) for points, _ in grids)
        if error < tolerance or used * 2**target.dim > allowed or budget.seconds_left < 0:
            break
        step, previous = step / 2, log_value
    kept = [log_weights > value - 45 for (_, log_weights), value in zip(grids, values, strict=True)]
    sample = _Grids(
        [points[rows] for (points, _), rows in zip(grids, kept, strict=True)],
        [log_softmax(weights[rows]) for (_, weights), rows in zip(grids, kept, strict=True)],
        target,
    )
    error += 1e-10 + 1e-14 * abs(log_value)  # the cut tails, and rounding
    return Estimate(log_value, error, "quadrature", {"points": used, "modes": len(modes)}, sample)


def _all_modes(
    target: Target, modes: list[Mode], reaches: list[Array], step: float, shift: Array
) -> tuple[Array, Array]:
    parts = [_grid(target, modes, n, reach, step, shift) for n, reach in enumerate(reaches)]
    return (
        np.concatenate([points for points, _ in parts]),
        np.concatenate([log_weights.ravel() for _, log_weights in parts]),
    )


def _grid(
    target: Target, modes: list[Mode], number: int, reach: Array, step: float, shift: Array
) -> tuple[Array, Array]:
    """Points around one mode, and its share of their log weights in the shape of the grid."""
    axes = [
        (np.arange(np.floor(-low / step), np.ceil(high / step)) + offset) * step
        for (low, high), offset in zip(reach, shift, strict=True)
    ]
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    flat = nodes.reshape(-1, target.dim)
    points = modes[number].place(2 * np.sinh(flat))
    log_weights = target(points) + np.log(2 * step * np.cosh(flat)).sum(axis=1)
    log_weights += modes[number].log_volume
    if len(modes) > 1:  # a smooth partition of unity
        nearness = [
            mode.log_height - 6 * np.log1p(mode.squared_distance(points) / 12) for mode in modes
        ]
        log_weights += log_softmax(nearness, axis=0)[number]
    return points, log_weights.reshape(nodes.shape[:-1])


def _reach(target: Target, modes: list[Mode], number: int) -> Array:
    """How far the grid must go each way on each axis for its faces to hold no mass."""
    reach = np.full((target.dim, 2), _FIRST_REACH)
    step = 2 * _FIRST_STEP[target.dim] if target.dim > 1 else 0.2
    while True:
        _, log_weights = _grid(target, modes, number, reach, step, np.zeros(target.dim))
        limit = logsumexp(log_weights) + _NEGLIGIBLE_EDGE
        faces = product(range(target.dim), (0, -1))
        heavy = np.array([log_weights.take(end, axis).max() > limit for axis, end in faces])
        if not heavy.any():
            return reach
        reach[heavy.reshape(-1, 2)] *= 1.5
        if reach.max() > _LAST_REACH or log_weights.size > 2**21:
            raise UnboundedMassError
