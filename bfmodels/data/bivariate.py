"""The data of a correlation, however they were given: two columns, and any to hold constant."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.data.columns import as_array, dropped_rows_note, precision_of
from bfmodels.data.frames import read_frame
from bfmodels.data.labels import Factor, is_ordered
from bfmodels.data.ordinal import as_positions, positions_in
from bfmodels.data.statistics import label_of, paired_samples
from bfmodels.data.structure import require_variation
from bfmodels.data.tables import Table
from bfmodels.data.terms import term_name
from bfmodels.data.ties import with_equal_ties
from bfmodels.data.variables import Reading


@dataclass(frozen=True)
class Bivariate:
    """``values`` has two rows, and ``controls`` a row for each column of the terms that are ``given``."""

    values: Array
    labels: tuple[str, str]
    notes: tuple[str, ...]
    controls: Array
    given: tuple[str, ...] = ()

    def first(self, count: int) -> Bivariate:
        own = replace(self, values=self.values[:, :count], controls=self.controls[:, :count])
        return own.checked()

    def checked(self) -> Bivariate:
        if self.values.shape[1] < (least := 3 + len(self.controls)):
            raise InputError(
                f"Too few observations: this correlation needs {least} complete pairs."
            )
        for label, values in zip(self.labels, self.values, strict=True):
            require_variation(label, values)
        return self


def read_bivariate(
    x: Any, y: Any, data: Any, given: Any = None, *, are_ordinal: bool = False
) -> Bivariate:
    """Two samples; or for ``data`` a formula or two names. ``given`` then holds names too."""
    if isinstance(x, str):
        if isinstance(y, str):
            x = f"{_quoted(x)} ~ {_quoted(y)}"
        elif y is not None and data is not None:
            raise InputError("With a formula, pass the table once, as data=.")
        names = [] if given is None else [given] if isinstance(given, str) else given
        if not (isinstance(names, list | tuple) and all(isinstance(x, str) for x in names)):
            raise InputError("With a formula, given= takes the names of columns.")
        return _from_table(x, y if data is None else data, names, are_ordinal)
    if data is not None or y is None:
        raise InputError('Pass two samples, or a formula and a table, as in ("x ~ y", data=df).')
    labels = label_of(x, "x"), label_of(y, "y")
    if given is not None and not (isinstance(given, list | tuple) and not given):
        labels = ("x", "y") if labels[0] == labels[1] else labels
        controls = _as_columns(given)
        if twice := controls.keys() & set(labels):
            raise InputError(
                f"{twice.pop()!r} is both correlated and given. Leave it out of given=."
            )
        table = {labels[0]: x, labels[1]: y, **controls}
        return _from_table(" ~ ".join(map(_quoted, labels)), table, list(controls), are_ordinal)
    pair, notes = paired_samples(*(map(as_positions, (x, y)) if are_ordinal else (x, y)))
    complete = ~np.isnan(pair[0] + pair[1])
    values, notes = np.array(pair)[:, complete], notes + dropped_rows_note(int(np.sum(~complete)))
    if are_ordinal:
        columns = zip(values, (x, y), strict=True)
        values = np.array([with_equal_ties(each, None, precision_of(own)) for each, own in columns])
    return Bivariate(values, labels, notes, values[:0]).checked()


def _quoted(name: str) -> str:
    return f"`{name}`"


def _as_columns(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping) or hasattr(given, "columns"):
        return dict(Table(given).own_columns())
    # A list may hold columns or rows, and has more of the latter.
    is_list = (
        isinstance(given, list | tuple) and np.ndim(given[0]) == 1 and len(given) <= len(given[0])
    )
    array = None if is_list else as_array(given, "given=")
    if array is not None and (array.ndim not in (1, 2) or len(array) < 4):
        raise InputError("given= takes a column or a table; or with a formula, names of columns.")
    columns = given if array is None else [given] if array.ndim == 1 else array.T
    named = {label_of(x, f"control {n}"): x for n, x in enumerate(columns, 1)}
    if len(named) < len(columns):
        raise InputError("Two columns in given= have the same name.")
    return named


def _from_table(text: str, data: Any, given: Any, are_ordinal: bool) -> Bivariate:
    whole = " + ".join([text, *map(_quoted, given)])
    frame = read_frame(whole, data, outcome=Reading.AS_FOUND if are_ordinal else Reading.NUMBERS)
    frame.require_plain_outcome("A correlation")
    terms, response = frame.terms, frame.formula.response.name
    if terms.random or len(terms.fixed) != 1 + len(given) or len(terms.fixed[0]) != 1:
        raise InputError(
            f'A correlation takes "x ~ y", not {text!r}. Other columns go in given=, each once.'
        )
    (name,), *others = terms.fixed
    pair = [frame.outcome, terms.columns[name]]
    labels = response, name
    variables = frame.formula.response, frame.formula.fixed[0][0]
    for place, (label, column, variable) in enumerate(zip(labels, pair, variables, strict=True)):
        if isinstance(column, Factor):
            has_order = are_ordinal and label in frame.table and is_ordered(frame.table[label])
            pair[place] = positions_in(column, label, has_order)
        elif are_ordinal and column.ndim == 1:
            operands = frame.operands(variable, column)
            pair[place] = with_equal_ties(column, operands, frame.precision(variable))
    for each in others:
        require_variation(each[0], terms.columns[each[0]])
    controls = np.vstack(
        [np.empty((0, terms.rows)), *(terms.codings[x].matrix().T for x in others)]
    )
    return Bivariate(
        np.array(pair), labels, frame.notes, controls, tuple(map(term_name, others))
    ).checked()
