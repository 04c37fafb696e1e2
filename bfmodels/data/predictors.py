"""Whether a column holds numbers or labels, where the formula does not say."""

import re
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.data.columns import as_array, as_numbers, number_in
from bfmodels.data.labels import Factor, as_factor, is_categorical

_MOST_CODES = 7
_RARE = 0.05
_PLAIN = (int, float, type(None))
_DIGITS = r"\d[\d,.' ]*"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_QUANTITY = re.compile(
    rf"""[-+(<>~≤≥=$€£¥₹\ −]* (usd|eur|gbp|chf)? \ ? \.? {_DIGITS} (e[-+]?\d+)? [^\d]{{0,12}} [23]?
    | \d{{1,4}} [-/.] \d{{1,2}} [-/.] \d{{1,4}} .* | \d{{4}} [-/] \d\d
    | (\d+\ days?,?\ )? \d+ : \d\d .* | (\d+[-\ ])? {_MONTH} [-\ ] \d.*""",
    re.VERBOSE | re.IGNORECASE,
)


def as_predictor(values: Any, name: str, *, are_ids: bool, may_be_codes: bool) -> Array | Factor:
    """Numbers, also if they were read as text; otherwise labels."""
    title, array = f"The column {name!r}", as_array(values, f"The column {name!r}")
    if is_categorical(values) or array.dtype.kind == "b":
        return as_factor(values, title, are_ids=are_ids)
    is_text = False
    if array.dtype.kind not in "iuf" and not all(type(x) in _PLAIN for x in array.ravel()):
        labels = as_factor(values, title, are_ids=are_ids)
        if not all(map(_is_number, labels.levels)):
            _require_no_quantity(labels, name)
            return labels
        # A number column that a reader took as text for its "NA" is not text by choice.
        is_text = not labels.notes and any(isinstance(x, str) for x in labels.levels)
    numbers = as_numbers(array, title)
    return _factor_if_codes(numbers, name, is_text) if may_be_codes else numbers


def _is_number(label: Any) -> bool:
    if isinstance(label, str):
        return number_in(label.replace(",", ".")) is not None
    return not isinstance(label, bool)


def _require_no_quantity(labels: Factor, name: str) -> None:
    """As a factor, amounts or dates would lose their order and spend a parameter on each value."""
    counts = np.bincount(labels.codes[labels.codes >= 0])
    are_numbers = np.array([_is_number(x) for x in labels.levels])
    are_quantities = np.array([bool(_QUANTITY.fullmatch(str(x))) for x in labels.levels])
    are_many = len(counts) > _MOST_CODES or 2 * len(counts) > counts.sum() > 2 * 2
    has_strays = are_numbers.sum() > 2 and counts[~are_numbers].sum() <= max(
        1, _RARE * counts.sum()
    )
    if has_strays or (are_many and are_quantities.mean() > 0.5):
        odd = [x for x, is_number in zip(labels.levels, are_numbers, strict=True) if not is_number]
        raise InputError(
            f"The column {name!r} looks like amounts or dates, but holds text such as {odd[0]!r:.40}, "
            f" so it would become a factor of {len(counts):,} levels. Convert it to numbers, "
            f"or write C({name}) if a factor is meant."
        )


def _factor_if_codes(numbers: Array, name: str, is_text: bool) -> Array | Factor:
    """A few repeated numbers may be levels or a covariate. As text, or if only two, they are levels."""
    count = len(np.unique(numbers[~np.isnan(numbers)]))
    are_few = count <= _MOST_CODES and 2 * count <= len(numbers)
    if count <= 2 or (is_text and are_few):
        return as_factor(numbers, f"The column {name!r}")
    if are_few or (is_text and 4 * count <= len(numbers)):
        quoted = name if name.isidentifier() else f"`{name}`"
        raise InputError(
            f"{name!r} holds only {count} different numbers. Write C({quoted}) if they are a "
            f"factor's levels, or I({quoted}) for a covariate."
        )
    return numbers
