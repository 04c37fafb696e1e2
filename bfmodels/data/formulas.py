"""A model formula and a table, read into clean columns and terms."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, unknown_name
from bfmodels.data.columns import Factor, as_factor, as_numbers, label_key, require_finite

MOST_ROWS = 50_000_000
_FUNCTIONS = {
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "log10": np.log10,
    "log2": np.log2,
    "np": np,
}

type Term = tuple[str, ...]


@dataclass(frozen=True)
class Formula:
    """Terms are tuples of component names. A random term is a slope (empty for 1) and its groups."""

    response: str
    fixed: tuple[Term, ...]
    random: tuple[tuple[Term, Term], ...]
    offsets: tuple[str, ...]


@lru_cache(maxsize=64)
def _parsed(text: str) -> Formula:
    import formulae  # it loads pandas, which the plain tests do without

    try:
        model = formulae.model_description(text)
    except Exception as error:  # its scanner, parser and resolver share no base class
        raise InputError(
            f'Cannot read the formula {text!r} ({error}). Write it like "y ~ a * b + (1|id)".'
        ) from None
    if model.response is None:
        raise InputError(f'The formula {text!r} has no outcome. Write it like "y ~ a * b".')
    if not any(term.name == "Intercept" for term in model.common_terms):
        raise InputError(
            "Effects are measured from an intercept, so the formula must keep it: remove '0 +' "
            "or '- 1'."
        )

    def names(term: Any) -> Term:
        return tuple(str(each.name) for each in getattr(term, "components", ()))

    common = [names(term) for term in model.common_terms if names(term)]
    offsets = [term for term in common if term[0].startswith("offset(")]
    distinct = {frozenset(term): term for term in reversed(common) if term not in offsets}
    (outcome,) = model.response.term.components
    level = getattr(outcome, "reference", None)
    return Formula(
        outcome.name if level is None else f"{outcome.name}[{level}]",
        tuple(term for term in common if distinct.get(frozenset(term)) is term),
        tuple(dict.fromkeys((names(term.expr), names(term.factor)) for term in model.group_terms)),
        tuple(term[0].removeprefix("offset(")[:-1] for term in offsets),
    )


def parse_formula(text: Any) -> Formula:
    if not isinstance(text, str) or len(text) > 10_000:
        raise InputError(
            'The formula must be text of up to 10,000 characters, like "y ~ a * b", not '
            f"{text!r:.60}."
        )
    return _parsed(text)


def bare(component: str) -> str:
    """``C(dose)`` and ``I(dose)`` only say how to read ``dose``."""
    match = re.fullmatch(r"[CI]\(`?([\w. ]+?)`?\)", component)
    return match[1] if match else component


def term_name(term: Term) -> str:
    return ":".join(map(bare, term)) or "1"


def arguments_of(component: str, functions: Sequence[str]) -> list[str] | None:
    """The arguments of a call to one of these functions, as text; None for anything else."""
    if not component.startswith(tuple(f"{name}(" for name in functions)):
        return None
    return [ast.unparse(each) for each in ast.parse(component, mode="eval").body.args]  # type: ignore[attr-defined]


class Table:
    """A pandas or polars DataFrame, or a mapping from name to column."""

    def __init__(self, data: Any) -> None:
        names = data.keys() if isinstance(data, Mapping) else getattr(data, "columns", None)
        if names is None:
            raise InputError(
                f"data must be a DataFrame or a mapping of columns, not a {type(data).__name__}."
            )
        self._data, self._names = data, list(names)
        if getattr(data, "shape", (0,))[0] > MOST_ROWS:
            raise InputError(f"data has more than {MOST_ROWS:,} rows. Aggregate it first.")

    def raw(self, name: str) -> Any:
        matches = [x for x in self._names if x == name] or [
            x for x in self._names if str(x).strip(" \ufeff") == name
        ]
        if len(matches) > 1:
            raise InputError(f"data has several columns named {name!r}.")
        if matches:
            return self._data[matches[0]]
        if bare(name) != name:
            return self.raw(bare(name))
        if "(" not in name:
            raise unknown_name("column", name, self._names)
        return self._computed(name)

    def _computed(self, call: str) -> Array:
        import formulae
        import pandas as pd

        used = [
            str(x)
            for x in self._names
            if re.search(rf"(?<![\w.]){re.escape(str(x))}(?![\w(])", call)
        ]
        frame = pd.DataFrame({name: self.numbers(name) for name in used})
        complete = frame.notna().all(axis=1).to_numpy()
        try:
            with np.errstate(all="ignore"):
                design = formulae.design_matrices(
                    f"0 + {call}", frame[complete], extra_namespace=_FUNCTIONS
                )
            (column,) = design.common.design_matrix.astype(float).T
        except Exception as error:  # whatever the user's expression raises
            raise InputError(
                f"Cannot compute one column from {call!r} ({error}). Add it to the data instead."
            ) from None
        if not np.isfinite(column).all():
            raise InputError(
                f"{call} is not finite in {np.sum(~np.isfinite(column))} rows. Correct or remove "
                "them."
            )
        values = np.full(len(frame), np.nan)
        values[complete] = column
        return values

    def numbers(self, name: str) -> Array:
        values = as_numbers(self.raw(name), f"The column {name!r}")
        require_finite(values, f"The column {name!r}")
        return values

    def factor(self, name: str) -> Factor:
        return as_factor(self.raw(name), f"The column {name!r}")

    def predictor(self, name: str) -> Array | Factor:
        """Numbers, also if they were read as text; otherwise labels."""
        raw = self.raw(name)
        kind = str(getattr(raw, "dtype", "") or np.asarray(raw).dtype).casefold()
        if name.startswith("C(") or kind.startswith(("cat", "enum", "bool")):
            return self.factor(name)
        if name.startswith("I(") or kind.startswith(("int", "uint", "float")):
            return self.numbers(name)
        labels = self.factor(name)
        numeric = [_is_number(level) for level in labels.levels]
        if all(numeric) or (len(numeric) > 8 and np.mean(numeric) > 0.5):
            return self.numbers(name)  # which points at any stray text
        return labels


def _is_number(label: Any) -> bool:
    try:
        as_numbers([label.replace(",", ".") if isinstance(label, str) else label], "")
    except InputError:
        return False
    return not isinstance(label, bool)


def is_complete(columns: Mapping[str, Array | Factor]) -> Array:
    """For each row, whether it has a value in every column."""
    present = {
        name: x.codes >= 0 if isinstance(x, Factor) else ~np.isnan(x) for name, x in columns.items()
    }
    if len({each.shape for each in present.values()}) > 1:
        sizes = ", ".join(f"{name} has {len(each)}" for name, each in present.items())
        raise InputError(f"The columns differ in length: {sizes}.")
    return np.all(list(present.values()), axis=0)


def complete_rows(columns: Mapping[str, Array | Factor]) -> tuple[dict[str, Any], int]:
    """The columns without the rows in which any is missing, and how many those were."""
    rows = is_complete(columns)
    if not rows.any():
        raise InputError(f"No row has values for all of {', '.join(columns)}.")
    return {
        name: x.select(rows) if isinstance(x, Factor) else x[rows] for name, x in columns.items()
    }, int(np.sum(~rows))


def require_variation(name: str, column: Array | Factor) -> None:
    if (
        len(column.levels) < 2
        if isinstance(column, Factor)
        else np.ptp(column) <= 4 * np.spacing(np.abs(column).max())
    ):
        raise InputError(
            f"{bare(name)!r} is constant, so there is nothing to test. Check the data."
        )
    if isinstance(column, Factor) and len(column.levels) == len(column.codes) > 2:
        raise InputError(
            f"{bare(name)!r} has a different label in every row, so it cannot group them."
        )


def crossed(factors: Sequence[Factor]) -> Factor:
    """One level for each combination that occurs."""
    if len(factors) == 1:
        return factors[0]
    cells, codes = np.unique(
        np.column_stack([each.codes for each in factors]), axis=0, return_inverse=True
    )
    return Factor(
        codes,
        [
            ":".join(str(x.levels[code]) for x, code in zip(factors, cell, strict=True))
            for cell in cells
        ],
    )


def contrasts(count: int) -> Array:
    """Orthonormal columns that each sum to zero, so that a prior on them treats all levels alike."""
    levels, steps = np.arange(count)[:, None], np.arange(1, count)
    return (-1.0 * (levels < steps) + steps * (levels == steps)) / np.sqrt(steps * (steps + 1))


def term_matrix(term: Term, columns: Mapping[str, Array | Factor], rows: int) -> Array:
    """All products of one column from each component: a factor's contrasts, or a centred number."""
    matrix = np.ones((rows, 1))
    for column in (columns[name] for name in term):
        own = (
            contrasts(len(column.levels))[column.codes]
            if isinstance(column, Factor)
            else (column - column.mean())[:, None]
        )
        matrix = (matrix[:, :, None] * own[:, None, :]).reshape(rows, -1)
    return matrix


def level_position(factor: Factor, label: Any, role: str) -> int:
    for same in (
        lambda level: level == label,
        lambda level: label_key(str(level)) == label_key(str(label)),
    ):
        if found := [n for n, level in enumerate(factor.levels) if same(level)]:
            return found[0]
    raise unknown_name(role, label, factor.levels)
