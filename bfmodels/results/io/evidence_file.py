"""The fields of an `Evidence` in an archive."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bfmodels.core.wording import Wording
from bfmodels.data.digests import Digest
from bfmodels.data.rows import RowsDigest
from bfmodels.data.signature import DataSignature
from bfmodels.results.io.archive import write_archive
from bfmodels.results.io.groups import Groups, flattened, restored, stored, tree_at
from bfmodels.results.personal import named_labels
from bfmodels.results.posterior import StoredPosterior
from bfmodels.results.public_posterior import PublicPosterior


def write_evidence(fields: Mapping[str, Any], path: Any, include_data: bool) -> Path:
    metadata = {"kind": "evidence", "include_data": include_data, **fields}
    idata, data, posterior = (metadata.pop(key) for key in ("idata", "data", "posterior"))
    posterior = posterior or StoredPosterior("", idata)
    is_the_posterior = idata is not None and posterior.draws() is idata
    if not include_data:
        posterior = PublicPosterior(posterior, named_labels([metadata["description"]]))
        idata = None if idata is None else posterior.without_rows(idata)
        metadata["fixed"] = posterior.fixed(metadata["fixed"])
    metadata["drawn"], groups = stored(posterior, (), "", include_data)
    if is_the_posterior:
        groups = {name: x for name, x in groups.items() if not name.startswith("posterior/")}
    groups |= flattened({"idata": idata})
    if data is not None:
        parts = {key: x for key, x in vars(data).items() if x is not None and key != "rows"}
        arrays = {key: x for key, x in parts.items() if include_data and isinstance(x, np.ndarray)}
        metadata["digests"] = {
            key: asdict(Digest.of(x)) for key, x in parts.items() if key not in arrays
        }
        metadata["rows"] = data.rows and asdict(data.rows.digest())
        if arrays:
            groups["data"] = xr.Dataset({key: (f"{key}_row", x) for key, x in arrays.items()})
    return write_archive(path, metadata, groups)


def read_evidence(metadata: Mapping[str, Any], groups: Groups) -> dict[str, Any]:
    fields = {key: x for key, x in metadata.items() if key not in ("kind", "include_data")}
    parts: dict[str, Any] = {key: Digest(**x) for key, x in fields.pop("digests", {}).items()}
    parts |= {str(key): x.values for key, x in groups.get("data", {}).items()}
    if rows := fields.pop("rows", None):
        parts["rows"] = RowsDigest(**rows)
    idata = tree_at(groups, "idata")
    posterior = restored(fields.pop("drawn", {}), groups, "", idata)
    return fields | {
        "notes": tuple(fields["notes"]),
        "wording": Wording.stored(fields.get("wording", ())),
        "idata": idata,
        "data": DataSignature(**parts) if parts else None,
        "posterior": posterior,
    }
