"""Regression over all subsets of predictors (Liang et al. 2008; Rouder and Morey 2012)."""

import math
from functools import partial
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_positive
from bfmodels.core.model_names import ModelNames, hierarchical_masks
from bfmodels.data.formulas import term_name
from bfmodels.default_tests.effects import QUADRATURE_ERROR
from bfmodels.default_tests.linear_design import LinearDesign, read_design
from bfmodels.default_tests.results import DRAWS
from bfmodels.default_tests.zellner import draw_g, log_factor
from bfmodels.estimators.special.quadrature_1d import interpolated
from bfmodels.results.comparison import Comparison

COVARIATE_SCALE = math.sqrt(2) / 4
MOST_PREDICTORS = 20


def regression(formula: str, data: Any, *, scale: float = COVARIATE_SCALE) -> Comparison:
    """Compare every subset of predictors with the intercept alone, under the Zellner-Siow prior.

    Models are named by their right-hand side, such as ``"wt + hp"``, and the null is ``H0``.
    ``.inclusion()`` gives the evidence for each predictor.
    """
    design = read_design(formula, data)
    if design.random:
        raise InputError("regression takes no random terms. Use anova() or glm().")
    if len(design.fixed) > MOST_PREDICTORS:
        raise InputError(
            f"{len(design.fixed)} predictors give too many models: the limit is "
            f"{MOST_PREDICTORS}, or "
            f"{2**MOST_PREDICTORS:,} models. Drop some, or test each in the full model with "
            "compare_terms(glm(...))."
        )
    return _compare(design, scale)


def _compare(design: LinearDesign, scale: float) -> Comparison:
    scale, rows = require_positive("scale", scale), len(design.y)
    for term, matrix in zip(design.fixed, design.matrices, strict=True):
        if matrix.shape[1] > 1:
            raise InputError(
                f"{term_name(term)!r} has more than two labels. Use anova(), which takes "
                "covariates too."
            )
    masks = hierarchical_masks(design.fixed, 2**MOST_PREDICTORS, "")
    unexplained = _all_residuals(design.require_full_rank(list(range(len(design.fixed)))))[masks]
    strength = np.arcsinh(np.sqrt(rows * np.maximum(1 / unexplained - 1, 0)))
    sizes, logs = np.bitwise_count(masks), np.zeros(len(masks))
    for size in range(1, len(design.fixed) + 1):
        logs[sizes == size] = interpolated(
            partial(_of_strength, rows, size, scale), strength[sizes == size]
        )[0]

    def build(mask: int) -> Any:
        from bfmodels.default_tests.linear_models import linear_model

        return linear_model(design, mask, scale=scale, all_continuous=True)

    terms = [term_name(term) for term in design.fixed]
    errors = np.where(masks == 0, 0, 10 * QUADRATURE_ERROR + 1e-13 * np.abs(logs))
    return design.comparison(
        "Regression",
        masks,
        logs,
        errors,
        "quadrature",
        f"Slopes have the Zellner-Siow prior with scale {scale:.4g}.",
        build,
        draw_posterior=lambda name, rng: _posterior(
            design, ModelNames(terms, masks), name, scale, rng
        ),
        settings=("scale",),
        again=partial(_compare, design),
        prefixes=(rows, lambda n: _compare(design.first(n), scale)),
    )


def _of_strength(rows: int, predictors: int, scale: float, strength: Array) -> Array:
    return log_factor(
        np.sinh(strength) ** 2 / rows,
        np.array(rows),
        np.array(predictors),
        np.array(rows * scale**2),
    )[None]


def _posterior(
    design: LinearDesign, names: ModelNames, name: str, scale: float, rng: np.random.Generator
) -> dict[str, Any]:
    """Given g the posterior is normal and inverse gamma, with the slopes shrunk by g / (1 + g)."""
    terms, rows, y = names.terms_of(names.index(name)), len(design.y), design.y - design.y.mean()
    x = np.column_stack(
        [np.empty((rows, 0)), *(design.matrices[names.terms.index(term)] for term in terms)]
    )
    basis, factor = np.linalg.qr(x - x.mean(axis=0))
    fitted = basis.T @ y
    residual = np.sum((y - basis @ fitted) ** 2)
    g = (
        draw_g(fitted @ fitted / residual, rows, len(terms), rows * scale**2, DRAWS, rng)
        if terms
        else np.ones(DRAWS)
    )
    sigma = np.sqrt((residual + fitted @ fitted / (1 + g)) / rng.chisquare(rows - 1, DRAWS))
    draws: dict[str, Any] = {
        "Intercept": rng.normal(design.y.mean(), sigma / np.sqrt(rows)),
        "sigma": sigma,
    }
    if terms:
        kept = (g / (1 + g))[:, None]
        slopes = np.linalg.solve(
            factor, rng.normal(kept * fitted, sigma[:, None] * np.sqrt(kept)).T
        ).T
        draws |= {
            "beta_effect": (slopes, "predictor", terms),
            "beta": (slopes / sigma[:, None], "predictor", terms),
            "g_beta": g,
        }
    return draws


def _all_residuals(factor: Array) -> Array:
    """1 - R² of every subset, by its bit mask: Gram-Schmidt down a binary tree of choices.

    Taken from the residuals themselves, it keeps its digits when the fit is almost perfect.
    """
    columns = factor.T[None]
    while columns.shape[1] > 1:
        pivot, rest = columns[:, :1], columns[:, 1:]
        columns = np.concatenate([rest, rest])
        columns[len(rest) :] -= (np.vecdot(rest, pivot) / np.vecdot(pivot, pivot))[
            ..., None
        ] * pivot
    return np.vecdot(columns[:, 0], columns[:, 0])
