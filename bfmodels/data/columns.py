"""Numbers as users have them: in lists, arrays, pandas, polars or Arrow, and as text."""

import math
import re
import unicodedata
from collections.abc import Sized
from contextlib import suppress
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError

MOST_ROWS = 50_000_000
# Sums of squares of such numbers, over any number of rows, stay within the range of floats.
_LARGEST, _SMALLEST = 1e100, 1e-100
MISSING_TEXT = frozenset(
    ("", ".", "?", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "#n/a", "#null!", "#value!")
)
# Python's own reading would take "1_2" for twelve.
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)


def library_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def require_size(values: Any, name: str) -> None:
    shape = getattr(values, "shape", None)
    shape = [len(values) if isinstance(values, Sized) else 1] if shape is None else shape
    if math.prod(shape) > MOST_ROWS:
        raise InputError(f"{name} has more than {MOST_ROWS:,} values. Aggregate it first.")


def as_array(values: Any, name: str) -> Array:
    """Whole numbers keep all their digits, also beside missing values."""
    require_size(values, name)
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.array(None), np.ma.getdata(values))
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name} have different lengths.") from None
    kind = str(getattr(values, "dtype", None) or getattr(values, "type", "int")).casefold()
    if (
        "int" in kind
        and array.dtype.kind == "f"
        and array.ndim == 1
        and np.any(abs(array) >= 2.0**53)
    ):
        as_list = getattr(values, "to_pylist", None) or getattr(values, "to_list", None)
        return np.array(as_list() if as_list else values, dtype=object)
    # NumPy turns a list of text and NaN into all text.
    return np.asarray(values, dtype=object) if array.dtype.kind in "UST" else array


def tidy_text(text: str) -> str:
    """In composed form, with single spaces and without the characters that print as nothing."""
    if not (text.isascii() and text.isprintable()):
        text = re.sub(r"\x1b\[[\d;]*m", "", text)  # a terminal's colours
        visible = "".join(
            x for x in text if x.isspace() or unicodedata.category(x) not in ("Cf", "Cc")
        )
        text = unicodedata.normalize("NFC", visible)
    return " ".join(text.split())


def is_missing(value: Any) -> bool:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return not isinstance(value, np.ndarray) and bool(value != value)


def number_in(text: str) -> float | None:
    """NaN for text that means a missing value, and None for other text that is no number."""
    text = tidy_text(text).replace("\N{MINUS SIGN}", "-")
    if _NUMBER.fullmatch(text):
        return float(text)
    return math.nan if text.casefold() in MISSING_TEXT else None


def _number(value: Any, name: str) -> float:
    if isinstance(value, str):
        if (number := number_in(value)) is not None:
            return number
    else:
        with suppress(TypeError, ValueError, OverflowError):
            return math.nan if is_missing(value) else float(value)
    comma = isinstance(value, str) and "," in value
    hint = " A comma may be a decimal mark or a separator: say which when reading the file."
    raise InputError(
        f"{name} must hold numbers, but it holds {value!r:.60}.{hint if comma else ''}"
    )


def as_numbers(values: Any, name: str) -> Array:
    """A new float array, with NaN for what is missing."""
    array = as_array(values, name)
    if array.dtype.kind in "biuf":
        return array.astype(float)
    if array.dtype.kind != "O":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    return np.array([_number(value, name) for value in array.ravel()]).reshape(array.shape)


def precision_of(*columns: Any) -> float:
    """The coarsest machine epsilon among the types in which the columns came."""
    types = [np.asarray(each).dtype for each in columns]
    return max(float(np.finfo(x).eps) for x in (*types, np.dtype(float)) if x.kind == "f")


def require_finite(values: Array, name: str) -> None:
    if np.isinf(values).any():
        raise InputError(f"{name} holds an infinite value. Remove or correct it.")


def require_usable_units(values: Array, name: str) -> None:
    require_finite(values, name)
    size = np.fmax.reduce(np.abs(values), axis=None, initial=0)
    if size > _LARGEST or 0 < size < _SMALLEST:
        raise InputError(
            f"{name} has values of the size {size:.0e}, whose squares are beyond floating point. "
            f"Use units in which they lie between {_SMALLEST:g} and {_LARGEST:g}."
        )


def dropped_rows_note(count: int) -> tuple[str, ...]:
    if count == 1:
        return ("1 row with missing values was left out.",)
    return (f"{count:,} rows with missing values were left out.",) if count else ()
