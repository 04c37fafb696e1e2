"""A netCDF file of plain metadata and arrays, with a version and a checksum. Nothing is pickled."""

import hashlib
import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bfmodels.core.errors import InputError

FORMAT_VERSION = 2


def write_archive(path: Any, metadata: Mapping[str, Any], groups: Mapping[str, xr.Dataset]) -> Path:
    """A failed write leaves any earlier file as it was."""
    target = _path(path)
    groups = {name: _storable(group) for name, group in groups.items()}
    text = json.dumps(metadata, default=_plain)
    attrs = {"bfmodels_format": FORMAT_VERSION, "metadata": text, "sha256": _checksum(text, groups)}
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}.tmp")
    try:
        tree.to_netcdf(draft, engine="h5netcdf")
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {os.strerror(error.errno) if error.errno else error}."
        ) from error
    finally:
        draft.unlink(missing_ok=True)
    return target


def read_archive(path: Any) -> tuple[dict[str, Any], dict[str, xr.Dataset]]:
    source = _path(path)
    if not source.is_file():
        raise InputError(f"There is no file {source}.")
    damaged = InputError(
        f"{source} is damaged, or is not a file that bfmodels saved. Restore it, or save the "
        "result again."
    )
    try:
        with xr.open_datatree(source, engine="h5netcdf") as tree:
            attrs = dict(tree.attrs)
            groups = {
                node.path.lstrip("/"): node.to_dataset().load()
                for node in tree.leaves
                if node.parent
            }
    except Exception as error:  # HDF5, h5netcdf and xarray each report damage in their own ways
        raise damaged from error
    version = attrs.get("bfmodels_format")
    if isinstance(version, int | np.integer) and version > FORMAT_VERSION:
        raise InputError(
            f"{source} has format {version}, which is newer than the {FORMAT_VERSION} that this "
            "bfmodels reads. Upgrade bfmodels."
        )
    if not isinstance(attrs.get("metadata"), str) or attrs.get("sha256") != _checksum(
        attrs["metadata"], groups
    ):
        raise damaged
    return json.loads(attrs["metadata"]), groups


def _path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a file name, not a {type(path).__name__}.")
    return Path(path).expanduser()


def _plain(value: Any) -> Any:
    return (
        value.tolist()
        if isinstance(value, np.generic | np.ndarray)
        else dict(value)
        if isinstance(value, Mapping)
        else str(value)
    )


def _storable(group: xr.Dataset) -> xr.Dataset:
    """netCDF takes neither Python objects as values nor arbitrary attributes."""
    stacked = [
        dim for dim, index in group.indexes.items() if index.nlevels > 1 and dim in group.dims
    ]
    group = group.reset_index(stacked).drop_encoding().copy()
    for name, variable in list(group.variables.items()):
        if variable.dtype.kind not in "biufcUMm":
            group[name] = variable.dims, np.vectorize(str, otypes=[object])(np.asarray(variable))
    holders: list[xr.Dataset | xr.Variable] = [group, *group.variables.values()]
    for each in holders:
        each.attrs = {
            key: x if type(x) in (str, int, float) or isinstance(x, np.number) else str(x)
            for key, x in each.attrs.items()
        }
    return group


def _checksum(text: str, groups: Mapping[str, xr.Dataset]) -> str:
    digest = hashlib.sha256(text.encode())
    for path in sorted(groups):
        for name in sorted(map(str, groups[path].variables)):
            values = groups[path][name].values
            digest.update(f"{path}/{name}{values.shape}".encode())
            if values.dtype.kind in "biuf":
                digest.update(np.nan_to_num(values.astype("<f8"), nan=-1.25).tobytes())
    return digest.hexdigest()
