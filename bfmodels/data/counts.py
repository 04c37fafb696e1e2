"""A table of counts, read as users have it: with labels, empty rows, or margins left in."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.data.alignment import index_of, is_positional
from bfmodels.data.columns import as_array, as_numbers, library_of, number_in
from bfmodels.data.labels import as_factor
from bfmodels.data.statistics import require_counts
from bfmodels.data.summaries import names_a_total
from bfmodels.data.tables import Table

MOST_CELLS = 1_000_000
_LABEL_COLUMN = re.compile(
    r"(unnamed.*|index|id|row|level|group|category|condition|dose|age|year|time|grade|stage|)"
)
_CHANCE = 0.01
_RAW_ROWS, _RAW_CODES = 12, 2
_AXES = ("row", "column")


def read_counts(table: Any) -> tuple[Array, tuple[str, ...]]:
    """The counts, and notes on what was done to them."""
    if math.prod(getattr(table, "shape", ())) > MOST_CELLS:
        raise InputError(f"table has more than {MOST_CELLS:,} cells. Merge some categories.")
    is_frame = isinstance(table, Mapping) or library_of(table) in ("pandas", "polars", "pyarrow")
    counts, labels, notes = (_of_frame if is_frame and np.ndim(table) != 1 else _of_array)(table)
    if counts.ndim != 2 or min(counts.shape) < 2 or counts.size > MOST_CELLS:
        raise InputError(
            f"table needs two or more rows and columns and at most {MOST_CELLS:,} cells, not "
            f"shape {counts.shape}. For raw data, pass pd.crosstab of the two columns."
        )
    if labels[0] is None and len(counts) >= _RAW_ROWS and counts.shape[1] == _RAW_CODES:
        _require_no_codes(counts)
    blank = np.isnan(counts)
    counts[blank.all(axis=1)] = counts[:, blank.all(axis=0)] = 0
    if np.isnan(counts).any():
        raise InputError("table has a missing count. Write 0 where nothing was observed.")
    require_counts("The counts", counts)
    if not counts.any():
        raise InputError("The table is all zeros.")
    for axis, kind in enumerate(_AXES):
        lines, more = _cleaned(np.moveaxis(counts, axis, 0), labels[axis], kind)
        counts, notes = np.moveaxis(lines, 0, axis), (*notes, *more)
    if min(counts.shape) < 2:
        raise InputError("The table has only one row or column with a label of its own.")
    return np.ascontiguousarray(counts), notes


def _of_array(table: Any) -> tuple[Array, list[Any], tuple[str, ...]]:
    counts = as_numbers(table, "table")
    labels = [table.indexes.get(dim) for dim in table.dims] if hasattr(table, "indexes") else None
    return counts, labels or [None, None], ()


def _of_frame(data: Any) -> tuple[Array, list[Any], tuple[str, ...]]:
    if isinstance(data, Mapping):
        import pandas as pd

        try:
            data = pd.DataFrame(data)  # which aligns labelled columns
        except ValueError as error:
            raise InputError(f"The columns of table do not make one table: {error}") from None
    table = Table(data)
    rows = None if is_positional(index_of(data)) else index_of(data)
    columns = [(name, as_array(x, "table")) for name, x in table.own_columns()]
    if any(column.dtype.kind == "b" for _, column in columns):
        raise _raw_data_error()
    notes: tuple[str, ...] = ()
    are_text = [any(isinstance(x, str) and number_in(x) is None for x in c) for _, c in columns]
    if rows is None and len(columns) > 2 and are_text[0] and not any(are_text[1:]):
        (name, rows), *columns = columns
        notes = (f"The column {name!r} was taken as the labels of the rows.",)
        if len(set(rows)) < len(rows) / 2:
            raise _raw_data_error()
    elif any(are_text):
        name = columns[are_text.index(True)][0]
        raise InputError(
            f"The column {name!r} of table holds labels and not counts. For raw data, pass "
            "pd.crosstab of the two columns."
        )
    counts = np.array([as_numbers(column, "table") for _, column in columns]).T
    if rows is None and len(columns) > 2 and _may_be_labels(columns[0][0], counts):
        raise InputError(
            f"The column {columns[0][0]!r} holds {', '.join(f'{x:g}' for x in counts[:4, 0])}, which may be "
            "labels of the rows or counts. Make it the index if it is a label column, and else "
            "pass table.to_numpy()."
        )
    return counts, [rows, [name for name, _ in columns]], notes


def _raw_data_error() -> InputError:
    return InputError(
        "table looks like raw data, with a row for each case. Pass pd.crosstab of the two columns; "
        "or if these are counts, give the rows labels."
    )


def _require_no_codes(counts: Array) -> None:
    if all(len(np.unique(column[~np.isnan(column)])) <= 3 for column in counts.T):
        raise _raw_data_error()


def _may_be_labels(name: str, counts: Array) -> bool:
    """Doses, years and numberings rise, in even or round steps, where counts do not."""
    counts = counts[~np.isnan(counts).all(axis=1)]
    steps = np.diff(counts[:, 0])
    if name.isdigit() or not np.all(steps != 0):
        return False
    is_even = np.all(steps == 1) or (len(steps) > 1 and np.ptp(steps) == 0)
    is_round = not np.any(counts[:, 0] % 5) and np.any(counts[:, 1:] % 5)
    is_named = _LABEL_COLUMN.fullmatch(name.casefold())
    return bool(is_named or (np.all(steps > 0) and (is_even or is_round)))


def _cleaned(lines: Array, labels: Any, kind: str) -> tuple[Array, tuple[str, ...]]:
    """Rows of one label are added up, and those with no label or no count are left out."""
    notes: tuple[str, ...] = ()
    _require_no_margin(lines, [""] * len(lines) if labels is None else list(labels), kind)
    if labels is not None:
        try:
            column = np.fromiter(labels, object, len(lines))
            factor = as_factor(column, f"The list of {kind}s", are_tabulated=True)
        except InputError as error:
            raise InputError(f"{error} To take the table as it is, pass .to_numpy().") from None
        named = factor.codes >= 0
        if lost := lines[~named].sum():
            notes = (f"{lost:,.0f} cases in a {kind} with a missing label were left out.",)
        codes = factor.codes[named]
        merged = np.zeros((len(factor.levels), lines.shape[1]))
        np.add.at(merged, codes, lines[named])
        lines = merged[list(dict.fromkeys(codes))]  # the table's own order gives the direction
        notes = (*factor.notes, *notes)
    kept = lines.any(axis=1)
    if kept.sum() == 1 and len(lines) > 1:  # a table has two, so one empty one stays
        kept[np.argmin(kept)] = True
        notes += (f"Only one {kind} has counts, so the data cannot show an association.",)
    if empty := int(np.sum(~kept)):
        notes += (f"{empty:,} empty {kind}{' was' if empty == 1 else 's were'} left out.",)
    return lines[kept], notes


def _require_no_margin(lines: Array, labels: list[Any], kind: str) -> None:
    """A line that is the sum of all others, unless chance or a made-up table explains that."""
    used = np.flatnonzero(lines.any(axis=1))
    for place in np.flatnonzero((2 * lines == lines.sum(axis=0)).all(axis=1) & lines.any(axis=1)):
        line = lines[place][lines[place] > 0]
        is_unlikely = np.sum(np.log(4 * np.pi * line)) / 2 > -np.log(_CHANCE)
        is_outer = len(used) > 2 and place in used[[0, -1]]
        is_real = is_outer and is_unlikely and np.linalg.matrix_rank(lines) > 1
        if is_real or names_a_total(labels[place]):
            raise InputError(
                f"The table includes its margins: {kind} {labels[place] or int(place)!r} is the sum "
                f"of the others. Leave out the totals; or if it is a category, move it inwards."
            )
