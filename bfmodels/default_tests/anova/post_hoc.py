"""The default t test of each pair of an ANOVA's levels."""

from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, blaming
from bfmodels.core.progress import counted
from bfmodels.data.designs import LinearDesign
from bfmodels.data.labels import Factor, first_rows, joint_codes
from bfmodels.data.pairs import Pair, pairs_of
from bfmodels.data.samples import Samples
from bfmodels.default_tests.ttests.t_calls import default_test
from bfmodels.results.details import PairTest

MOST_PAIRS = 2_000


def pairwise_tests(design: LinearDesign, term: Any, by: Any) -> list[PairTest]:
    pairs, units, found = pairs_of(design, term, by, MOST_PAIRS), _units(design), []
    firsts = first_rows(units)[units]
    others = [
        x.codes
        for name in dict.fromkeys(name for each in design.fixed for name in each)
        if name not in pairs[0].first
        and isinstance(x := design.columns[name], Factor)
        and np.any(x.codes != x.codes[firsts])
    ]
    cells = joint_codes([0 * units, *others])
    for pair in counted(pairs, len(pairs)):
        with blaming(f"{pair.a} and {pair.b}"):
            samples = _samples(design, pair, units, cells)
            test = default_test(samples)
            scores, kind = test.scores(), f"{samples.kind.lower()} t test"
        log_bf, mcse = float(scores.log_bf(1, 0)), float(scores.mcse(1, 0))
        found.append(PairTest(pair, kind, log_bf, mcse, test.posterior("H1").mean()))
    return found


def _units(design: LinearDesign) -> Array:
    """The independent ones: rows, or the levels of the factor that holds every random term."""
    groupings = [
        joint_codes([design.columns[x].codes for x in groups]) for _, groups in design.random
    ]
    units = min(groupings, key=np.max, default=np.arange(design.rows))
    if any(joint_codes([units, each]).max() > each.max() for each in groupings):
        raise InputError(
            "A t test cannot allow for crossed random factors. Use .post_hoc() after "
            "compare_terms(glm(...))."
        )
    return units


def _samples(design: LinearDesign, pair: Pair, units: Array, cells: Array) -> Samples:
    """One value for each unit: its mean over the ``cells`` of the other factors within it."""
    count, size, tables = units.max() + 1, cells.max() + 1, []
    for codes in (pair.first, pair.second):
        rows = np.all([design.columns[name].codes == code for name, code in codes.items()], axis=0)
        places = (units * size + cells)[rows]
        sums, counts = (np.bincount(places, x, count * size) for x in (design.y[rows], None))
        with np.errstate(invalid="ignore"):
            tables.append((sums / counts).reshape(count, size))
    labels = (str(pair.a), str(pair.b))
    if np.any(np.isfinite(tables).any(axis=2).all(axis=0)):
        return Samples([_row_means(_levelled([tables[0] - tables[1]])[0])], labels)
    return Samples([_row_means(each) for each in _levelled(tables)], labels)


def _levelled(tables: list[Array]) -> list[Array]:
    """Without the cells' own effects, so that a unit's missing cell does not shift its mean."""
    whole = np.vstack(tables)
    known = np.isfinite(whole).any(axis=0)
    effects = np.nanmean(whole[:, known], axis=0)
    return (
        [each[:, known] - (effects - effects.mean()) for each in tables] if known.any() else tables
    )


def _row_means(table: Array) -> Array:
    return np.nanmean(table[np.isfinite(table).any(axis=1)], axis=1)
