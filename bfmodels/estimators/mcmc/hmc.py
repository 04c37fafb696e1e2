"""Hamiltonian Monte Carlo on hundreds of short chains at once, within one mode."""

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.proposals.flow import Flow
from bfmodels.estimators.proposals.selection import Draws, affine_flow
from bfmodels.estimators.target import Target

BATCH_SIZE = 256
_COSTLY = 10_000
_LEAPFROG_STEPS = 3
_SETTLING_MOVES = 4
_MOST_SETTLING_ROUNDS = 25
_KEPT_MOVES = 8


class BatchedHMC:
    """Points that Metropolis-corrected moves carry towards the target."""

    def __init__(self, target: Target, points: Array, rng: np.random.Generator) -> None:
        alive = np.flatnonzero(np.isfinite(target(points)))
        if len(alive) == 0:
            raise EstimationError(
                "The density is zero at every starting point. Check that the prior allows the data."
            )
        self._target, self._rng = target, rng
        self._points = points[
            np.resize(
                alive,
                BATCH_SIZE
                if target.work > _COSTLY
                else max(BATCH_SIZE, min(len(points), 2 * BATCH_SIZE)),
            )
        ]
        self._log_density, self._gradient = target.with_slope(self._points)
        self._flow = affine_flow(points)
        self._step = 0.9 / target.dim**0.25

    def settle(self) -> None:
        """Move until the spread of the points and their mean log density stop drifting."""
        for _ in range(_MOST_SETTLING_ROUNDS):
            start, before = self._points, self._flow.to_normal(self._points).x
            level = self._log_density.mean()
            visited = [self._move(self._flow).points for _ in range(_SETTLING_MOVES)]
            after = self._flow.to_normal(self._points).x
            lost = self._replace_stragglers(start)
            self._flow = affine_flow(np.concatenate([each[~lost] for each in visited[1:]]))
            noise = np.sqrt(2 / len(self._points))
            drift = abs(self._log_density.mean() - level) / (self._log_density.std() + 1e-12)
            with np.errstate(all="ignore"):
                growth = np.abs(np.log(after.std(axis=1) / before.std(axis=1))).max()
                travel = np.quantile(np.var(after - before, axis=1) / after.var(axis=1), 0.02)
            if drift < 2.5 * noise and growth < 4 * noise and travel > 0.5:
                return

    def spread(self) -> Array:
        """The points after a few moves."""
        return [self._move(self._flow) for _ in range(_SETTLING_MOVES)][-1].points

    def draws(self, flow: Flow | None = None, moves: int = _KEPT_MOVES) -> Draws:
        """Further moves of every point, one point's path after another.

        A fitted ``flow`` lets the moves follow curves and funnels that a linear map cannot,
        and offers jumps right across the target.
        """
        path = []
        for _ in range(moves + (0 if flow is None else 2 * _SETTLING_MOVES)):
            if flow is not None:
                self._jump(flow)
            path.append(self._move(flow or self._flow))
        path = path[-moves:]
        dim, exact = self._target.dim, self._target.value_and_gradient is not None
        gradient = np.stack([each.gradient for each in path], axis=1)  # type: ignore[misc]
        return Draws(
            np.stack([each.points for each in path], axis=1).reshape(-1, dim),
            np.stack([each.log_density for each in path], axis=1).ravel(),
            gradient.reshape(-1, dim) if exact else None,
        )

    def _replace_stragglers(self, start: Array) -> Array:
        """A point that starts on a steep wall or in a narrow crease rejects every move."""
        limit = np.median(self._log_density) - 10 - 4 * np.sqrt(self._target.dim)
        stuck = (self._points == start).all(axis=1)
        lost = (self._log_density < limit) | (stuck & (stuck.mean() < 0.3))
        rows = np.arange(len(lost))
        rows[lost] = self._rng.choice(rows[~lost], lost.sum())
        self._points, self._log_density = self._points[rows], self._log_density[rows]
        self._gradient = self._gradient[rows]
        return lost

    @np.errstate(all="ignore")
    def _jump(self, flow: Flow) -> None:
        points, log_proposal = flow.from_normal(self._rng.standard_normal(self._points.T.shape))
        log_density, gradient = self._target.with_slope(points)
        gain = log_density - log_proposal - self._log_density + flow.log_density(self._points)
        self._accept(gain, Draws(points, log_density, gradient))

    def _accept(self, log_ratio: Array, offered: Draws) -> float:
        accepted = np.log(self._rng.random(len(log_ratio))) < log_ratio
        self._points = np.where(accepted[:, None], offered.points, self._points)
        self._gradient = np.where(accepted[:, None], offered.gradient, self._gradient)  # type: ignore[arg-type]
        self._log_density = np.where(accepted, offered.log_density, self._log_density)
        return float(accepted.mean())

    def _move(self, flow: Flow) -> Draws:
        batch = flow.to_normal(self._points, self._gradient)
        momentum = self._rng.standard_normal(batch.x.shape)
        # Step sizes differ between points, so that some suit the narrow parts of the target.
        step = self._step * np.exp(self._rng.uniform(-0.7, 0.3, len(self._points)))
        steps = int(np.clip(np.ceil(1.5 / self._step), _LEAPFROG_STEPS - 1, 4 * _LEAPFROG_STEPS))
        with np.errstate(all="ignore"):
            start = self._log_density - batch.log_det - np.sum(momentum**2, axis=0) / 2
            for _ in range(steps):
                momentum += step / 2 * batch.score
                points, _ = flow.from_normal(batch.x + step * momentum)
                log_density, gradient = self._target.with_slope(points)
                batch = flow.to_normal(points, gradient)
                momentum += step / 2 * batch.score
            end = log_density - batch.log_det - np.sum(momentum**2, axis=0) / 2
            rate = self._accept(end - start, Draws(points, log_density, gradient))
        self._step *= np.exp(1.5 * (rate - 0.75))
        return Draws(self._points, self._log_density, self._gradient)
