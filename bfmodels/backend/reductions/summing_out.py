"""Easier densities with the same integral: discrete parameters summed out, labels sorted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
from scipy.special import gammaln, logsumexp, ndtr, ndtri, softmax

from bfmodels.backend.density.discrete import IntegerTransform
from bfmodels.backend.density.space import Block, Space
from bfmodels.core.arrays import Array
from bfmodels.estimators.target import Target, zero_where_undefined

_MOST_LABELS = 12
_MOST_RELABELLED = 6
_BATCH_VALUES = 2**20


def _unchanged(points: Array) -> Array:
    return points


@dataclass(frozen=True)
class View:
    """``enter`` takes draws of the model's density to draws of ``target``; ``leave`` takes them back."""

    target: Target
    enter: Callable[[Array], Array] = _unchanged
    leave: Callable[[Array], Array] = _unchanged

    def then(self, other: "View") -> "View":
        return View(
            other.target, lambda x: other.enter(self.enter(x)), lambda x: self.leave(other.leave(x))
        )


def easiest_view(space: Space, target: Target, points: Array, rng: np.random.Generator) -> View:
    """``points`` may be any at which the density is positive, but draws choose better."""
    summed = _summed_out(space, target, rng)
    return summed.then(_sorted_labels(space, summed.target, points))


