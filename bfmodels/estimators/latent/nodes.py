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

    def nodes(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        """For ``(..., width)`` groups: ``(..., width, node)`` values and ``(..., node)`` log weights.

        Each lattice passes through a normal draw. A shift is then as likely as the rule's sum for a
        normal, so its weights can be scaled to sum to 1, which makes it exact for a normal.
        """
        drawn, step = rng.standard_normal((*shape, 1)), self.step * self.stretch
        grid = step * (self.cells(shape[-1]) + np.arcsinh(self.stretch * drawn) / step % 1)
        values = np.sinh(grid) / self.stretch
        logs = np.sum(np.log(np.cosh(grid)) - values**2 / 2, axis=-2)
        return values, logs - np.log(np.exp(logs).sum(axis=-1, keepdims=True))


# It ends where a tail twice as wide as the normal's has. With steps of 2.6 the weights of 300 binary
# groups varied 20 times as much, and with 1.05 a third as much.
_BESIDE_SITES = Lattice(1.75, 0.17, 3)


@dataclass(frozen=True)
class Nodes:
    """``(local, node)`` values, and the ``(group, node)`` logs of their weights."""

    values: Array
    log_weights: Array


def mirrored_pairs(layout: Layout, rng: np.random.Generator, count: int = 1) -> Nodes:
    """A pair cancels its group's skew, which is nearly all the error of a group with many rows."""
    normal = rng.standard_normal((layout.local, count))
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


def shifted_lattice(layout: Layout, rng: np.random.Generator) -> Nodes:
    places = layout.places_in_group
    values, logs = _BESIDE_SITES.nodes((layout.group_count, int(places.max()) + 1), rng)
    return Nodes(values[layout.groups, places], logs)
