"""Quadrature rules for groups that are independent given the border, in standard normal units.

Each rule is random and unbiased, so its error is part of the importance weights and is measured
with theirs.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.latent.elimination import Layout

WIDEST_GROUP = 2
# At 2.6 the weights of 300 binary groups varied 20 times as much, and at 1.05 a third as much.
_STEP = 1.75
# The nodes spread out as sinh does. The last ones then lie where a tail twice as wide has ended.
_STRETCH = 0.17
_REACH = 3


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
def _cells(width: int) -> Array:
    """The corners of the lattice's cells, without those that lie beyond its reach altogether."""
    corners = np.indices([2 * _REACH] * width).reshape(width, -1) - _REACH
    return corners[:, np.linalg.norm(corners + 0.5, axis=0) < _REACH]


def lattice_size(layout: Layout) -> int:
    return _cells(int(layout.places_in_group.max()) + 1).shape[1]


def shifted_lattice(layout: Layout, rng: np.random.Generator) -> Nodes:
    """The trapezoidal rule, whose weights stay bounded where a group's tail is far from normal.

    The lattice passes through a normal draw. Each shift is then as likely as the rule's sum for a
    normal, so its weights can be scaled to sum to 1, which makes it exact for a normal.
    """
    places = layout.places_in_group
    width = int(places.max()) + 1
    drawn = np.arcsinh(_STRETCH * rng.standard_normal((layout.group_count, width, 1)))
    grid = _STEP * _STRETCH * (_cells(width) + drawn / (_STEP * _STRETCH) % 1)
    values = np.sinh(grid) / _STRETCH
    logs = np.sum(np.log(np.cosh(grid)) - values**2 / 2, axis=1)
    return Nodes(
        values[layout.groups, places], logs - np.log(np.exp(logs).sum(axis=1, keepdims=True))
    )
