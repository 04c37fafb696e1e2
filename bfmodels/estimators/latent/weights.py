"""Unbiased estimates of the integral over the latent coordinates, each with a draw of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.latent.conditional import Conditional, Normal
from bfmodels.estimators.latent.groups import Groups
from bfmodels.estimators.latent.inner import InnerIntegral, Weighed
from bfmodels.estimators.latent.nodes import (
    lattice_size,
    mirrored_pairs,
    shifted_lattice,
)
from bfmodels.estimators.latent.skew import Skew
from bfmodels.estimators.special.sobol import latin_normals
from bfmodels.estimators.target import Target, zero_where_undefined

_LONGEST_RUN = 128


@dataclass(frozen=True, eq=False)
class Weigher(InnerIntegral):
    """``draws`` is even. With sites, so many ``pairs`` of nodes integrate each local group, or with
    none the lattice does."""

    conditional: Conditional
    pairs: int = 1
    skew: Skew | None = None

    @property
    def target(self) -> Target:
        return self.conditional.model.target

    @property
    def outer(self) -> Array:
        return self.conditional.model.outer

    @property
    def is_exact(self) -> bool:
        return self.conditional.sites is None and self.conditional.model.margins is None

    @property
    def work_of_a_draw(self) -> float:
        rows, layout = self.conditional.model.rows, self.conditional.layout
        if rows is None:
            return 0
        nodes = 2 * self.pairs or lattice_size(layout)
        return layout.work / (30 * layout.border + 30) + 12 * nodes * rows.design.shape[0]

    @property
    def work(self) -> float:
        return self.conditional.work + self.draws * self.work_of_a_draw

    @cached_property
    def _groups(self) -> Groups:
        return Groups(self.conditional)

    def __call__(self, outer: Array, seed: int | np.random.Generator, keep: bool) -> Weighed:
        model, size = self.conditional.model, len(self.conditional.model.latent)
        draws = self.draws if keep or not self.is_exact else 1
        latent = np.zeros((len(outer) * keep, draws, size))
        logs, heights = np.full((2, len(outer), draws), -np.inf)
        pivots, rng = np.zeros(len(outer)), np.random.default_rng(seed)
        noise_at = self._noise(rng, is_shared=isinstance(seed, int))
        for batch in self.conditional.batches(outer):
            for number, point, normal, log_integral in zip(*batch, strict=True):
                logs[number], pivots[number] = log_integral, normal.factor.least_pivot
                if draws == 1:
                    continue
                noise, gains, excess = self._corrected(point, normal, noise_at(number), rng, keep)
                logs[number] += gains
                if keep:
                    latent[number] = normal.mean + normal.factor.colour(noise).T
                    squares = np.vecdot(noise.T, noise.T) + size * np.log(2 * np.pi)
                    heights[number] = log_integral + excess + (normal.factor.log_det - squares) / 2
        points = model.whole(outer[: len(latent), None], latent)
        return Weighed(points, zero_where_undefined(logs), heights, pivots)

    def _noise(self, rng: np.random.Generator, is_shared: bool) -> Callable[[int], Array]:
        """For each outer point in turn, normal values for half of its draws and then for its nodes.

        A log weight is nearly a sum over groups, and a Latin hypercube integrates such a sum almost
        without error (Stein 1987).
        """
        layout, run = self.conditional.layout, math.gcd(self.run, _LONGEST_RUN)
        if self.is_exact:
            return lambda _: rng.standard_normal(len(layout.order) * self.draws // 2)
        size = layout.border * self.draws // 2 + layout.local * max(self.pairs, 1)
        of_run = lru_cache(1)(lambda _: latin_normals(run, size, rng))
        return lambda number: of_run(0 if is_shared else number // run)[number % run]

    def marginal(self, seed: int) -> Target:
        return self.conditional.marginal if self.is_exact else super().marginal(seed)

    def _corrected(
        self, point: Array, normal: Normal, drawn: Array, rng: np.random.Generator, keep: bool
    ) -> tuple[Array, Array | float, Array | float]:
        """The noise with one node picked for each group; the log weights; the excess at that noise."""
        layout, pairs = self.conditional.layout, self.draws // 2
        moved = len(layout.order) if self.is_exact else layout.border
        half = np.zeros((len(layout.order), pairs))
        half[len(half) - moved :] = drawn[: moved * pairs].reshape(moved, pairs)
        noise = np.hstack([half, -half])
        if self.is_exact:
            return noise, 0.0, 0.0
        ratios: Array | float = 0.0
        if self.skew is not None:
            noise[layout.local :], ratios = self.skew(noise[layout.local :])
        if walls := self.conditional.walls(normal):
            noise[layout.local :], depths, shares = walls.tilted(noise[layout.local :])
            ratios = ratios + shares
            if self.conditional.sites is None:
                if keep:
                    local = rng.standard_normal((layout.local, self.draws))
                    noise[: layout.local] = walls.inside(local, depths)
                return noise, ratios, 0.0
        rule = mirrored_pairs if self.pairs else shifted_lattice
        nodes = rule(layout, drawn[moved * pairs :].reshape(layout.local, max(self.pairs, 1)))
        if walls:  # which lie elsewhere for each draw
            values = np.stack([walls.inside(nodes.values, x[:, None]) for x in depths.T], axis=1)
            own = ((noise[:, [n]], values[:, n]) for n in range(self.draws))
            excess = np.hstack([self._groups.excess(point, normal, *each) for each in own])
        else:
            values = nodes.values[:, None]
            excess = self._groups.excess(point, normal, noise, nodes.values)
        terms = np.ascontiguousarray(np.moveaxis(excess[:-1] + nodes.log_weights[:, None], 2, 0))
        tops = terms.max(axis=0)
        terms = np.exp(terms - tops)
        totals = terms.sum(axis=0)
        gains = np.sum(tops + np.log(totals), axis=0) + excess[-1, :, 0] + ratios
        if not keep:
            return noise, gains, 0.0
        picked = np.sum(np.cumsum(terms, axis=0)[:-1] < totals * rng.random(tops.shape), axis=0)
        by_coordinate = picked[layout.groups, :, None]
        noise[: layout.local] = np.take_along_axis(values, by_coordinate, axis=2)[..., 0]
        at_picked = np.take_along_axis(excess[:-1], picked[..., None], axis=2).sum(axis=(0, 2))
        return noise, gains, at_picked + excess[-1, :, 0]
