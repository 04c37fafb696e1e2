"""Points from the prior, without compiling a sampler."""

import numpy as np
import pytensor.tensor as pt

from bfmodels.backend.density.space import Block, Space, unconstrained
from bfmodels.backend.density.transforms import is_logarithmic, links, only_orders
from bfmodels.backend.graph.kernels import GeneratorSlot
from bfmodels.backend.graph.program import CannotDrawError, Program
from bfmodels.core.arrays import Array
from bfmodels.estimators.target import Target

_FALLBACK_SPREAD = 1.5
_FARTHEST_START = 30.0  # a vague Gamma or Beta draws exact zeros
_FARTHEST_DRAW = 700.0


class PriorPoints:
    """Points of a `Space`, drawn variable by variable given the earlier ones."""

    def __init__(self, space: Space) -> None:
        self._space, self._generator = space, GeneratorSlot()
        self._programs = [self._program(block) for block in space.blocks]
        self._hints = np.zeros(space.dim)
        for block in space.blocks:
            start = space.model.rvs_to_initial_values.get(block.rv)
            if block.transform is None and isinstance(start, np.ndarray):
                self._hints[block.columns] = np.broadcast_to(start, block.shape).ravel()

    def _program(self, block: Block) -> Program | None:
        fresh = block.rv.owner.clone().outputs[block.rv.index]
        if only_orders(block.rv, block.transform):
            fresh = pt.sort(fresh)[..., :: 1 if links(block.transform)[-1].ascending else -1]
        outputs = self._space.in_values([unconstrained(block.rv, fresh, block.transform)])
        try:
            return self._space.program(outputs, self._generator)
        except CannotDrawError:
            return None

    def _draw(self, program: Program | None, points: Array, rng: np.random.Generator) -> Array:
        self._generator.rng = rng
        try:
            if program is not None:
                return program(self._space.split(points), len(points))[0].reshape(len(points), -1)
        except CannotDrawError:
            pass
        return np.full((len(points), 1), np.nan)

    def exact(self, count: int, rng: np.random.Generator) -> Array | None:
        """Draws from the prior as its distributions state it, or None if some cannot be made.

        Ordered ones are sorted, which is exact only if their elements are exchangeable.
        """
        points = np.zeros((count, self._space.dim))
        for block, program in zip(self._space.blocks, self._programs, strict=True):
            values = self._draw(program, points, rng)
            if np.isnan(values).any():
                return None
            limit = _FARTHEST_DRAW if is_logarithmic(block.transform) else np.inf
            points[:, block.columns] = np.clip(values, -limit, limit)
        return points

    def dispersed(self, count: int, rng: np.random.Generator) -> Array:
        """Starting points: wide normal values stand in wherever the prior cannot be drawn."""
        points = self._hints + _FALLBACK_SPREAD * rng.standard_normal((count, self._space.dim))
        for block, program in zip(self._space.blocks, self._programs, strict=True):
            values = self._draw(program, points, rng)
            usable = np.isfinite(values)
            if is_logarithmic(block.transform) and usable.any():
                # Values that are all far out only show the units.
                is_vague = (
                    np.ptp(np.where(usable, values, values[usable][0]), axis=0) > _FARTHEST_START
                )
                usable &= (np.abs(values) < _FARTHEST_START) | ~is_vague & (np.abs(values) < 100)
            points[:, block.columns] = np.where(usable, values, points[:, block.columns])
        return points

    def overdispersed(self, count: int, rng: np.random.Generator, spread: float) -> Array:
        """Points from the prior's very centre out to ``exp(spread)`` times its width."""
        points = self.dispersed(count, rng)
        centre = np.median(points, axis=0)
        return centre + np.exp(rng.uniform(-spread - 2, spread, (count, 1))) * (points - centre)

    def possible(
        self,
        target: Target,
        count: int,
        rng: np.random.Generator,
        columns: Array | slice = slice(None),
    ) -> Array:
        """Up to ``count`` points at which a target of these columns is not zero, or none."""
        found = np.empty((0, target.dim))
        for factor, spread in ((1, 0), (8, 0), (8, 1), (16, 6)):
            size = factor * count
            points = self.overdispersed(size, rng, spread) if spread else self.dispersed(size, rng)
            points = np.ascontiguousarray(points[:, columns])
            found = np.concatenate([found, points[np.isfinite(target(points))]])
            if 2 * len(found) >= count:
                break
        return found[:count]
