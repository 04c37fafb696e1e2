"""Unbiased estimates of the integral over the latent coordinates, each with a draw of them."""

from dataclasses import dataclass
from functools import cached_property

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
from bfmodels.estimators.target import Target, zero_where_undefined


@dataclass(frozen=True, eq=False)
class Weigher(InnerIntegral):
    """``draws`` is even. With sites, so many ``pairs`` of nodes integrate each local group, or with
    none the lattice does."""

    conditional: Conditional
    pairs: int = 1

    @property
    def target(self) -> Target:
        return self.conditional.model.target

    @property
    def outer(self) -> Array:
        return self.conditional.model.outer

    @property
    def is_exact(self) -> bool:
        return self.conditional.sites is None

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
        pivots = np.zeros(len(outer))
        for batch in self.conditional.batches(outer):
            for number, point, normal, log_integral in zip(*batch, strict=True):
                logs[number], pivots[number] = log_integral, normal.factor.least_pivot
                if draws == 1:
                    continue
                rng = np.random.default_rng(seed)
                half = rng.standard_normal((size, draws // 2))
                noise, gains, excess = self._corrected(
                    point, normal, np.hstack([half, -half]), rng, keep
                )
                logs[number] += gains
                if keep:
                    latent[number] = normal.mean + normal.factor.colour(noise).T
                    squares = np.vecdot(noise.T, noise.T) + size * np.log(2 * np.pi)
                    heights[number] = log_integral + excess + (normal.factor.log_det - squares) / 2
        points = model.whole(outer[: len(latent), None], latent)
        return Weighed(points, zero_where_undefined(logs), heights, pivots)

    def marginal(self, seed: int) -> Target:
        return self.conditional.marginal if self.is_exact else super().marginal(seed)

    def _corrected(
        self, point: Array, normal: Normal, noise: Array, rng: np.random.Generator, keep: bool
    ) -> tuple[Array, Array | float, Array | float]:
        """The noise with one node picked for each group; the log weights; the excess at that noise."""
        if self.is_exact:
            return noise, 0.0, 0.0
        layout = self.conditional.layout
        nodes = (
            mirrored_pairs(layout, rng, self.pairs) if self.pairs else shifted_lattice(layout, rng)
        )
        noise[: layout.local] = 0
        excess = self._groups.excess(point, normal, noise, nodes.values)
        terms = np.ascontiguousarray(np.moveaxis(excess[:-1] + nodes.log_weights[:, None], 2, 0))
        tops = terms.max(axis=0)
        terms = np.exp(terms - tops)
        totals = terms.sum(axis=0)
        gains = np.sum(tops + np.log(totals), axis=0) + excess[-1, :, 0]
        if not keep:
            return noise, gains, 0.0
        picked = np.sum(np.cumsum(terms, axis=0)[:-1] < totals * rng.random(tops.shape), axis=0)
        noise[: layout.local] = np.take_along_axis(nodes.values, picked[layout.groups], axis=1)
        at_picked = np.take_along_axis(excess[:-1], picked[..., None], axis=2).sum(axis=(0, 2))
        return noise, gains, at_picked + excess[-1, :, 0]
