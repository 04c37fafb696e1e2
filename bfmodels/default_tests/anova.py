"""The default ANOVA of Rouder, Morey, Speckman and Province (2012), with random slopes."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg

from bfmodels.core.arrays import Array, Seed, generator
from bfmodels.core.errors import InputError, require_positive
from bfmodels.core.model_names import hierarchical_masks
from bfmodels.data.formulas import Term, crossed
from bfmodels.default_tests.effects import QUADRATURE_ERROR
from bfmodels.default_tests.linear_design import LinearDesign, read_design
from bfmodels.default_tests.regression import COVARIATE_SCALE
from bfmodels.default_tests.variance_components import CrossProducts, Marginal, UnitTerms
from bfmodels.estimators.special.copula import REPLICATES, copula_integral
from bfmodels.estimators.special.quadrature_1d import log_integrals
from bfmodels.estimators.special.sobol import UniformPoints
from bfmodels.estimators.target import Budget, Target
from bfmodels.results.comparison import Comparison

MOST_MODELS = 10_000
_MOST_COLUMNS, _MOST_COLUMNS_A_UNIT = 1_000, 64
_TARGET_MCSE = 5e-4
_EDGES = np.array([-6.0, -2, 0, 2, 5, 9, 14, 20, 27, 36])


def anova(
    formula: str,
    data: Any,
    *,
    subject: str | None = None,
    scale_fixed: float = 0.5,
    scale_random: float = 1,
    scale_covariates: float = COVARIATE_SCALE,
    random_seed: Seed = None,
) -> Comparison:
    """Compare every model that holds the lower-order terms of its interactions.

    Parameters
    ----------
    formula
        Such as ``"rt ~ cue * load + age"``. Columns of labels are factors and columns of numbers
        covariates; ``C(x)`` and ``I(x)`` say which. ``(1|id)`` adds exactly that random term.
    subject
        For repeated measures, the column of subjects. Every model then holds their intercepts
        and the random slopes that the design supports (van den Bergh, Wagenmakers and Aust 2023).
    scale_fixed, scale_random, scale_covariates
        Of the priors on standardised effects.
    random_seed
        For the quasi-random points of the integrals. By default every run uses the same ones.

    Returns
    -------
    Comparison
        Models are named by their fixed terms, such as ``"cue + load"``, and the null is ``H0``.
        ``.inclusion()`` gives the evidence for each term.
    """
    design = read_design(formula, data, subject=subject, codes_are_factors=True)
    scales = {
        "scale_fixed": scale_fixed,
        "scale_random": scale_random,
        "scale_covariates": scale_covariates,
    }
    return _compare(
        design, scales, int(generator(0 if random_seed is None else random_seed).integers(2**62))
    )


def _compare(design: LinearDesign, scales: dict[str, float], seed: int) -> Comparison:
    fixed, random, covariates = (require_positive(name, value) for name, value in scales.items())
    masks = hierarchical_masks(
        design.fixed,
        MOST_MODELS,
        "Leave out the highest interactions, or use compare_terms(glm(...)).",
    )
    models = _Models(design, fixed, random, covariates, np.random.default_rng(seed))
    logs, own, shared = (
        np.array(each) for each in zip(*map(models.integrate, masks.tolist()), strict=True)
    )

    def build(mask: int) -> Any:
        from bfmodels.default_tests.linear_models import linear_model

        return linear_model(design, mask, scale=covariates, scale_fixed=fixed, scale_random=random)

    def again(scale: float | None = None, **settings: float) -> Comparison:
        return _compare(
            design, scales | settings | ({} if scale is None else {"scale_fixed": scale}), seed
        )

    priors = f"Prior scales: {fixed:.4g} for fixed effects"
    priors += f", {random:.4g} for random ones" * bool(
        design.random
    ) + f", {covariates:.4g} for covariates" * any(map(design.is_continuous, design.fixed))
    result = design.comparison(
        "ANOVA",
        masks,
        logs,
        own,
        "quadrature",
        f"{priors}.",
        build,
        settings=("scale", *scales),
        again=again,
        prefixes=(len(design.y), lambda n: _compare(design.first(n), scales, seed)),
    )
    return replace(result, scores=replace(result.scores, shared_errors=shared))


class _Models:
    """Each factorial term and each random term has a ``g``. The last is the covariates'."""

    def __init__(
        self,
        design: LinearDesign,
        fixed: float,
        random: float,
        covariates: float,
        rng: np.random.Generator,
    ) -> None:
        self._rng, self._continuous = rng, [design.is_continuous(term) for term in design.fixed]
        _require_width(design)
        design.require_full_rank(
            [n for n, term in enumerate(design.fixed) if len(term) == 1 or self._continuous[n]]
        )
        self._count = len(design.fixed)
        self._widths = np.array(
            [fixed**2] * self._count
            + [random**2] * len(design.random)
            + [len(design.y) * covariates**2]
        )
        unit_terms, others = _random_columns(design)
        matrices = {**dict(enumerate(design.matrices)), **others}
        ends = np.cumsum([1, *(each.shape[1] for each in matrices.values())])
        self._blocks = {
            owner: np.arange(start, stop)
            for owner, start, stop in zip(matrices, ends, ends[1:], strict=False)
        }
        dense = np.column_stack(
            [np.zeros(len(design.y)), *matrices.values(), design.y / design.y.std()]
        )
        dense -= dense.mean(axis=0)
        dense[:, 0] = 1
        self._products = CrossProducts(dense, unit_terms)
        self._points = UniformPoints(len(self._widths), REPLICATES, rng)
        self._centre, self._width = np.log(self._widths), np.ones(len(self._widths))

    def _marginal(self, mask: int) -> tuple[Marginal, list[int]]:
        present = [owner for owner in self._blocks if owner >= self._count or mask >> owner & 1]
        covariates = [owner for owner in present if owner < self._count and self._continuous[owner]]
        factors = [owner for owner in present if owner not in covariates]
        identity = np.eye(len(self._products.gram))
        parts, owners = (
            [identity[:, self._blocks[n]] for n in factors],
            [np.full(len(self._blocks[n]), n) for n in factors],
        )
        used = [
            *(n for n in factors if n < self._count),
            *range(self._count, len(self._widths) - 1),
        ]
        if covariates:  # orthonormal columns turn Zellner's prior into one like the others
            chosen = identity[:, np.concatenate([self._blocks[n] for n in covariates])]
            parts.append(
                linalg.solve_triangular(
                    np.linalg.cholesky(chosen.T @ self._products.gram @ chosen),
                    chosen.T,
                    lower=True,
                ).T
            )
            owners.append(np.full(chosen.shape[1], len(self._widths) - 1))
            used.append(len(self._widths) - 1)
        basis = np.column_stack([identity[:, 0], *parts, identity[:, -1]])
        return self._products.model(basis, np.concatenate([np.empty(0, dtype=int), *owners])), used

    def integrate(self, mask: int) -> tuple[float, float, Array]:
        """A model's log evidence, its own error, and its loadings on the points that all models use."""
        marginal, used = self._marginal(mask)
        widths, unshared = self._widths[used], np.zeros(REPLICATES)

        def log_density(own: Array) -> Array:
            log_g = np.zeros((len(own), len(self._widths)))
            log_g[:, used] = own
            with np.errstate(over="ignore"):
                return (
                    marginal(log_g)
                    + np.sum(np.log(widths / (2 * np.pi)) - own - widths * np.exp(-own), axis=1) / 2
                )

        if not used:
            return float(log_density(np.empty((1, 0)))[0]), 0.0, unshared
        if len(used) == 1:
            edges = np.log(widths / len(marginal.gram)) + _EDGES[None]
            value = log_integrals(
                lambda x, _: log_density(x.reshape(-1, 1)).reshape(x.shape), edges
            )[0]
            return float(value), 10 * QUADRATURE_ERROR, unshared
        value, errors, self._centre[used], self._width[used] = copula_integral(
            log_density, self._centre[used], self._width[used], _TARGET_MCSE, self._points
        )
        if np.linalg.norm(errors) <= 2 * _TARGET_MCSE:
            return value, 0.0, errors
        from bfmodels.estimators.routes.basins import from_rough_points

        rough = self._centre[used] + self._width[used] * self._rng.standard_normal((256, len(used)))
        estimate = from_rough_points(
            Target(len(used), log_density), rough, budget=Budget(_TARGET_MCSE), rng=self._rng
        )
        return estimate.log_value, estimate.mcse, unshared


