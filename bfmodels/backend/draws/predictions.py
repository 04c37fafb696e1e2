"""New data from a model, given draws of its parameters."""

import logging
import warnings
from collections.abc import Mapping

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan

from bfmodels.backend.density.space import Space
from bfmodels.backend.draws.traces import as_trace
from bfmodels.backend.graph.kernels import GeneratorSlot
from bfmodels.backend.graph.queries import ops_of
from bfmodels.core.arrays import Array


def predict(
    space: Space, values: Mapping[str, Array], size: int, rng: np.random.Generator
) -> dict[str, Array] | None:
    """Each observed variable's ``(size, *shape)`` predictions; None if a likelihood cannot simulate."""
    model = space.model
    observed = model.observed_RVs
    is_plain = not any(
        isinstance(op, Scan) for rv in observed for op in ops_of(model, rv)
    ) and not any(other in ancestors(rv.owner.inputs) for rv in observed for other in observed)
    try:
        if is_plain and space.dim:  # no compiling
            generator = GeneratorSlot()
            program = space.program(
                space.in_values([rv.owner.clone().outputs[rv.index] for rv in observed]), generator
            )
            generator.rng = rng
            return dict(
                zip(
                    (rv.name for rv in observed),
                    program(space.split(space.unconstrain(values)), size),
                    strict=True,
                )
            )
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
    level = logger.level
    try:
        logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The effect of Potentials")
            predicted = pm.sample_posterior_predictive(
                trace, space.model, random_seed=rng, progressbar=False
            )
    finally:
        logger.setLevel(level)
    return {
        rv.name: predicted["posterior_predictive"][rv.name].values[0]
        for rv in space.model.observed_RVs
    }
