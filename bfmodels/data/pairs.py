"""The pairs of a factor's levels, within each level of others."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from bfmodels.core.errors import InputError, unknown_name
from bfmodels.data.frames import Terms
from bfmodels.data.labels import Factor, crossed, first_rows, joint_codes


@dataclass(frozen=True)
class Pair:
    """Two of so many ``levels``. ``first`` and ``second`` give each factor's code in them."""

    a: Any
    b: Any
    within: dict[str, Any]
    levels: int
    first: dict[str, int]
    second: dict[str, int]


def _factors(terms: Terms, given: Any, role: str) -> list[str]:
    fixed = list(dict.fromkeys(name for term in terms.fixed for name in term))
    known = [name for name in fixed if isinstance(terms.columns[name], Factor)]
    if isinstance(given, str):
        given = [given] if given in fixed else [each.strip() for each in given.split(":")]
    if not isinstance(given, Sequence):
        raise InputError(f"{role} must name a factor of the formula, not {given!r:.60}.")
    for name in given:
        if name in fixed and name not in known:
            raise InputError(
                f"{name!r} is a number, so it has no levels. Its slope is in .effects()."
            )
        if name not in known:
            raise unknown_name(f"factor in {role}:", name, known)
    return list(dict.fromkeys(given))


def pairs_of(terms: Terms, term: Any, by: Any, most: int) -> list[Pair]:
    own, others = _factors(terms, term, "term"), [] if by is None else _factors(terms, by, "by")
    if set(own) & set(others) or not own:
        raise InputError("term must name a factor, and by must name others.")
    columns = {name: terms.columns[name] for name in (*others, *own)}
    cells, found = crossed([columns[name] for name in own]), []
    rows = first_rows(joint_codes([each.codes for each in columns.values()]))
    strata = joint_codes([0 * rows, *(columns[name].codes[rows] for name in others)])
    sizes = np.bincount(strata)
    if (count := int(sizes @ (sizes - 1) // 2)) > most or not count:
        raise InputError(
            f"These levels give {count:,} pairs, and there must be 1 to {most:,}. Test the planned "
            "ones with .where()."
        )
    for members in (rows[strata == each] for each in range(len(sizes))):
        within = {name: columns[name].levels[columns[name].codes[members[0]]] for name in others}
        for both in combinations(members, 2):
            a, b = (cells.levels[cells.codes[row]] for row in both)
            codes = ({name: int(x.codes[row]) for name, x in columns.items()} for row in both)
            found.append(Pair(a, b, within, len(members), *codes))
    return found
