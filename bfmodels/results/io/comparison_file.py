"""The scores and details of a `Comparison` in an archive."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bfmodels.core.errors import InputError
from bfmodels.core.model_names import ModelNames, OnDemand
from bfmodels.core.wording import Wording
from bfmodels.data.readouts import Role
from bfmodels.results.analysis.arms import Arm
from bfmodels.results.analysis.estimates import quantities_under
from bfmodels.results.analysis.tables import ranking
from bfmodels.results.details import Details, Entry
from bfmodels.results.io.archive import write_archive
from bfmodels.results.io.estimates_file import Known
from bfmodels.results.io.groups import Groups, Marks, flattened, restored, stored, tree_at
from bfmodels.results.public import public_details
from bfmodels.results.scores import Scores

_MOST_DESCRIBED, _MOST_DRAWN = 10_000, 64


def write_comparison(scores: Scores, details: Details, path: Any, include_data: bool) -> Path:
    names = scores.names
    details = details if include_data else public_details(scores, details)
    best = [int(n) for n in ranking(scores)[:_MOST_DESCRIBED]]
    if isinstance(names, ModelNames):  # a paragraph on the terms quotes the full model
        best = list(dict.fromkeys([scores.position(names.full), *best]))
    arrays = {
        "log_evidence": scores.log_evidence,
        "own_error": np.asarray(scores.own_error),
        "shared_errors": scores.shared_errors,
        "log_prior": scores.log_prior,
        "masks": getattr(scores.models, "masks", None),
        "parts": np.array(
            [np.broadcast_to(x, scores.log_evidence.shape[1:]) for x in scores.parts.values()]
        )
        if scores.parts
        else None,
    }
    metadata: dict[str, Any] = {
        "kind": "comparison",
        "include_data": include_data,
        "names": None if isinstance(names, ModelNames) else list(names),
        "terms": getattr(scores.models, "terms", None),
        "kept": getattr(scores.models, "kept", ()),
        "arms": details.arms,
        "dims": scores.dims,
        "relative_to": scores.relative_to,
        "title": details.title,
        "notes": details.notes,
        "legend": details.legend,
        "counted": details.counted,
        "parts": list(scores.parts),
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
    points = [point for entry in drawn.values() for point in _marks(entry)]
    metadata["drawn"] = {}
    for n, entry in drawn.items():
        metadata["drawn"][n], own = stored(
            entry.posterior.brief(), points, f"draws/{n}/", include_data
        )
        groups |= own
    if isinstance(names, ModelNames) and not scores.dims:
        with suppress(InputError):
            averaged = {role: quantities_under(scores, details, None, role) for role in Role}
            metadata["averaged"], own = Known(quantities=averaged).stored("averaged")
            groups |= own
    return write_archive(path, metadata, groups | flattened({"idata": details.idata}))


def _marks(entry: Entry) -> Marks:
    """The point or the intervals that a plot of each element would show."""
    intervals = entry.wording.intervals
    ends = tuple(end for _, *own in intervals for end in own if np.isfinite(end))
    return [
        *((label, (x,)) for label, x in entry.fixed.items()),
        *((x[0], ends) for x in intervals),
    ]


def _words_of(entry: Entry) -> dict[str, Any]:
    return {key: value for key, value in vars(entry).items() if key != "posterior"}


def read_comparison(metadata: Mapping[str, Any], groups: Groups) -> tuple[Scores, Details]:
    """The hypotheses of a loaded comparison are their descriptions."""
    arrays = {key: x.values for key, x in groups["scores"].items()}
    models = metadata["terms"] and ModelNames(
        metadata["terms"], arrays["masks"], metadata.get("kept", ())
    )
    scores = Scores(
        metadata["names"] or models,
        arrays["log_evidence"],
        arrays["own_error"],
        arrays.get("shared_errors"),
        arrays.get("log_prior"),
        tuple(metadata["dims"]),
        groups["coords"].coords if "coords" in groups else {},
        metadata["relative_to"],
        dict(zip(metadata.get("parts", ()), arrays.get("parts", ()), strict=True)),
        metadata["names"] and models,
    )

    def entry(name: str) -> Entry:
        position = scores.position(name)
        about = metadata.get("drawn", {}).get(str(position), {})
        posterior = restored(about, groups, f"draws/{position}/")
        words = metadata["entries"].get(str(position))
        if words is None:  # one of very many regression models, which its name describes
            return Entry(name, metadata["entries"]["0"]["method"], posterior)
        typed = {
            "notes": tuple(words["notes"]),
            "wording": Wording.stored(words.get("wording", ())),
        }
        return Entry(**words | typed, posterior=posterior)

    entries = OnDemand(scores.names, entry)
    return scores, Details(
        entries,
        OnDemand(scores.names, lambda name: entries[name].description),
        metadata["title"],
        tuple(metadata["notes"]),
        tree_at(groups, "idata"),
        legend=tuple(metadata.get("legend", ())),
        averaged=Known.restored(metadata.get("averaged"), groups.get("averaged")).quantities
        or None,
        counted=metadata.get("counted", Details.counted),
        stored_arms=[Arm(*each) for each in metadata.get("arms", ())],
    )
