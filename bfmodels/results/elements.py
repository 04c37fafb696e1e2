"""Single elements of a trace's variables, by the names that ArviZ prints."""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array


def elements_of(group: Any) -> dict[str, Array]:
    """From ``"mu"`` or ``"mu[a]"`` to its draws."""
    found: dict[str, Array] = {}
    for name, variable in group.data_vars.items():
        own = [dim for dim in variable.dims if dim not in ("chain", "draw")]
        labels = [
            f"{name}[{', '.join(map(str, x))}]" if own else str(name)
            for x in product(*(variable[dim].values for dim in own))
        ]
        if labels:
            found.update(
                zip(
                    labels,
                    variable.transpose(*own, ...).values.reshape(len(labels), -1),
                    strict=True,
                )
            )
    return found


def plotted_grid(draws: Array, point: float | None) -> Array:
    """Where an element's densities are drawn: around its draws, and out to any null point."""
    low, high = np.quantile(draws, [0.002, 0.998])
    fine = np.linspace(2 * low - high, 2 * high - low, 400)
    low, high = (low, high) if point is None else (min(low, point), max(high, point))
    start, stop = low - 0.4 * (high - low), high + 0.4 * (high - low)
    return np.union1d(np.linspace(start, stop, 400), fine[(fine > start) & (fine < stop)])


def without_quotes(label: str) -> str:
    """``mu['a']`` is written ``mu[a]``."""
    return label.replace("'", "").replace('"', "")
