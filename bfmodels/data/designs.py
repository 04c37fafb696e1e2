"""The columns and terms of a regression or an ANOVA, read from a formula and a table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.data.columns import Factor, as_factor
from bfmodels.data.formulas import (
    Table,
    Term,
    bare,
    complete_rows,
    crossed,
    parse_formula,
    require_variation,
    term_matrix,
    term_name,
)
from bfmodels.data.statistics import centred

_MOST_CODES = 7


@dataclass(frozen=True)
class LinearDesign:
    """``random`` terms are a slope (empty for an intercept) and its grouping factors."""

    response: str
    columns: dict[str, Any]
    fixed: tuple[Term, ...]
    random: tuple[tuple[Term, Term], ...]
    dropped: int = 0

    @property
    def y(self) -> Array:
        return self.columns[self.response]

    def is_continuous(self, term: Term) -> bool:
        return not all(isinstance(self.columns[name], Factor) for name in term)

    def matrix(self, term: Term) -> Array:
        return term_matrix(term, self.columns, len(self.y))

    def slope_matrix(self, term: Term) -> Array:
        """A random slope on a covariate is for one of its standard deviations."""
        numbers = [
            self.columns[name] for name in term if not isinstance(self.columns[name], Factor)
        ]
        return self.matrix(term) / np.prod([each.std() for each in numbers])

    @cached_property
    def matrices(self) -> list[Array]:
        return [self.matrix(term) for term in self.fixed]

    def first(self, rows: int) -> "LinearDesign":
        """The design of the first rows, with the levels that they hold."""
        kept = np.arange(rows)
        columns = {
            name: x.select(kept) if isinstance(x, Factor) else x[kept]
            for name, x in self.columns.items()
        }
        return LinearDesign(self.response, columns, self.fixed, self.random).checked()

    def checked(self) -> "LinearDesign":
        if len(self.y) < 3:
            raise InputError("Too few rows: at least three complete ones are needed.")
        for name in dict.fromkeys([self.response, *(name for term in self.fixed for name in term)]):
            require_variation(name, self.columns[name])
        for _, groups in self.random:
            require_variation(term_name(groups), crossed([self.columns[name] for name in groups]))
        return self

    def require_full_rank(self, terms: list[int]) -> Array:
        """The triangular factor of these terms' centred columns, scaled to length 1, and the outcome."""
        matrix = np.column_stack([*(self.matrices[n] for n in terms), self.y])
        if len(matrix) <= matrix.shape[1]:
            raise InputError(
                f"Too few rows: {matrix.shape[1] - 1} predictors need {matrix.shape[1] + 1}, and "
                f"there are {len(matrix)}."
            )
        matrix = centred(matrix)
        factor = np.linalg.qr(matrix / (np.linalg.norm(matrix, axis=0) + 1e-300), mode="r")
        owners = [term_name(self.fixed[n]) for n in terms for _ in self.matrices[n].T]
        for owner, remainder in zip([*owners, None], np.abs(np.diag(factor)), strict=True):
            if owner and remainder < 1e-7:
                raise InputError(
                    f"{owner!r} is collinear with the terms before it, so its effect cannot be "
                    "told apart. Drop one."
                )
            if remainder < 1e-12:
                raise self.exact_fit_error()
        return factor

    def exact_fit_error(self) -> InputError:
        return InputError(
            f"The predictors give {self.response!r} exactly, so the evidence is unbounded. Remove "
            "the one that repeats it."
        )


def magnification(factor: Array) -> float:
    """Of rounding in the residuals, by slopes that are large and cancel. See `require_full_rank`."""
    slopes = np.linalg.solve(factor[:-1, :-1], factor[:-1, -1])
    return 1 + float(np.abs(slopes).sum())


def read_design(
    text: str, data: Any, *, subject: str | None = None, codes_are_factors: bool = False
) -> LinearDesign:
    formula = parse_formula(text)
    table = Table(data)
    if not formula.fixed or formula.offsets:
        raise InputError(f"The formula {text!r} needs a term to test, and takes no offset.")
    slopes = [*formula.fixed, *(slope for slope, _ in formula.random)]
    columns = {name: table.predictor(name) for term in slopes for name in term}
    if clash := {formula.response, subject} & {bare(name) for name in columns}:
        raise InputError(
            f"{clash.pop()!r} is the outcome or the subject, so it cannot be a predictor too."
        )
    for name in columns if codes_are_factors else ():
        columns[name] = _factor_if_codes(table, name, columns[name])
    columns |= {
        name: table.factor(name)
        for name in [*(x for _, term in formula.random for x in term), *filter(None, [subject])]
    }
    columns, dropped = complete_rows({formula.response: table.numbers(formula.response), **columns})
    random = (
        formula.random
        if subject is None
        else (*formula.random, *_subject_terms(formula.fixed, columns, subject))
    )
    return LinearDesign(
        formula.response, columns, formula.fixed, tuple(dict.fromkeys(random)), dropped
    ).checked()


def _factor_if_codes(table: Table, name: str, column: Array | Factor) -> Array | Factor:
    """A few repeated numbers may be levels or a covariate. As text, or if only two, they are levels."""
    if isinstance(column, Factor) or "(" in name:
        return column
    count = len(np.unique(column[~np.isnan(column)]))
    is_text = np.asarray(table.raw(name)).dtype.kind in "OUS" and any(
        isinstance(x, str) for x in table.raw(name)
    )
    if count <= 2 or (is_text and count <= _MOST_CODES and 2 * count <= len(column)):
        return as_factor(column, name)
    if (count <= _MOST_CODES and 2 * count <= len(column)) or (
        is_text and 4 * count <= len(column)
    ):
        raise InputError(
            f"{name!r} holds only {count} different numbers. Write C({name}) if they are a "
            f"factor's levels, or I({name}) for a covariate."
        )
    return column


def _subject_terms(
    fixed: tuple[Term, ...], columns: dict[str, Any], subject: str
) -> list[tuple[Term, Term]]:
    """An intercept, and a slope for each term that varies within subjects and is not the residual."""
    ids = columns[subject]
    first_rows = np.unique(ids.codes, return_index=True)[1][ids.codes]

    def varies(name: str) -> bool:
        values = getattr(columns[name], "codes", columns[name])
        return bool(np.any(values != values[first_rows]))

    within = [term for term in fixed if all(map(varies, term))]
    factors = {name for term in within for name in term if isinstance(columns[name], Factor)}
    cells = crossed([ids, *(columns[name] for name in factors)])
    if len(cells.levels) == len(cells.codes):
        within = [term for term in within if set(term) != factors]
    return [(slope, (subject,)) for slope in [(), *within]]
