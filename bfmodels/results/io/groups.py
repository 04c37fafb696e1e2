"""Traces as the flat groups of an archive, and back."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

type Groups = dict[str, xr.Dataset]

NOT_SAVED = "the file holds none, and no model to make them from. Run the analysis again."


def flattened(trees: Mapping[str, xr.DataTree | None]) -> Groups:
    return {
        f"{path}/{name}": group.to_dataset()
        for path, tree in trees.items()
        if tree is not None
        for name, group in _groups_of(tree).items()
    }


def _groups_of(trace: Any) -> Mapping[str, xr.DataTree]:
    """A posterior may have been given without its tree."""
    return getattr(trace, "children", None) or {
        "posterior": trace if isinstance(trace, xr.DataTree) else xr.DataTree(trace)
    }


def tree_at(groups: Groups, path: str) -> xr.DataTree | None:
    own = {
        name.removeprefix(f"{path}/"): group
        for name, group in groups.items()
        if name.startswith(f"{path}/")
    }
    return xr.DataTree.from_dict(own) if own else None
