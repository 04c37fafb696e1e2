"""The PyMC model of one regression or ANOVA hypothesis.

Effects are in units of the residual sd, so their priors are proper and `where` can cut them.
``<term>_effect`` holds them in the data's units.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bfmodels.backend.audit.labels import attach_lineage
from bfmodels.backend.build.terms import TermBuilder, random_name, variable_name
from bfmodels.data.designs import LinearDesign
from bfmodels.data.formulas import Term
from bfmodels.default_tests.shared.model_parts import scale_parameter
from bfmodels.hypotheses.hypothesis import Hypothesis


def _spread(name: str, width: float) -> pt.TensorVariable:
    return pt.sqrt(pm.InverseGamma(f"g_{name}", 0.5, width / 2))


def _covariate_part(
    design: LinearDesign, covariates: Sequence[Term], scale: float, sigma: pt.TensorVariable
) -> pt.TensorVariable:
    """Under the Zellner-Siow prior."""
    matrices = {variable_name(term): design.matrix(term) for term in covariates}
    labels = [
        f"{name} {column}" if matrix.shape[1] > 1 else name
        for name, matrix in matrices.items()
        for column in range(matrix.shape[1])
    ]
    pm.modelcontext(None).add_coord("predictor", labels)
    x = np.column_stack(list(matrices.values()))
    x = x - x.mean(axis=0)
    root = _spread("beta", len(x) * scale**2) * np.linalg.cholesky(np.linalg.inv(x.T @ x))
    slopes = pm.MvNormal("beta", np.zeros(len(labels)), chol=root, dims="predictor")
    pm.Deterministic("beta_effect", sigma * slopes, dims="predictor")
    return x @ slopes


def linear_model(
    design: LinearDesign,
    covariates: Sequence[Term],
    covariate_scale: float,
    factors: Mapping[Term, float],
    random: Mapping[tuple[Term, Term], float],
) -> Hypothesis:
    """``factors`` and ``random`` give each term that has a ``g`` of its own the scale of that."""
    with pm.Model(model=None) as model:
        terms = TermBuilder(model, design.columns, len(design.y))
        level = pm.Flat("Intercept", initval=design.y.mean())
        sigma = scale_parameter("sigma", design.y.std())
        linear = pt.zeros(())
        for term, scale in factors.items():
            effect = terms.normal_effect(term, _spread(variable_name(term), scale**2))
            pm.Deterministic(f"{variable_name(term)}_effect", sigma * effect, dims=terms.dims(term))
            linear += terms.contribution(term, effect)
        if covariates:
            linear += _covariate_part(design, covariates, covariate_scale, sigma)
        for (slope, groups), scale in random.items():
            spread = _spread(random_name(slope, groups), scale**2) / terms.spread(slope)
            linear += terms.random_contribution(slope, groups, spread)
        name = variable_name((design.response,))
        pm.Normal(name, level + sigma * linear, sigma, observed=design.y)
    return Hypothesis(attach_lineage(model, "linear model"))
