"""The normal distribution of the latent coordinates given the outer ones.

Each row that is not normal takes part through a *site*: a parabola in its predictor. With no such
rows the distribution is exact, and so is the marginal density of the outer coordinates.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from bfmodels.core.arrays import Array
from bfmodels.estimators.latent.elimination import Eliminator, Factor, Layout
from bfmodels.estimators.latent.model import LatentModel
from bfmodels.estimators.target import Target

_BATCH_VALUES = 2**21
_MOST_STEPS = 2
_WORK_OF_A_POINT, _PRODUCTS_AN_ELEMENT = 30_000, 30


@dataclass(frozen=True)
class Sites:
    """Parabolas about each ``centre``. They were fitted over this ``spread``, at the ``outer`` point.

    Their slopes change by a row of ``tilts`` for each step from there along one of the ``steps``.
    """

    centre: Array
    spread: Array
    slope: Array
    precision: Array
    outer: Array
    steps: Array | None = None
    tilts: Array | None = None


@dataclass(frozen=True)
class Normal:
    """At one outer point. ``slope`` and ``precision`` are those of the sites there."""

    scales: Array
    factor: Factor
    mean: Array
    slope: Array
    precision: Array


def layout_of(model: LatentModel) -> Layout:
    size = len(model.latent)
    features = np.arange(len(model.features))
    owners = sparse.csr_array((np.ones(len(features)), (features, model.features[:, 1])))[:, :size]
    links = abs(model.curvature)
    if model.rows is not None:
        links += abs(model.rows.design).T @ abs(model.rows.design)
    pattern = (owners.T @ links @ owners + sparse.eye_array(size)).tocsr()
    ends = np.cumsum([len(each) for each in model.blocks])
    return Layout.of(pattern, np.split(np.arange(size), ends[:-1]))


def in_order(model: LatentModel, layout: Layout) -> LatentModel:
    """With the latent coordinates numbered as the layout has them."""
    places = np.append(np.argsort(layout.order), len(layout.order))
    features = np.column_stack([model.features[:, 0], places[model.features[:, 1]]])
    return replace(model, blocks=[model.latent[layout.order]], features=features)


def _pairs_by_row(design: sparse.csr_array) -> tuple[Array, Array, Array, Array]:
    """For each pair of features within a row: the two, the product of their entries, and the row."""
    sizes = np.diff(design.indptr)
    rows = np.repeat(np.arange(len(sizes)), sizes**2)
    within = np.arange(len(rows)) - np.repeat(np.cumsum(sizes**2) - sizes**2, sizes**2)
    first, second = design.indptr[rows] + np.divmod(within, sizes[rows])
    return (
        design.indices[first],
        design.indices[second],
        design.data[first] * design.data[second],
        rows,
    )


class Conditional:
    """``model`` is `in_order`."""

    def __init__(self, model: LatentModel, layout: Layout, sites: Sites | None = None) -> None:
        self.model, self.layout, self.sites = model, layout, sites
        size, (scale, column) = len(model.latent), model.features.T
        precision, none = -model.curvature, np.empty(0, dtype=int)
        self.follows_outer = sites is not None and model.rows is not None and model.rows.reads_outer
        by_row: tuple[Array, ...] = (none,) * 4
        if sites is not None and model.rows is not None:
            design = model.rows.design
            if self.follows_outer:
                by_row = _pairs_by_row(design)
            else:
                precision = precision + design.T @ (sites.precision[:, None] * design)
        pairs = precision.tocoo()
        fixed = (pairs.row, pairs.col, pairs.data, np.full(pairs.nnz, -1))
        first, second, data, row = (np.concatenate(x) for x in zip(fixed, by_row, strict=True))
        # The row after the last coordinate holds the terms that are linear.
        kept = (column[first] >= column[second]) & (column[second] < size)
        first, second, data, row = first[kept], second[kept], data[kept], row[kept]
        keys, entry = np.unique(column[second] * (size + 1) + column[first], return_inverse=True)
        count = len(model.products)
        products, product = np.unique(scale[first] * count + scale[second], return_inverse=True)
        self._pairs = np.divmod(products, count)
        entries = sparse.csr_array(
            (data * (row < 0), (entry, product)), shape=(len(keys), len(products))
        )
        columns, rows = np.divmod(keys, size + 1)
        self._entries, self._is_linear = entries, rows == size
        if self.follows_outer:
            terms, term = np.unique(
                (entry * len(products) + product)[row >= 0], return_inverse=True
            )
            of_terms, self._term_products = np.divmod(terms, len(products))
            self._terms = sparse.csr_array(
                (data[row >= 0], (term, row[row >= 0])), shape=(len(terms), design.shape[0])
            )
            self._adding = sparse.csr_array(
                (np.ones(len(terms)), (of_terms, range(len(terms)))), shape=(len(keys), len(terms))
            )
        self._linear_places = columns[rows == size]
        self._eliminator = Eliminator(layout, rows[rows < size], columns[rows < size])
        self._owners = sparse.csr_array((np.ones(len(column)), (column, np.arange(len(column)))))[
            :size
        ]
        rows_work = (
            0 if model.rows is None else model.rows.design.nnz * (1 + 8 * model.rows.reads_outer)
        )
        self.work = (
            _WORK_OF_A_POINT
            + layout.work / _PRODUCTS_AN_ELEMENT
            + model.rest.work
            + 4 * entries.nnz
            + rows_work
        )
        self.batch = max(
            1, int(_BATCH_VALUES / (len(keys) + rows_work + layout.work / (layout.border + 1)))
        )

    def _beside(self, centres: Array, points: Array, sides: tuple[int, ...] = (1, -1)) -> Array:
        """The rows' log densities, so many spreads from these predictors."""
        sites, rows = self.sites, self.model.rows
        assert sites is not None and rows is not None
        centres = np.broadcast_to(centres, (len(points), len(sites.spread)))
        return np.array(
            [rows.log_densities(centres + side * sites.spread, points) for side in sides]
        )

    def parabolas(self, points: Array) -> tuple[Array, Array]:
        """The sites' slopes and precisions, which follow any outer coordinates that the rows read."""
        sites = self.sites
        assert sites is not None
        slopes, precisions = sites.slope[None], sites.precision[None]
        if sites.steps is not None:
            along = np.linalg.solve(sites.steps.T, (points - sites.outer).T).T
            slopes = slopes + np.clip(np.hstack([along, -along]), 0, _MOST_STEPS) @ sites.tilts
        if self.follows_outer:
            logs = self._beside(sites.centre, np.vstack([sites.outer, points]), (1, 0, -1))
            up, middle, down = logs[:, 1:] - logs[:, :1]
            slopes = slopes + (up - down) / (2 * sites.spread)
            precisions = np.maximum(precisions + (2 * middle - up - down) / sites.spread**2, 0)
        shape = (len(points), len(sites.slope))
        return np.broadcast_to(slopes, shape), np.broadcast_to(precisions, shape)

    def normals(self, points: Array) -> list[Normal | None]:
        """For at most `batch` outer points; None where there is no such distribution."""
        model, scales = self.model, self.model.scales(points)
        products = (scales[:, self._pairs[0]] * scales[:, self._pairs[1]]).T
        entries, pulls = self._entries @ products, np.zeros((len(points), len(model.latent)))
        slopes = precisions = np.zeros((len(points), 0))
        if self.sites is not None and model.rows is not None:
            slopes, precisions = self.parabolas(points)
            by_feature = model.rows.design.T @ (slopes + precisions * self.sites.centre).T
            pulls += (self._owners @ (by_feature * scales.T[model.features[:, 0]])).T
        if self.follows_outer:
            entries += self._adding @ (self._terms @ precisions.T * products[self._term_products])
        pulls[:, self._linear_places] -= entries[self._is_linear].T
        found: list[Normal | None] = []
        for n, own in enumerate(np.ascontiguousarray(entries[~self._is_linear].T)):
            factor = (
                self._eliminator.factor(own) if np.isfinite(own.sum() + pulls[n].sum()) else None
            )
            if factor is None:
                found.append(None)
                continue
            mean = factor.colour(factor.whiten(pulls[n, :, None]))[:, 0]
            found.append(Normal(scales[n], factor, mean, slopes[n], precisions[n]))
        return found

    def batches(self, points: Array) -> Iterator[tuple[Array, Array, list[Normal], Array]]:
        """The numbers of the points that have a distribution, those points, their distributions,
        and the log integrals of the rest alone: its value at the mean, times the normal's volume.

        The density itself is read at the mean, where an error in that mean matters least.
        """
        for start in range(0, len(points), self.batch):
            found = dict(enumerate(self.normals(points[start : start + self.batch]), start))
            known = {number: each for number, each in found.items() if each is not None}
            if known:
                numbers, normals = np.array(list(known)), list(known.values())
                means = np.array([each.mean for each in normals])
                log_dets = np.array([each.factor.log_det for each in normals])
                logs = self.model.rest(self.model.whole(points[numbers], means))
                logs += (means.shape[1] * np.log(2 * np.pi) - log_dets) / 2
                yield numbers, points[numbers], normals, logs

    @property
    def marginal(self) -> Target:
        """Of the outer coordinates. With sites it is an approximation, up to a constant."""

        def log_density(points: Array) -> Array:
            values = np.full(len(points), -np.inf)
            for numbers, some, normals, logs in self.batches(points):
                if self.sites is not None:  # the rows' own densities stay sound far from the sites
                    scales, means = (
                        np.array([x.scales for x in normals]),
                        np.array([x.mean for x in normals]),
                    )
                    centres = self.model.predictors(scales.T, means.T).T
                    logs += self._beside(centres, some).sum(axis=(0, 2)) / 2
                values[numbers] = logs
            return values

        return Target(len(self.model.outer), log_density, work=self.work)
