"""Checks and layouts for summary statistics and samples."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.data.columns import as_numbers, require_finite

MOST_TESTS = 20_000_000
MOST_COUNT = 1e13


@dataclass(frozen=True)
class Layout:
    """The extra dimensions of many tests."""

    dims: tuple[str, ...] = ()
    coords: Mapping[Any, Any] = field(default_factory=dict)

    @classmethod
    def of_sizes(cls, sizes: Array) -> "Layout":
        """For the tests of the first so many observations."""
        return cls(("n",), {"n": sizes.astype(int)})


def centred(values: Array, axis: int = 0) -> Array:
    """In two passes, because the mean of data with a large offset is rounded at that offset."""
    rough = values - values.mean(axis=axis, keepdims=True)
    return rough - rough.mean(axis=axis, keepdims=True)


def broadcast(**given: Any) -> tuple[list[Array], Layout]:
    """Finite numbers of one shape. DataArrays broadcast by name and keep their labels."""
    labelled = {name: value for name, value in given.items() if hasattr(value, "coords")}
    layout = None
    try:
        if labelled:
            import xarray as xr

            matched = xr.broadcast(*xr.align(*labelled.values(), join="exact"))
            given |= zip(labelled, matched, strict=True)
            labels = xr.merge([x.coords.to_dataset() for x in matched], compat="override")
            layout = Layout(tuple(map(str, matched[0].dims)), labels.copy(deep=True).coords)
        arrays = [as_numbers(value, name) for name, value in given.items()]
        shape = np.broadcast_shapes(*(each.shape for each in arrays))
    except InputError:
        raise
    except ValueError:
        raise InputError(f"The shapes or labels of {', '.join(given)} do not match.") from None
    if not 0 < np.prod(shape, dtype=float) <= MOST_TESTS:
        raise InputError(
            f"A call takes from 1 to {MOST_TESTS:,} tests, not an array of shape {shape}. Split it."
        )
    for name, values in zip(given, arrays, strict=True):
        if not np.isfinite(values).all():
            raise InputError(f"{name} holds a missing or infinite value. Leave that test out.")
    if layout is None or len(layout.dims) != len(shape):
        layout = Layout(tuple(f"dim_{axis}" for axis in range(len(shape))))
    return [np.broadcast_to(each, shape) for each in arrays] if shape else arrays, layout


def require_counts(name: str, values: Array, least: int = 0) -> None:
    wrong = (values % 1 != 0) | (values < least) | (values > MOST_COUNT)
    if wrong.any():
        raise InputError(
            f"{name} must be whole numbers from {least} to {MOST_COUNT:.0e}, not "
            f"{np.ravel(values)[np.ravel(wrong)][0]:g}."
        )


def sample_of(values: Any, name: str) -> Array:
    """One column of numbers, with NaN for what is missing."""
    numbers = as_numbers(values, name)
    if numbers.ndim == 2 and numbers.shape[1] == 1:
        numbers = numbers[:, 0]
    if numbers.ndim != 1:
        raise InputError(
            f"{name} must be one column of numbers, not of shape {numbers.shape}. For many t "
            "tests, pass a DataArray and dim=."
        )
    require_finite(numbers, name)
    return numbers


def label_of(values: Any, default: str) -> str:
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else default


def require_same_rows(x: Any, y: Any, sizes: tuple[int, int]) -> None:
    if sizes[0] != sizes[1]:
        raise InputError(
            f"Paired samples must have the same length, not {sizes[0]} and {sizes[1]}."
        )
    first, second = getattr(x, "index", None), getattr(y, "index", None)
    is_indexed = hasattr(first, "equals") and hasattr(second, "equals")
    if is_indexed and not first.equals(second) and first.sort_values().equals(second.sort_values()):  # type: ignore[union-attr]
        raise InputError(
            "The two Series have the same index in different orders. Sort them alike, or pass "
            ".to_numpy() to pair by position."
        )
