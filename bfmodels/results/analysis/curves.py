"""Comparisons along one more dimension: a prior's setting, or the number of observations."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.core.model_names import OnDemand
from bfmodels.core.progress import counted
from bfmodels.data.columns import as_numbers
from bfmodels.results.details import Details
from bfmodels.results.posterior import StoredPosterior
from bfmodels.results.scores import Scores

_DEFAULT_STEPS, _MOST_VALUES = 50, 10_000


def curve_details(details: Details, names: Sequence[str]) -> Details:
    """Describes the hypotheses as they were first stated."""
    nothing = StoredPosterior("a curve has none. Ask the comparison that it was made from.")
    entries = OnDemand(names, lambda name: replace(details.entries[name], posterior=nothing))
    return replace(details, entries=entries, idata=None, analysis=None, averaged=None)


def curve_values(name: str, values: Any) -> Array:
    numbers = as_numbers(list(values) if isinstance(values, range) else values, name)
    if numbers.ndim != 1 or not 0 < len(numbers) <= _MOST_VALUES or not np.isfinite(numbers).all():
        raise InputError(f"{name} must be a list of 1 to {_MOST_VALUES:,} finite numbers.")
    return numbers


def stacked(parts: Sequence[Scores], dim: str, labels: Array) -> Scores:
    first = parts[0]
    if dim in first.dims:
        raise InputError(f"This result already has the dimension {dim!r}.")

    def along(pick: Callable[[Scores], Any]) -> Array:
        return np.stack([pick(each) for each in parts], axis=-1)

    shapes = {np.shape(() if x.shared_errors is None else x.shared_errors) for x in parts}
    is_shared = first.shared_errors is not None and len(shapes) == 1

    return replace(
        first,
        log_evidence=along(lambda x: x.log_evidence),
        own_error=along(
            lambda x: (
                np.broadcast_to(x.own_error, x.log_evidence.shape) if is_shared else x.total_error
            )
        ),
        shared_errors=along(lambda x: x.shared_errors) if is_shared else None,
        parts={name: along(partial(_share_of, name)) for name in first.parts},
        dims=(*first.dims, dim),
        coords={**first.coords, dim: labels},
    )


def _share_of(name: str, scores: Scores) -> Array:
    return np.broadcast_to(scores.parts[name], scores.log_evidence.shape[1:])


def checked_sizes(sizes: Any, rows: int) -> Array:
    steps = curve_values("n", sizes)
    if np.any((steps % 1 != 0) | (steps < 1) | (steps > rows)):
        raise InputError(f"n must hold whole numbers from 1 to {rows:,}, the size of the sample.")
    return np.unique(steps).astype(int)


def sizes_of(rows: int, sizes: Sequence[int] | None) -> list[int]:
    """By default up to 50, evenly spaced."""
    if sizes is None:
        return np.unique(np.linspace(1, rows, _DEFAULT_STEPS).round().astype(int)).tolist()
    return checked_sizes(sizes, rows).tolist()


def over_prefixes(up_to: Callable[[int], Scores], rows: int, sizes: Sequence[int] | None) -> Scores:
    """Of the default sizes, those that hold too little for the test are left out."""
    parts, steps = {}, sizes_of(rows, sizes)
    for step in counted(steps, len(steps)):
        try:
            parts[step] = up_to(step)
        except InputError:
            if sizes is not None or step == rows:
                raise
    return stacked(list(parts.values()), "n", np.array(list(parts)))


def at_sizes(scores: Scores, sizes: Sequence[int] | None) -> Scores:
    """Some points of a curve over every number of observations."""
    if sizes is None:
        return scores
    known = np.asarray(scores.coords["n"])
    steps = checked_sizes(sizes, int(known[-1]))
    if not np.isin(steps, known).all():
        raise InputError(f"The test needs at least {known[0]} observations.")
    rows = np.searchsorted(known, steps)
    errors = np.broadcast_to(scores.own_error, scores.log_evidence.shape)
    return replace(
        scores,
        log_evidence=scores.log_evidence[:, rows],
        own_error=errors[:, rows],
        coords={"n": steps},
    )
