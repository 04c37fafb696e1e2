"""A netCDF file of plain metadata and arrays, with a version and a checksum. Nothing is pickled."""

import hashlib
import json
import os
import stat
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from bfmodels.core.errors import InputError, refusing
from bfmodels.results.io.encoding import decoded, storable

FORMAT_VERSION = 2
_MARK = "bfmodels_format"


def write_archive(path: Any, metadata: Mapping[str, Any], groups: Mapping[str, xr.Dataset]) -> Path:
    """A failed write leaves any earlier file as it was, and nothing else."""
    asked = _path(path)
    with refusing(InputError, "This result cannot be stored", "Give its labels a plain type."):
        groups = {name: storable(group) for name, group in groups.items()}
        text = json.dumps(metadata, default=_plain)
        attrs = {_MARK: FORMAT_VERSION, "metadata": text, "sha256": _checksum(text, groups)}
        # In memory, because HDF5 can end the process when a write to a file fails.
        tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})
        content = tree.to_netcdf(engine="h5netcdf")
    try:
        _replace(Path(os.path.realpath(asked)), content)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot write {str(asked)!r:.300}: {reason}.") from error
    return asked


def _replace(target: Path, content: Any) -> None:
    old = None
    with suppress(FileNotFoundError):
        old = target.stat()
    if old is not None:
        _require_replaceable(target, old)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    mode = 0o666 if old is None else 0o600  # private until it has the old file's mode
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if old is not None:
            with suppress(PermissionError, AttributeError):  # not ours to give, or Windows
                os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(stat.S_IMODE(old.st_mode))
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _require_replaceable(target: Path, old: os.stat_result) -> None:
    """An empty file holds nothing to lose, and is what ``tempfile`` hands out."""
    is_result = stat.S_ISREG(old.st_mode) and old.st_size == 0
    if stat.S_ISREG(old.st_mode) and not is_result:
        with suppress(OSError), target.open("rb") as raw, h5py.File(raw, "r") as file:
            is_result = _MARK in file.attrs
    if not is_result:
        kind = "a folder" if stat.S_ISDIR(old.st_mode) else "not a result that bfmodels saved"
        raise InputError(f"{target} is {kind}, so it is not replaced. Choose another name.")
    if not os.access(target, os.W_OK):
        raise InputError(f"{target} is read-only, so it is not replaced. Choose another name.")


def read_archive(path: Any) -> tuple[dict[str, Any], dict[str, xr.Dataset]]:
    source = _path(path)
    if not os.path.isfile(source):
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
                for node in (tree.leaves if _MARK in attrs else ())
                if node.parent
            }
        version = int(attrs[_MARK])
        metadata = json.loads(attrs["metadata"]) if version <= FORMAT_VERSION else {}
    except Exception as error:  # HDF5, h5netcdf and xarray each report damage in their own ways
        raise damaged from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{source} has format {version}, which is newer than the {FORMAT_VERSION} that this "
            "bfmodels reads. Upgrade bfmodels."
        )
    is_current = isinstance(metadata, dict) and "include_data" in metadata
    if attrs.get("sha256") != _checksum(attrs["metadata"], groups, numbers_only=not is_current):
        raise damaged
    return metadata, {
        name: decoded(each) for name, each in groups.items()
    } if is_current else groups


def _path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a file name, not a {type(path).__name__}.")
    return Path(os.path.expanduser(path))


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else str(value)


def _checksum(text: str, groups: Mapping[str, xr.Dataset], numbers_only: bool = False) -> str:
    """Format 1 covered the metadata and the numbers, but no labels, dates or attributes."""
    digest = hashlib.sha256(text.encode())
    for path in sorted(groups):
        for name in sorted(map(str, groups[path].variables)):
            variable = groups[path].variables[name]
            values = variable.values
            digest.update(f"{path}/{name}{values.shape}".encode())
            if values.dtype.kind in "biuf":
                digest.update(np.nan_to_num(values.astype("<f8"), nan=-1.25).tobytes())
            elif not numbers_only:
                digest.update(json.dumps(list(map(str, values.ravel().tolist()))).encode())
            if not numbers_only:
                digest.update(_described(variable.dims, variable.attrs))
        if not numbers_only:
            digest.update(_described((), groups[path].attrs))
    return digest.hexdigest()


def _described(dims: tuple[Any, ...], attrs: Mapping[Any, Any]) -> bytes:
    return json.dumps([dims, attrs], default=_plain, sort_keys=True).encode()
