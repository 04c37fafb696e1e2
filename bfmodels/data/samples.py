"""The data of a t test, however they were given, as one or two samples."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_choice
from bfmodels.data.columns import as_numbers, require_finite
from bfmodels.data.formulas import Table, bare, complete_rows, level_position, parse_formula
from bfmodels.data.statistics import Layout, label_of, require_same_rows, sample_of

_FORMULA_CALL = 'ttest("score ~ group", data=df)'


@dataclass(frozen=True)
class Samples:
    """One sample (also of paired differences) or two, with observations on the first axis.

    ``labels`` name what is compared. ``arrival`` is each observation's place in the order of the rows.
    """

    groups: list[Array]
    labels: tuple[str, ...]
    layout: Layout = field(default_factory=Layout)
    dropped: int = 0
    arrival: list[Array] | None = None

    @property
    def kind(self) -> str:
        if len(self.groups) == 2:
            return "Two-sample"
        return "Paired" if len(self.labels) == 2 else "One-sample"


def from_arrays(x: Any, y: Any, paired: bool, check_codes: bool) -> Samples:
    if y is None:
        if paired:
            raise InputError("A paired test needs both x and y.")
        return _without_missing(Samples([sample_of(x, "x")], (f"mean of {label_of(x, 'x')}",)))
    try:
        groups = [sample_of(x, "x"), sample_of(y, "y")]
    except InputError as error:
        raise InputError(
            f"{error} If one column holds group labels, write {_FORMULA_CALL}."
        ) from None
    labels = label_of(x, "x"), label_of(y, "y")
    labels = ("x", "y") if labels[0] == labels[1] else labels
    if check_codes and len(groups[0]) == len(groups[1]):
        _refuse_codes(*groups)
    if paired:
        require_same_rows(x, y, (len(groups[0]), len(groups[1])))
        groups = [groups[0] - groups[1]]
    return _without_missing(Samples(groups, labels))


def _refuse_codes(x: Array, y: Array) -> None:
    for name, codes, scores in (("y", y, x), ("x", x, y)):
        if np.nanmax(np.abs(codes), initial=0) > 9 or np.nansum(codes % 1):
            continue
        distinct, others = (np.unique(each[~np.isnan(each)]) for each in (codes, scores))
        if (
            len(distinct) == 2
            and len(codes) >= 6
            and len(others) > 3
            and (len(others) > 7 or np.any(others % 1) or others.max() > 9)
        ):
            raise InputError(
                f"{name} holds only {distinct[0]:g} and {distinct[1]:g}, one for each score, so "
                "it looks like group "
                f"codes. To compare those groups write {_FORMULA_CALL}. If it is a sample, pass "
                "check_codes=False."
            )


def _without_missing(samples: Samples) -> Samples:
    kept = [each[~np.isnan(each)] for each in samples.groups]
    return replace(
        samples, groups=kept, dropped=sum(map(len, samples.groups)) - sum(map(len, kept))
    )


def from_formula(
    text: str, data: Any, reference: Any, subject: str | None, paired: bool
) -> Samples:
    formula, table = parse_formula(text), Table(data)
    if (
        len(formula.fixed) > 1
        or formula.random
        or formula.offsets
        or any(len(term) > 1 for term in formula.fixed)
    ):
        raise InputError(
            f'A t test takes "score ~ group" or "score ~ 1", not {text!r}. Use anova() for more.'
        )
    columns: dict[str, Any] = {formula.response: table.numbers(formula.response)}
    if not formula.fixed:
        return _without_missing(
            Samples([columns[formula.response]], (f"mean of {formula.response}",))
        )
    if paired and subject is None:
        raise InputError(
            "A paired test from a formula needs subject=, the column that says which rows belong "
            "together."
        )
    (name,) = formula.fixed[0]
    columns |= {each: table.factor(each) for each in filter(None, (name, subject))}
    columns, dropped = complete_rows(columns)
    values, group = columns[formula.response], columns[name]
    if len(group.levels) != 2:
        raise InputError(
            f"{bare(name)!r} has {len(group.levels)} labels, {group.levels[:6]}, but a t test "
            "compares two. Select two, or use anova()."
        )
    base = 0 if reference is None else level_position(group, reference, "reference")
    rows = [np.flatnonzero(group.codes == code) for code in (1 - base, base)]
    labels = tuple(
        str(x) if isinstance(x, str) else f"{bare(name)} {x}"
        for x in (group.levels[1 - base], group.levels[base])
    )
    if subject is None:
        return Samples([values[each] for each in rows], labels, dropped=dropped, arrival=rows)
    ids = [columns[subject].codes[each] for each in rows]
    if any(len(np.unique(each)) < len(each) for each in ids):
        raise InputError(
            f"A {subject} has several rows in one condition. Average them, or use anova(..., "
            f"subject={subject!r})."
        )
    _, first, second = np.intersect1d(*ids, return_indices=True)
    order = np.argsort(np.maximum(rows[0][first], rows[1][second]))
    return Samples(
        [(values[rows[0][first]] - values[rows[1][second]])[order]],
        labels,
        dropped=dropped + len(values) - 2 * len(first),
    )


def from_dataarrays(x: Any, y: Any, paired: bool, dim: str) -> Samples:
    import xarray as xr

    given = [x] if y is None else [x, y]
    for each in given:
        if not isinstance(each, xr.DataArray):
            raise InputError("dim= needs xarray DataArrays, whose dimensions have names.")
        require_choice("dimension", dim, each.dims)
    if paired and y is None:
        raise InputError("A paired test needs both x and y.")
    try:
        apart = () if paired else (dim,)
        given = list(xr.broadcast(*xr.align(*given, join="exact", exclude=apart), exclude=apart))
    except ValueError as error:
        raise InputError(f"The labels of x and y do not match: {error}") from None
    others = tuple(str(each) for each in given[0].dims if each != dim)
    groups = [as_numbers(each.transpose(dim, *others).values, "The data") for each in given]
    for each in groups:
        require_finite(each, "The data")
    groups = [groups[0] - groups[1]] if paired else groups
    coords = {name: x.copy(deep=True) for name, x in given[0].coords.items() if dim not in x.dims}
    labels = ("x", "y") if y is not None else (f"mean of {label_of(x, 'x')}",)
    return Samples(
        groups, labels, Layout(others, coords), sum(int(np.isnan(each).sum()) for each in groups)
    )
