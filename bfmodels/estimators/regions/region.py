"""The integral of a density over a region, however rare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.estimate import Estimate, add_estimates, in_other_coordinates
from bfmodels.estimators.mcmc.hmc import BATCH_SIZE, BatchedHMC
from bfmodels.estimators.regions.polytopes import HalfSpaces, PolytopeCoordinates, find_half_spaces
from bfmodels.estimators.routes.integrate import from_rough_points
from bfmodels.estimators.target import Budget, Target

_MOST_LEVELS = 300
_KEPT_AT_EACH_LEVEL = 0.25


@dataclass(frozen=True)
class Piece:
    """The points at which all margins are positive."""

    margins: Callable[[Array], Array]
    faces: HalfSpaces

    def depth(self, points: Array) -> Array:
        return np.nan_to_num(self.margins(points).min(axis=1), nan=-np.inf, neginf=-np.inf)


@dataclass(frozen=True)
class Region:
    """A union of pieces. Those known to be empty are left out."""

    pieces: Sequence[Piece]

    @classmethod
    def of(cls, margins: Sequence[Callable[[Array], Array]], scattered: Array) -> "Region":
        """``scattered`` points must reach far beyond any region of interest."""
        pieces = [
            Piece(each, find_half_spaces(each, scattered))
            for each in margins
            if (each(scattered) > 0).any(axis=0).all()
        ]
        return cls(
            [
                piece
                for piece in pieces
                if not len(piece.faces.levels) or piece.faces.chebyshev_centre()[1] > 1e-12
            ]
        )

    def contains(self, points: Array) -> Array:
        return np.any(
            [np.zeros(len(points), dtype=bool)]
            + [piece.depth(points) > 0 for piece in self.pieces],
            axis=0,
        )

    def log_indicator(self, points: Array) -> Array:
        return np.where(self.contains(points), 0.0, -np.inf)

    @property
    def columns(self) -> Array:
        return np.unique(np.concatenate([piece.faces.columns for piece in self.pieces]))


def integrate_region(
    target: Target,
    region: Region,
    points: Array,
    *,
    budget: Budget,
    rng: np.random.Generator,
    sheared: bool = True,
) -> Estimate:
    """``points`` are rough draws of the whole target; none need lie in the region."""
    parts = []
    for number, piece in enumerate(region.pieces):
        earlier = Region(region.pieces[:number])
        polytope = PolytopeCoordinates.of(piece.faces, target.dim, points if sheared else None)

        def depth(
            u: Array,
            piece: Piece = piece,
            earlier: Region = earlier,
            polytope: PolytopeCoordinates = polytope,
        ) -> Array:
            """Positive in the piece, less what earlier pieces have counted."""
            x = polytope.place(u)
            own = piece.depth(x)
            if (
                piece.faces.complete
                and len(piece.faces.levels)
                <= np.isfinite([polytope.bounds.lower, polytope.bounds.upper]).sum()
            ):
                own = np.ones(len(x))  # rounding must not cut what the polytope already bounds
            return np.min([own, *(-each.depth(x) + 1e-300 for each in earlier.pieces)], axis=0)

        released = polytope.released(target)
        inside = _work_inside(released, depth, polytope.enter(points, rng), rng)
        if inside is not None:
            part = from_rough_points(_deeper(released, depth, 0.0), inside, budget=budget, rng=rng)
            parts.append(in_other_coordinates(part, polytope.place))
    if not parts:
        raise EmptyRegionError("No point with any density was found in the region.")
    return add_estimates(parts)


class EmptyRegionError(EstimationError):
    pass


def _deeper(target: Target, depth: Callable[[Array], Array], level: float) -> Target:
    return target.restricted(lambda points: depth(points) > level)


def _work_inside(
    target: Target, depth: Callable[[Array], Array], points: Array, rng: np.random.Generator
) -> Array | None:
    """Multilevel splitting: keep the deepest points, let them spread, and repeat."""
    reached = -np.inf
    for _ in range(_MOST_LEVELS):
        depths = np.where(
            np.isfinite(target(points[: 4 * BATCH_SIZE])), depth(points[: 4 * BATCH_SIZE]), -np.inf
        )
        points = points[: len(depths)]
        if np.mean(depths > 0) >= _KEPT_AT_EACH_LEVEL:
            return points[depths > 0]
        level = min(float(np.quantile(depths, 1 - _KEPT_AT_EACH_LEVEL, method="lower")), 0.0)
        if not np.any(depths > level) or (
            level <= reached + 1e-9 * abs(level) and np.isfinite(level)
        ):
            return None
        above = _deeper(target, depth, level)
        points, reached = BatchedHMC(above, points[depths > level], rng).spread(), level
    raise EstimationError(
        "The region is too far out to be reached. State it in linear inequalities of free "
        "parameters."
    )
