"""Checks of a design's terms against its data: constants, aliases, and ids that restart."""

import math

import numpy as np
from scipy.special import fdtrc

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.data.frames import Terms
from bfmodels.data.labels import Factor, first_rows, is_constant_within, joint_codes
from bfmodels.data.terms import Coding, term_name

_FIRST_ROWS, _WIDEST_CHECKED = 256, 2_000
_LEAST_RELIABILITY, _CHANCE = 3, 1e-3
# Ids pass for the same people if they agree across the groups at this level. A factor that is
# named for groups of people must show it beyond doubt.
_LINKED = 0.15
_BETWEEN_PEOPLE = ("group", "grp", "sex", "gender", "arm", "cohort", "site", "school", "class")


def require_variation(name: str, column: Array | Factor) -> None:
    if isinstance(column, Factor):
        is_constant = len(column.levels) < 2
    else:
        is_constant = np.ptp(column) <= 4 * np.spacing(np.abs(column).max())
    if is_constant:
        raise InputError(f"{name!r} is constant, so there is nothing to test. Check the data.")
    if isinstance(column, Factor) and len(column.levels) == len(column.codes) > 2:
        raise InputError(f"{name!r} has a different label in every row, so it cannot group them.")


def require_distinct_terms(terms: Terms, most_columns: int) -> tuple[str, ...]:
    """Returns notes on the interactions that have empty cells."""
    slopes = [*terms.fixed, *(slope for slope, _ in terms.random)]
    for name in dict.fromkeys(name for term in slopes for name in term):
        require_variation(name, terms.columns[name])
    if (width := sum(each.width for each in terms.codings.values())) > most_columns:
        widest = max(terms.codings.values(), key=lambda each: each.width).name
        raise InputError(
            f"The fixed terms have {width:,} columns, most for {widest!r}, and the limit is "
            f"{most_columns:,}. Make a factor with many levels random: (1|name)."
        )
    notes = []
    for coding in (each for each in terms.codings.values() if len(each.term) > 1):
        possible = math.prod(len(each.levels) for each in coding.factors.values())
        empty = possible - len(coding.cells.levels)
        gaps = f"{empty:,} of its {possible:,} cells {'is' if empty == 1 else 'are'} empty"
        if _is_aliased(
            coding, [x for x in terms.codings.values() if set(x.term) < set(coding.term)]
        ):
            cause = gaps if empty else "its variables do not vary independently"
            raise InputError(
                f"The interaction {coding.name!r} is aliased with its lower-order terms, since "
                f"{cause}. The data say nothing about it, so leave it out."
            )
        if empty and coding.is_crossed:
            notes.append(f"The data show only a part of {coding.name!r}, since {gaps}.")
    return tuple(notes)


def require_slopes_to_vary(terms: Terms) -> None:
    for slope, groups in terms.random:
        units = terms.units(groups).codes
        for name in slope:
            values = getattr(terms.columns[name], "codes", terms.columns[name])
            if is_constant_within(values, units):
                raise InputError(
                    f"{name!r} is constant within each {term_name(groups)!r}, so the data cannot show "
                    f"how its slope differs between them. Remove it from (...|{term_name(groups)})."
                )


def _is_aliased(coding: Coding, lower: list[Coding]) -> bool:
    """Some rows are enough to show that it is not, so more are taken only while it seems to be."""
    if not coding.width:
        return True
    width = sum(each.width for each in lower)
    rows = np.arange(coding.rows) if coding.covariates else first_rows(coding.cells.codes)
    # With more columns than rows every term is aliased, and only the priors tell them apart.
    if (not coding.covariates and len(rows) > width + 1) or width >= min(
        coding.rows, _WIDEST_CHECKED
    ):
        return False
    rng = np.random.default_rng(0)
    rows, size = rng.permutation(rows), _FIRST_ROWS + 2 * width
    while True:
        some = rows[:size]
        own = coding.matrix(some)
        mixed = own / _lengths(own) @ rng.standard_normal(coding.width)
        known = np.column_stack([np.ones(len(some)), *(each.matrix(some) for each in lower)])
        known /= _lengths(known)
        if np.linalg.norm(mixed - known @ np.linalg.lstsq(known, mixed)[0]) > 1e-9:
            return False
        if size >= len(rows):
            return True
        size *= 8


def _lengths(matrix: Array) -> Array:
    lengths = np.linalg.norm(matrix, axis=0)
    return np.where(lengths > 0, lengths, 1)


def require_ids_not_to_restart(terms: Terms, outcome: Array, ids: list[str]) -> None:
    """Subjects numbered 1, 2, ... in each group look like subjects who were in every group.

    The outcomes tell them apart: an id's rows agree within a group, and not across the groups.
    """
    fixed = dict.fromkeys(name for term in terms.fixed for name in term)
    factors = {name: x for name in fixed if isinstance(x := terms.columns[name], Factor)}
    if not (factors and ids):
        return
    cells = joint_codes([each.codes for each in factors.values()])
    numbers = [terms.columns[name] for name in fixed if name not in factors]
    both = np.column_stack([*numbers, outcome]).astype(float)
    both -= np.column_stack([_means(x, cells) for x in both.T])[cells]
    both /= _lengths(both)
    residuals = both[:, -1] - both[:, :-1] @ np.linalg.lstsq(both[:, :-1], both[:, -1])[0]
    groupings = [terms.units(groups).codes for _, groups in terms.random]
    for subject in ids:
        for name, factor in factors.items():
            units = joint_codes([terms.columns[subject].codes, factor.codes])
            is_modelled = any({name, subject} <= {*slope, *own} for slope, own in terms.random)
            if is_modelled or any(joint_codes([x, units]).max() == x.max() for x in groupings):
                continue
            level = _CHANCE if name.casefold() in _BETWEEN_PEOPLE else _LINKED
            if _are_unlinked(residuals, units, terms.columns[subject].codes, cells, level):
                pair = term_name((name, subject))
                raise InputError(
                    f"The ids in {subject!r} seem to restart in each {name!r}: an id's rows agree "
                    f"within one of {factor.levels[:4]} but not across them. If they are different "
                    f"subjects, give each an id of its own. If they are the same, write the random "
                    f"terms out, as in (1|{subject}) + (1|{pair})."
                )


def _means(values: Array, codes: Array) -> Array:
    return np.bincount(codes, values) / np.bincount(codes)


def _are_unlinked(residuals: Array, units: Array, ids: Array, cells: Array, level: float) -> bool:
    """The F tests of a nested analysis of variance: rows within units within ids."""
    of_unit, of_id = _means(residuals, units)[units], _means(residuals, ids)[ids]
    freedom = np.diff([0, ids.max(), units.max() - 1, len(units) - cells.max() - 1])
    if freedom.min() < 3:
        return False
    squares = [np.sum(x**2) for x in (of_id, of_unit - of_id, residuals - of_unit)]
    between, within, noise = np.array(squares) / freedom + 1e-300
    is_reliable = (
        within > _LEAST_RELIABILITY * noise and fdtrc(*freedom[1:], within / noise) < _CHANCE
    )
    return bool(is_reliable and fdtrc(*freedom[:2], between / within) > level)
