"""An ANOVA's posterior with no MCMC. Given the ``g`` it is normal and inverse gamma."""

from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.progress import counted
from bfmodels.data.contrasts import quoted_columns
from bfmodels.data.designs import LinearDesign
from bfmodels.data.labels import first_rows
from bfmodels.data.terms import random_name
from bfmodels.default_tests.anova.anova_columns import AnovaColumns, UnitTerms
from bfmodels.default_tests.anova.g_integrals import GIntegrals
from bfmodels.default_tests.anova.variance_components import products_by_unit
from bfmodels.default_tests.shared.direct_draws import Labelled, Variables
from bfmodels.default_tests.shared.linear_posterior import Conditionals
from bfmodels.default_tests.shared.linear_rows import LinearRows
from bfmodels.results.posterior import DRAWS

# Of an average's probability. The weights of its point masses are exact all the same.
_LEFT_OUT = 1e-4


def to_own_terms(design: LinearDesign, columns: AnovaColumns, mask: int) -> Array:
    """From a model's coefficients to the intercept and every fixed term's, less the outcome's mean."""
    intercept, slopes = columns.in_own_terms(columns.of_model(mask).basis[:, :-1].T)
    own = np.column_stack(
        [intercept, *(slopes[n] * (mask >> n & 1) for n in range(len(design.fixed)))]
    )
    return own * design.y.std()


def conditionals_of(
    design: LinearDesign, integrals: GIntegrals, masks: Array, shares: Array, rows: Array
) -> Conditionals:
    order, parts, variance = np.argsort(shares), [], design.y.var()
    kept = order[np.cumsum(shares[order]) > _LEFT_OUT]
    for mask, share in counted(zip(masks[kept].tolist(), shares[kept], strict=True), len(kept)):
        log_g, weights, replicates, marginal = integrals.nodes_of_g(mask, share)
        own = rows @ to_own_terms(design, integrals.columns, mask).T
        residuals, means, variances = marginal.moments(log_g, own)
        means += rows[:, 0] * design.y.mean()
        parts.append(
            Conditionals(weights, residuals * variance, means, variances / variance, replicates)
        )
    return Conditionals.joined(parts, shares[kept])


def draw_anova(
    rows: LinearRows,
    integrals: GIntegrals,
    mask: int,
    rng: np.random.Generator,
    *,
    with_random_effects: bool,
) -> Variables:
    """Under the names of the PyMC model, in which effects are in units of ``sigma``."""
    design, columns, names = rows.design, integrals.columns, rows.design.variable_names()
    log_g, marginal = integrals.draws_of_g(mask, DRAWS, rng)
    coefficients, noise = marginal.draw_coefficients(log_g, rng)
    dense = coefficients @ columns.of_model(mask).basis[:, :-1].T
    slopes, own = (
        columns.in_own_terms(dense)[1],
        coefficients @ to_own_terms(design, columns, mask),
    )
    own[:, 0] += design.y.mean()
    g, sigma = np.exp(log_g), noise * design.y.std()
    present = {n: x for n, x in enumerate(design.codings.values()) if mask >> n & 1}
    found: dict[str, Any] = {names.own("Intercept"): None, names.own("sigma"): sigma}
    for name, (weights, axes) in rows.variables([x.term for x in present.values()]).items():
        found[name] = Labelled(own @ weights.T, axes)
    for number, coding in ((n, x) for n, x in present.items() if not x.covariates):
        effects = slopes[number] / noise[:, None]
        found[names.of(coding.name, "g_{}")] = g[:, number]
        free = effects @ coding.cell_contrasts().T if coding.is_crossed else effects
        found[names.of(coding.name)] = Labelled(free, coding.free_axes(names))
    if in_units := found.get(names.own("beta_effect")):
        found[names.own("g_beta")] = g[:, -1]
        found[names.own("beta")] = Labelled(in_units.values / sigma[:, None], in_units.axes)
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
                effects @ quoted_columns(coding)[1].T / (noise * coding.spreads[0])[:, None, None],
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
