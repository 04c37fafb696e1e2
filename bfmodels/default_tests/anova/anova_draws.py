"""An ANOVA's posterior with no MCMC. Given the ``g`` it is normal and inverse gamma."""

from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.data.designs import LinearDesign
from bfmodels.data.labels import first_rows
from bfmodels.data.terms import random_name
from bfmodels.default_tests.anova.anova_columns import UnitTerms
from bfmodels.default_tests.anova.g_integrals import GIntegrals
from bfmodels.default_tests.anova.variance_components import products_by_unit
from bfmodels.default_tests.shared.direct_draws import Labelled, Variables
from bfmodels.results.posterior import DRAWS


def draw_anova(
    design: LinearDesign,
    integrals: GIntegrals,
    mask: int,
    rng: np.random.Generator,
    *,
    with_random_effects: bool,
) -> Variables:
    """Under the names of the PyMC model, in which effects are in units of ``sigma``."""
    columns, names = integrals.columns, design.variable_names()
    log_g, marginal = integrals.draws_of_g(mask, DRAWS, rng)
    coefficients, noise = marginal.draw_coefficients(log_g, rng)
    dense = coefficients @ columns.of_model(mask).basis[:, :-1].T
    intercept, slopes = columns.in_own_terms(dense)
    unit, g = design.y.std(), np.exp(log_g)
    sigma = noise * unit
    found: dict[str, Any] = {
        names.own("Intercept"): design.y.mean() + unit * intercept,
        names.own("sigma"): sigma,
    }
    present = {n: x for n, x in enumerate(design.codings.values()) if mask >> n & 1}
    for number, coding in ((n, x) for n, x in present.items() if not x.covariates):
        effects = slopes[number] / noise[:, None]
        cells = effects @ coding.cell_contrasts().T
        found[names.of(coding.name, "g_{}")] = g[:, number]
        free = cells if coding.is_crossed else effects
        found[names.of(coding.name)] = Labelled(free, coding.free_axes(names))
        found[names.of(coding.name, "{}_effect")] = Labelled(
            cells * sigma[:, None], coding.cell_axes(names)
        )
    if covariates := {n: x for n, x in present.items() if x.covariates}:
        axes = {names.own("predictor"): [x for c in covariates.values() for x in c.column_labels()]}
        effects = np.column_stack([slopes[number] for number in covariates]) * unit
        found[names.own("g_beta")] = g[:, -1]
        found[names.own("beta")] = Labelled(effects / sigma[:, None], axes)
        found[names.own("beta_effect")] = Labelled(effects, axes)
    for number, term in zip(columns.random, design.random, strict=True):
        found[names.of(random_name(*term), "g_{}")] = g[:, number]
    if with_random_effects and (terms := columns.unit_terms) is not None:
        by_unit = _draw_units(columns.dense, terms, dense, noise, g, rng)
        for number, (slope, groups) in zip(columns.random, design.random, strict=True):
            coding = design.slope_coding(slope, groups)
            effects = (
                by_unit[..., terms.owners == number] if number in terms.owners else slopes[number]
            )
            effects = effects.reshape(DRAWS, -1, coding.width)[:, columns.places[number]]
            found[names.of(random_name(slope, groups))] = Labelled(
                effects / (noise * coding.spreads[0])[:, None, None],
                design.random_axes(slope, groups, names),
            )
    return found


def _draw_units(
    dense: Array, terms: UnitTerms, fitted: Array, noise: Array, g: Array, rng: np.random.Generator
) -> Array:
    """``(draw, unit, column)`` effects, given the coefficients of the dense columns."""
    own, mixed = products_by_unit(dense, terms)
    weights = -fitted
    weights[:, -1] = 1  # with the outcome, these give the residuals
    width = own.shape[-1]
    prior = np.eye(width) / g[:, terms.owners, None]
    patterns = np.unique(np.round(own, 11).reshape(len(own), -1), axis=0, return_inverse=True)[1]
    effects = np.empty((len(g), len(own), width))
    for pattern, first in enumerate(first_rows(patterns)):
        units = patterns == pattern
        root = np.linalg.inv(np.linalg.cholesky(own[first] + prior))
        scores = np.tensordot(weights, mixed[units], (1, 2)) @ root.swapaxes(1, 2)
        effects[:, units] = (
            scores + noise[:, None, None] * rng.standard_normal(scores.shape)
        ) @ root
    return effects
