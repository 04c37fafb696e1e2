"""Inputs that carry labels are matched by them, and never by position."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.data.columns import library_of
from bfmodels.data.labels import label_key, listed

_BY_POSITION = "To match them by position, pass .to_numpy() of each."


def index_of(value: Any) -> Any:
    """The labels along the first axis of a Series, DataFrame or DataArray; None for all else."""
    if hasattr(value, "indexes") and getattr(value, "ndim", 0) > 0:
        return value.indexes.get(value.dims[0])
    index = getattr(value, "index", None)
    return index if library_of(index) == "pandas" else None


def is_positional(index: Any) -> bool:
    """Whether an index is pandas' own numbering, which says nothing."""
    if index is None:
        return True
    return (
        index.name is None and index.dtype.kind in "iu" and np.array_equal(index, range(len(index)))
    )


def aligned(given: Mapping[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The inputs on the labels that all have, in the order of the first; and a note of what was done."""
    indexes = {name: x for name, value in given.items() if (x := index_of(value)) is not None}
    first, *others = [*indexes.values()] or [None]
    if all(first.equals(each) for each in others) or all(map(is_positional, indexes.values())):
        return dict(given), ()
    names = " and ".join(indexes)
    _require_one_matching(given, indexes, names)
    common = first
    for each in others:
        common = common[each.get_indexer(common) >= 0]
    unmatched = len({label for each in indexes.values() for label in each}) - len(common)
    # An index that was numbered anew matches another one of its length only by accident.
    lengths = {len(each) for each in indexes.values()}
    is_renumbered = unmatched and len(lengths) == 1 and any(map(is_positional, indexes.values()))
    if not len(common) or is_renumbered:
        samples = " against ".join(listed(each[:5]) for each in indexes.values())
        raise InputError(
            f"The labels of {names} do not match: {samples}. Index them by what pairs them, "
            f"such as the subject. {_BY_POSITION}"
        )
    taken = {
        name: _taken(given[name], index.get_indexer(common)) for name, index in indexes.items()
    }
    left_out = f", and {unmatched:,} that not all of them have left out" if unmatched else ""
    return {**given, **taken}, (f"The labels of {names} were matched{left_out}.",)


def _taken(value: Any, rows: Array) -> Any:
    if hasattr(value, "iloc"):
        return value.iloc[rows]
    return value.copy(data=np.asarray(value))[rows]  # xarray cannot index all of pandas' arrays


def _require_one_matching(given: Mapping[str, Any], indexes: Mapping[str, Any], names: str) -> None:
    for name, index in indexes.items():
        if not index.is_unique:
            raise InputError(
                f"The labels of {names} differ, and {name} repeats "
                f"{listed(index[index.duplicated()].unique()[:5])} in its index. {_BY_POSITION}"
            )
    if len({index.nlevels for index in indexes.values()}) > 1:
        raise InputError(f"The indexes of {names} have different levels. {_BY_POSITION}")
    for name, value in given.items():
        if name not in indexes and np.ndim(value):
            raise InputError(
                f"The labels of {names} differ, so it is unclear whose order {name} is in. Give "
                f"it labels too. {_BY_POSITION}"
            )


def in_order_of(labels: Sequence[Any], value: Any, name: str) -> Any:
    """Labelled values for just these labels, in their order. Values without labels stay as they are."""
    index = index_of(value)
    if index is None:
        return value
    places = {label_key(label): place for place, label in enumerate(index)}
    if len(places) == len(index) and all(label_key(label) in places for label in labels):
        return np.asarray(value)[[places[label_key(label)] for label in labels]]
    if is_positional(index):
        return value
    raise InputError(
        f"{name} is labelled {listed(index[:5])}, but needs one value for each of "
        f"{listed(labels[:5])}. To match it by position, pass its .to_numpy()."
    )
