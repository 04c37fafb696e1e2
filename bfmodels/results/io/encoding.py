"""Any dataset in the names and types that netCDF takes, and back."""

import re
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd
import xarray as xr

_UNSAFE = re.compile(r"[/%\x00-\x1f]|^\.+$")
_TYPE = "bfmodels_time"
# xarray reads these attributes as instructions to decode, which would change the values.
_INSTRUCTIONS = [
    "units",
    "calendar",
    "coordinates",
    "dtype",
    "scale_factor",
    "add_offset",
    "missing_value",
    "bounds",
]


def _escaped(name: Any) -> str:
    return _UNSAFE.sub(lambda x: quote(x[0], safe="").replace(".", "%2E"), str(name))


def storable(group: xr.Dataset) -> xr.Dataset:
    stacked = [dim for dim, x in group.indexes.items() if x.nlevels > 1 and dim in group.dims]
    group = group.reset_index(stacked)
    coords, values = (
        {_escaped(name): _storable(group.variables[name]) for name in names}
        for names in (group.coords, group.data_vars)
    )
    return xr.Dataset(values, coords, _attributes(group.attrs))


def _storable(variable: xr.Variable) -> xr.Variable:
    attrs, dtype = _attributes(variable.attrs), variable.dtype
    if dtype.kind in "Mm":  # as counts of their unit, with any time zone
        attrs[_TYPE] = str(dtype)
        values = pd.Index(variable.data.ravel()).asi8.reshape(variable.shape)
    elif isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        values = variable.values
    else:
        values = np.asarray(variable)
        inferred = np.array(values.ravel().tolist() if values.size else [], dtype=object)
        are_numbers = values.size and all(type(x) in (int, float) for x in inferred.ravel())
        are_numbers = are_numbers and inferred.ndim == 1
        values = np.array(values.tolist()) if are_numbers else np.vectorize(str, [object])(values)
    return xr.Variable([_escaped(dim) for dim in variable.dims], values, attrs)


def _attributes(attrs: dict[Any, Any]) -> dict[str, Any]:
    return {
        _escaped(key): x if type(x) in (int, float) or isinstance(x, np.number) else str(x)
        for key, x in attrs.items()
        if key not in _INSTRUCTIONS and not str(key).startswith("_")
    }


def decoded(group: xr.Dataset) -> xr.Dataset:
    coords, values = (
        {unquote(str(name)): _decoded(group.variables[name]) for name in names}
        for names in (group.coords, group.data_vars)
    )
    return xr.Dataset(values, coords, group.attrs)


def _decoded(variable: xr.Variable) -> xr.Variable:
    attrs, values = dict(variable.attrs), variable.values
    if kind := attrs.pop(_TYPE, None):
        dtype = pd.api.types.pandas_dtype(kind)
        if hasattr(dtype, "tz"):
            values = pd.to_datetime(values, unit=dtype.unit, utc=True).astype(dtype)
        else:
            values = values.view(dtype)
    return xr.Variable([unquote(str(dim)) for dim in variable.dims], values, attrs)
