"""The PyMC model of a generalised linear mixed model, under priors made for testing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bfmodels.backend.build.priors import build_prior
from bfmodels.backend.build.settings import setting
from bfmodels.backend.build.terms import TermBuilder, random_name, variable_name
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_choice
from bfmodels.core.prior import Prior, as_prior
from bfmodels.data.formulas import Formula, Term
from bfmodels.hypotheses.glm.families import Family, Predictor
from bfmodels.hypotheses.glm.outcomes import Outcome

_MOST_CELLS = 2_000


class GlmBuilder:
    """Builds ``model``, and a line of ``description`` for each prior."""

    def __init__(
        self,
        formula: Formula,
        family: Family,
        outcome: Outcome,
        columns: Mapping[str, Any],
        offset: Array | float,
        scale: float,
        priors: Mapping[str, Any],
    ) -> None:
        self._family = family
        self._outcome = outcome
        self._scale = scale
        self._given = dict(priors)
        self._scale_setting = setting(scale, "scale", "scale")
        self._known: list[str] = []
        self.description: list[str] = []
        with pm.Model(model=None) as self.model:
            self._terms = TermBuilder(self.model, columns, len(outcome.values))
            self._parameters = {
                each.name: self._variable(each.name, each.prior(outcome), **each.options(outcome))
                for each in family.parameters
            }
            effects = {term: self._effect(term) for term in formula.fixed}
            intercept = self._intercept()
            parts = [self._terms.contribution(term, effect) for term, effect in effects.items()]
            parts += [
                self._terms.random_contribution(*term, self._spread(*term))
                for term in formula.random
            ]
            self._observe(sum(parts, intercept + offset))
            self._add_marginal_means(intercept, effects)
        for name in priors:
            require_choice("name in priors:", name, self._known)

    def _users(self, name: str) -> Prior | None:
        self._known.append(name)
        if name not in self._given:
            return None
        if (prior := as_prior(self._given[name])) is None:
            raise InputError(f"The prior of {name!r} must be a Prior. To fix it, use .where().")
        return prior

    def _variable(self, name: str, default: Prior, key: str | None = None, **options: Any) -> Any:
        prior = self._users(key or name) or default
        self.description.append(f"{name} ~ {prior}")
        return build_prior(prior, name, **options)

    def _intercept(self) -> Any:
        if not self._family.has_intercept:
            return pt.zeros(())
        return self._variable(
            "Intercept", Prior("Normal", mu=self._outcome.centre, sigma=2.5 * self._outcome.unit)
        )

    def _default_effect(self, term: Term) -> Any:
        spread = self._terms.spread(term)
        sigma = self._scale_setting / spread
        width = f"{self._scale / spread:.4g}"
        if unit := self._family.effect_unit:
            sigma = sigma * self._parameters[unit]
            width = f"{width} * {unit}"
        distribution = "ZeroSumNormal" if self._terms.dims(term) else "Normal"
        self.description.append(f"{variable_name(term)} ~ {distribution}(sigma={width})")
        return self._terms.normal_effect(term, sigma)

    def _effect(self, term: Term) -> Any:
        name = variable_name(term)
        dims = self._terms.dims(term)
        prior = self._users(name)
        if prior is None:
            return self._default_effect(term)
        if not dims:
            return self._variable(name, prior)
        sizes = [len(self.model.coords[dim]) for dim in dims]
        if set(sizes) == {2}:  # the second level less the first, or that difference of differences
            signs = np.prod(np.meshgrid(*[[-0.5, 0.5]] * len(dims)), axis=0)
            return pm.Deterministic(
                name, signs * self._variable(f"{name}_difference", prior, name), dims=dims
            )
        sigma: Any = prior.parameters.get("sigma")
        if (
            prior.family != "Normal"
            or np.any(prior.parameters.get("mu", 0) != 0)
            or isinstance(sigma, Prior)
            or np.ndim(sigma)
            or not sigma
        ):
            raise InputError(
                f"{name!r} has more than two levels, so its prior must treat them alike: "
                'Prior("Normal", '
                "mu=0, sigma=s), where s is the sd of the difference between two levels."
            )
        self.description.append(f"{name}: differences ~ {prior}")
        return self._terms.normal_effect(term, sigma / np.sqrt(2) ** len(dims))

    def _spread(self, slope: Term, groups: Term) -> Any:
        name = random_name(slope, groups)
        default: Any = Prior("HalfNormal", sigma=self._outcome.unit / self._terms.spread(slope))
        if (whole := self._users(name)) is not None:  # Bambi's form: Normal(0, sigma=<prior>)
            default = whole.parameters.get("sigma") if whole.family == "Normal" else whole
            if not isinstance(default, Prior):
                raise InputError(
                    f"Give the prior of the spread of {name!r}, as "
                    f"priors={{'{name}_sigma': Prior(...)}}."
                )
        return self._variable(f"{name}_sigma", default)

    def _predictor(self, linear: Any) -> Predictor:
        return Predictor(linear, self._parameters, self._outcome)

    def _observe(self, linear: Any) -> None:
        name = variable_name((self._outcome.name,))
        arguments = self._family.arguments(self._predictor(linear))
        self._family.distribution(name, observed=self._outcome.values, **arguments)

    def _add_marginal_means(self, intercept: Any, effects: Mapping[Term, Any]) -> None:
        """For a typical unit at the covariates' means, with the other factors' levels weighted equally."""
        names, grid = self._terms.cell_grid(effects)
        if (
            not names
            or np.prod([len(self._terms.columns[name].levels) for name in names], dtype=float)
            > _MOST_CELLS
        ):
            return
        cells = self._family.mean(self._predictor(intercept + grid))
        for term in (term for term in effects if set(term) <= set(names)):
            others = [axis for axis, name in enumerate(names) if name not in term]
            ordered = cells.transpose([*map(names.index, term), *others])
            means = ordered.mean(axis=list(range(len(term), len(names)))) if others else ordered
            pm.Deterministic(f"{variable_name(term)}_mean", means, dims=self._terms.dims(term))
