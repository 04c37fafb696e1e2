"""A linear model's marginal likelihood given the prior variance ``g`` of each term.

The data are reduced to cross-products once. The terms of the largest grouping factor couple only
rows of one unit, so they are eliminated unit by unit, and units with the same design together.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from bfmodels.core.arrays import Array, nan_where_singular
from bfmodels.default_tests.anova.anova_columns import ModelColumns, UnitTerms

BATCH_VALUES = 2**21


@dataclass(frozen=True)
class Patterns:
    """Units grouped by design: each pattern's ``own`` matrix, and how many units have it.

    Only the sum of a pattern's outer products matters, so a few ``mixed`` matrices, which couple
    the unit's columns to the dense ones, stand for all its units. ``pattern`` says whose they are.
    """

    own: Array
    counts: Array
    mixed: Array
    pattern: Array
    owners: Array

    @classmethod
    def of(
        cls, own: Array, mixed: Array, owners: Array, shorten: Callable[[Array], Array]
    ) -> "Patterns":
        """From each unit's matrices. ``shorten`` gives fewer rows with the same cross-products."""
        keys = np.round(own, 11).reshape(len(own), -1) + 0.0  # adding 0 turns -0 into 0
        _, first, pattern, counts = np.unique(
            keys, axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        by_pattern = mixed.reshape(len(mixed), -1)[np.argsort(pattern)]
        reduced = [shorten(each) for each in np.split(by_pattern, np.cumsum(counts)[:-1])]
        stand_ins = np.concatenate(reduced).reshape(-1, *mixed.shape[1:])
        whose = np.repeat(np.arange(len(first)), [len(each) for each in reduced])
        return cls(own[first], counts, stand_ins, whose, owners)

    def in_basis(self, basis: Array) -> "Patterns":
        return replace(self, mixed=self.mixed @ basis)


def _triangular_if_tall(rows: Array) -> Array:
    return np.linalg.qr(rows, mode="r") if len(rows) > rows.shape[1] else rows


def products_by_unit(dense: Array, terms: UnitTerms) -> tuple[Array, Array]:
    """Each unit's products of its own columns with themselves, and with the dense ones."""
    member = sparse.csr_array((np.ones(len(dense)), (terms.units, np.arange(len(dense)))))
    own, mixed = (
        np.stack([member @ (column[:, None] * x) for column in terms.design.T], axis=1)
        for x in (terms.design, dense)
    )
    return own, mixed


class CrossProducts:
    def __init__(self, dense: Array, unit_terms: UnitTerms | None) -> None:
        self._rows = len(dense)
        self._gram = dense.T @ dense
        self._patterns = (
            None
            if unit_terms is None
            else Patterns.of(
                *products_by_unit(dense, unit_terms), unit_terms.owners, _triangular_if_tall
            )
        )

    def of_model(self, columns: ModelColumns) -> "GramMarginal":
        basis = columns.basis
        units = None if self._patterns is None else _Units(self._patterns.in_basis(basis))
        return GramMarginal(self._rows, columns.owners, basis.T @ self._gram @ basis, units)


class _Units:
    def __init__(self, patterns: Patterns) -> None:
        self._patterns = patterns
        self._count = len(patterns.own)
        width, columns = patterns.mixed.shape[1:]
        self._step = max(1, 4 * BATCH_VALUES // (width * columns) ** 2)
        self.values_a_point = min(self._count, self._step) * width**2
        self._kept = self._outer_sums(0) if self._count <= self._step else None

    def _outer_sums(self, start: int) -> Array:
        """Shape ``(width * width * pattern, column * column)``."""
        width, columns = self._patterns.mixed.shape[1:]
        ends = np.searchsorted(
            self._patterns.pattern, np.arange(start, min(start + self._step, self._count) + 1)
        )
        parts = (
            self._patterns.mixed[low:high].reshape(high - low, -1) for low, high in pairwise(ends)
        )
        sums = np.array([part.T @ part for part in parts]).reshape(
            -1, width, columns, width, columns
        )
        return sums.transpose(1, 3, 0, 2, 4).reshape(-1, columns**2)

    def eliminate(self, log_g: Array) -> tuple[Array, Array]:
        """What the units explain of the cross-products, and their log determinant."""
        logs = log_g[:, self._patterns.owners].T
        width = len(logs)
        explained = np.zeros((1, 1))
        log_det = self._patterns.counts.sum() * logs.sum(axis=0)
        for start in range(0, self._count, self._step):
            own = self._patterns.own[start : start + self._step].transpose(1, 2, 0)
            matrix = own[..., None] + (np.eye(width)[..., None] * np.exp(-logs))[:, :, None]
            log_det = log_det + self._patterns.counts[start : start + self._step] @ _invert(matrix)
            sums = self._outer_sums(start) if self._kept is None else self._kept
            explained = explained + matrix.reshape(-1, len(log_g)).T @ sums
        return explained, log_det


def _invert(matrices: Array) -> Array:
    """Gauss-Jordan in place on the first two axes, which for small matrices beats a LAPACK call each."""
    log_det = np.zeros(matrices.shape[2:])
    for k in range(len(matrices)):
        pivot = matrices[k, k].copy()
        column = matrices[:, k].copy()
        log_det += np.log(pivot)
        column[k] = 0
        matrices[:, k] = 0
        matrices[k, k] = 1
        matrices[k] /= pivot
        matrices -= column[:, None] * matrices[k]
    return log_det


def log_pivots(factors: Array) -> Array:
    return 2 * np.log(np.abs(np.diagonal(factors, axis1=-2, axis2=-1)))


@dataclass(frozen=True)
class Marginal(ABC):
    """Its argument ``log_g`` has a row for each point and a column for every ``g``."""

    rows: int
    owners: Array

    @property
    @abstractmethod
    def values_a_point(self) -> int:
        """The size of the largest array that one point needs."""

    @abstractmethod
    def factorise(self, log_g: Array) -> tuple[Array | float, Array]:
        """The log determinant of the units, and the upper triangular factor of the dense columns."""

    def _batches(self, log_g: Array) -> list[Array]:
        step = max(1, BATCH_VALUES // 8 // self.values_a_point)
        return [log_g[start : start + step] for start in range(0, len(log_g), step)]

    def draw_coefficients(self, log_g: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Given each row of g, one draw of the dense columns' coefficients and of the residual sd."""
        coefficients, noises = [], []
        for batch in self._batches(log_g):
            factors = self.factorise(batch)[1]
            noise = np.abs(factors[:, -1, -1]) / np.sqrt(rng.chisquare(self.rows - 1, len(batch)))
            fitted = factors[:, :-1, -1:]
            scattered = fitted + noise[:, None, None] * rng.standard_normal(fitted.shape)
            coefficients.append(np.linalg.solve(factors[:, :-1, :-1], scattered)[..., 0])
            noises.append(noise)
        return np.concatenate(coefficients), np.concatenate(noises)

    def _terms(self, log_g: Array) -> Array:
        """The log determinant of the covariance and the log residual sum of squares, as two rows."""
        parts = []
        with np.errstate(all="ignore"):
            for batch in self._batches(log_g):
                of_units, factors = self.factorise(batch)
                pivots = log_pivots(factors)
                log_det = of_units + batch[:, self.owners].sum(axis=1) + pivots[:, :-1].sum(axis=1)
                parts.append([log_det, pivots[:, -1]])
        return np.concatenate(parts, axis=1)

    def __call__(self, log_g: Array) -> Array:
        """The log likelihood, up to a constant that all models of the data share."""
        log_det, log_residual = self._terms(log_g)
        with np.errstate(invalid="ignore"):
            values = -(log_det + (self.rows - 1) * log_residual) / 2
        return np.where(np.isfinite(values), values, -np.inf)  # rounding, at absurd g

    def log_fit(self, log_g: Array) -> Array:
        """Of the outcome's sum of squares, which is ``rows``, over that of the residuals."""
        return np.log(self.rows) - self._terms(log_g)[1]


@dataclass(frozen=True)
class GramMarginal(Marginal):
    """Fast, but the residual sum of squares is a difference, good to eps of the outcome's."""

    gram: Array
    units: _Units | None

    @property
    def values_a_point(self) -> int:
        return max(self.gram.size // 8, self.units.values_a_point if self.units else 1)

    def factorise(self, log_g: Array) -> tuple[Array | float, Array]:
        size = len(self.gram)
        explained, log_det = (
            self.units.eliminate(log_g) if self.units else (np.zeros((len(log_g), size**2)), 0.0)
        )
        matrices = self.gram.ravel() - explained
        matrices[:, size + 1 : -1 : size + 1] += np.exp(-log_g[:, self.owners])
        roots = nan_where_singular(np.linalg.cholesky, matrices.reshape(-1, size, size))
        return log_det, roots.swapaxes(1, 2)