def _summed_out(space: Space, target: Target, rng: np.random.Generator) -> View:
    """The discrete coordinates become standard normal noise, which on leaving picks their values."""
    blocks = [block for block in space.blocks if isinstance(block.transform, IntegerTransform)]
    if not blocks:
        return View(target)
    columns = np.concatenate(
        [np.arange(block.columns.start, block.columns.stop) for block in blocks]
    )
    counts = np.concatenate([np.full(block.size, block.transform.count) for block in blocks])  # type: ignore[union-attr]
    states = np.array(list(product(*map(range, counts))))
    centres = ndtri((states + 0.5) / counts)
    log_widths = np.sum(centres**2 / 2 - np.log(counts), axis=1)

    def in_batches(function: Callable[[Array, Array], Array], points: Array) -> Array:
        results = []
        for part in np.array_split(points, 1 + points.size * len(states) // _BATCH_VALUES):
            spread = np.repeat(part[:, None], len(states), axis=1)
            spread[:, :, columns] = centres
            results.append(function(part, spread.reshape(-1, space.dim)))
        return np.concatenate(results)

    def log_weights(part: Array, values: Array) -> Array:
        noise = -np.sum(part[:, columns] ** 2, axis=1, keepdims=True) / 2
        return zero_where_undefined(values).reshape(len(part), len(states)) + log_widths + noise

    @np.errstate(all="ignore")
    def both(part: Array, spread: Array) -> Array:
        values, slopes = target.with_slope(spread)
        logs = log_weights(part, values)
        gradient = np.einsum(
            "ns,nsd->nd", softmax(logs, axis=1), slopes.reshape(len(part), len(states), space.dim)
        )
        gradient[:, columns] = -part[:, columns]
        return np.column_stack([logsumexp(logs, axis=1), gradient])

    @np.errstate(all="ignore")
    def reveal(part: Array, spread: Array) -> Array:
        below = np.cumsum(softmax(log_weights(part, target(spread)), axis=1), axis=1)
        chosen = np.minimum(np.sum(below < ndtr(part[:, columns[:1]]), axis=1), len(states) - 1)
        revealed = part.copy()
        revealed[:, columns] = ndtri((states[chosen] + _scrambled(part, len(columns))) / counts)
        return revealed

    def value_and_gradient(points: Array) -> tuple[Array, Array]:
        found = in_batches(both, points)
        return found[:, 0], found[:, 1:]

    def enter(points: Array) -> Array:
        entered = points.copy()
        entered[:, columns] = rng.standard_normal((len(points), len(columns)))
        return entered

    summed = replace(
        target,
        log_density=lambda x: in_batches(
            lambda part, spread: logsumexp(log_weights(part, target(spread)), axis=1), x
        ),
        value_and_gradient=target.value_and_gradient and value_and_gradient,
        work=target.work * len(states),
    )
    return View(summed, enter, lambda points: in_batches(reveal, points))


def _scrambled(points: Array, count: int) -> Array:
    """Uniform numbers read from the points' late digits, so that a point always gets the same."""
    return np.clip(
        np.nan_to_num(
            np.sin(points).sum(axis=1, keepdims=True) * 1e5 * np.sqrt(np.arange(count) + 2.5) % 1
        ),
        1e-9,
        1 - 1e-9,
    )


def _sorted_labels(space: Space, target: Target, points: Array) -> View:
    """If relabelling components leaves the density as it is, integrate one labelling and multiply."""
    axes = [
        (block, axis, size)
        for block in space.blocks
        for axis, size in enumerate(block.shape)
        if 2 <= size <= _MOST_LABELS and not isinstance(block.transform, IntegerTransform)
    ]
    for count in sorted({size for *_, size in axes}):
        group = _symmetric_group(
            space, target, points[:2], [x[:2] for x in axes if x[2] == count], count
        )
        keys = [
            (block, axis) for block, axis in group if getattr(block.transform, "ndim_supp", 0) == 0
        ]
        if keys:
            return _folded(space, target, points, group, keys, count)
    return View(target)


def _relabel(space: Space, points: Array, group: list[tuple[Block, int]], orders: Array) -> Array:
    values, relabelled = space.constrain(points, derived=False), points.copy()
    for block, axis in group:
        moved = np.moveaxis(values[block.name], axis + 1, 1)
        values[block.name] = np.moveaxis(
            moved[np.arange(len(points))[:, None], orders], 1, axis + 1
        )
    moved = space.unconstrain(values)
    for block, _ in group:
        relabelled[:, block.columns] = moved[:, block.columns]
    return relabelled


def _symmetric_group(
    space: Space, target: Target, points: Array, axes: list[tuple[Block, int]], count: int
) -> list[tuple[Block, int]]:
    """A swap and a cycle generate all relabellings, so it is enough to try those two."""
    swap, cycle = np.array([1, 0, *range(2, count)]), np.roll(np.arange(count), 1)
    orders, doubled = (
        np.repeat([swap, cycle], len(points), axis=0),
        np.concatenate([points, points]),
    )
    axes = axes[:_MOST_RELABELLED]
    groups = [
        list(x)
        for size in range(len(axes), max(0, len(axes) - 2), -1)
        for x in combinations(axes, size)
    ]
    if not len(points) or not groups:
        return []
    values = target(
        np.concatenate([doubled, *(_relabel(space, doubled, group, orders) for group in groups)])
    )
    before, *after = values.reshape(len(groups) + 1, -1)
    # Far from the data a density can be so low that any change is lost in rounding.
    alike = [
        np.all(np.abs(each - before) < 1e-9) and np.all(np.abs(before) < 1e6) for each in after
    ]
    return groups[int(np.argmax(alike))] if any(alike) else []


def _folded(
    space: Space,
    target: Target,
    points: Array,
    group: list[tuple[Block, int]],
    keys: list[tuple[Block, int]],
    count: int,
) -> View:
    def columns_of(block: Block, axis: int) -> Array:
        return np.moveaxis(
            np.arange(block.columns.start, block.columns.stop).reshape(block.shape), axis, 0
        ).reshape(count, -1)

    def overlap(columns: Array) -> float:
        ordered = np.sort(points[:, columns], axis=1)
        return float(np.mean(ordered.var(axis=0)) / ordered.var())

    key = min((columns for each in keys for columns in columns_of(*each).T), key=overlap)

    def value_and_gradient(x: Array) -> tuple[Array, Array]:
        values, gradient = target.with_slope(x)
        return values + gammaln(count + 1), gradient

    def fold(x: Array) -> Array:
        return _relabel(space, x, group, np.argsort(x[:, key], axis=1))

    whole = replace(
        target,
        log_density=lambda x: target.log_density(x) + gammaln(count + 1),
        value_and_gradient=target.value_and_gradient and value_and_gradient,
    )
    cut = whole.restricted(lambda x: np.all(np.diff(x[:, key], axis=1) > 0, axis=1))
    return View(
        replace(cut, unfolded=whole, fold=fold),
        fold,
        lambda x: _relabel(space, x, group, np.argsort(_scrambled(x, count), axis=1)),
    )
