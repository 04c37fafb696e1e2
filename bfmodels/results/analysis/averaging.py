"""Draws from all hypotheses together, each as often as it is probable."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from bfmodels.core.errors import InputError, unknown_name
from bfmodels.core.model_names import ModelNames
from bfmodels.results.details import Details
from bfmodels.results.posterior import DRAWS
from bfmodels.results.scores import Scores


def average(
    scores: Scores, details: Details, var_name: str, among: Sequence[str] | None
) -> xr.DataArray:
    if scores.dims:
        raise InputError(f"Averaging needs a result without the dimension {scores.dims[0]!r}.")
    positions = (
        np.arange(len(scores.names))
        if among is None
        else np.array([scores.position(name) for name in among])
    )
    logs, rng = scores.log_posteriors[positions], np.random.default_rng(0)
    # Evenly spaced picks give each hypothesis its share to within one draw.
    shares = np.cumsum(np.exp(logs - np.logaddexp.reduce(logs)))
    chosen, counts = np.unique(
        np.searchsorted(shares, (np.arange(DRAWS) + 0.5) / DRAWS), return_counts=True
    )
    names = [scores.names[n] for n in positions[chosen]]
    parts = [
        _spread(each, count, rng)
        for each, count in zip(_variables(scores, details, names, var_name), counts, strict=True)
    ]
    labelled = [
        part.assign_coords(hypothesis=("draw", [name] * part.sizes["draw"]))
        for part, name in zip(parts, names, strict=True)
    ]
    try:
        # In a regression, a predictor that a model lacks has the coefficient zero.
        joined = xr.concat(
            labelled,
            "draw",
            join="outer" if isinstance(scores.names, ModelNames) else "exact",
            fill_value=0,
        )
    except ValueError:
        raise InputError(
            f"{var_name!r} has different shapes or labels in {names}. Choose some with among=."
        ) from None
    shuffled = joined.isel(draw=rng.permutation(DRAWS)).assign_coords(draw=range(DRAWS))
    return shuffled.expand_dims(chain=[0]).transpose("chain", "draw", ...).rename(var_name)


def _variables(
    scores: Scores, details: Details, names: list[str], var_name: str
) -> list[xr.DataArray]:
    posteriors = [
        details.entries[name].posterior.draws()["posterior"].to_dataset() for name in names
    ]
    fixed = [details.entries[name].fixed for name in names]
    if not any(var_name in each for each in (*posteriors, *fixed)):
        known = [str(key) for each in posteriors for key in each.data_vars]
        predictions = _predictions(details, names)
        if not any(var_name in each for each in predictions):
            raise unknown_name(
                "variable",
                var_name,
                dict.fromkeys(known + [str(key) for each in predictions for key in each.data_vars]),
            )
        posteriors = predictions
    found: list[xr.DataArray | float] = []
    for name, posterior, values in zip(names, posteriors, fixed, strict=True):
        if (
            var_name not in posterior
            and var_name not in values
            and not isinstance(scores.names, ModelNames)
        ):
            raise InputError(
                f"{name!r} has no {var_name!r} to average. Fix it there with .where(), or leave "
                f"{name!r} out with among=."
            )
        found.append(posterior[var_name] if var_name in posterior else values.get(var_name, 0.0))
    template = next(
        (each for each in found if isinstance(each, xr.DataArray)),
        xr.DataArray([[0.0]], dims=("chain", "draw")),
    )
    return [
        each if isinstance(each, xr.DataArray) else xr.full_like(template, each, float)
        for each in found
    ]


def _predictions(details: Details, names: list[str]) -> list[xr.Dataset]:
    """Empty unless every hypothesis can predict."""
    try:
        return [details.entries[name].posterior.predictions() for name in names]
    except InputError:
        return []


def _spread(draws: xr.DataArray, count: int, rng: np.random.Generator) -> xr.DataArray:
    picks = np.resize(rng.permutation(draws.sizes["chain"] * draws.sizes["draw"]), count)
    chain, draw = (
        xr.DataArray(each, dims="pick") for each in np.divmod(picks, draws.sizes["draw"])
    )
    return (
        draws.isel(chain=chain, draw=draw)
        .drop_vars(["chain", "draw"], errors="ignore")
        .rename(pick="draw")
    )
