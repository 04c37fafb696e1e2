"""The scores and details of a `Comparison` in an archive."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bfmodels.core.model_names import ModelNames, OnDemand
from bfmodels.results.analysis.tables import ranking
from bfmodels.results.details import Details, Entry
from bfmodels.results.io.archive import write_archive
from bfmodels.results.io.groups import Groups, flattened, restored, stored, tree_at
from bfmodels.results.public import public_details
from bfmodels.results.scores import Scores

_MOST_DESCRIBED, _MOST_DRAWN = 10_000, 64


def write_comparison(scores: Scores, details: Details, path: Any, include_data: bool) -> Path:
    names = scores.names
    details = details if include_data else public_details(scores, details)
    best = [int(n) for n in ranking(scores)[:_MOST_DESCRIBED]]
    arrays = {
        "log_evidence": scores.log_evidence,
        "own_error": np.asarray(scores.own_error),
        "shared_errors": scores.shared_errors,
        "log_prior": scores.log_prior,
        "masks": getattr(names, "masks", None),
    }
    metadata: dict[str, Any] = {
        "kind": "comparison",
        "include_data": include_data,
        "names": None if isinstance(names, ModelNames) else list(names),
        "terms": getattr(names, "terms", None),
        "dims": scores.dims,
        "relative_to": scores.relative_to,
        "title": details.title,
        "notes": details.notes,
        "entries": {n: _words_of(details.entries[names[n]]) for n in {0, *best}},
    }
    groups = {
        "scores": xr.Dataset(
            {
                key: ([f"{key}_{n}" for n in range(x.ndim)], x)
                for key, x in arrays.items()
                if x is not None
            }
        )
    }
    if len(scores.coords):
        groups["coords"] = xr.Dataset(coords=scores.coords)
    drawn = {n: details.entries[names[n]] for n in best[:_MOST_DRAWN]}
    points = [point for entry in drawn.values() for point in entry.fixed.items()]
    metadata["drawn"] = {}
    for n, entry in drawn.items():
        metadata["drawn"][n], own = stored(
            entry.posterior.brief(), points, f"draws/{n}/", include_data
        )
        groups |= own
    return write_archive(path, metadata, groups | flattened({"idata": details.idata}))


def _words_of(entry: Entry) -> dict[str, Any]:
    return {key: value for key, value in vars(entry).items() if key != "posterior"}


def read_comparison(metadata: Mapping[str, Any], groups: Groups) -> tuple[Scores, Details]:
    """The hypotheses of a loaded comparison are their descriptions."""
    arrays = {key: x.values for key, x in groups["scores"].items()}
    scores = Scores(
        metadata["names"] or ModelNames(metadata["terms"], arrays["masks"]),
        arrays["log_evidence"],
        arrays["own_error"],
        arrays.get("shared_errors"),
        arrays.get("log_prior"),
        tuple(metadata["dims"]),
        groups["coords"].coords if "coords" in groups else {},
        metadata["relative_to"],
    )

    def entry(name: str) -> Entry:
        position = scores.position(name)
        about = metadata.get("drawn", {}).get(str(position), {})
        posterior = restored(about, groups, f"draws/{position}/")
        words = metadata["entries"].get(str(position))
        if words is None:  # one of very many regression models, which its name describes
            return Entry(name, metadata["entries"]["0"]["method"], posterior)
        return Entry(**words | {"notes": tuple(words["notes"])}, posterior=posterior)

    entries = OnDemand(scores.names, entry)
    return scores, Details(
        entries,
        OnDemand(scores.names, lambda name: entries[name].description),
        metadata["title"],
        tuple(metadata["notes"]),
        tree_at(groups, "idata"),
    )
