"""Numbers and labels as users have them: lists, arrays, pandas or polars, and stray text."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError

_MISSING_TEXT = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})
# Short codes such as the genotypes AA, Aa and aa differ by case on purpose.
_LONGEST_CODE = 2


def _as_array(values: Any, name: str) -> Array:
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.array(None), np.ma.getdata(values))
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name} have different lengths.") from None
    # NumPy turns a list of text and NaN into all text.
    return np.asarray(values, dtype=object) if array.dtype.kind in "US" else array


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or type(value).__name__ in ("NAType", "NaTType") or value != value


def _number(value: Any, name: str) -> float:
    if isinstance(value, str):
        value = value.strip().replace("\N{MINUS SIGN}", "-")
        if value.casefold() in _MISSING_TEXT:
            return np.nan
    try:
        return np.nan if _is_missing(value) else float(value)
    except (TypeError, ValueError):
        comma = isinstance(value, str) and "," in value
        hint = " A comma may be a decimal mark or a separator: say which when reading the file."
        raise InputError(
            f"{name} must hold numbers, but it holds {value!r:.60}.{hint if comma else ''}"
        ) from None


def as_numbers(values: Any, name: str) -> Array:
    """A new float array, with NaN for what is missing."""
    array = _as_array(values, name)
    if array.dtype.kind in "biuf":
        return array.astype(float)
    if array.dtype.kind != "O":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    return np.array([_number(value, name) for value in array.ravel()]).reshape(array.shape)


def require_finite(values: Array, name: str) -> None:
    if np.isinf(values).any():
        raise InputError(f"{name} holds an infinite value. Remove or correct it.")


def dropped_rows_note(count: int) -> tuple[str, ...]:
    if count == 1:
        return ("1 row with missing values was left out.",)
    return (f"{count:,} rows with missing values were left out.",) if count else ()


def label_key(label: Any) -> Any:
    """What two spellings of one label have in common."""
    return " ".join(label.split()).casefold() if isinstance(label, str) else label


@dataclass(frozen=True)
class Factor:
    """Labels as numbers into ``levels``, with -1 for a missing one."""

    codes: Array
    levels: list[Any]

    def select(self, rows: Array) -> "Factor":
        """Some rows, none of them missing, without the levels that they do not use."""
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Factor(codes, [self.levels[code] for code in used])


def as_factor(values: Any, name: str) -> Factor:
    """Labels that differ only by spaces or case are one level, in its commonest spelling."""
    import pandas as pd  # slow to load, and the plain tests never get here

    array = _as_array(values, name)
    if array.ndim != 1:
        raise InputError(
            f"{name} must be one column of labels, not an array of shape {array.shape}."
        )
    codes, distinct = pd.factorize(array)
    spellings: dict[Any, Counter[Any]] = defaultdict(Counter)
    cleaned = [_clean(label) for label in distinct.tolist()]
    for label, count in zip(cleaned, np.bincount(codes[codes >= 0]), strict=True):
        if not _is_missing(label):
            spellings[label_key(label)][label] += int(count)
    for key, forms in spellings.items():
        if len(forms) > 1 and len(key) <= _LONGEST_CODE and key != "no":
            raise InputError(
                f"{name} has labels that differ only by case: {', '.join(map(repr, forms))}. "
                "Spell them alike if they are one group, or rename them if they are not."
            )
    keys = _ordered(values, spellings)
    numbers = {key: number for number, key in enumerate(keys)}
    recode = np.array([numbers.get(label_key(label), -1) for label in cleaned] + [-1])
    return Factor(recode[codes], [spellings[key].most_common(1)[0][0] for key in keys])


def _clean(label: Any) -> Any:
    if isinstance(label, str):
        return " ".join(label.split())
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _ordered(values: Any, spellings: dict[Any, Counter[Any]]) -> list[Any]:
    """In a categorical column's own order, and otherwise sorted."""
    if len({str(key) for key in spellings}) < len(spellings):
        raise InputError("Some labels are numbers and some the same numbers as text. Use one form.")
    declared: Any = getattr(getattr(values, "dtype", None), "categories", None)
    if hasattr(declared, "__len__"):
        keys = dict.fromkeys(label_key(_clean(label)) for label in list(declared))
        return [key for key in keys if key in spellings]
    return sorted(spellings, key=lambda key: (isinstance(key, str), key))
