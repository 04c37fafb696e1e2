"""Gauss-Legendre panels, on which a smooth function can be integrated up to any point."""

import numpy as np
from numpy.polynomial import legendre

from bfmodels.core.arrays import Array

NODES = legendre.leggauss(16)[0]
# From the values at the nodes to the coefficients of their Legendre series.
SERIES = np.linalg.inv(legendre.legvander(NODES, len(NODES) - 1))


def running_to(places: Array) -> Array:
    """From the values at the nodes to their integral from -1 to each of these places."""
    return np.ascontiguousarray(legendre.legval(places, legendre.legint(SERIES, lbnd=-1)))


RUNNING = running_to(np.append(NODES, 1))


def interpolating(places: Array) -> Array:
    """Weights on the values at the nodes, along a last axis."""
    return legendre.legvander(places, len(NODES) - 1) @ SERIES


def nodes_of(edges: Array) -> tuple[Array, Array]:
    """Of the panels between the edges on the last axis: their nodes, and their half-widths."""
    halves = np.diff(edges) / 2
    return edges[..., :-1, None] + halves[..., None] * (1 + NODES), halves
