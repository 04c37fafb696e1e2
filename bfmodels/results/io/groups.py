"""Traces and posteriors as the flat groups of an archive, and back."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from bfmodels.results.elements import elements_of, plotted_grid
from bfmodels.results.personal import Personal, groups_of, predicted_means
from bfmodels.results.posterior import Curve, Posterior, StoredPosterior

type Groups = dict[str, xr.Dataset]

NOT_SAVED = "the file holds none, and no model to make them from. Run the analysis again."
_MOST_CURVES = 16
_MOST_PREDICTED_VALUES = 100_000


def flattened(trees: Mapping[str, xr.DataTree | None]) -> Groups:
    return {
        f"{path}/{name}": group
        for path, tree in trees.items()
        if tree is not None
        for name, group in groups_of(tree).items()
    }


def tree_at(groups: Groups, path: str) -> xr.DataTree | None:
    own = {
        name.removeprefix(f"{path}/"): group
        for name, group in groups.items()
        if name.startswith(f"{path}/")
    }
    return xr.DataTree.from_dict(own) if own else None


def stored(
    posterior: Posterior, points: Iterable[tuple[str, float]], path: str, include_data: bool
) -> tuple[dict[str, Any], Groups]:
    """Its draws, and its exact densities as they are plotted alone or beside the null ``points``."""
    trees = posterior.at_hand()
    groups = flattened({f"{path}{name}": tree for name, tree in trees.items()})
    simulated = groups.get(f"{path}prior/prior_predictive")
    if simulated is not None and simulated.nbytes > 8 * _MOST_PREDICTED_VALUES:
        groups[f"{path}prior/predicted_means"] = predicted_means(trees["prior"])  # type: ignore[assignment]
        del groups[f"{path}prior/prior_predictive"]
    curves = _curves(posterior, trees["posterior"], points) if "posterior" in trees else []
    if curves:
        columns = np.concatenate([[each.grid, each.density] for each in curves], axis=1)
        groups[f"{path}curves"] = xr.Dataset({"curves": (("grid_or_density", "place"), columns)})
    return {
        "curves": [(each.group, each.label, len(each.grid)) for each in curves],
        "personal": asdict(posterior.personal() if include_data else Personal()),
    }, groups


def _curves(
    posterior: Posterior, trace: xr.DataTree, points: Iterable[tuple[str, float]]
) -> list[Curve]:
    elements = elements_of(groups_of(trace)["posterior"])
    wanted: list[tuple[str, float | None]] = [x for x in dict.fromkeys(points) if x[0] in elements]
    wanted = wanted[:_MOST_CURVES] + [(label, None) for label in list(elements)[:_MOST_CURVES]]
    curves = []
    for label, point in wanted:
        draws = elements[label].astype(float)
        if np.isfinite(draws).all() and np.ptp(draws) > 0:
            grid = plotted_grid(draws, point)
            found = {
                group: posterior.density(group, label, grid) for group in ("prior", "posterior")
            }
            curves += [Curve(group, label, grid, x) for group, x in found.items() if x is not None]
    return curves


def restored(
    about: Mapping[str, Any], groups: Groups, path: str, trace: xr.DataTree | None = None
) -> StoredPosterior:
    """``trace`` serves as the posterior if none was stored beside it."""
    curves, start = [], 0
    for group, label, size in about.get("curves", ()):
        grid, density = groups[f"{path}curves"]["curves"].values[:, start : start + size]
        curves.append(Curve(group, label, grid, density))
        start += size
    drawn = tree_at(groups, f"{path}posterior")
    return StoredPosterior(
        NOT_SAVED,
        trace if drawn is None else drawn,
        tree_at(groups, f"{path}prior"),
        tuple(curves),
        Personal(**about["personal"]) if "personal" in about else None,
    )
