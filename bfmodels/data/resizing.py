"""A design like a pilot's, with other numbers of units."""

from dataclasses import replace

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.data.frames import Terms
from bfmodels.data.labels import Factor, first_rows, is_constant_within, joint_codes

MOST_ROWS = 2_000_000


def resized(terms: Terms, group: str | None, count: int) -> tuple[Terms, Array]:
    """The design, and the pilot's row behind each of its own. Without a ``group`` the units are rows.

    New units repeat the pilot's in turn, in an order that keeps the shares of the cells between units.
    """
    codes = np.arange(terms.rows) if group is None else terms.columns[group].codes
    order, sizes = _in_turn(terms, codes), np.bincount(codes)
    if count * sizes.mean() > MOST_ROWS:
        raise InputError(
            f"A study of that size has more than {MOST_ROWS:,} rows, which is the limit."
        )
    copies, places = np.divmod(np.arange(count), len(order))
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes)[:-1])
    rows = np.concatenate([members[unit] for unit in order[places]])
    owners, design = np.repeat(np.arange(count), sizes[order[places]]), terms.select(rows)
    if group is None:
        return design, rows
    # What lies within a unit, as its own items do, is new in each copy of it.
    new = {
        name: joint_codes([copies[owners], terms.columns[name].codes[rows]])
        for name in {x for groups in terms.groupings for x in groups}
        - {x for t in terms.fixed for x in t}
        if is_constant_within(codes, terms.columns[name].codes)
    } | {group: owners}
    columns = {name: Factor(x, list(range(x.max() + 1))) for name, x in new.items()}
    return replace(design, columns=design.columns | columns), rows


def _in_turn(terms: Terms, units: Array) -> Array:
    first = first_rows(units)
    factors = (x.codes for each in terms.codings.values() for x in each.factors.values())
    between = [x[first] for x in factors if is_constant_within(x, units)]
    cells, places = joint_codes([0 * first, *between]), np.empty(len(first))
    for cell in range(cells.max() + 1):
        size = np.sum(cells == cell)
        # Strides of the golden ratio spread any first few over a table that was sorted.
        strides = np.argsort(np.arange(size) * 0.6180339887 % 1).argsort()
        places[np.flatnonzero(cells == cell)[strides]] = np.arange(size) / size
    return np.argsort(places, kind="stable")
