"""The columns of all of an ANOVA's models, and the prior variance ``g`` that each belongs to.

The ``g`` are numbered: one for each fixed term, one for each random term, and last the one that all
covariates share. A covariate's own number is not used.
"""

import math
from dataclasses import dataclass

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.data.designs import MOST_COLUMNS, LinearDesign, magnification
from bfmodels.data.labels import crossed, first_rows
from bfmodels.data.statistics import centred
from bfmodels.data.terms import require_matrix_size, row_products

_MOST_COLUMNS_A_UNIT = 64


@dataclass(frozen=True)
class UnitTerms:
    """Each row's unit, its columns within that unit, and the number of each column's ``g``."""

    units: Array
    design: Array
    owners: Array


@dataclass(frozen=True)
class ModelColumns:
    """One model's columns are ``dense @ basis``.

    ``owners`` numbers the ``g`` of all but the first and the last. ``used`` lists the model's ``g``,
    with those of the unit terms.
    """

    basis: Array
    owners: Array
    used: list[int]


class AnovaColumns:
    """``dense`` holds an intercept, the centred columns of all but the unit terms, and the outcome."""

    def __init__(self, design: LinearDesign) -> None:
        self._fixed = len(design.fixed)
        self._shared_g = self._fixed + len(design.random)
        self.random = range(self._fixed, self._shared_g)
        self._covariates = [n for n, term in enumerate(design.fixed) if design.is_continuous(term)]
        self.unit_terms, others, self.places = _random_columns(design)
        factor = design.require_full_rank(
            [n for n, term in enumerate(design.fixed) if len(term) == 1 or n in self._covariates]
        )
        self.magnification = magnification(factor)
        matrices = {**dict(enumerate(design.matrices)), **others}
        self._owners = np.concatenate([[-1], _owners_of(matrices), [-1]])
        self.dense = centred(
            np.column_stack([np.zeros(len(design.y)), *matrices.values(), design.y])
        )
        self._means = {number: each.mean(axis=0) for number, each in matrices.items()}
        self.dense[:, 0] = 1
        self.dense[:, -1] /= self.dense[:, -1].std()
        # Cross-products would square the condition number of covariates that are nearly collinear,
        # so they are kept as orthogonal columns, of mean square 1, and a triangular factor.
        self._numeric = np.flatnonzero(np.isin(self._owners, self._covariates))
        orthonormal, self._factor = np.linalg.qr(self.dense[:, self._numeric])
        self.dense[:, self._numeric] = orthonormal * math.sqrt(len(design.y))

    def of_model(self, mask: int) -> ModelColumns:
        present = [bit for bit in range(self._fixed) if mask >> bit & 1]
        used = [n for n in present if n not in self._covariates]
        used += self.random
        plain = np.flatnonzero(np.isin(self._owners, used))
        identity = np.eye(len(self._owners))
        # Orthonormal columns turn Zellner's prior into one like the others.
        chosen = np.isin(self._owners[self._numeric], present)
        rotation = np.linalg.qr(self._factor[:, chosen])[0] / math.sqrt(len(self.dense))
        covariates = identity[:, self._numeric] @ rotation
        basis = np.column_stack([identity[:, 0], identity[:, plain], covariates, identity[:, -1]])
        owners = np.append(self._owners[plain], np.full(covariates.shape[1], self._shared_g))
        return ModelColumns(basis, owners, [*used, self._shared_g] if chosen.any() else used)

    def in_own_terms(self, coefficients: Array) -> tuple[Array, dict[int, Array]]:
        """Rows of coefficients of ``dense``, as the intercept and those of each term's own columns."""
        coefficients = coefficients.copy()
        scaled = coefficients[:, self._numeric] * math.sqrt(len(self.dense))
        coefficients[:, self._numeric] = np.linalg.solve(self._factor, scaled.T).T
        slopes = {number: coefficients[:, self._owners == number] for number in self._means}
        shifts = (slopes[n] @ x for n, x in self._means.items() if n not in self._covariates)
        return coefficients[:, 0] - sum(shifts), slopes


def _owners_of(matrices: dict[int, Array]) -> Array:
    return np.repeat(list(matrices), [each.shape[1] for each in matrices.values()])


def _random_columns(
    design: LinearDesign,
) -> tuple[UnitTerms | None, dict[int, Array], dict[int, Array]]:
    """The terms within the grouping factor with most levels, and plain columns for the others.

    Last, for each term, where its groups are among the blocks of its columns.
    """
    if not design.random:
        return None, {}, {}
    largest = max(
        sorted({x for _, groups in design.random for x in groups}),
        key=lambda x: len(design.columns[x].levels),
    )
    units = design.columns[largest].codes
    within: dict[int, Array] = {}
    others: dict[int, Array] = {}
    places: dict[int, Array] = {}
    width = sum(each.width for each in design.codings.values())
    for owner, (slope, groups) in enumerate(design.random, len(design.fixed)):
        rest = [design.columns[name] for name in groups if name != largest]
        codes = crossed(rest).codes if rest else np.zeros(design.rows, dtype=int)
        coding, count = design.slope_coding(slope, groups), codes.max() + 1
        limit = _MOST_COLUMNS_A_UNIT if largest in groups else MOST_COLUMNS
        if count * coding.width > limit:
            raise InputError(
                f"The random term by {':'.join(groups)} has more than {limit} columns. Use glm(), "
                "which samples."
            )
        width += count * coding.width
        require_matrix_size(design.rows, width, "The fixed and the crossed random terms")
        by_level = row_products(np.eye(count)[codes], coding.slope_matrix())
        (within if largest in groups else others)[owner] = by_level
        rows = first_rows(crossed([design.columns[name] for name in groups]).codes)
        places[owner] = (units * count + codes if largest in groups else codes)[rows]
    return (
        UnitTerms(units, np.column_stack(list(within.values())), _owners_of(within)),
        others,
        places,
    )
