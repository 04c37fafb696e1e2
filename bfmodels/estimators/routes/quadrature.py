"""The trapezoid rule in a few dimensions, on axes that a sinh map stretches around each mode.

For a smooth density the error falls exponentially with the step, whatever the tails. Grids
shifted against each other give the error, so kinks and edges are not mistaken for accuracy.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, logsumexp

from bfmodels.core.arrays import Array
from bfmodels.core.clock import seconds_left
from bfmodels.core.errors import EstimationError
from bfmodels.core.methods import Method
from bfmodels.estimators import error_model
from bfmodels.estimators.diagnostics import weights_size
from bfmodels.estimators.estimate import Average, Estimate
from bfmodels.estimators.modes.peaks import Mode
from bfmodels.estimators.target import Budget, Target, UnboundedMassError, zero_where_undefined

MOST_DIMENSIONS, MOST_AUTOMATIC_DIMENSIONS = 4, 2
_TOLERANCE = 1e-8
_FIRST_STEP = {1: 0.02, 2: 0.2, 3: 0.4, 4: 0.6}
_SHIFTS = 4
_FIRST_REACH, _LAST_REACH = 3.0, 60.0
_SHELL = 0.4  # the outer part of a grid, in which no mass may lie: a third of its radius
_SHARP = 1e-3
_ORDER = 40  # of the differences that leave only the highest frequencies
_MOST_POINTS = 2**22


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
        heights = self.target(points).copy()
        for _ in range(6):
            moved = points + 0.4 * rng.standard_normal(points.shape) * spread
            there = self.target(moved)
            accepted = np.log(rng.random(size)) < there - heights
            points[accepted], heights[accepted] = moved[accepted], there[accepted]
        return points

    def log_means(self, log_functions: Callable[[Array], Array]) -> list[Average]:
        by_grid = [
            log_weights + zero_where_undefined(log_functions(points))
            for points, log_weights in zip(self.points, self.log_weights, strict=True)
        ]
        return [self._log_mean(terms) for terms in zip(*by_grid, strict=True)]

    def _log_mean(self, terms: Sequence[Array]) -> Average:
        values = np.array([logsumexp(each) for each in terms])
        if not np.isfinite(values).all():
            return Average(-np.inf, np.zeros(len(values)), 0.0)
        size = weights_size(np.exp(terms[0] - values[0]))
        return Average(float(values.mean()), values - values.mean(), size)


def sharp_quadrature(target: Target, modes: list[Mode], budget: Budget) -> Estimate | None:
    """None unless it is more accurate than sampling would be."""
    estimate = quadrature(target, modes, budget)
    return estimate if estimate.mcse < min(budget.target_mcse, _SHARP) else None


def quadrature(target: Target, modes: list[Mode], budget: Budget) -> Estimate:
    """Halve the step until the shifted grids agree or the budget is spent."""
    allowed = budget.evaluations(target, modes[0].centre[None]) * (4 if target.dim > 2 else 1)
    step = _FIRST_STEP[target.dim]
    coarse = 2 * step if target.dim > 1 else 0.2
    reaches = [np.full((target.dim, 2), _FIRST_REACH) for _ in modes]
    _covering_grids(target, modes, reaches, coarse, np.zeros((1, target.dim)))
    # Irrational offsets, so that no edge of the support lines up with all the grids.
    shifts = (np.arange(_SHIFTS)[:, None] + 0.5) * np.sqrt([2, 3, 5, 7])[: target.dim] % 1
    previous = np.nan
    while True:
        grids, roughness = _covering_grids(target, modes, reaches, step, shifts)
        values = np.array([logsumexp(log_weights) for _, log_weights in grids])
        if not np.isfinite(values).all():
            raise EstimationError('Quadrature found no mass. Use method="auto".')
        log_value = float(logsumexp(values) - np.log(_SHIFTS))
        change = error_model.GAP_BETWEEN_RUNS * np.nan_to_num(abs(log_value - previous))
        spread = max(float(np.std(values, ddof=1)), roughness)
        # Once the grids agree closely, the coarser level says nothing about this one's error.
        error = spread if spread < _TOLERANCE else max(spread, change)
        used = sum(len(points) for points, _ in grids)
        if error < _TOLERANCE or used * 2**target.dim > allowed or seconds_left() < 0:
            break
        step, previous = step / 2, log_value
    kept = [log_weights > value - 45 for (_, log_weights), value in zip(grids, values, strict=True)]
    sample = _Grids(
        [points[rows] for (points, _), rows in zip(grids, kept, strict=True)],
        [log_softmax(weights[rows]) for (_, weights), rows in zip(grids, kept, strict=True)],
        target,
    )
    error += error_model.CUT_TAILS + error_model.RELATIVE_LOG_ERROR * abs(log_value)
    diagnostics = {"points": used, "modes": len(modes)}
    return Estimate(log_value, float(error), Method.QUADRATURE, diagnostics, sample)


def _covering_grids(
    target: Target, modes: list[Mode], reaches: list[Array], step: float, shifts: Array
) -> tuple[list[tuple[Array, Array]], float]:
    """For each shift the points and log weights around all modes, and their `_roughness`.

    ``reaches`` grow in place.

    A thin ridge can slip between the points of a coarse grid or of one face, so the whole outer
    shell of every grid must be empty at every step.
    """
    while True:
        parts = [
            [_grid(target, modes, reaches, number, step, shift) for shift in shifts]
            for number in range(len(modes))
        ]
        log_total = logsumexp([logsumexp(grids[0][1]) for grids in parts])
        heavy = [
            np.any([_heavy_sides(x, step, log_total) for _, x in grids], axis=0) for grids in parts
        ]
        if not np.any(heavy):
            break
        for reach, sides, grids in zip(reaches, heavy, parts, strict=True):
            reach[sides] *= 1.3
            if reach.max() > _LAST_REACH:
                raise UnboundedMassError
            if grids[0][1].size > _MOST_POINTS:
                raise EstimationError(
                    'The grid grew too large to hold the mass. Use method="auto".'
                )
    joined = [
        (np.concatenate([x for x, _ in own]), np.concatenate([w.ravel() for _, w in own]))
        for own in zip(*parts, strict=True)
    ]
    log_total = max(log_total, -1e300)
    return joined, float(np.linalg.norm([_roughness(grids[0][1] - log_total) for grids in parts]))


@np.errstate(invalid="ignore")
def _roughness(log_shares: Array) -> float:
    """The error that jumps in the density cause, from the highest frequencies along each axis.

    The errors of two equal jumps can cancel between the shifted grids, but not here.
    """
    shares, axes = np.nan_to_num(np.exp(log_shares)), range(log_shares.ndim)
    marginals = (shares.sum(axis=tuple(x for x in axes if x != axis)) for axis in axes)
    highest = (np.diff(np.pad(x, _ORDER), _ORDER) / 2.0**_ORDER for x in marginals)
    return float(np.linalg.norm(np.concatenate(list(highest))))


def _heavy_sides(log_weights: Array, step: float, log_total: float) -> Array:
    """For each axis, whether the shell at its low end and at its high end holds mass."""
    limit = log_total + np.log(error_model.CUT_TAILS)
    layers = int(np.ceil(_SHELL / step))
    along = (np.moveaxis(log_weights, axis, 0) for axis in range(log_weights.ndim))
    return np.array([[x[:layers].max() > limit, x[-layers:].max() > limit] for x in along])


def _nearness(mode: Mode, reach: Array, points: Array) -> Array:
    normal = mode.standardised(points)
    low, high = 2 * np.sinh(reach.T)
    is_reached = np.all((normal > -low) & (normal < high), axis=1)
    return np.where(
        is_reached, mode.log_height - 6 * np.log1p(np.sum(normal**2, axis=1) / 12), -np.inf
    )


def _grid(
    target: Target, modes: list[Mode], reaches: list[Array], number: int, step: float, shift: Array
) -> tuple[Array, Array]:
    """Points around one mode, and its share of their log weights in the shape of the grid."""
    axes = [
        (np.arange(np.floor(-low / step), np.ceil(high / step)) + offset) * step
        for (low, high), offset in zip(reaches[number], shift, strict=True)
    ]
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    flat = nodes.reshape(-1, target.dim)
    points = modes[number].place(2 * np.sinh(flat))
    log_weights = target(points) + np.log(2 * step * np.cosh(flat)).sum(axis=1)
    log_weights += modes[number].log_volume
    if len(modes) > 1:
        # A smooth partition of unity, among the grids that reach a point.
        nearness = np.array([_nearness(*each, points) for each in zip(modes, reaches, strict=True)])
        nearness[number] = _nearness(modes[number], np.full((target.dim, 2), np.inf), points)
        log_weights += log_softmax(nearness, axis=0)[number]
    return points, log_weights.reshape(nodes.shape[:-1])
