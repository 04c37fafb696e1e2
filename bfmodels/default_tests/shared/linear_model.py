"""The PyMC model of one regression or ANOVA hypothesis.

Effects are in units of the residual sd, so their priors are proper and `where` can cut them.
``<term>_effect`` holds them in the data's units, and ``<term>_mean`` the marginal means.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.linalg import block_diag

from bfmodels.backend.audit.labels import attach_lineage
from bfmodels.backend.build.terms import TermBuilder
from bfmodels.backend.graph.rebuilding import as_auxiliary
from bfmodels.core.arrays import Array
from bfmodels.core.variable_names import VariableNames
from bfmodels.core.wording import Wording
from bfmodels.data.contrasts import Contrasts, quoted_columns
from bfmodels.data.readouts import Readout, Role
from bfmodels.data.terms import Term, random_name
from bfmodels.default_tests.shared.linear_rows import LinearRows
from bfmodels.hypotheses.hypothesis import Hypothesis, with_readouts


def _spread(name: str, width: float) -> pt.TensorVariable:
    return pt.sqrt(as_auxiliary(pm.InverseGamma(name, 0.5, width / 2)))


class _Covariates:
    """Under the Zellner-Siow prior, as slopes and differences between levels."""

    def __init__(
        self,
        rows: LinearRows,
        terms: Mapping[Term, float],
        least: float,
        sigma: pt.TensorVariable,
        names: VariableNames,
    ) -> None:
        codings, dim = [rows.design.codings[term] for term in terms], names.own("predictor")
        labels, quoted = zip(*map(quoted_columns, codings), strict=True)
        pm.modelcontext(None).add_coord(dim, [label for own in labels for label in own])
        # From the slopes to the coefficients of all the design's columns.
        self.spreading: Array = np.hstack([np.eye(rows.width)[:, rows.columns[x]] for x in terms])
        self.spreading = self.spreading @ block_diag(*map(np.linalg.inv, quoted))
        x = np.column_stack(rows.design.matrices) @ self.spreading[1:]
        x, white = x - rows.design.mean(x), rows.design.whitened(x)
        scales = np.repeat(list(terms.values()), [len(own) for own in labels])
        spread = _spread(names.own("g_beta"), len(x) * least**2)
        root = (
            spread * (scales / least)[:, None] * np.linalg.cholesky(np.linalg.inv(white.T @ white))
        )
        self.slopes = pm.MvNormal(names.own("beta"), np.zeros(x.shape[1]), chol=root, dims=dim)
        pm.Deterministic(name := names.own("beta_effect"), sigma * self.slopes, dims=dim)
        self.contribution = x @ self.slopes
        self.readouts = [
            replace(each, variable=name, weights=each.weights @ self.spreading)
            for each in rows.readouts(list(terms), Role.EFFECT)
        ]


def linear_model(
    rows: LinearRows,
    covariates: Mapping[Term, float],
    covariate_scale: float,
    factors: Mapping[Term, float],
    random: Mapping[tuple[Term, Term], float],
    wording: Wording,
) -> Hypothesis:
    """``factors`` and ``random`` give each term that has a ``g`` of its own the scale of that.

    The ``covariates`` share one at the ``covariate_scale``, and are stretched from that to their own.
    """
    design, names = rows.design, rows.design.variable_names()
    readouts, effects = [], {}
    with pm.Model(model=None) as model:
        terms = TermBuilder(model, design, names)
        level = pm.Flat(names.own("Intercept"), initval=design.y.mean())
        log_sigma = pm.Flat(names.own("log_sigma"), initval=np.log(design.y.std()))
        sigma = pm.Deterministic(names.own("sigma"), pt.exp(log_sigma))
        linear = pt.zeros(())
        for coding, scale in ((design.codings[term], x) for term, x in factors.items()):
            effect = terms.normal_effect(coding, _spread(names.of(coding.name, "g_{}"), scale**2))
            name, contrasts = names.of(coding.name, "{}_effect"), Contrasts.of(coding)
            dims = terms.dims(coding.cell_axes(names))
            pm.Deterministic(name, sigma * terms.by_cell(coding, effect), dims=dims)
            readouts.append(Readout.of_effects(contrasts, name, contrasts.weights))
            linear += terms.contribution(coding, effect)
            effects[coding.term] = effect
        shift = 0
        if covariates:
            shared = _Covariates(rows, covariates, covariate_scale, sigma, names)
            linear += shared.contribution
            readouts += shared.readouts
            shift = rows.on_grid @ shared.spreading @ shared.slopes if rows.grid else 0
        for term, scale in random.items():
            spread = _spread(names.of(random_name(*term), "g_{}"), scale**2)
            linear += terms.random_contribution(
                *term, spread / design.slope_coding(*term).spreads[0]
            )
        noise = sigma if design.weights is None else sigma / np.sqrt(design.weights)
        pm.Normal(names.of(design.response), level + sigma * linear, noise, observed=design.y)
        readouts += terms.add_marginal_means(
            effects, lambda grid: level + sigma * (terms.on_grid(grid, effects) + shift)
        )
    return with_readouts(attach_lineage(model, "linear model"), wording, readouts)
