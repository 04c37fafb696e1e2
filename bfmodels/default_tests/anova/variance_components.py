"""A linear model's marginal likelihood given the prior variance ``g`` of each term.

The data are reduced to cross-products once. The terms of the largest grouping factor couple only
rows of one unit, so they are eliminated unit by unit, and units with the same design together.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bfmodels.core.arrays import Array
from bfmodels.default_tests.anova.anova_columns import UnitTerms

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


def products_by_unit(dense: Array, terms: UnitTerms) -> tuple[Array, Array]:
    """Each unit's products of its own columns with themselves, and with the dense ones."""
    member = sparse.csr_array((np.ones(len(dense)), (terms.units, np.arange(len(dense)))))
    own, mixed = (
        np.stack([member @ (column[:, None] * x) for column in terms.design.T], axis=1)
        for x in (terms.design, dense)
    )
    return own, mixed


def log_pivots(factors: Array) -> Array:
    return 2 * np.log(np.abs(np.diagonal(factors, axis1=-2, axis2=-1)))


class Stratum(NamedTuple):
    """Dense ``columns``, shaped ``(column, copy)``, that are orthogonal to all others.

    The copies have one ``upper`` triangular factor, and each has its own ``fitted`` outcome.
    """

    columns: Array
    upper: Array
    fitted: Array


class Factored(NamedTuple):
    """For each point: the units' log determinant, the residual sum of squares, and the strata."""

    of_units: Array | float
    residual: Array
    strata: list[Stratum]


@dataclass(frozen=True)
class Marginal(ABC):
    """Its argument ``log_g`` has a row for each point and a column for every ``g``."""

    rows: int
    owners: Array

    @property
    @abstractmethod
    def values_a_point(self) -> int:
        """The size of the largest array that one point needs."""

    @property
    @abstractmethod
    def work(self) -> float:
        """Roughly, the array elements that are computed for one point."""

    @abstractmethod
    def factorise(self, log_g: Array) -> Factored: ...

    def _batches(self, log_g: Array) -> list[Array]:
        step = max(1, BATCH_VALUES // 16 // self.values_a_point)
        return [log_g[start : start + step] for start in range(0, len(log_g), step)]

    def draw_coefficients(self, log_g: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Given each row of g, one draw of the dense columns' coefficients and of the residual sd."""
        coefficients, noises = [], []
        for batch in self._batches(log_g):
            found, drawn = self.factorise(batch), np.empty((len(batch), len(self.owners) + 1))
            noise = np.sqrt(found.residual / rng.chisquare(self.rows - 1, len(batch)))
            for columns, upper, fitted in found.strata:
                scattered = fitted + noise[:, None, None] * rng.standard_normal(fitted.shape)
                drawn[:, columns] = np.linalg.solve(upper, scattered)
            coefficients.append(drawn)
            noises.append(noise)
        return np.concatenate(coefficients), np.concatenate(noises)

    def _terms(self, log_g: Array) -> Array:
        """The log determinant of the covariance and the log residual sum of squares, as two rows."""
        parts, owned = [], np.bincount(self.owners, minlength=log_g.shape[1]).astype(float)
        with np.errstate(all="ignore"):
            for batch in self._batches(log_g):
                found = self.factorise(batch)
                dense = sum(
                    x.columns.shape[1] * log_pivots(x.upper).sum(axis=1) for x in found.strata
                )
                parts.append([found.of_units + batch @ owned + dense, np.log(found.residual)])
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
