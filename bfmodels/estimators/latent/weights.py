"""Unbiased estimates of the integral over the latent coordinates, each with a draw of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.latent.conditional import Conditional, Normal
from bfmodels.estimators.latent.elimination import Layout
from bfmodels.estimators.latent.nodes import (
    WIDEST_GROUP,
    Nodes,
    lattice_size,
    mirrored_pair,
    shifted_lattice,
)
from bfmodels.estimators.target import Target, zero_where_undefined

type Rule = Callable[[Layout, np.random.Generator], Nodes]

_TAIL = 4.0  # in standard deviations: about as far as random draws reliably go
_PROBES = np.array([_TAIL + 0.25, _TAIL + 1, _TAIL + 2])
_PROBE_WIDTHS = np.array([0.6, 0.9, 1.1])
_MOST_UNSEEN = 2e-3


@dataclass(frozen=True)
class Weighed:
    """For each outer point and draw: the whole point, its log weight, and its density as we read it."""

    points: Array
    log_weights: Array
    log_density: Array
    least_pivots: Array


@dataclass(frozen=True, eq=False)
class Weigher:
    """``draws`` is even. A ``rule`` integrates the local groups; with no sites none is needed."""

    conditional: Conditional
    draws: int
    rule: Rule | None = None

    @property
    def work_of_a_draw(self) -> float:
        rows, layout = self.conditional.model.rows, self.conditional.layout
        if rows is None:
            return 0
        nodes = lattice_size(layout) if self.rule is shifted_lattice else 2
        return layout.work / (30 * layout.border + 30) + 12 * nodes * rows.design.shape[0]

    @property
    def work(self) -> float:
        return self.conditional.work + self.draws * self.work_of_a_draw

    @cached_property
    def _members(self) -> sparse.csr_array:
        """Sums the rows of each group, and last those of none."""
        model, layout = self.conditional.model, self.conditional.layout
        assert model.rows is not None
        rows, features = model.rows.design.nonzero()
        columns = model.features[features, 1]
        groups = np.full(model.rows.design.shape[0], layout.group_count)
        groups[rows[columns < layout.local]] = layout.groups[columns[columns < layout.local]]
        entries = (np.ones(len(groups)), (groups, np.arange(len(groups))))
        return sparse.csr_array(entries, shape=(layout.group_count + 1, len(groups)))

    @cached_property
    def _local_design(self) -> tuple[sparse.csr_array, Array]:
        model = self.conditional.model
        assert model.rows is not None
        is_local = model.features[:, 1] < self.conditional.layout.local
        return model.rows.design[:, is_local], model.features[is_local]

    def __call__(self, outer: Array, seed: int | np.random.Generator, keep: bool) -> Weighed:
        """Unless asked to ``keep`` the latent draws it gives none, and makes only those it needs.

        With a number as ``seed`` every point gets the same noise.
        """
        model, size = self.conditional.model, len(self.conditional.model.latent)
        draws = self.draws if keep or self.rule else 1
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
        """An estimate of the outer coordinates' density that is smooth in them."""
        if self.rule is None:
            return self.conditional.marginal
        pair = replace(self, draws=2)
        return Target(
            len(self.conditional.model.outer),
            lambda points: np.logaddexp.reduce(pair(points, seed, keep=False).log_weights, axis=1),
            work=pair.work,
        )

    def _excess(self, point: Array, normal: Normal, noise: Array, nodes: Array) -> Array:
        """Of the rows' log densities over their sites, as measured from the mean: ``(group, draw, node)``."""
        model = self.conditional.model
        assert model.rows is not None
        design, features = self._local_design
        shifts = np.column_stack([0 * normal.mean, normal.factor.colour(noise)])
        centres = np.ascontiguousarray(
            model.predictors(normal.scales, normal.mean[:, None] + shifts).T
        )
        moves = normal.factor.local_part(nodes)[features[:, 1]] * normal.scales[features[:, :1]]
        predictors = (centres[1:, None] + np.ascontiguousarray((design @ moves).T)).reshape(
            -1, design.shape[0]
        )
        logs = model.rows.log_densities(
            predictors, np.broadcast_to(point, (len(predictors), len(point)))
        )
        logs -= self.conditional.site_heights(normal, predictors)
        logs += self.conditional.site_heights(normal, centres[0])
        return (self._members @ logs.T).reshape(-1, noise.shape[1], nodes.shape[1])

    def _corrected(
        self, point: Array, normal: Normal, noise: Array, rng: np.random.Generator, keep: bool
    ) -> tuple[Array, Array | float, Array | float]:
        """The noise with one node picked for each group; the log weights; the excess at that noise."""
        if self.rule is None:
            return noise, 0.0, 0.0
        layout = self.conditional.layout
        nodes = self.rule(layout, rng)
        noise[: layout.local] = 0
        excess = self._excess(point, normal, noise, nodes.values)
        terms = excess[:-1] + nodes.log_weights[:, None]
        tops = terms.max(axis=2, keepdims=True)
        sums = np.cumsum(np.exp(terms - tops), axis=2)
        gains = np.sum(tops[..., 0] + np.log(sums[..., -1]), axis=0) + excess[-1, :, 0]
        if not keep:
            return noise, gains, 0.0
        picked = np.sum(sums < sums[..., -1:] * rng.random(tops.shape), axis=2)
        noise[: layout.local] = np.take_along_axis(nodes.values, picked[layout.groups], axis=1)
        at_picked = np.take_along_axis(excess[:-1], picked[..., None], axis=2).sum(axis=(0, 2))
        return noise, gains, at_picked + excess[-1, :, 0]

    def unseen_mass(self, point: Array) -> float:
        """Over all groups: the mass beyond the reach of random draws, less what a normal has there."""
        layout = self.conditional.layout
        (normal,) = self.conditional.normals(point[None])
        if normal is None:
            raise EstimationError("The latent variables have no normal approximation.")
        steps = np.concatenate([_PROBES, -_PROBES])
        axes = np.eye(WIDEST_GROUP)[layout.places_in_group]
        nodes = np.column_stack([0 * axes[:, 0], np.kron(axes, steps)])
        excess = self._excess(point, normal, np.zeros((len(layout.order), 1)), nodes)[:-1, 0]
        masses = np.tile(_PROBE_WIDTHS, 2) * np.exp(-(steps**2) / 2) / np.sqrt(2 * np.pi)
        ratios = np.exp(excess[:, 1:] - excess[:, :1])
        return float(np.sum(np.maximum(ratios - 1, 0) @ np.tile(masses, WIDEST_GROUP)))


def rule_for(conditional: Conditional, points: Array) -> Rule:
    """The lattice where a group's tail is heavy at any of these outer points, if the groups allow it."""
    layout = conditional.layout
    sizes = np.bincount(layout.groups)
    if not layout.local or sizes.max() > WIDEST_GROUP or sizes.min() < sizes.max():
        return mirrored_pair
    unseen = np.mean([Weigher(conditional, 2).unseen_mass(each) for each in points])
    return mirrored_pair if unseen < _MOST_UNSEEN else shifted_lattice
