"""The modes of many log-concave densities at once, and draws from grids around them."""

from collections.abc import Callable

import numpy as np

from bfmodels.core.arrays import Array


def modes_between(is_rising: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """By bisection, to within 1e-9."""
    for _ in range(30 + int(np.log2(1 + np.max(high - low)))):
        rises = is_rising(middle := (low + high) / 2)
        low, high = np.where(rises, middle, low), np.where(rises, high, middle)
    return (low + high) / 2


def one_of_each_row(grid: Array, log_weights: Array, rng: np.random.Generator) -> Array:
    chosen = np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=1)
    return np.broadcast_to(grid, log_weights.shape)[np.arange(len(chosen)), chosen]