def _levels(design: LinearDesign, term: Term) -> int:
    return int(
        np.prod(
            [
                len(design.columns[x].levels) - 1 if hasattr(design.columns[x], "levels") else 1
                for x in term
            ],
            dtype=float,
        )
    )


def _require_width(design: LinearDesign) -> None:
    if sum(_levels(design, term) for term in design.fixed) > _MOST_COLUMNS:
        raise InputError(
            f"The fixed terms have more than {_MOST_COLUMNS:,} columns. Make a factor with many "
            "levels random: (1|name)."
        )


def _random_columns(design: LinearDesign) -> tuple[UnitTerms | None, dict[int, Array]]:
    """The terms within the grouping factor with most levels, and plain columns for the others."""
    if not design.random:
        return None, {}
    largest = max(
        sorted({x for _, groups in design.random for x in groups}),
        key=lambda x: len(design.columns[x].levels),
    )
    within: dict[int, Array] = {}
    others: dict[int, Array] = {}
    for owner, (slope, groups) in enumerate(design.random, len(design.fixed)):
        rest = [design.columns[name] for name in groups if name != largest]
        codes, columns = (
            crossed(rest).codes if rest else np.zeros(len(design.y), dtype=int),
            design.slope_matrix(slope),
        )
        limit = _MOST_COLUMNS_A_UNIT if largest in groups else _MOST_COLUMNS
        if (codes.max() + 1) * columns.shape[1] > limit:
            raise InputError(
                f"The random term by {':'.join(groups)} has more than {limit} columns. Use glm(), "
                "which samples."
            )
        spread = (np.eye(codes.max() + 1)[codes][:, :, None] * columns[:, None]).reshape(
            len(codes), -1
        )
        (within if largest in groups else others)[owner] = spread
    owners = np.concatenate([np.full(each.shape[1], owner) for owner, each in within.items()])
    return UnitTerms(
        design.columns[largest].codes, np.column_stack(list(within.values())), owners
    ), others
