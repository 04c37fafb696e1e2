"""Ordered labels as numbers, for the tests that use nothing but their order."""

from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.data.alignment import index_of
from bfmodels.data.columns import as_array, is_missing
from bfmodels.data.labels import Factor, declared_labels, is_ordered, listed


def as_positions(values: Any) -> Any:
    """Ordered categories by their places, with their name and index. Anything else stays as it is."""
    if not is_ordered(values):
        return values
    import pandas as pd

    places = {label: place for place, label in enumerate(declared_labels(values))}
    numbers = [np.nan if is_missing(x) else places[x] for x in as_array(values, "The categories")]
    return pd.Series(numbers, index_of(values), float, getattr(values, "name", None))


def positions_in(factor: Factor, name: str, has_order: bool) -> Array:
    if not (has_order or all(isinstance(x, int | float) for x in factor.levels)):
        raise InputError(
            f"{name!r} holds the labels {listed(factor.levels)}, whose order is not stated. Make "
            "it an ordered categorical, or use numbers."
        )
    if has_order:
        return factor.codes.astype(float)
    return np.array(factor.levels, dtype=float)[factor.codes]
