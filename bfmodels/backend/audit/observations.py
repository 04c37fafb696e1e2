"""Read from a model which data it gives a probability to."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph import Variable

from bfmodels.backend.graph.queries import (
    constant_values,
    distribution_parameters,
    family,
    is_random,
)
from bfmodels.core.arrays import Array
from bfmodels.core.errors import ModelError, require_choice
from bfmodels.data.columns import as_numbers
from bfmodels.data.signature import DataSignature

_WITH_TRIALS = ("Binomial", "BetaBinomial")


def observed_values(model: pm.Model) -> dict[str, Array]:
    values = constant_values([model.rvs_to_values[rv] for rv in model.observed_RVs])
    return {rv.name: each for rv, each in zip(model.observed_RVs, values, strict=True)}


def data_signature(
    model: pm.Model, roles: Mapping[str, str], observed: Any, log_jacobian: float
) -> DataSignature | None:
    """None if a Potential hides the data and the user did not name them."""
    hidden = "likelihood" in roles.values()
    own = _own_signature(model)
    if observed is None:
        return None if hidden else own
    named = np.sort(_named_data(model, observed))
    if not (hidden or log_jacobian) and len(named) == len(own.values) and len(named) > 1:
        is_density = own.atoms is not None and len(own.atoms) == 0
        if is_density and not np.isclose(named.std(), own.values.std(), rtol=1e-6):
            raise ModelError(
                "observed= is a rescaled or transformed form of what the model observes, so the "
                "density needs log_jacobian=: the sum of log |d modelled / d original|. For a "
                "model of log(y) that is -np.log(y).sum()."
            )
    return DataSignature(named)


def _named_data(model: pm.Model, observed: Any) -> Array:
    if isinstance(observed, str):
        known = {each.name: each for each in model.data_vars}
        known |= {rv.name: model.rvs_to_values[rv] for rv in model.observed_RVs}
        require_choice("data variable", observed, known)
        observed = constant_values([known[observed]])[0]
    parts = observed.values() if isinstance(observed, Mapping) else [observed]
    values = np.concatenate([as_numbers(part, "observed").ravel() for part in parts])
    return values[~np.isnan(values)]


def _own_signature(model: pm.Model) -> DataSignature:
    values, atoms, censored, counts = (
        [np.empty(0)],
        [np.empty(0)],
        [np.empty(0)],
        [np.empty((0, 2))],
    )
    for rv, data in zip(model.observed_RVs, observed_values(model).values(), strict=True):
        data = np.asarray(data, dtype=float)
        at_limit = _censored(rv, data)
        is_atom = at_limit | (not rv.dtype.startswith("float"))
        if family(rv) == "_Hurdle":
            is_atom |= data == 0
        values.append(data.ravel())
        atoms.append(data[is_atom])
        censored.append(data[at_limit])
        if (trials := _trials(rv)) is not None:
            counts.append(np.stack(np.broadcast_arrays(data, trials), axis=-1).reshape(-1, 2))
    pairs = np.concatenate(counts)
    pairs = pairs[np.lexsort(pairs.T[::-1])]
    return DataSignature(*(np.sort(np.concatenate(x)) for x in (values, atoms, censored)), *pairs.T)


def _trials(rv: Variable) -> Array | None:
    if family(rv) == "Bernoulli":
        return np.ones(())
    if family(rv) in _WITH_TRIALS and not is_random(trials := distribution_parameters(rv)[:1]):
        return constant_values(trials)[0]
    return None


def _censored(rv: Variable, data: Array) -> Array:
    if family(rv) != "Censored" or is_random(limits := rv.owner.inputs[-2:]):
        return np.zeros(data.shape, dtype=bool)
    lower, upper = constant_values(limits)
    return np.asarray((data == lower) | (data == upper))
