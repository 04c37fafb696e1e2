"""Sum over the joint values of discrete parameters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri, softmax

from bfmodels.backend.density.space import Space
from bfmodels.core.arrays import Array, uniforms_from_digits
from bfmodels.estimators.integral import Integral, Reduction
from bfmodels.estimators.target import Target, zero_where_undefined

_BATCH_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class SummingOut(Reduction):
    """The discrete coordinates become standard normal noise, which on leaving picks their values."""

    name = "summing out"

    @classmethod
    def apply(
        cls, space: Space, integral: Integral, rng: np.random.Generator
    ) -> "SummingOut | None":
        if not space.discrete:
            return None
        states = _States(space, integral.target)

        def enter(points: Array) -> Array:
            entered = points.copy()
            entered[:, states.columns] = rng.standard_normal((len(points), len(states.columns)))
            return entered

        return cls(integral.moved(states.summed(), enter), states.reveal)


class _States:
    """A density at every joint value of the discrete variables."""

    def __init__(self, space: Space, target: Target) -> None:
        blocks = [block for block in space.blocks if block.rv in space.discrete]
        self._target = target
        self.columns = np.concatenate([np.arange(x.columns.start, x.columns.stop) for x in blocks])
        self._counts = np.concatenate([np.full(x.size, space.discrete[x.rv].count) for x in blocks])
        self._states = np.array(list(product(*map(range, self._counts))))
        self._centres = ndtri((self._states + 0.5) / self._counts)
        self._log_widths = np.sum(self._centres**2 / 2 - np.log(self._counts), axis=1)

    def summed(self) -> Target:
        def log_density(points: Array) -> Array:
            return self._in_batches(self._log_sum, points)

        def value_and_gradient(points: Array) -> tuple[Array, Array]:
            found = self._in_batches(self._log_sum_and_gradient, points)
            return found[:, 0], found[:, 1:]

        return replace(
            self._target,
            log_density=log_density,
            value_and_gradient=self._target.value_and_gradient and value_and_gradient,
            work=self._target.work * len(self._states),
        )

    def reveal(self, points: Array) -> Array:
        return self._in_batches(self._revealed, points)

    @np.errstate(all="ignore")
    def _in_batches(self, function: Callable[[Array, Array], Array], points: Array) -> Array:
        """``function`` gets some points, and each of them at every state."""
        results = []
        for part in np.array_split(points, 1 + points.size * len(self._states) // _BATCH_VALUES):
            spread = np.repeat(part[:, None], len(self._states), axis=1)
            spread[:, :, self.columns] = self._centres
            results.append(function(part, spread.reshape(-1, self._target.dim)))
        return np.concatenate(results)

    def _log_weights(self, part: Array, values: Array) -> Array:
        noise = -np.sum(part[:, self.columns] ** 2, axis=1, keepdims=True) / 2
        values = zero_where_undefined(values).reshape(len(part), len(self._states))
        return values + self._log_widths + noise

    def _log_sum(self, part: Array, spread: Array) -> Array:
        return logsumexp(self._log_weights(part, self._target(spread)), axis=1)

    def _log_sum_and_gradient(self, part: Array, spread: Array) -> Array:
        values, slopes = self._target.with_slope(spread)
        logs = self._log_weights(part, values)
        slopes = slopes.reshape(*logs.shape, self._target.dim)
        gradient = np.einsum("ns,nsd->nd", softmax(logs, axis=1), slopes)
        gradient[:, self.columns] = -part[:, self.columns]
        return np.column_stack([logsumexp(logs, axis=1), gradient])

    def _revealed(self, part: Array, spread: Array) -> Array:
        below = np.cumsum(softmax(self._log_weights(part, self._target(spread)), axis=1), axis=1)
        chosen = np.sum(below < ndtr(part[:, self.columns[:1]]), axis=1)
        states = self._states[np.minimum(chosen, len(self._states) - 1)]
        within = uniforms_from_digits(part, len(self.columns))
        revealed = part.copy()
        revealed[:, self.columns] = ndtri((states + within) / self._counts)
        return revealed
