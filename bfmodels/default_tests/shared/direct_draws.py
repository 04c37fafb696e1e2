"""Independent draws, laid out as the trace of a sampler."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from bfmodels.core.arrays import Array

if TYPE_CHECKING:
    import xarray as xr

_CHAINS = 4

# By name, an array with the draws on its first axis, or a `Labelled` one.
type Variables = Mapping[str, Any]


class Labelled(NamedTuple):
    """Draws of an array, flat or not, with the names and the labels of its axes."""

    values: Array
    axes: Mapping[str, Sequence[Any]]


def _dataset(draws: Variables) -> xr.Dataset:
    import xarray as xr

    variables = {}
    labels: dict[Any, Any] = {}
    for name, given in draws.items():
        if isinstance(given, Labelled):
            values = given.values.reshape(-1, *map(len, given.axes.values()))
            dims = list(given.axes)
            labels |= {dim: list(each) for dim, each in given.axes.items()}
        else:
            values = given
            dims = [f"{name}_dim_{axis}" for axis in range(values.ndim - 1)]
        variables[name] = ("chain", "draw", *dims), values.reshape(_CHAINS, -1, *values.shape[1:])
    dataset = xr.Dataset(variables)
    return dataset.assign_coords(
        {dim: labels.get(dim, range(size)) for dim, size in dataset.sizes.items()}
    )


def tree_of(group: str, draws: Variables) -> xr.DataTree:
    import xarray as xr

    return xr.DataTree.from_dict({group: _dataset(draws)})


def prior_tree(draws: Variables, data: tuple[Array, Array] | None) -> xr.DataTree:
    """``data`` are those simulated from each draw, and those observed."""
    tree = tree_of("prior", draws)
    if data is not None:
        simulated, observed = data
        predictions = _dataset({"y": simulated})
        template = predictions["y"].isel(chain=0, draw=0, drop=True)
        tree["prior_predictive"] = predictions
        tree["observed_data"] = template.copy(data=observed.copy()).to_dataset()
    return tree
