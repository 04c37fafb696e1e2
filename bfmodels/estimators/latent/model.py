"""A density in which many coordinates are Gaussian given a few outer ones, but for some rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bfmodels.core.arrays import Array
from bfmodels.estimators.target import Target


@dataclass(frozen=True, eq=False)
class Rows:
    """Observations that are not normal. Each has one predictor, ``design`` times the features.

    ``log_densities`` takes ``(n, row)`` predictors and ``(n, outer)`` points, or one for all. It
    uses those only if it ``reads_outer``.
    """

    design: sparse.csr_array
    log_densities: Callable[[Array, Array], Array]
    reads_outer: bool


@dataclass(frozen=True, eq=False)
class LatentModel:
    """The log density, ``target``, is ``rest`` plus that of the ``rows``.

    Attributes
    ----------
    blocks, dim
        The columns of each latent variable, among so many coordinates.
    atoms, products
        Some functions of the outer coordinates, and for each scale those that multiply to it.
    features
        Each is a scale times a latent coordinate, or times 1 as the coordinate after the last.
    curvature
        Apart from what is free of the latent coordinates, ``rest`` is half of this quadratic form
        in the features.
    has_plain_scales
        Whether the outer variables are only scales, shapes, shares, correlations and thresholds, under
        priors of one peak.
    margins
        If there are any, the density is zero unless these combinations of the features are positive.
    """

    blocks: list[Array]
    dim: int
    atoms: Callable[[Array], Array]
    products: Array
    features: Array
    curvature: sparse.csr_array
    target: Target
    rest: Target
    rows: Rows | None
    has_plain_scales: bool
    margins: sparse.csr_array | None = None

    @cached_property
    def latent(self) -> Array:
        return np.concatenate(self.blocks)

    @cached_property
    def outer(self) -> Array:
        return np.setdiff1d(np.arange(self.dim), self.latent)

    def scales(self, points: Array) -> Array:
        return self.atoms(points)[:, self.products].prod(axis=2)

    def whole(self, outer: Array, latent: Array) -> Array:
        points = np.empty((*latent.shape[:-1], self.dim))
        points[..., self.outer], points[..., self.latent] = outer, latent
        return points

    def feature_values(self, scales: Array, latent: Array) -> Array:
        """For one column of scales or many, and the columns of ``(latent, n)`` values."""
        padded = np.vstack([latent, np.ones(latent.shape[1])])
        return scales.reshape(len(scales), -1)[self.features[:, 0]] * padded[self.features[:, 1]]

    def predictors(self, scales: Array, latent: Array) -> Array:
        assert self.rows is not None
        return self.rows.design @ self.feature_values(scales, latent)
