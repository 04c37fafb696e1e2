"""The fields of an `Evidence` in an archive."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bfmodels.data.signature import DataSignature
from bfmodels.results.io.archive import write_archive
from bfmodels.results.io.groups import NOT_SAVED, Groups, flattened, tree_at
from bfmodels.results.posterior import StoredPosterior


def write_evidence(fields: Mapping[str, Any], path: Any) -> Path:
    metadata = dict(fields)
    idata, data, posterior = (metadata.pop(key) for key in ("idata", "data", "posterior"))
    drawn = {} if posterior is None else posterior.at_hand()
    if drawn.get("posterior") is idata:
        drawn.pop("posterior", None)
    groups = flattened({"idata": idata, **drawn})
    if data is not None:
        groups["data"] = xr.Dataset(
            {key: (f"{key}_row", x) for key, x in vars(data).items() if isinstance(x, np.ndarray)}
        )
    return write_archive(path, {"kind": "evidence", **metadata}, groups)


def read_evidence(metadata: Mapping[str, Any], groups: Groups) -> dict[str, Any]:
    data = None
    if "data" in groups:
        arrays: dict[str, Any] = {str(key): x.values for key, x in groups["data"].items()}
        data = DataSignature(**arrays)
    idata, drawn = tree_at(groups, "idata"), tree_at(groups, "posterior")
    posterior = StoredPosterior(
        NOT_SAVED, idata if drawn is None else drawn, tree_at(groups, "prior")
    )
    return {
        **metadata,
        "notes": tuple(metadata["notes"]),
        "idata": idata,
        "data": data,
        "posterior": posterior,
    }
