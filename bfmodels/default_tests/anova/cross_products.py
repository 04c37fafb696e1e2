"""The marginal likelihood given each ``g``, from cross-products.

That is fast, but the residual sum of squares is a difference, good to eps of the outcome's. In a
complete design the columns fall into orthogonal strata, most of them copies of one another, and
each kind is factored once.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csgraph

from bfmodels.core.arrays import Array, nan_where_singular
from bfmodels.default_tests.anova.anova_columns import ModelColumns, UnitTerms
from bfmodels.default_tests.anova.variance_components import (
    BATCH_VALUES,
    Factored,
    Marginal,
    Patterns,
    Stratum,
    products_by_unit,
)

# Cross-products that agree to so many digits of their columns' lengths differ by rounding alone.
_DIGITS = 13
# Up to so many columns, a loop over them with all points at once beats a LAPACK call for each point.
_MOST_LOOPED = 32


class CrossProducts:
    def __init__(self, dense: Array, unit_terms: UnitTerms | None) -> None:
        self._rows = len(dense)
        self._gram = dense.T @ dense
        self._patterns: Patterns | None = None
        if unit_terms is not None:
            products = products_by_unit(dense, unit_terms)
            self._patterns = Patterns.of(*products, unit_terms.owners, _triangular_if_tall)

    def of_model(self, columns: ModelColumns) -> "GramMarginal":
        gram = columns.basis.T @ self._gram @ columns.basis
        units = _Units(self._patterns.in_basis(columns.basis)) if self._patterns else None
        owners = np.append(-1, columns.owners)
        strata = _strata(gram, owners, units.layers if units else np.empty((0, *gram.shape)))
        # Below each stratum's own matrix lies a row for each copy, of its products with the outcome.
        wanted = [
            np.vstack(
                [
                    np.maximum.outer(x[:, 0], x[:, 0]) * len(gram)
                    + np.minimum.outer(x[:, 0], x[:, 0]),
                    (len(gram) - 1) * len(gram) + x.T,
                ]
            )
            for x in strata
        ]
        read = np.unique(np.concatenate([[gram.size - 1], *(x.ravel() for x in wanted)]))
        if units is not None:
            units.keep(read)
        blocks = [(x, np.searchsorted(read, own)) for x, own in zip(strata, wanted, strict=True)]
        return GramMarginal(self._rows, columns.owners, gram.ravel()[read], blocks, units)


def _triangular_if_tall(rows: Array) -> Array:
    return np.linalg.qr(rows, mode="r") if len(rows) > rows.shape[1] else rows


def _strata(gram: Array, owners: Array, layers: Array | None) -> list[Array]:
    """The columns but the outcome, as ``(column, copy)`` arrays. The units add some of the ``layers``."""
    if layers is None:
        return [np.arange(len(owners))[:, None]]
    lengths = np.sqrt(gram.diagonal()[:-1]) + np.finfo(float).tiny ** 0.25
    layers = np.concatenate([gram[None], layers])[:, :-1, :-1] / np.outer(lengths, lengths)
    links = np.abs(layers).max(axis=0) > 10.0**-_DIGITS
    count, labels = csgraph.connected_components(links, directed=False)
    alike = defaultdict(list)
    for own in (np.flatnonzero(labels == each) for each in range(count)):
        numbers = np.append(layers[:, own[:, None], own], np.log(lengths[own]))
        alike[owners[own].tobytes(), (np.round(numbers, _DIGITS - 1) + 0.0).tobytes()].append(own)
    return [np.column_stack(each) for each in alike.values()]


class _Units:
    """What they explain is linear in the entries of each pattern's inverse."""

    def __init__(self, patterns: Patterns) -> None:
        self._patterns, self._count = patterns, len(patterns.own)
        width, self._columns = patterns.mixed.shape[1:]
        lengths = np.sqrt(np.diagonal(patterns.own, axis1=1, axis2=2))
        beside = np.abs(np.triu(patterns.own, 1)) / 10.0**-_DIGITS
        self._is_diagonal = bool(np.all(beside <= lengths[:, None] * lengths[..., None]))
        self._pairs = np.diag_indices(width) if self._is_diagonal else np.triu_indices(width)
        self._step = max(1, 4 * BATCH_VALUES // (width * self._columns) ** 2)
        self._read: Array | slice = slice(None)
        self._kept = self._outer_sums(0) if self._count <= self._step else None
        self.values_a_point = min(self._count, self._step) * width ** (2 - self._is_diagonal)

    @property
    def layers(self) -> Array | None:
        """Those matrices, with each ``g`` at one; None if there are too many to be kept."""
        if self._kept is None or not self._is_diagonal:
            return None
        own = np.diagonal(self._patterns.own, axis1=1, axis2=2).T.ravel()
        keys = np.column_stack([np.repeat(self._patterns.owners, self._count), np.round(own, 11)])
        _, first, alike = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        pooled = (alike == np.arange(len(first))[:, None]) @ self._kept / (1 + own[first, None])
        return pooled.reshape(-1, self._columns, self._columns)

    def keep(self, entries: Array) -> None:
        """Only these of the flat cross-products are wanted."""
        self._read = entries
        self._kept = None if self._kept is None else self._kept[:, entries]

    def work(self, entries: int) -> float:
        width = self._patterns.own.shape[1]
        inverting = 6 * width if self._is_diagonal else 2 * width**3 + 10 * width**2
        return self._count * (inverting + len(self._pairs[0]) * entries / 12)

    def _outer_sums(self, start: int) -> Array:
        """Shape ``(pair * pattern, entry)``."""
        width, (first, second) = self._patterns.mixed.shape[1], self._pairs
        ends = np.searchsorted(
            self._patterns.pattern, np.arange(start, min(start + self._step, self._count) + 1)
        )
        parts = (
            self._patterns.mixed[low:high].reshape(high - low, -1) for low, high in pairwise(ends)
        )
        sums = np.array([part.T @ part for part in parts])
        sums = sums.reshape(-1, width, self._columns, width, self._columns)[:, first, :, second]
        sums = sums + (first != second)[:, None, None, None] * sums.mT
        return sums.reshape(-1, self._columns**2)[:, self._read]

    def eliminate(self, log_g: Array) -> tuple[Array, Array]:
        """What the units explain of the cross-products, and their log determinant."""
        logs = log_g[:, self._patterns.owners].T
        explained, precisions = np.zeros((1, 1)), np.exp(-logs)[:, None]
        log_det = self._patterns.counts.sum() * logs.sum(axis=0)
        diagonal = np.diag_indices(len(logs))
        for start in range(0, self._count, self._step):
            own = self._patterns.own[start : start + self._step].transpose(1, 2, 0)[..., None]
            pivots = own[diagonal] + precisions
            if self._is_diagonal:
                inverse = 1 / pivots
            else:
                matrix = np.repeat(own, len(log_g), axis=3)
                matrix[diagonal] = pivots
                pivots, inverse = _invert(matrix), matrix[self._pairs]
            counts = self._patterns.counts[start : start + self._step]
            log_det = log_det + counts @ np.log(pivots).sum(axis=0)
            sums = self._outer_sums(start) if self._kept is None else self._kept
            part = sums.T @ inverse.reshape(-1, len(log_g))
            explained = explained + part if start else part
        return explained, log_det


def _invert(matrices: Array) -> Array:
    """Gauss-Jordan in place on the first two axes, which for small matrices beats a LAPACK call each.

    Returns the pivots.
    """
    pivots = np.empty(matrices.shape[1:])
    for k in range(len(matrices)):
        pivots[k] = matrices[k, k]
        column = matrices[:, k].copy()
        matrices[:, k] = 0
        matrices[k, k] = 1
        matrices[k] /= pivots[k]
        for row in (*range(k), *range(k + 1, len(matrices))):
            matrices[row] -= column[row] * matrices[k]
    return pivots


@dataclass(frozen=True)
class GramMarginal(Marginal):
    """``blocks`` has each stratum's columns, and the places of its matrix among the ``entries``.

    The last of those is the outcome's sum of squares.
    """

    entries: Array
    blocks: list[tuple[Array, Array]]
    units: _Units | None

    @property
    def values_a_point(self) -> int:
        return max(len(self.entries) // 4, self.units.values_a_point if self.units else 1)

    @property
    def work(self) -> float:
        factoring = sum(x.size * (8 + min(x.shape[1], _MOST_LOOPED) / 3) for _, x in self.blocks)
        return factoring + (self.units.work(len(self.entries)) if self.units else 0)

    def factorise(self, log_g: Array) -> Factored:
        explained, log_det = (
            self.units.eliminate(log_g) if self.units else (np.zeros((1, len(log_g))), 0.0)
        )
        entries, strata = self.entries[:, None] - explained, []
        residual, owners = entries[-1].copy(), np.append(-1, self.owners)
        precisions = np.vstack([np.exp(-log_g.T), np.zeros(len(log_g))])
        for columns, places in self.blocks:
            matrices, own = entries[places], len(columns)
            matrices[np.diag_indices(own)] += precisions[owners[columns[:, 0]]]
            lower = _cholesky(matrices)
            strata.append(Stratum(columns, lower[:own].T, lower[own:].T))
            residual -= np.einsum("ijn,ijn->n", lower[own:], lower[own:])
        return Factored(log_det, residual, strata)


def _cholesky(matrices: Array) -> Array:
    """The first columns of lower factors, from those of ``(row, column, point)`` matrices."""
    rows, columns, count = matrices.shape
    if columns > _MOST_LOOPED:
        square = np.zeros((count, rows, rows))
        square[..., :columns] = np.moveaxis(matrices, 2, 0)
        square[:, range(columns, rows), range(columns, rows)] = 1e30  # not read, but must not fail
        return np.moveaxis(nan_where_singular(np.linalg.cholesky, square), 0, 2)[:, :columns]
    for k in range(columns):
        column = matrices[k:, k]
        column -= np.einsum("ijn,jn->in", matrices[k:, :k], matrices[k, :k])
        column /= np.sqrt(column[0])
        matrices[:k, k] = 0
    return matrices
