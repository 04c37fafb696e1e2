"""Complete a design that misses a few rows, so that its columns fall into strata again.

Each added row gets a column of its own under a flat prior, which absorbs whatever it holds. So the
likelihood is exactly that of the observed rows (Bartlett 1937).
"""

from dataclasses import replace

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.data.designs import LinearDesign
from bfmodels.data.labels import Factor, first_rows, joint_codes
from bfmodels.default_tests.anova.anova_columns import AnovaColumns
from bfmodels.default_tests.anova.cross_products import CrossProducts


def with_gaps_filled(design: LinearDesign, columns: AnovaColumns) -> CrossProducts | None:
    """None unless the gaps are fewer than half the columns, and other rows show what they lack."""
    terms, dense = columns.unit_terms, columns.dense
    gaps = None if terms is None else _gaps(design, terms.units, dense.shape[1] // 2)
    if terms is None or gaps is None:
        return None
    units, donors = gaps
    rows = np.append(np.arange(design.rows), donors)
    filled = dense[rows]
    filled[:, 1:] -= filled[:, 1:].mean(axis=0)
    absorbing = np.eye(len(rows), len(units), -design.rows)
    whole = replace(terms, units=np.append(terms.units, units), design=terms.design[rows])
    return CrossProducts(np.hstack([filled[:, :-1], absorbing, filled[:, -1:]]), whole, len(units))


def _codes(numbers: Array) -> Array:
    return np.unique(numbers, axis=0, return_inverse=True)[1].ravel()


def _gaps(design: LinearDesign, units: Array, most: int) -> tuple[Array, Array] | None:
    """For each missing row its unit, and a row of a like unit in the same cell."""
    firsts, zeros = first_rows(units), np.zeros_like(units)
    within, between = [zeros], [zeros]
    for column in design.columns.values():
        codes = column.codes if isinstance(column, Factor) else _codes(column)
        if np.any(codes != codes[firsts][units]):
            within.append(codes)
        elif codes is not units:
            between.append(codes)
    cells, kinds = joint_codes(within), joint_codes(between)
    size = cells.max() + 1
    if len(firsts) * size > design.rows + most:
        return None
    counts = np.bincount(units * size + cells, minlength=len(firsts) * size)
    if not 0 < np.sum(lacking := counts.max() - counts) <= most:
        return None
    own, cell = np.divmod(np.repeat(np.arange(len(counts)), lacking), size)
    known = np.full((kinds.max() + 1, size), -1)
    known[kinds, cells] = np.arange(design.rows)
    donors = known[kinds[firsts[own]], cell]
    return (own, donors) if donors.min() >= 0 else None
