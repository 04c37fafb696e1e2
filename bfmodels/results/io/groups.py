"""Traces and posteriors as the flat groups of an archive, and back."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from bfmodels.data.readouts import Role
from bfmodels.results.elements import elements_of, plotted_grid
from bfmodels.results.io.estimates_file import Known
from bfmodels.results.personal import Personal, groups_of, predicted_means
from bfmodels.results.posterior import Curve, Posterior, StoredPosterior

type Groups = dict[str, xr.Dataset]
type Marks = Iterable[tuple[str, tuple[float, ...]]]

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
    posterior: Posterior, points: Marks, path: str, include_data: bool
) -> tuple[dict[str, Any], Groups]:
    """Its draws, and its exact densities as they are plotted alone or beside some ``points``."""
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
    estimates, own = (_known(posterior) if "posterior" in trees else Known()).stored(
        f"{path}estimates"
    )
    return {
        "estimates": estimates,
        "curves": [(each.group, each.label, len(each.grid)) for each in curves],
        "personal": asdict(posterior.personal() if include_data else Personal()),
    }, groups | own


def _known(posterior: Posterior) -> Known:
    own = {role: posterior.own_quantities(role) for role in Role}
    return Known(posterior.marginals(), {role: x for role, x in own.items() if x is not None})


def _curves(posterior: Posterior, trace: xr.DataTree, points: Marks) -> list[Curve]:
    elements = elements_of(groups_of(trace)["posterior"])
    wanted = [x for x in dict.fromkeys(points) if x[0] in elements][:_MOST_CURVES]
    wanted += [(label, ()) for label in list(elements)[:_MOST_CURVES]]
    standard = (each.element for each in posterior.own_quantities(Role.STANDARD) or ())
    wanted += [(label, marks) for label in standard if label for marks in ((), (0.0,))]
    curves = []
    for label, marks in dict.fromkeys(wanted):
        draws = elements[label]
        if np.isfinite(draws).all() and np.ptp(draws.astype(float)) > 0:
            grid = plotted_grid(posterior.marginal(label, draws), marks)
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
    known = Known.restored(about.get("estimates"), groups.get(f"{path}estimates"))
    drawn = tree_at(groups, f"{path}posterior")
    return StoredPosterior(
        NOT_SAVED,
        trace if drawn is None else drawn,
        tree_at(groups, f"{path}prior"),
        tuple(curves),
        Personal(**about["personal"]) if "personal" in about else None,
        known.marginals,
        known.quantities,
    )
