"""Parts of the default tests' PyMC models. Their flat priors are the same in every hypothesis."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bfmodels.core.arrays import Array


def standard_scores(size: int) -> Array:
    """Stand-in data with mean 0 and variance 1, for a test that was given only statistics."""
    steps = np.arange(size) - (size - 1) / 2
    return steps / steps.std(ddof=1) if size > 1 else steps


def scale_parameter(name: str, guess: Array | float, **options: object) -> pt.TensorVariable:
    """Jeffreys's prior, which is flat in the log."""
    return pm.Deterministic(name, pt.exp(pm.Flat(f"log_{name}", initval=np.log(guess), **options)))
