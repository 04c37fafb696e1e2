"""The measure under which a listed distribution, however it is wrapped, states its density."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pytensor.graph import Variable

from bfmodels.backend.density.distributions import Support, components, listed_support
from bfmodels.backend.graph.queries import (
    constant_values,
    distribution_parameters,
    family,
    is_random,
)
from bfmodels.core.arrays import Array

_WITH_TOTALS = (
    "Multinomial",
    "DirichletMultinomial",
    "Dirichlet",
    "StickBreakingWeights",
    "ZeroSumNormal",
)


@dataclass(frozen=True)
class Measure:
    """Flat observations, and for each what the fields of a `DataSignature` say of it.

    NaN stands for no trials or no fixed total.
    """

    values: Array
    atoms: Array | None
    censored: Array | None
    trials: Array | None = None
    totals: Array | None = None
    weights: Array | None = None
    is_understood: bool = True


def listed_measure(rv: Variable, data: Array) -> Measure | None:
    """None if the distribution is not known to be normalised, so that it must be integrated."""
    name, flat = family(rv), data.ravel()
    none = np.zeros(len(flat), dtype=bool)
    if name == "Censored":
        inner = listed_measure(components(rv)[0], data)
        if inner is None or is_random(limits := rv.owner.inputs[-2:]):
            return inner and replace(inner, atoms=None, censored=None)
        lower, upper = constant_values(limits)
        at_limit = np.ravel((data == lower) | (data == upper))
        return replace(inner, atoms=at_limit | inner.atoms, censored=at_limit)
    if name == "_Hurdle":
        inner = listed_measure(components(rv)[-1], data)
        return inner and replace(inner, atoms=(flat == 0) | inner.atoms)
    if name == "PartialObserved":
        return _of_the_observed_part(rv, flat)
    support = listed_support(rv)
    if support is None:
        return None
    measure = Measure(flat, none | (support is Support.INTEGER), none, _trials(rv, data))
    return replace(measure, totals=_totals(rv, data))


def _of_the_observed_part(rv: Variable, flat: Array) -> Measure | None:
    (mask,) = constant_values(rv.owner.inputs[1:])
    whole = np.full(mask.shape, np.nan)
    whole[~mask] = flat.reshape(whole[~mask].shape)
    measure = listed_measure(components(rv)[0], whole)
    if measure is None:
        return None
    seen = ~mask.ravel()
    fields: dict[str, Any] = {key: x[seen] for key, x in vars(measure).items() if np.ndim(x)}
    return replace(measure, **fields)


def _trials(rv: Variable, data: Array) -> Array | None:
    """The number of trials, if all the parts that are not spikes agree on it."""
    name = family(rv)
    if name == "Bernoulli":
        return np.ones(data.size)
    if name in ("Binomial", "BetaBinomial"):
        if is_random(number := distribution_parameters(rv)[:1]):
            return None
        trials = constant_values(number)[0]
        if trials.ndim > data.ndim:  # the components of a mixture, on its last axis
            trials = trials.max(axis=-1)
        return np.broadcast_to(trials, data.shape).astype(float).ravel()
    parts = [each for each in components(rv) if family(each) != "DiracDelta"]
    found = [_trials(each, data) for each in parts]
    if not found or any(each is None for each in found):
        return None
    return np.max([each for each in found if each is not None], axis=0)


def _totals(rv: Variable, data: Array) -> Array | None:
    if family(rv) in _WITH_TOTALS:
        totals = np.round(data.sum(axis=-1, keepdims=True)) + 0.0
        return np.broadcast_to(totals, data.shape).ravel()
    return _totals(components(rv)[0], data) if family(rv) == "Mixture" else None
