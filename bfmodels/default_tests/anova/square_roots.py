"""The marginal likelihood given each ``g``, by orthogonal factors in place of cross-products.

This is slower, and keeps twice the digits: a residual of 1e-8 of the outcome is lost in its
cross-products, but here it is good to 1e-8 of itself. A prior variance ``g`` enters as one more row
of a least-squares problem, with ``1 / sqrt(g)`` in its column.
"""

from dataclasses import dataclass

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.default_tests.anova.anova_columns import ModelColumns, UnitTerms
from bfmodels.default_tests.anova.variance_components import (
    Factored,
    Marginal,
    Patterns,
    Stratum,
    log_pivots,
)


def _triangular(matrix: Array) -> Array:
    """A square factor with the same cross-products, and no negative number on its diagonal."""
    factor = np.zeros((matrix.shape[1], matrix.shape[1]))
    factor[: len(matrix)] = np.linalg.qr(matrix, mode="r")
    return np.where(np.diag(factor)[:, None] < 0, -factor, factor)


def _to_rank(rows: Array) -> Array:
    """Units of a balanced design differ in the outcome alone, so few rows are more than rounding."""
    _, values, directions = np.linalg.svd(rows, full_matrices=False)
    kept = values > np.spacing(values[0])
    return values[kept, None] * directions[kept]


def _split_by_unit(dense: Array, terms: UnitTerms) -> tuple[Array, Patterns]:
    """What the units' columns cannot fit of the dense ones, and the rest."""
    width = terms.design.shape[1]
    by_unit = np.column_stack([terms.design, dense])[np.argsort(terms.units, kind="stable")]
    fitted = []
    left = []
    for rows in np.split(by_unit, np.cumsum(np.bincount(terms.units))[:-1]):
        factor = _triangular(rows)
        fitted.append(factor[:width].copy())
        left.append(factor[width : len(rows), width:].copy())
    own, mixed = np.split(np.array(fitted), [width], axis=2)
    return np.concatenate(left), Patterns.of(own, mixed, terms.owners, _to_rank)


def _prior_rows(log_g: Array) -> Array:
    return np.exp(-log_g / 2)[:, :, None] * np.eye(log_g.shape[1])


def _eliminate(patterns: Patterns, log_g: Array) -> tuple[Array, Array]:
    """The rows that the units leave in the dense columns, and the units' log determinant."""
    logs = log_g[:, patterns.owners]
    width = logs.shape[1]
    blocks = np.broadcast_arrays(patterns.own, _prior_rows(logs)[:, None])
    rotations, factors = np.linalg.qr(np.concatenate(blocks, axis=2), mode="complete")
    log_det = (log_pivots(factors) + logs[:, None]).sum(axis=2) @ patterns.counts
    complements = rotations[:, patterns.pattern, :width, width:].swapaxes(2, 3)
    left = complements @ patterns.mixed
    return left.reshape(len(logs), -1, left.shape[-1]), log_det


@dataclass(frozen=True)
class RootMarginal(Marginal):
    root: Array
    patterns: Patterns | None

    @property
    def values_a_point(self) -> int:
        of_units = self.patterns.mixed.size + 4 * self.patterns.own.size if self.patterns else 0
        return 2 * self.root.size + of_units

    @property
    def work(self) -> float:
        return self.values_a_point * (10 + len(self.root) / 4)

    def factorise(self, log_g: Array) -> Factored:
        blocks = [
            np.broadcast_to(self.root, (len(log_g), *self.root.shape)),
            np.pad(_prior_rows(log_g[:, self.owners]), ((0, 0), (0, 0), (1, 1))),
        ]
        log_det: Array | float = 0.0
        if self.patterns:
            left, log_det = _eliminate(self.patterns, log_g)
            blocks.append(left)
        upper = np.linalg.qr(np.concatenate(blocks, axis=1), mode="r")
        whole = Stratum(
            np.arange(len(self.root) - 1)[:, None], upper[:, :-1, :-1], upper[:, :-1, -1:]
        )
        return Factored(log_det, upper[:, -1, -1] ** 2, [whole])


class SquareRoots:
    def __init__(self, dense: Array, unit_terms: UnitTerms | None) -> None:
        self._rows = len(dense)
        self._patterns: Patterns | None = None
        left = dense
        if unit_terms is not None:
            left, self._patterns = _split_by_unit(dense, unit_terms)
        self._root = _triangular(left)

    def of_model(self, columns: ModelColumns) -> RootMarginal:
        patterns = self._patterns.in_basis(columns.basis) if self._patterns else None
        root = _triangular(self._root @ columns.basis)
        return RootMarginal(self._rows, columns.owners, root, patterns)
