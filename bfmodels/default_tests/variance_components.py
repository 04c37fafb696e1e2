"""A linear model's marginal likelihood given the prior variance ``g`` of each term.

The data are reduced to cross-products once. The terms of the largest grouping factor couple only
rows of one unit, so they are eliminated unit by unit, and units with the same design together.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from bfmodels.core.arrays import Array, nan_where_singular

_BATCH_VALUES = 2**21


@dataclass(frozen=True)
class UnitTerms:
    """Each row's unit, its columns within that unit, and the number of each column's ``g``."""

    units: Array
    design: Array
    owners: Array


class CrossProducts:
    """``dense`` holds an intercept, then the columns of all other terms, then the outcome."""

    def __init__(self, dense: Array, unit_terms: UnitTerms | None) -> None:
        self.rows, self.gram, self._unit_terms = len(dense), dense.T @ dense, unit_terms
        if unit_terms is None:
            return
        member = sparse.csr_array((np.ones(self.rows), (unit_terms.units, np.arange(self.rows))))
        own, mixed = (
            np.stack([member @ (column[:, None] * x) for column in unit_terms.design.T], axis=1)
            for x in (unit_terms.design, dense)
        )
        _, first, pattern, self._counts = np.unique(
            np.round(own, 9).reshape(len(own), -1) + 0.0,
            axis=0,
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        self._own = own[first]
        # Only the sum of each pattern's outer products matters, so a few rows can stand for all its units.
        members = np.split(
            mixed.reshape(len(mixed), -1)[np.argsort(pattern)], np.cumsum(self._counts)[:-1]
        )
        reduced = [
            np.linalg.qr(each, mode="r") if len(each) > each.shape[1] else each for each in members
        ]
        self._pattern = np.repeat(np.arange(len(first)), [len(each) for each in reduced])
        self._mixed = np.concatenate(reduced).reshape(-1, *mixed.shape[1:])

    def model(self, basis: Array, owners: Array) -> "Marginal":
        """For the columns ``dense @ basis``; ``owners`` numbers the ``g`` of all but the first and last."""
        if self._unit_terms is None:
            return Marginal(self.rows, basis.T @ self.gram @ basis, owners, None)
        units = _Units(
            self._own, self._counts, self._mixed @ basis, self._pattern, self._unit_terms.owners
        )
        return Marginal(self.rows, basis.T @ self.gram @ basis, owners, units)


class _Units:
    def __init__(
        self, own: Array, counts: Array, mixed: Array, pattern: Array, owners: Array
    ) -> None:
        self._own, self._counts, self._mixed, self._pattern, self._owners = (
            own,
            counts,
            mixed,
            pattern,
            owners,
        )
        width, columns = mixed.shape[1:]
        self._step = max(1, 4 * _BATCH_VALUES // (width * columns) ** 2)
        self.values_a_point = min(len(own), self._step) * width**2
        self._kept = self._outer_sums(0) if len(own) <= self._step else None

    def _outer_sums(self, start: int) -> Array:
        """Shape ``(width * width * pattern, column * column)``."""
        width, columns = self._mixed.shape[1:]
        ends = np.searchsorted(
            self._pattern, np.arange(start, min(start + self._step, len(self._own)) + 1)
        )
        parts = (self._mixed[low:high].reshape(high - low, -1) for low, high in pairwise(ends))
        sums = np.array([part.T @ part for part in parts]).reshape(
            -1, width, columns, width, columns
        )
        return sums.transpose(1, 3, 0, 2, 4).reshape(-1, columns**2)

    def eliminate(self, log_g: Array) -> tuple[Array, Array]:
        """What the units explain of the cross-products, and their log determinant."""
        logs, width = log_g[:, self._owners].T, len(self._owners)
        explained, log_det = np.zeros((1, 1)), self._counts.sum() * logs.sum(axis=0)
        for start in range(0, len(self._own), self._step):
            own = self._own[start : start + self._step].transpose(1, 2, 0)
            matrix = own[..., None] + (np.eye(width)[..., None] * np.exp(-logs))[:, :, None]
            log_det = log_det + self._counts[start : start + self._step] @ _invert(matrix)
            sums = self._outer_sums(start) if self._kept is None else self._kept
            explained = explained + matrix.reshape(-1, len(log_g)).T @ sums
        return explained, log_det


def _invert(matrices: Array) -> Array:
    """Gauss-Jordan in place on the first two axes, which for small matrices beats a LAPACK call each."""
    log_det = np.zeros(matrices.shape[2:])
    for k in range(len(matrices)):
        pivot, column = matrices[k, k].copy(), matrices[:, k].copy()
        log_det += np.log(pivot)
        column[k], matrices[:, k], matrices[k, k] = 0, 0, 1
        matrices[k] /= pivot
        matrices -= column[:, None] * matrices[k]
    return log_det


@dataclass(frozen=True)
class Marginal:
    rows: int
    gram: Array
    owners: Array
    units: _Units | None

    def __call__(self, log_g: Array) -> Array:
        """Up to a constant that all models of the data share. ``log_g`` has a column for every ``g``."""
        step = max(
            1,
            _BATCH_VALUES
            // 8
            // max(self.gram.size // 8, self.units.values_a_point if self.units else 1),
        )
        with np.errstate(all="ignore"):
            return np.concatenate(
                [self._batch(log_g[n : n + step]) for n in range(0, len(log_g), step)]
            )

    def _batch(self, log_g: Array) -> Array:
        size, logs = len(self.gram), log_g[:, self.owners]
        explained, log_det = (
            self.units.eliminate(log_g) if self.units else (np.zeros((len(log_g), size**2)), 0.0)
        )
        matrices = self.gram.ravel() - explained
        matrices[:, size + 1 : -1 : size + 1] += np.exp(-logs)
        pivots = 2 * np.log(
            np.diagonal(
                nan_where_singular(np.linalg.cholesky, matrices.reshape(-1, size, size)),
                axis1=1,
                axis2=2,
            )
        )
        values = (
            -(
                log_det
                + logs.sum(axis=1)
                + pivots[:, :-1].sum(axis=1)
                + (self.rows - 1) * pivots[:, -1]
            )
            / 2
        )
        return np.nan_to_num(
            values, nan=-np.inf, posinf=-np.inf, neginf=-np.inf
        )  # rounding, at absurd g
