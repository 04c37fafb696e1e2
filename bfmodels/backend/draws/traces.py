"""Between ArviZ traces and rows of unconstrained points."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pandas.errors import InvalidIndexError
from pytensor.graph import Variable

from bfmodels.backend.density.space import Block, Space, unconstrained
from bfmodels.backend.draws.convergence import judged
from bfmodels.backend.graph.queries import constant_values, observed_values
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.data.traces import group_of, posterior_of
from bfmodels.estimators.integral import Trace
from bfmodels.estimators.target import Target

_RESAMPLE = "Sample this model again, or pass the model that the trace came from."
_COMPARED_DRAWS = 24


def points_of(space: Space, idata: Any) -> Array:
    """All draws, chain after chain. A draw that rounded onto a bound has infinite coordinates."""
    posterior = posterior_of(idata)
    missing = [name for name in space.names if name not in posterior]
    if missing:
        raise InputError(
            f"The trace lacks {', '.join(map(repr, missing))}. It must hold every free variable: "
            "sample without var_names=, and pass the trace with its own model (for Bambi, the "
            "bambi.Model itself)."
        )
    return space.unconstrain(
        {b.name: _values(space.model, b, posterior[b.name]) for b in space.blocks}
    )


def _values(model: pm.Model, block: Block, draws: xr.DataArray) -> Array:
    dims = [dim for dim in model.named_vars_to_dims.get(block.name, ()) if dim in draws.dims]
    draws = draws.transpose("chain", "draw", *(dims if len(dims) == draws.ndim - 2 else [...]))
    for dim in dims:
        labels = list(model.coords[dim] or ())
        stored = draws[dim].values.tolist()
        if labels != stored and len(set(stored)) == len(stored) and set(labels) == set(stored):
            draws = draws.sel({dim: labels})
    if draws.shape[2:] != block.shape:
        raise InputError(
            f"{block.name!r} has shape {draws.shape[2:]} in the trace and {block.shape} in the "
            f"model. {_RESAMPLE}"
        )
    return draws.values.reshape(-1, *block.shape)


def checked_trace(space: Space, target: Target, idata: Any) -> Trace:
    """The usable draws of a trace, which must come from this very model and data."""
    points = points_of(space, idata)
    _require_same_data(space.model, idata)
    outside = np.isnan(points)
    if outside.any(axis=1).mean() > 0.01:
        name = next(block.name for block in space.blocks if outside[:, block.columns].any())
        raise InputError(
            f"The trace has values of {name!r} that are NaN or outside its support. {_RESAMPLE}"
        )
    _require_same_density(space, target, points, np.isfinite(points).all(axis=1), idata)
    return judged(points, posterior_of(idata).sizes["chain"], _divergent_share(idata), idata)


def _require_same_data(model: pm.Model, idata: Any) -> None:
    constants = dict(
        zip((x.name for x in model.data_vars), constant_values(model.data_vars), strict=True)
    )
    for group, current in (("observed_data", observed_values(model)), ("constant_data", constants)):
        for name, stored in (group_of(idata, group) or {}).items():
            now = current.get(str(name))
            if now is None or np.asarray(now).dtype.kind not in "biuf":
                continue
            same = np.size(now) == stored.size and np.allclose(
                np.ravel(now), stored.values.ravel(), rtol=1e-7, atol=0, equal_nan=True
            )
            if not same:
                raise InputError(
                    f"The trace was sampled with other values of {name!r} than the model now holds "
                    f"(after pm.set_data?). {_RESAMPLE}"
                )


def _require_same_density(
    space: Space, target: Target, points: Array, usable: Array, idata: Any
) -> None:
    stored = _stored_log_density(idata)
    if stored is None or len(stored) != len(points) or space.applied_here or not usable.any():
        return
    rows = np.flatnonzero(usable)[:: max(1, usable.sum() // _COMPARED_DRAWS)]
    as_sampled = target(points[rows]) + _to_own_transforms(space, points[rows])
    gaps = np.nan_to_num(as_sampled - stored[rows], neginf=-1e100)
    # A constant gap leaves the posterior as it is.
    if np.median(np.abs(gaps - np.median(gaps))) > 1e-3 + 1e-6 * np.abs(np.median(stored[rows])):
        raise InputError(
            "The log density stored in the trace is not this model's, so the trace is from another "
            f"model, other priors or other data. {_RESAMPLE}"
        )


def _to_own_transforms(space: Space, points: Array) -> Array | float:
    """What the log density gains in the coordinates that the sampler used."""

    def log_jacobian(rv: Variable, transform: Any) -> Any:
        if transform is None:
            return 0.0
        return transform.log_jac_det(unconstrained(rv, rv, transform), *rv.owner.inputs).sum()

    own = space.model.rvs_to_transforms
    gains = [
        log_jacobian(x.rv, own[x.rv]) - log_jacobian(x.rv, x.transform)
        for x in space.blocks
        if own[x.rv] is not x.transform and x.rv not in space.applied_here
    ]
    return sum(space.function(gains)(points)) if gains else 0.0


def _stored_log_density(idata: Any) -> Array | None:
    """Only nutpie, and PyMC's NUTS as the sole step, store the density of the kept draw."""
    stats = group_of(idata, "sample_stats")
    if stats is None:
        return None
    library = posterior_of(idata).attrs.get(
        "inference_library", stats.attrs.get("inference_library")
    )
    name = {"nutpie": "logp", "pymc": "lp"}.get(str(library))
    if name not in stats or set(stats[name].dims) != {"chain", "draw"}:
        return None
    if library == "pymc" and ("tree_depth" not in stats or not stats[name].values.any()):
        return None
    # Either group may have been sliced or reordered alone, so match them by their labels.
    posterior = posterior_of(idata)
    try:
        stored = stats[name].sel(chain=posterior["chain"], draw=posterior["draw"])
    except KeyError, ValueError, InvalidIndexError:
        return None
    return stored.transpose("chain", "draw").values.ravel()


def _divergent_share(idata: Any) -> float:
    stats = group_of(idata, "sample_stats")
    return (
        float(np.nanmean(stats["diverging"].values))
        if stats is not None and "diverging" in stats
        else 0.0
    )


def as_trace(
    model: pm.Model, values: Mapping[str, Array], size: int | None = None, chains: int = 4
) -> xr.DataTree:
    """A trace for ArviZ from each variable's ``(size, *shape)`` draws."""
    posterior = _dataset(
        model,
        {name: x.reshape(chains, -1, *x.shape[1:]) for name, x in values.items()},
        ("chain", "draw"),
    )
    if size is not None:  # there may be no variable to tell it
        posterior = posterior.assign_coords(chain=range(chains), draw=range(size // chains))
    observed = _dataset(model, observed_values(model), ())
    return xr.DataTree.from_dict({"posterior": posterior, "observed_data": observed})


def _dataset(model: pm.Model, values: Mapping[str, Array], leading: tuple[str, ...]) -> xr.Dataset:
    variables = {}
    for name, array in values.items():
        named = model.named_vars_to_dims.get(name) or [None] * (np.ndim(array) - len(leading))
        dims = [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(named)]
        variables[name] = ((*leading, *dims), array)
    dataset = xr.Dataset(variables)
    labels = {
        dim: list(model.coords.get(dim) or range(size)) for dim, size in dataset.sizes.items()
    }
    return dataset.assign_coords(labels)
