"""New data from a model, given draws of its parameters."""

import logging
import warnings
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors

from bfmodels.backend.density.space import Space
from bfmodels.backend.draws.interrupts import interruptible
from bfmodels.backend.draws.traces import as_trace
from bfmodels.backend.graph.kernels import GeneratorSlot
from bfmodels.backend.graph.program import CannotDrawError
from bfmodels.core.arrays import Array
from bfmodels.core.threads import WARNINGS_LOCK


def predict(
    space: Space, values: Mapping[str, Array], size: int, rng: np.random.Generator
) -> dict[str, Array] | None:
    """Each observed variable's ``(size, *shape)`` predictions; None if a likelihood cannot simulate."""
    model = space.model
    observed = model.observed_RVs
    are_chained = any(other in ancestors(rv.owner.inputs) for rv in observed for other in observed)
    if space.dim and not are_chained:  # no compiling
        with suppress(CannotDrawError):
            generator = GeneratorSlot()
            fresh = [rv.owner.clone().outputs[rv.index] for rv in observed]
            program = space.program(space.in_values(fresh), generator)
            generator.rng = rng
            drawn = program(space.split(space.unconstrain(values)), size)
            return {rv.name: each for rv, each in zip(observed, drawn, strict=True)}
    try:
        return _by_pymc(space, values, size, rng)
    except NotImplementedError:
        return None


def _by_pymc(
    space: Space, values: Mapping[str, Array], size: int, rng: np.random.Generator
) -> dict[str, Array]:
    # The extra variable keeps the number of draws where the model has no free one.
    trace = as_trace(
        space.model,
        {**{name: values[name] for name in space.names}, "_draw": np.arange(size)},
        chains=1,
    )
    logger = logging.getLogger("pymc")
    with WARNINGS_LOCK, warnings.catch_warnings(), interruptible():
        warnings.filterwarnings("ignore", "The effect of Potentials")
        level = logger.level
        logger.setLevel(logging.ERROR)
        try:
            predicted = pm.sample_posterior_predictive(
                trace, space.model, random_seed=rng, progressbar=False
            )
        finally:
            logger.setLevel(level)
    return {
        rv.name: predicted["posterior_predictive"][rv.name].values[0]
        for rv in space.model.observed_RVs
    }
