"""Quadrature rules for groups that are independent given the border, in standard normal units.

Each rule is random and unbiased, so its error is part of the importance weights and is measured
with theirs.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.latent.elimination import Layout

WIDEST_GROUP = 2


class Lattice(NamedTuple):
    """The trapezoidal rule, whose weights stay bounded where a group's tail is far from normal.

    Its nodes are a ``step`` apart in the middle, and spread out as ``sinh(stretch * x)`` does, to
    ``reach`` steps on each side.
    """

    step: float
    stretch: float
    reach: int

    def cells(self, width: int) -> Array:
        return _cells(width, self.reach)

    @property
    def rim(self) -> float:
        """Where its last step starts."""
        return float(np.sinh(self.step * self.stretch * (self.reach - 1)) / self.stretch)

    def nodes(self, drawn: Array) -> tuple[Array, Array]:
        """For ``(..., width)`` groups: ``(..., width, node)`` values and ``(..., node)`` log weights.

        Each lattice passes through a normal ``drawn``. A shift is then as likely as the rule's sum for a
        normal, so its weights can be scaled to sum to 1, which makes it exact for a normal.
        """
        step = self.step * self.stretch
        shifts = np.arcsinh(self.stretch * drawn[..., None]) / step % 1
        grid = step * (self.cells(drawn.shape[-1]) + shifts)
        values = np.sinh(grid) / self.stretch
        logs = np.sum(np.log(np.cosh(grid)) - values**2 / 2, axis=-2)
        return values, logs - np.log(np.exp(logs).sum(axis=-1, keepdims=True))


# It ends where a tail twice as wide as the normal's has. Of the lattices of six nodes that do,
# this one gave the steadiest weights for 300 binary groups.
_BESIDE_SITES = Lattice(1.5, 0.31, 3)


@dataclass(frozen=True)
class Nodes:
    """``(local, node)`` values, and the ``(group, node)`` logs of their weights."""

    values: Array
    log_weights: Array


def mirrored_pairs(layout: Layout, normal: Array) -> Nodes:
    """A pair cancels its group's skew, which is nearly all the error of a group with many rows."""
    count = normal.shape[1]
    return Nodes(
        np.hstack([normal, -normal]), np.full((layout.group_count, 2 * count), -np.log(2 * count))
    )


@cache
def _cells(width: int, reach: int) -> Array:
    """The corners of a lattice's cells, without those that lie beyond its reach altogether."""
    corners = np.indices([2 * reach] * width).reshape(width, -1) - reach
    return corners[:, np.linalg.norm(corners + 0.5, axis=0) < reach]


def lattice_size(layout: Layout) -> int:
    return _BESIDE_SITES.cells(int(layout.places_in_group.max()) + 1).shape[1]


def shifted_lattice(layout: Layout, normal: Array) -> Nodes:
    values, logs = _BESIDE_SITES.nodes(normal.reshape(layout.group_count, -1))
    return Nodes(values.reshape(layout.local, -1), logs)
