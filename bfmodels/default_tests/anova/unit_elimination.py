"""What the terms within each unit explain of the cross-products, for many ``g`` at once."""

from itertools import pairwise

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.default_tests.anova.variance_components import BATCH_VALUES, Patterns

# Cross-products that agree to so many digits of their columns' lengths differ by rounding alone.
DIGITS = 13


class Units:
    """What they explain is linear in the entries of each pattern's inverse."""

    def __init__(self, patterns: Patterns) -> None:
        self._patterns, self._count = patterns, len(patterns.own)
        width, self._columns = patterns.mixed.shape[1:]
        lengths = np.sqrt(np.diagonal(patterns.own, axis1=1, axis2=2))
        beside = np.abs(np.triu(patterns.own, 1)) / 10.0**-DIGITS
        self._is_diagonal = bool(np.all(beside <= lengths[:, None] * lengths[..., None]))
        self._pairs = np.diag_indices(width) if self._is_diagonal else np.triu_indices(width)
        self._whole = np.square(lengths).max(axis=0)
        self._roots = None if self._is_diagonal else _shortfalls(patterns.own, self._whole)
        self._step = max(1, 4 * BATCH_VALUES // (width * self._columns) ** 2)
        self._read: Array | slice = slice(None)
        self._kept = self._outer_sums(0) if self._count <= self._step else None
        self.values_a_point = min(self._count, self._step) * len(self._pairs[0])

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
        inverted = width if self._roots is None else self._roots.shape[2]
        inverting = 6 * width if self._is_diagonal else 2 * inverted**3 + 10 * width * inverted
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
        explained, precisions = np.zeros((1, 1)), np.exp(-logs)
        log_det = self._patterns.counts.sum() * logs.sum(axis=0)
        for start in range(0, self._count, self._step):
            some = slice(start, start + self._step)
            log_dets, inverse = self._inverted(some, precisions)
            log_det = log_det + self._patterns.counts[some] @ log_dets
            sums = self._outer_sums(start) if self._kept is None else self._kept
            part = sums.T @ inverse.reshape(-1, len(log_g))
            explained = explained + part if start else part
        return explained, log_det

    def _inverted(self, some: slice, precisions: Array) -> tuple[Array, Array]:
        """``(pattern, point)`` log determinants and ``(pair, pattern, point)`` inverses."""
        if self._roots is not None:
            return self._by_woodbury(self._roots[some], 1 / (self._whole[:, None] + precisions))
        own = self._patterns.own[some].transpose(1, 2, 0)[..., None]
        diagonal = np.diag_indices(len(own))
        pivots = own[diagonal] + precisions[:, None]
        if self._is_diagonal:
            return np.log(pivots).sum(axis=0), 1 / pivots
        matrix = np.repeat(own, precisions.shape[1], axis=3)
        matrix[diagonal] = pivots
        return np.log(_invert(matrix)).sum(axis=0), matrix[self._pairs]

    def _by_woodbury(self, roots: Array, variances: Array) -> tuple[Array, Array]:
        """Of a diagonal with these inverses, less the outer product of each pattern's roots."""
        (first, second), rank = self._pairs, roots.shape[2]
        cores = np.eye(rank)[..., None, None] - np.einsum("pia,pib->abpi", roots, roots) @ variances
        log_dets = np.log(_invert(cores)).sum(axis=0) - np.log(variances).sum(axis=0)
        weights = roots[:, first, :, None] * roots[:, second, None]
        flat = cores.reshape(rank**2, len(roots), -1).swapaxes(0, 1)
        inverse = np.empty((len(first), *log_dets.shape))
        np.matmul(weights.reshape(len(roots), len(first), -1), flat, out=inverse.swapaxes(0, 1))
        inverse *= (variances[first] * variances[second])[:, None]
        inverse[first == second] += variances[:, None]
        return log_dets, inverse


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


def _shortfalls(own: Array, whole: Array) -> Array | None:
    """``(pattern, column, rank)`` roots of what each matrix lacks of this diagonal, if they are thin.

    Each row that a unit misses of a complete design takes away one outer product.
    """
    values, vectors = np.linalg.eigh(np.diag(whole) - own)
    rounding = 10.0 ** (1 - DIGITS) * whole.max()
    rank = int(np.sum(values > rounding, axis=1).max())
    if values.min() < -rounding or not 0 < 2 * rank <= len(whole):
        return None
    return (vectors * np.sqrt(values * (values > rounding))[:, None])[..., -rank:]
