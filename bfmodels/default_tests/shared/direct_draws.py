"""Independent draws, laid out as the trace of a sampler."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from bfmodels.core.arrays import Array
from bfmodels.core.errors import require_choice

if TYPE_CHECKING:
    import xarray as xr


# By name, an array with the draws on its first axis, or a `Labelled` one.
type Variables = Mapping[str, Any]


class Labelled(NamedTuple):
    """Draws of an array, flat or not, with the names and the labels of its axes."""

    values: Array
    axes: Mapping[str, Sequence[Any]]


def _dataset(draws: Variables, chains: int = 4) -> xr.Dataset:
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
        variables[name] = ("chain", "draw", *dims), values.reshape(chains, -1, *values.shape[1:])
    dataset = xr.Dataset(variables)
    return dataset.assign_coords(
        {dim: labels.get(dim, range(size)) for dim, size in dataset.sizes.items()}
    )


def one_chain(draws: Variables, name: str, vector: str) -> xr.DataArray:
    """One variable along ``draw`` alone, or the element of a ``vector`` that has this label."""
    dataset = _dataset(draws, chains=1).squeeze("chain", drop=True).drop_vars("draw")
    dim = dataset[vector].dims[-1]
    require_choice("variable", name, [*dataset.data_vars, *dataset[dim].values.tolist()])
    return (
        dataset[name] if name in dataset.data_vars else dataset[vector].sel({dim: name}, drop=True)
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
