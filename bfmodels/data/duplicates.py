"""Rows that were entered twice, told from rows that are equal by chance."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from scipy.special import bdtrc

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.data.labels import Factor, first_rows, listed
from bfmodels.data.tables import Table

_FEWEST_ROWS = 10  # fewer can all differ by chance, whatever their resolution
_CHANCE = 1e-4


def require_no_copied_rows(
    table: Table, used: Array, own: Collection[str], outcome: Array | Factor, *, has_ids: bool
) -> None:
    """``own`` names the columns of the outcome. Only rows that agree in every column are copies."""
    values = outcome.codes if isinstance(outcome, Factor) else outcome
    ordered = np.sort(values)
    if not np.any(ordered[1:] == ordered[:-1]):
        return
    ranks = np.unique(values, return_inverse=True)[1]
    others = [column for name, column in table.columns(len(used)) if name not in own]
    if not others or (cells := _cells(others, used)) is None:
        return
    rows = _numbered(cells * (ranks.max() + 1) + ranks)
    firsts = first_rows(rows)
    if not _FEWEST_ROWS <= len(firsts) < len(rows):
        return
    # But for the copies the other columns tell all rows apart, and so does an id or the outcome.
    is_keyed = cells.max() + 1 == len(firsts) and (
        has_ids
        or ranks.max() + 1 == len(firsts)
        or any(_is_id(np.asarray(each)[used][firsts]) for each in others)
    )
    if is_keyed or _ties_keep_to_cells(ranks, cells, ranks[firsts]):
        copies = np.flatnonzero(used)[np.setdiff1d(np.arange(len(rows)), firsts)]
        raise InputError(
            f"The data hold {len(copies):,} duplicated {'row' if len(copies) == 1 else 'rows'}, "
            f"equal to an earlier one in every column (at position {listed(copies[:5].tolist())}). "
            "Drop the duplicates, or if they are observations of their own, add a column that "
            "tells them apart, such as a trial number."
        )


def _numbered(values: Any) -> Array:
    import pandas as pd

    try:
        return pd.factorize(values, use_na_sentinel=False)[0]
    except TypeError:  # lists in a column that the formula does not use
        return pd.factorize(np.array([repr(each) for each in values], dtype=object))[0]


def _cells(columns: Iterable[Any], used: Array) -> Array | None:
    """A number for each different row of these columns; None as soon as all rows differ."""
    cells = np.zeros(int(used.sum()), dtype=int)
    for column in columns:
        is_list = isinstance(column, list | tuple)
        array = np.fromiter(column, object, len(used)) if is_list else np.asarray(column)
        codes = _numbered(array[used])
        cells = _numbered(cells * (codes.max() + 1) + codes)
        if cells.max() + 1 == len(cells):
            return None
    return cells


def _is_id(values: Array) -> bool:
    """All different, and text or a numbering."""
    if values.ndim > 1 or _numbered(values).max() + 1 < len(values):
        return False
    if values.dtype.kind in "iuf":
        return not np.any(values % 1) and np.ptp(values) < 1.5 * len(values)
    return isinstance(values[0], str)


def _ties_keep_to_cells(ranks: Array, cells: Array, ranks_of_distinct_rows: Array) -> bool:
    """Outcomes that tie by chance share a cell no more often than those that are next in size."""
    is_tied = np.bincount(ranks) > 1
    tied, copied = is_tied.sum(), np.sum(is_tied & (np.bincount(ranks_of_distinct_rows) == 1))
    in_order = cells[first_rows(ranks)]
    share = (np.sum(in_order[1:] == in_order[:-1]) + 1) / (len(in_order) + 1)
    return bool(copied >= 0.9 * tied and bdtrc(copied - 1, tied, share) < _CHANCE)
