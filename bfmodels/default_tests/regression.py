"""Regression over all subsets of predictors (Liang et al. 2008; Rouder and Morey 2012)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_positive
from bfmodels.core.model_names import hierarchical_masks
from bfmodels.data.designs import magnification, read_design
from bfmodels.data.statistics import centred
from bfmodels.default_tests.shared.direct_draws import Labelled, Variables
from bfmodels.default_tests.shared.linear_record import LinearTest
from bfmodels.default_tests.shared.zellner import COVARIATE_SCALE, draw_g, log_factor
from bfmodels.estimators.error_model import (
    LINEAR_QUADRATURE_ERROR,
    RELATIVE_LOG_ERROR,
    RESIDUAL_ROUNDING,
)
from bfmodels.estimators.special.quadrature_1d import interpolated
from bfmodels.hypotheses.hypothesis import Hypothesis
from bfmodels.results.comparison import Comparison
from bfmodels.results.posterior import DRAWS
from bfmodels.results.scores import Scores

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
    return Regression(design, scale).compare()


@dataclass(frozen=True, eq=False)
class Regression(LinearTest):
    settings = ("scale",)

    scale: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", require_positive("scale", self.scale))
        for coding in self.design.codings.values():
            for name in (x for x, factor in coding.factors.items() if len(factor.levels) > 2):
                raise InputError(
                    f"{name!r} has more than two labels. Use anova(), which takes covariates too."
                )

    @property
    def title(self) -> str:
        return f"Regression, {len(self.design.y):,} rows"

    def priors(self) -> str:
        return f"Slopes have the Zellner-Siow prior with scale {self.scale:.4g}."

    def masks(self) -> Array:
        return hierarchical_masks(self.design.fixed, 2**MOST_PREDICTORS, "")

    def scores(self) -> Scores:
        rows = len(self.design.y)
        factor = self.design.require_full_rank(list(range(len(self.design.fixed))))
        unexplained = _all_residuals(factor, self._widths)[self.names.masks]
        logs = self._log_factors(unexplained)
        rounding = RESIDUAL_ROUNDING * rows * magnification(factor) / np.sqrt(unexplained)
        errors = np.maximum(LINEAR_QUADRATURE_ERROR + RELATIVE_LOG_ERROR * np.abs(logs), rounding)
        errors[0] = 0
        return Scores(self.names, logs, errors, relative_to="H0")

    @property
    def _widths(self) -> list[int]:
        return [each.width for each in self.design.codings.values()]

    def _log_factors(self, unexplained: Array) -> Array:
        """Models of one size differ only in R², so their factors can be interpolated."""
        rows = len(self.design.y)
        strength = np.arcsinh(np.sqrt(rows * np.maximum(1 / unexplained - 1, 0)))
        sizes = np.bitwise_count(self.names.masks)
        for bit, width in enumerate(self._widths):
            if width > 1:
                sizes = sizes + (width - 1) * (self.names.masks >> bit & 1)
        logs = np.zeros(len(sizes))
        for size in np.flatnonzero(np.bincount(sizes))[1:].tolist():
            of_size = partial(_of_strength, rows, size, self.scale)
            logs[sizes == size] = interpolated(of_size, strength[sizes == size])[0]
        return logs

    def model(self, name: str) -> Hypothesis:
        from bfmodels.default_tests.shared.linear_model import linear_model

        return linear_model(self.design, self.terms_of(name), self.scale, factors={}, random={})

    def draw_posterior(self, name: str, rng: np.random.Generator) -> Variables:
        """Given g it is normal and inverse gamma, with the slopes shrunk by g / (1 + g)."""
        codings = [self.design.codings[term] for term in self.terms_of(name)]
        own = self.design.variable_names().own
        y = centred(self.design.y)
        rows = len(y)
        x = np.column_stack([np.empty((rows, 0)), *(each.matrix() for each in codings)])
        basis, factor = np.linalg.qr(centred(x))
        fitted = basis.T @ y
        explained = fitted @ fitted
        residual = np.sum((y - basis @ fitted) ** 2)
        g = np.ones(DRAWS)
        if codings:
            g = draw_g(explained / residual, rows, x.shape[1], rows * self.scale**2, DRAWS, rng)
        sigma = np.sqrt((residual + explained / (1 + g)) / rng.chisquare(rows - 1, DRAWS))
        intercept = rng.normal(self.design.y.mean(), sigma / np.sqrt(rows))
        shared: dict[str, Any] = {own("Intercept"): intercept, own("sigma"): sigma}
        if not codings:
            return shared
        kept = (g / (1 + g))[:, None]
        rotated = rng.normal(kept * fitted, sigma[:, None] * np.sqrt(kept))
        slopes = np.linalg.solve(factor, rotated.T).T
        axes = {own("predictor"): [label for each in codings for label in each.column_labels()]}
        return shared | {
            own("beta_effect"): Labelled(slopes, axes),
            own("beta"): Labelled(slopes / sigma[:, None], axes),
            own("g_beta"): g,
        }


def _of_strength(rows: int, predictors: int, scale: float, strength: Array) -> Array:
    return log_factor(
        np.sinh(strength) ** 2 / rows,
        np.array(rows),
        np.array(predictors),
        np.array(rows * scale**2),
    )[None]


def _all_residuals(factor: Array, widths: list[int]) -> Array:
    """1 - R² of every subset, by its bit mask: Gram-Schmidt down a binary tree of choices.

    Taken from the residuals themselves, it keeps its digits when the fit is almost perfect.
    """
    columns = factor.T[None]
    for width in widths:
        taken = columns
        for _ in range(width):
            pivot, taken = taken[:, :1], taken[:, 1:]
            taken = taken - (np.vecdot(taken, pivot) / np.vecdot(pivot, pivot))[..., None] * pivot
        columns = np.concatenate([columns[:, width:], taken])
    return np.vecdot(columns[:, 0], columns[:, 0])
