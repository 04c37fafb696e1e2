"""The PyMC model of one regression or ANOVA hypothesis.

Effects are in units of the residual sd, so their priors are proper and `where` can cut them.
``<term>_effect`` holds them in the data's units.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bfmodels.backend.audit.labels import attach_lineage
from bfmodels.backend.build.terms import TermBuilder
from bfmodels.core.variable_names import VariableNames
from bfmodels.data.designs import LinearDesign
from bfmodels.data.terms import Term, random_name
from bfmodels.hypotheses.hypothesis import Hypothesis


def _spread(name: str, width: float) -> pt.TensorVariable:
    return pt.sqrt(pm.InverseGamma(name, 0.5, width / 2))


def _covariate_part(
    design: LinearDesign,
    covariates: Sequence[Term],
    scale: float,
    sigma: pt.TensorVariable,
    names: VariableNames,
) -> pt.TensorVariable:
    """Under the Zellner-Siow prior."""
    codings, dim = [design.codings[term] for term in covariates], names.own("predictor")
    labels = [label for each in codings for label in each.column_labels()]
    pm.modelcontext(None).add_coord(dim, labels)
    x = np.column_stack([each.matrix() for each in codings])
    x = x - x.mean(axis=0)
    spread = _spread(names.own("g_beta"), len(x) * scale**2)
    root = spread * np.linalg.cholesky(np.linalg.inv(x.T @ x))
    slopes = pm.MvNormal(names.own("beta"), np.zeros(len(labels)), chol=root, dims=dim)
    pm.Deterministic(names.own("beta_effect"), sigma * slopes, dims=dim)
    return x @ slopes


def linear_model(
    design: LinearDesign,
    covariates: Sequence[Term],
    covariate_scale: float,
    factors: Mapping[Term, float],
    random: Mapping[tuple[Term, Term], float],
) -> Hypothesis:
    """``factors`` and ``random`` give each term that has a ``g`` of its own the scale of that."""
    names = design.variable_names()
    with pm.Model(model=None) as model:
        terms = TermBuilder(model, design, names)
        level = pm.Flat(names.own("Intercept"), initval=design.y.mean())
        log_sigma = pm.Flat(names.own("log_sigma"), initval=np.log(design.y.std()))
        sigma = pm.Deterministic(names.own("sigma"), pt.exp(log_sigma))
        linear = pt.zeros(())
        for coding, scale in ((design.codings[term], x) for term, x in factors.items()):
            effect = terms.normal_effect(coding, _spread(names.of(coding.name, "g_{}"), scale**2))
            pm.Deterministic(
                names.of(coding.name, "{}_effect"),
                sigma * terms.by_cell(coding, effect),
                dims=terms.dims(coding.cell_axes(names)),
            )
            linear += terms.contribution(coding, effect)
        if covariates:
            linear += _covariate_part(design, covariates, covariate_scale, sigma, names)
        for term, scale in random.items():
            spread = _spread(names.of(random_name(*term), "g_{}"), scale**2)
            linear += terms.random_contribution(
                *term, spread / design.slope_coding(*term).spreads[0]
            )
        pm.Normal(names.of(design.response), level + sigma * linear, sigma, observed=design.y)
    hypothesis = Hypothesis(attach_lineage(model, "linear model"))
    hypothesis.derives_from_rows = False
    return hypothesis
