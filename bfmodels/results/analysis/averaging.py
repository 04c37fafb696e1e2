"""Draws from all hypotheses together, each as often as it is probable."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, unknown_name
from bfmodels.core.model_names import ModelNames
from bfmodels.core.wording import in_a_list
from bfmodels.results.details import Details
from bfmodels.results.posterior import DRAWS
from bfmodels.results.scores import WHOLE, Scores


def average(
    scores: Scores, details: Details, var_name: str, among: Sequence[str] | None
) -> xr.DataArray:
    scores.require_one_test("Averaging")
    positions = _among(scores, among)
    logs, rng = scores.log_posteriors[positions], np.random.default_rng(0)
    # Evenly spaced picks give each hypothesis its share to within one draw.
    shares = np.cumsum(np.exp(logs - np.logaddexp.reduce(logs)))
    picks = positions[np.searchsorted(shares, (np.arange(DRAWS) + 0.5) / DRAWS)]
    chosen, owners = np.unique(picks, return_inverse=True)
    names = [scores.names[n] for n in chosen]
    joined = details.analysis.averaged_draws(picks, var_name) if details.analysis else None
    if joined is None:
        owners = np.sort(owners)
        joined = _one_by_one(scores, details, names, np.bincount(owners), var_name, rng)
    joined = joined.assign_coords(hypothesis=("draw", np.array(names)[owners]))
    shuffled = joined.isel(draw=rng.permutation(DRAWS)).assign_coords(draw=range(DRAWS))
    return shuffled.expand_dims(chain=[0]).transpose("chain", "draw", ...).rename(var_name)


def _among(scores: Scores, among: Sequence[str] | None) -> Array:
    if among is None:
        return np.flatnonzero(scores.weights)
    positions = np.unique(
        [scores.position(x) for x in ([among] if isinstance(among, str) else among)]
    )
    names = [scores.names[n] for n in positions]
    parts = [name for name in names if name in scores.parts]
    # Directions divide the whole in one way, and an interval in another.
    if (parts and WHOLE in names) or len({name in ("H+", "H-") for name in parts}) > 1:
        raise InputError(
            f"{in_a_list(map(repr, names))} overlap, so an average would count some values twice. "
            f"Choose {WHOLE!r}, or parts that divide it."
        )
    if not np.any(scores.log_posteriors[positions] > -np.inf):
        raise InputError("None of the hypotheses in among= has any probability.")
    return positions


def _one_by_one(
    scores: Scores,
    details: Details,
    names: list[str],
    counts: Array,
    var_name: str,
    rng: np.random.Generator,
) -> xr.DataArray:
    parts = [
        _spread(each, count, rng)
        for each, count in zip(_variables(scores, details, names, var_name), counts, strict=True)
    ]
    try:
        # In a regression, a predictor that a model lacks has the coefficient zero.
        return xr.concat(
            parts,
            "draw",
            join="outer" if isinstance(scores.names, ModelNames) else "exact",
            fill_value=0,
        )
    except ValueError:
        raise InputError(
            f"{var_name!r} has different shapes or labels in {names}. Choose some with among=."
        ) from None


def _variables(
    scores: Scores, details: Details, names: list[str], var_name: str
) -> list[xr.DataArray]:
    posteriors = [
        details.entries[name].posterior.draws()["posterior"].to_dataset() for name in names
    ]
    fixed = [details.entries[name].fixed for name in names]
    if not any(var_name in each for each in (*posteriors, *fixed)):
        known = [str(key) for each in posteriors for key in each.data_vars]
        predictions = _predictions(details, names[0])
        if not any(var_name in each for each in predictions):
            raise unknown_name(
                "variable",
                var_name,
                dict.fromkeys(known + [str(key) for each in predictions for key in each.data_vars]),
            )
        posteriors = [details.entries[name].posterior.predictions() for name in names]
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


def _predictions(details: Details, name: str) -> list[xr.Dataset]:
    """Empty unless the hypothesis can predict."""
    try:
        return [details.entries[name].posterior.predictions()]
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
