"""The PyMC model of one regression or ANOVA hypothesis.

Effects are in units of the residual sd, so their priors are proper and `where` can cut them.
``<term>_effect`` holds them in the data's units.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bfmodels.backend.audit.labels import attach_lineage
from bfmodels.backend.build.terms import TermBuilder, random_name, variable_name
from bfmodels.default_tests.linear_design import LinearDesign
from bfmodels.default_tests.models import scale_parameter
from bfmodels.hypotheses.hypothesis import Hypothesis


def _spread(name: str, width: float) -> pt.TensorVariable:
    return pt.sqrt(pm.InverseGamma(f"g_{name}", 0.5, width / 2))


def linear_model(
    design: LinearDesign,
    mask: int,
    *,
    scale: float,
    scale_fixed: float = 0.5,
    scale_random: float = 1,
    all_continuous: bool = False,
) -> Hypothesis:
    present = {
        term: matrix
        for n, (term, matrix) in enumerate(zip(design.fixed, design.matrices, strict=True))
        if mask >> n & 1
    }
    covariates = {
        term: x for term, x in present.items() if all_continuous or design.is_continuous(term)
    }
    with pm.Model(model=None) as model:
        terms, linear = TermBuilder(model, design.columns, len(design.y)), pt.zeros(())
        level, sigma = (
            pm.Flat("Intercept", initval=design.y.mean()),
            scale_parameter("sigma", design.y.std()),
        )
        for term in (term for term in present if term not in covariates):
            effect = terms.normal_effect(term, _spread(variable_name(term), scale_fixed**2))
            pm.Deterministic(f"{variable_name(term)}_effect", sigma * effect, dims=terms.dims(term))
            linear += terms.contribution(term, effect)
        if covariates:
            x = np.column_stack(list(covariates.values()))
            x = x - x.mean(axis=0)
            model.add_coord(
                "predictor",
                [
                    variable_name(term) + (f" {n}" if own.shape[1] > 1 else "")
                    for term, own in covariates.items()
                    for n in range(own.shape[1])
                ],
            )
            root = np.linalg.cholesky(np.linalg.inv(x.T @ x))
            slopes = pm.MvNormal(
                "beta",
                np.zeros(len(root)),
                chol=_spread("beta", len(x) * scale**2) * root,
                dims="predictor",
            )
            pm.Deterministic("beta_effect", sigma * slopes, dims="predictor")
            linear += x @ slopes
        for slope, groups in design.random:
            spread = _spread(random_name(slope, groups), scale_random**2) / terms.spread(slope)
            linear += terms.random_contribution(slope, groups, spread)
        pm.Normal(
            variable_name((design.response,)), level + sigma * linear, sigma, observed=design.y
        )
    return Hypothesis(attach_lineage(model, "linear model"))
