"""The data of a t test or a rank test, however they were given, as one or two samples."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_choice
from bfmodels.data.columns import as_numbers, dropped_rows_note, precision_of, require_usable_units
from bfmodels.data.frames import Frame, read_frame
from bfmodels.data.labels import Factor, declared_labels, is_ordered, level_position, listed
from bfmodels.data.ordinal import as_positions, positions_in
from bfmodels.data.statistics import Layout, label_of, on_the_same_labels, paired_samples, sample_of
from bfmodels.data.summaries import require_no_summary_row
from bfmodels.data.variables import Reading

_CODINGS = ([0, 1], [1, 2], [-1, 1], [-0.5, 0.5])
_FORMULA_CALL = 'a formula, as in ("score ~ group", data=df)'


@dataclass(frozen=True)
class Samples:
    """One sample (also of paired differences) or two, with observations on the first axis.

    ``labels`` name what is compared. ``arrival`` is each observation's place in the order of the rows.
    ``operands`` are the sizes of the numbers that each value was computed from, and ``precision``
    is the machine epsilon of their type.
    """

    groups: list[Array]
    labels: tuple[str, ...]
    layout: Layout = field(default_factory=Layout)
    notes: tuple[str, ...] = ()
    arrival: list[Array] | None = None
    operands: Array | None = None
    precision: float = float(np.finfo(float).eps)

    @property
    def kind(self) -> str:
        if len(self.groups) == 2:
            return "Two-sample"
        return "Paired" if len(self.labels) == 2 else "One-sample"

    @property
    def owners(self) -> Array:
        """The group of each observation, in the order in which they came."""
        lengths = [len(group) for group in self.groups]
        # Without rows to say otherwise, two samples are taken to have grown in step.
        arrival = self.arrival or [(np.arange(length) + 0.5) / length for length in lengths]
        order = np.argsort(np.concatenate(arrival), kind="stable")
        return np.repeat(range(len(lengths)), lengths)[order]


def read_samples(
    x: Any,
    y: Any,
    data: Any,
    *,
    paired: bool = False,
    reference: Any = None,
    subject: str | None = None,
    dim: str | None = None,
    check_codes: bool = True,
    are_ordinal: bool = False,
) -> Samples:
    """If they ``are_ordinal``, ordered categories count as their positions."""
    if isinstance(x, str):
        if y is not None and data is not None:
            raise InputError("With a formula, pass the table once, as data=.")
        if dim is not None or not check_codes:
            raise InputError(
                "dim= and check_codes= are for samples, so they do not go with a formula."
            )
        frame = read_frame(
            x,
            y if data is None else data,
            outcome=Reading.AS_FOUND if are_ordinal else Reading.NUMBERS,
            predictors=Reading.LABELS,
            subject=subject,
        )
        samples = _from_frame(x, frame, reference, paired)
        return replace(samples, precision=frame.precision(frame.formula.response))
    if data is not None or reference is not None or subject is not None:
        raise InputError(f"data=, reference= and subject= go with {_FORMULA_CALL}.")
    if dim is not None:
        return _from_dataarrays(x, y, paired, dim)
    if are_ordinal and (is_ordered(x) or is_ordered(y)):
        if declared_labels(x) != declared_labels(y):
            raise InputError("x and y must have the same ordered categories.")
        x, y, check_codes = as_positions(x), as_positions(y), False
    return replace(_from_arrays(x, y, paired, check_codes), precision=precision_of(x, y))


def _from_arrays(x: Any, y: Any, paired: bool, check_codes: bool) -> Samples:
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
        (first, second), notes = paired_samples(x, y)
        operands = (np.abs(first) + np.abs(second))[~np.isnan(first - second)]
        return _without_missing(Samples([first - second], labels, notes=notes, operands=operands))
    return _without_missing(Samples(groups, labels))


def _refuse_codes(x: Array, y: Array) -> None:
    for name, codes, scores in (("y", y, x), ("x", x, y)):
        if len(codes) >= 6 and _are_codes(codes[~np.isnan(codes)], scores):
            raise InputError(
                f"{name} holds only {listed(f'{x:g}' for x in np.unique(codes))}, one for each "
                f"score, so it looks like group codes. To compare those groups write {_FORMULA_CALL}. "
                "If it is a sample, pass check_codes=False."
            )


def _are_codes(codes: Array, scores: Array) -> bool:
    """A few small numbers that the scores do not keep to, and that no sample is likely to be."""
    if not len(codes) or np.abs(codes).max() > 9 or np.any(codes % 0.5):
        return False
    distinct, others = np.unique(codes), np.unique(scores[~np.isnan(scores)])
    if len(distinct) < 2 or np.isin(others, distinct).all():
        return False
    count = len(distinct)
    is_in_blocks = np.count_nonzero(np.diff(codes)) < count and np.any(np.diff(scores) < 0)
    is_laid_out = is_in_blocks or np.array_equal(codes[count:], codes[:-count])
    is_numbering = distinct[0] in (0, 1) and np.all(np.diff(distinct) == 1)
    is_other_scale = len(others) > 7 or np.any(others % 1) or others.max() > 9
    if count > 2:
        return bool(is_numbering and is_laid_out and is_other_scale and len(codes) >= 3 * count)
    if distinct.tolist() in _CODINGS:
        return bool(is_other_scale or is_laid_out or len(others) > 3)
    return bool(is_other_scale and not np.any(distinct % 1))


def _without_missing(samples: Samples) -> Samples:
    kept = [each[~np.isnan(each)] for each in samples.groups]
    dropped = sum(map(len, samples.groups)) - sum(map(len, kept))
    return replace(samples, groups=kept, notes=(*samples.notes, *dropped_rows_note(dropped)))


def _from_frame(text: str, frame: Frame, reference: Any, paired: bool) -> Samples:
    frame.require_plain_outcome("This test")
    terms, values, subject = frame.terms, frame.outcome, frame.subject
    if isinstance(values, Factor):
        values = positions_in(values, frame.formula.response.name, frame.outcome_is_ordered)
    if terms.random or [len(term) for term in terms.fixed] not in ([], [1]):
        raise InputError(
            f'This test takes "score ~ group" or "score ~ 1", not {text!r}. For pairs pass subject=, '
            "and for more use anova()."
        )
    sizes = frame.operands(frame.formula.response, values)
    if not terms.fixed:
        if paired or subject is not None or reference is not None:
            raise InputError(
                f"{text!r} has one sample, so paired=, subject= and reference= do not apply. "
                "Average each subject's rows first, or name the two conditions."
            )
        label = f"mean of {frame.formula.response.name}"
        return Samples([values], (label,), notes=frame.notes, operands=sizes)
    if paired and subject is None:
        raise InputError(
            "A paired test from a formula needs subject=, the column that says which rows belong "
            "together."
        )
    ((name,),) = terms.fixed
    group = terms.columns[name]
    if not isinstance(group, Factor):
        raise InputError(f"This test compares two groups, but {name!r} is a covariate.")
    if len(group.levels) != 2:
        raise InputError(
            f"{name!r} has {len(group.levels)} labels, {group.levels[:6]}, but this test "
            "compares two. Select two, or use anova()."
        )
    base = 0 if reference is None else level_position(group, reference, "reference")
    rows = [np.flatnonzero(group.codes == code) for code in (1 - base, base)]
    labels = tuple(
        x if isinstance(x, str) else f"{name} {x}"
        for x in (group.levels[1 - base], group.levels[base])
    )
    groups = [values[each] for each in rows]
    samples = Samples(groups, labels, notes=frame.notes, arrival=rows, operands=sizes)
    if subject is None:
        return samples
    return _by_subject(samples, rows, sizes, terms.columns[subject].codes, subject)


def _by_subject(
    samples: Samples, rows: list[Array], sizes: Array, codes: Array, subject: str
) -> Samples:
    ids = [codes[each] for each in rows]
    if any(len(np.unique(each)) < len(each) for each in ids):
        raise InputError(
            f"Some {subject!r} has several rows in one condition. Average them, or use anova(..., "
            f"subject={subject!r})."
        )
    _, first, second = np.intersect1d(ids[0], ids[1], return_indices=True)
    if not len(first):
        raise InputError(
            f"No {subject} is in both {' and '.join(samples.labels)}, so there are no pairs. For "
            "independent groups, leave out subject=."
        )
    order = np.argsort(np.maximum(rows[0][first], rows[1][second]))
    alone = len(codes) - 2 * len(first)
    note = f"{alone:,} {'row was' if alone == 1 else 'rows were'} left out for lack of a partner."
    return Samples(
        [(samples.groups[0][first] - samples.groups[1][second])[order]],
        samples.labels,
        notes=(*samples.notes, note) if alone else samples.notes,
        operands=(sizes[rows[0][first]] + sizes[rows[1][second]])[order],
    )


def _from_dataarrays(x: Any, y: Any, paired: bool, dim: str) -> Samples:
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
        given = list(xr.broadcast(*on_the_same_labels(given, apart), exclude=apart))
    except ValueError as error:
        raise InputError(f"The labels of x and y do not match: {error}") from None
    others = tuple(str(each) for each in given[0].dims if each != dim)
    groups = [as_numbers(each.transpose(dim, *others).values, "The data") for each in given]
    for each in groups:
        require_usable_units(each, "The data")
        if each.size:
            require_no_summary_row(each.reshape(len(each), -1)[:, 0], "The data")
    groups = [groups[0] - groups[1]] if paired else groups
    coords = {name: x.copy(deep=True) for name, x in given[0].coords.items() if dim not in x.dims}
    labels = ("x", "y") if y is not None else (f"mean of {label_of(x, 'x')}",)
    missing = sum(int(np.isnan(each).sum()) for each in groups)
    return Samples(groups, labels, Layout(others, coords), dropped_rows_note(missing))
