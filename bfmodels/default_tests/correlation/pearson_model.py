"""The PyMC model of the correlation test."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bfmodels.backend.audit.labels import attach_lineage
from bfmodels.core.arrays import Array
from bfmodels.default_tests.shared.model_parts import scale_parameter, standard_scores
from bfmodels.hypotheses.hypothesis import Hypothesis


def stand_ins(r: float, size: int) -> Array:
    """Two rows of data whose correlation is ``r``."""
    first = standard_scores(size)
    second = first**2 - np.mean(first**2)
    return np.array([first, r * first + np.sqrt(1 - r**2) * second / second.std(ddof=1)])


def stretched_beta(kappa: float) -> pt.TensorVariable:
    return pm.Deterministic("rho", 2 * pm.Beta("rho_unit", 1 / kappa, 1 / kappa) - 1)


def correlation_model(data: Array, controls: Array | None, kappa: float) -> Hypothesis:
    with pm.Model(model=None) as model:
        rho = stretched_beta(kappa)
        mean = pm.Flat("mean", shape=2, initval=data.mean(axis=1))
        if controls is not None and len(controls):
            scores = (controls.T - controls.mean(axis=1)) / controls.std(axis=1)
            mean = mean[:, None] + pm.Flat("slopes", shape=(2, len(controls))) @ scores.T
        sigma = scale_parameter("sigma", data.std(axis=1), shape=2)
        pm.Normal("x", mean[0], sigma[0], observed=data[0])
        pm.Normal(
            "y",
            mean[1] + rho * sigma[1] * (data[0] - mean[0]) / sigma[0],
            sigma[1] * pt.sqrt(1 - rho**2),
            observed=data[1],
        )
    return Hypothesis(attach_lineage(model, "correlation test"))
