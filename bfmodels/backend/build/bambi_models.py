"""Bambi's models, and its traces as `fit` returns them."""

import copy
from typing import Any

import formulae
import numpy as np
import xarray as xr

from bfmodels.backend.draws.traces import posterior_of
from bfmodels.backend.internals import with_centred_intercept
from bfmodels.core.errors import ModelError, refusing
from bfmodels.data.rows import Rows


def is_bambi(model: Any) -> bool:
    return any(each.__module__ == "bambi.models" for each in type(model).__mro__)


def built(model: Any) -> Any:
    """The model with its PyMC model in place. An unbuilt one is copied, not changed."""
    if not model.built:
        model = copy.copy(model)
        with refusing(ModelError, "Bambi cannot build this model", "Write it in PyMC."):
            model.build()
    return model


def as_sampled(model: Any, idata: Any) -> Any:
    """The trace in the PyMC model's terms: `fit` moves the intercept and drops the offsets."""
    posterior = posterior_of(idata)
    if posterior.attrs.get("modeling_interface") != "bambi":
        return idata
    groups = {name: group.to_dataset() for name, group in getattr(idata, "children", {}).items()}
    return with_centred_intercept(model, xr.DataTree.from_dict(groups | {"posterior": posterior}))


def rows_of(model: Any) -> Rows | None:
    """The rows that are complete in the formula's columns; None if Bambi kept other ones."""
    columns = formulae.model_description(model.formula.main).var_names & set(model.data.columns)
    used = model.data[list(columns)].notna().all(axis=1).to_numpy()
    outcomes = np.asarray(model.response_term.data)
    return (
        Rows.of(model.data.index, list(model.data.items()), used, outcomes)
        if len(outcomes) == used.sum()
        else None
    )


def automatic_priors(model: Any) -> dict[str, str]:
    """For each term, the prior that Bambi scaled from the data; empty text if it did not."""
    priors = {}
    for component in model.parameters.values():
        for term in getattr(component, "terms", {}).values():
            prior = getattr(term, "prior", None)
            is_scaled = model.auto_scale and getattr(prior, "auto_scale", False)
            if prior is not None:
                priors[term.alias or term.name] = _spelt_out(prior) if is_scaled else ""
    return priors


def _spelt_out(prior: Any) -> str:
    values = (
        _spelt_out(x) if hasattr(x, "args") else np.array2string(np.asarray(x), precision=10)
        for x in prior.args.values()
    )
    return f"{prior.name}({', '.join(f'{name}={x}' for name, x in zip(prior.args, values, strict=True))})"
