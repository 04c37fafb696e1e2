"""The one reader of a formula and a table, which every call that takes them goes through."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.core.variable_names import VariableNames
from bfmodels.data.columns import as_numbers, dropped_rows_note, precision_of, require_usable_units
from bfmodels.data.contrasts import Contrasts
from bfmodels.data.duplicates import require_no_copied_rows
from bfmodels.data.formulas import Formula, Product, backtick_hint, parse_formula
from bfmodels.data.labels import Factor, as_factor, crossed, is_ordered
from bfmodels.data.predictors import as_predictor
from bfmodels.data.rows import Rows
from bfmodels.data.summaries import labels_of, require_no_summary_row
from bfmodels.data.tables import Table
from bfmodels.data.terms import Coding, Term, random_name, term_name
from bfmodels.data.variables import Reading, Variable, computed, is_truth, operand_sizes, sources

type Source = tuple[str, Reading]


@dataclass(frozen=True, eq=False)
class Terms:
    """A formula's right side, by the names of its ``columns``, which have no missing value.

    A random term is a slope (empty for an intercept) and its grouping factors. Some slopes of one
    grouping may be ``correlated``.
    """

    columns: dict[str, Any]
    fixed: tuple[Term, ...]
    random: tuple[tuple[Term, Term], ...]
    rows: int
    correlated: tuple[tuple[tuple[Term, ...], Term], ...] = field(default=(), kw_only=True)

    @property
    def groupings(self) -> list[Term]:
        return list(dict.fromkeys(groups for _, groups in self.random))

    def units(self, groups: Term) -> Factor:
        return crossed([self.columns[name] for name in groups])

    def select(self, rows: Array) -> Terms:
        """With the rows at these positions."""
        columns = {
            name: x.select(rows) if isinstance(x, Factor) else x[rows]
            for name, x in self.columns.items()
        }
        return replace(self, columns=columns, rows=len(rows))

    @cached_property
    def codings(self) -> dict[Term, Coding]:
        among = [(), *self.fixed]
        return {term: Coding.of(term, among, self.columns, self.rows) for term in self.fixed}

    def slope_coding(self, slope: Term, groups: Term) -> Coding:
        among = [each for each, own in self.random if set(own) == set(groups)]
        return Coding.of(slope, among, self.columns, self.rows)

    def random_axes(self, slope: Term, groups: Term, names: VariableNames) -> dict[str, Any]:
        units = self.units(groups)
        axes: dict[str, Any] = {names.of(term_name(groups), "{}_unit"): units.levels}
        if (coding := self.slope_coding(slope, groups)).width > 1:
            labels = Contrasts.of(coding, every_pair=False).labels()
            axes[names.of(random_name(slope, groups), "{}_contrast")] = labels
        return axes


@dataclass(frozen=True, eq=False)
class Frame:
    """The complete rows of a table, which ``used`` marks. ``notes`` say what was done to them.

    ``sources`` are the columns that the formula reads, before any arithmetic.
    """

    formula: Formula
    terms: Terms
    outcome: Any
    outcome_is_ordered: bool
    sources: dict[Source, Any]
    trials: Array | None
    status: Factor | None
    offset: Array | float
    subject: str | None
    table: Table
    used: Array
    notes: tuple[str, ...]

    @property
    def original(self) -> Array | None:
        """If the outcome is arithmetic on one column of numbers, that column."""
        own = _sources([self.formula.response] if self.formula.response.column is None else [])
        return self.sources[own[0]] if len(own) == 1 and own[0][1] is Reading.NUMBERS else None

    def precision(self, variable: Variable) -> float:
        return precision_of(*(self.table[name] for name, _ in _sources([variable])))

    def operands(self, variable: Variable, values: Array) -> Array:
        """The sizes of the numbers that each of its values was computed from."""
        own = _sources([variable] if variable.column is None else [])
        return np.maximum(
            np.abs(values), operand_sizes(variable, {x: self.sources[x] for x in own})
        )

    def rows_with(self, outcomes: Array) -> Rows:
        return Rows.of(self.table.index, self.table.columns(len(self.used)), self.used, outcomes)

    def require_plain_outcome(self, call: str) -> None:
        if self.formula.level is not None or len(self.formula.left) > 1 or self.formula.offsets:
            raise InputError(
                f"{call} takes an outcome of numbers, with no [label], trials, censoring or offset. For those "
                "use glm()."
            )


def read_frame(
    text: Any,
    data: Any,
    *,
    outcome: Reading = Reading.NUMBERS,
    predictors: Reading = Reading.AS_FOUND,
    subject: Any = None,
    codes_are_factors: bool = False,
) -> Frame:
    """``outcome`` and ``predictors`` say how to read those for which the formula does not."""
    if subject is not None and not isinstance(subject, str):
        raise InputError(f"subject must be the name of a column, not a {type(subject).__name__}.")
    table = Table(data)
    ids = [] if subject is None else [Variable.of_column(subject, Reading.LABELS)]
    try:
        formula = parse_formula(text, table.names, [each.name for each in ids])
        formula = _with_readings(formula, outcome, predictors)
        ids += [each for _, groups in formula.random for each in groups]
        wanted = [*formula.left, *formula.offsets, *_predictors(formula), *ids]
        for name, _ in _sources(formula.removed):
            table[name]
        table, notes = table.matched([name for name, _ in _sources(wanted)])
    except InputError as error:
        raise InputError(f"{error}{backtick_hint(text, table.names)}") from None
    _require_one_role(text, formula, table, ids)
    id_names = {each.name for each in ids}
    # The outcome's own values are no ambiguous codes.
    coded = set(_sources(_predictors(formula))) if codes_are_factors else set()
    read = {
        source: _column(table, *source, source[0] in id_names, source in coded)
        for source in _sources(wanted)
    }
    used = _complete(read)
    labels = [*labels_of(table), *(column for _, column in table.columns(len(used)))]
    for (name, _), column in read.items():
        if not isinstance(column, Factor):
            require_no_summary_row(column, f"The column {name!r}", labels, used)
    notes += tuple(note for each in read.values() for note in getattr(each, "notes", ()))
    read = {key: x.select(used) if isinstance(x, Factor) else x[used] for key, x in read.items()}
    values: dict[Variable, Any] = {
        each: _values(each, read, int(used.sum())) for each in dict.fromkeys(wanted)
    }
    own = [name for name, _ in _sources(formula.left)]
    require_no_copied_rows(table, used, own, values[formula.response], has_ids=bool(ids))
    names = _names([*_predictors(formula), *ids], values)
    return Frame(
        formula,
        _terms(formula, names, values, int(used.sum())),
        values[formula.response],
        formula.response.column is not None and is_ordered(table[formula.response.column]),
        read,
        None if formula.trials is None else values[formula.trials],
        None if formula.status is None else values[formula.status],
        sum(values[each] for each in formula.offsets),
        None if subject is None else names[ids[0]],
        table,
        used,
        (*dict.fromkeys(notes), *dropped_rows_note(int(np.sum(~used)))),
    )


def _predictors(formula: Formula) -> list[Variable]:
    products = [*formula.fixed, *(slope for slope, _ in formula.random)]
    return [each for product in products for each in product]


def _with_readings(formula: Formula, outcome: Reading, predictors: Reading) -> Formula:
    def read_as(variable: Variable, reading: Reading) -> Variable:
        is_open = variable.reading is Reading.AS_FOUND
        return replace(variable, reading=reading) if is_open else variable

    response = read_as(formula.response, outcome if formula.level is None else Reading.LABELS)
    if response.degree or (
        formula.level is None and outcome not in (Reading.AS_FOUND, response.reading)
    ):
        raise InputError(f"The outcome {response.name!r} must be one column of numbers.")
    return replace(
        formula,
        response=response,
        trials=formula.trials and replace(formula.trials, reading=Reading.NUMBERS),
        fixed=tuple(tuple(read_as(x, predictors) for x in each) for each in formula.fixed),
    )


def _sources(variables: Iterable[Variable]) -> list[Source]:
    found = (sources(x.tree) if x.column is None else [(x.column, x.reading)] for x in variables)
    return list(dict.fromkeys(source for each in found for source in each))


def _require_one_role(text: str, formula: Formula, table: Table, ids: list[Variable]) -> None:
    response, left = formula.response, text.partition("~")[0].strip()
    if response.column is None and left in table:
        raise InputError(
            f"{left!r} is both the name of a column and arithmetic. Write `{left}` with backticks "
            f"for the column, or I({left})."
        )
    if not _sources([response]):
        raise InputError(f"The outcome {response.name!r} names no column.")
    if response.name in {each.name for each in [*_predictors(formula), *ids]}:
        raise InputError(f"{response.name!r} is the outcome, so it cannot be on both sides.")


def _column(table: Table, name: str, reading: Reading, is_id: bool, may_be_codes: bool) -> Any:
    title = f"The column {name!r}"
    if reading is Reading.LABELS:
        return as_factor(table[name], title, are_ids=is_id)
    if reading is Reading.AS_FOUND:
        column = as_predictor(table[name], name, are_ids=is_id, may_be_codes=may_be_codes)
    else:
        column = as_numbers(table[name], title)
    if not isinstance(column, Factor):
        if column.ndim != 1:
            raise InputError(f"{title} must hold one number in each row.")
        require_usable_units(column, title)
    return column


def _complete(columns: dict[Source, Any]) -> Array:
    present = [x.codes >= 0 if isinstance(x, Factor) else ~np.isnan(x) for x in columns.values()]
    used = np.logical_and.reduce(present)
    if not used.any():
        names = ", ".join(dict.fromkeys(name for name, _ in columns))
        raise InputError(f"No row has values for all of {names}.")
    return used


def _values(variable: Variable, columns: dict[Source, Any], rows: int) -> Array | Factor:
    """Arithmetic sees the complete rows alone, so a row that is left out changes no mean."""
    if variable.column is not None:
        return columns[variable.column, variable.reading]
    numbers = computed(variable, columns, rows)
    require_usable_units(numbers, variable.name)
    if is_truth(variable.tree) and variable.reading is not Reading.NUMBERS:
        return as_factor(numbers > 0, variable.name)
    is_labels = variable.reading is Reading.LABELS and not variable.degree
    return as_factor(numbers, variable.name) if is_labels else numbers


def _names(variables: list[Variable], values: dict[Variable, Any]) -> dict[Variable, str]:
    """One name for each different column. A column's own is quoted only where it could be misread."""
    numeric = {x.name for x in variables if x.column and not isinstance(values[x], Factor)}
    names = {
        x: f"C({x.name})" if x.name in numeric and isinstance(values[x], Factor) else x.name
        for x in variables
    }
    made = {name for x, name in names.items() if name != x.column}
    known = set(names.values())

    def is_misleading(name: str) -> bool:
        parts = name.replace(" + ", ":").split(":")
        return name in ("H0", "1", *made) or (len(parts) > 1 and known.issuperset(parts))

    return {
        x: f"`{name}`" if name == x.column and is_misleading(name) else name
        for x, name in names.items()
    }


def _terms(
    formula: Formula, names: dict[Variable, str], values: dict[Variable, Any], rows: int
) -> Terms:
    def named(product: Product) -> Term:
        return tuple(dict.fromkeys(names[each] for each in product))

    fixed: dict[frozenset[str], Term] = {}
    for term in map(named, formula.fixed):
        fixed.setdefault(frozenset(term), term)
    random = dict.fromkeys((named(slope), named(groups)) for slope, groups in formula.random)
    columns = {name: values[each] for each, name in names.items()}
    # A term may be spelt in another order where it is repeated.
    spelt = {(frozenset(slope), frozenset(groups)): (slope, groups) for slope, groups in random}
    brackets = (
        [spelt[frozenset(named(each)), frozenset(named(groups))] for each in slopes]
        for slopes, groups in formula.brackets
    )
    correlated = dict.fromkeys((tuple(slope for slope, _ in x), x[0][1]) for x in brackets)
    return Terms(columns, tuple(fixed.values()), tuple(random), rows, correlated=tuple(correlated))
