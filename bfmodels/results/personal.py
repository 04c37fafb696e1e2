"""A result without what belongs to single rows or people, which is how it is quoted and saved."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from bfmodels.data.rows import may_name_people

if TYPE_CHECKING:
    import xarray as xr

_DATA_GROUPS = ("observed_data", "constant_data", "log_likelihood", "posterior_predictive")
_DRAW_DIMS = ("chain", "draw")


@dataclass(frozen=True)
class Personal:
    """``variables`` may hold data, and the labels of ``dims`` may name people.

    ``labels`` has, for a variable along such a dimension, each axis's name and labels.
    """

    variables: Collection[str] = ()
    dims: Collection[str] = ()
    labels: Mapping[str, Mapping[str, list[str]]] = field(default_factory=dict)

    @classmethod
    def of_trace(
        cls, trace: Any, parameters: Collection[str] = (), rows: Collection[int] = ()
    ) -> Personal:
        """Of the variables that are not known ``parameters``, any that is as long as some data."""
        groups = groups_of(trace)
        leading = {
            str(dim): each.sizes[dim]
            for name in _DATA_GROUPS
            for each in (groups[name].data_vars.values() if name in groups else ())
            for dim in [x for x in each.dims if x not in _DRAW_DIMS][:1]
        }
        drawn = groups.get("posterior", groups.get("prior"))
        if drawn is None:
            return cls()
        sizes = {str(dim): size for dim, size in drawn.sizes.items() if dim not in _DRAW_DIMS}
        rows = {*rows, *leading.values()} - {1}
        variables = [
            str(name)
            for name, each in drawn.data_vars.items()
            if name not in parameters and any(sizes.get(str(dim)) in rows for dim in each.dims)
        ]
        dims = [x for x, size in sizes.items() if x in leading or may_name_people(x, size, rows)]
        return cls(variables, dims)

    def __or__(self, other: Personal) -> Personal:
        return Personal(
            sorted({*self.variables, *other.variables}),
            sorted({*self.dims, *other.dims}),
            {**self.labels, **other.labels},
        )

    def prefixed(self, prefix: str) -> Personal:
        """For a joint trace, in which dimensions may keep their names or not."""
        dims = [*self.dims, *(prefix + dim for dim in self.dims)]
        return Personal([prefix + name for name in self.variables], dims)

    def removed_from(self, group: xr.Dataset, named: Collection[str]) -> xr.Dataset:
        """Labels become positions, such as ``#3``, unless a hypothesis has ``named`` them."""
        group = group.drop_vars([x for x in self.variables if x in group])
        used = {dim for each in group.data_vars.values() for dim in each.dims} | set(_DRAW_DIMS)
        group = group.drop_dims([dim for dim in group.dims if dim not in used])
        for dim in (x for x in self.dims if x in group.dims):
            masked = _masked(list(group[dim].values), named)
            along = [name for name, each in group.coords.items() if dim in each.dims]
            group = group.drop_vars(along).assign_coords({dim: masked})
        return group

    def renamed(self, named: Collection[str]) -> dict[str, str]:
        """From the name of each element with a hidden label to the name that it is shown under."""
        found: dict[str, str] = {}
        for name, axes in self.labels.items():
            shown = [_masked(x, named) if dim in self.dims else x for dim, x in axes.items()]
            for old, new in zip(product(*axes.values()), product(*shown), strict=True):
                found[f"{name}[{', '.join(old)}]"] = f"{name}[{', '.join(map(str, new))}]"
        return found


def _masked(labels: list[Any], named: Collection[str]) -> list[Any]:
    if list(map(str, labels)) == list(map(str, range(len(labels)))):
        return list(range(len(labels)))
    return [str(x) if str(x) in named else f"#{n}" for n, x in enumerate(labels)]


def named_labels(descriptions: Iterable[str]) -> set[str]:
    """The labels in the text of `where`, which the user has made public."""
    clauses = (each.partition("\n")[0] for each in descriptions if each.startswith("where "))
    indices = (x for each in clauses for x in re.findall(r"\[([^\[\]]*)\]", each))
    return {label.strip(" '\"") for each in indices for label in each.split(",")}


def groups_of(trace: Any) -> dict[str, xr.Dataset]:
    """A posterior may have been given without its tree."""
    if children := getattr(trace, "children", None):
        return {name: each.to_dataset() for name, each in children.items()}
    return {"posterior": trace.to_dataset() if hasattr(trace, "children") else trace}


def predicted_means(prior: xr.DataTree) -> xr.Dataset | None:
    """Of each observed variable, the mean of each simulated data set, with that of the real one."""
    import xarray as xr

    groups = groups_of(prior)
    if "prior_predictive" not in groups or "observed_data" not in groups:
        return groups.get("predicted_means")
    means = {}
    for name, each in groups["prior_predictive"].data_vars.items():
        seen, values = np.asarray(groups["observed_data"][name]), each.values
        facts = {
            "observed": seen.mean(),
            "size": seen.size,
            "whole": int(values.dtype.kind in "biu"),
        }
        means[name] = (
            "draw",
            values.reshape(values.shape[0] * values.shape[1], -1).mean(axis=1),
            facts,
        )
    return xr.Dataset(means)


def public_trace(trace: Any, personal: Personal, named: Collection[str]) -> xr.DataTree:
    """The draws of parameters and the sampler's statistics, with no group that holds data."""
    import xarray as xr

    groups = groups_of(trace)
    kept: dict[str, Any] = {
        x: personal.removed_from(groups[x], named) for x in ("posterior", "prior") if x in groups
    }
    if "sample_stats" in groups:
        stats = groups["sample_stats"]
        kept["sample_stats"] = stats.drop_dims([x for x in stats.dims if x not in _DRAW_DIMS])
    if (means := predicted_means(trace)) is not None:
        kept["predicted_means"] = means
    return xr.DataTree.from_dict(kept)
