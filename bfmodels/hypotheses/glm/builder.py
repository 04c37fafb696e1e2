"""The PyMC model of a generalised linear mixed model, under priors made for testing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bfmodels.backend.build.priors import build_prior
from bfmodels.backend.build.settings import setting
from bfmodels.backend.build.terms import TermBuilder
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_choice
from bfmodels.core.prior import Prior, as_prior, format_value
from bfmodels.core.variable_names import VariableNames
from bfmodels.data.frames import Terms
from bfmodels.data.terms import Coding, Term, random_name, term_name
from bfmodels.hypotheses.glm.families import Family, Predictor
from bfmodels.hypotheses.glm.outcomes import Outcome


class GlmBuilder:
    """Builds ``model``, and a line of ``description`` for each prior."""

    def __init__(
        self,
        terms: Terms,
        family: Family,
        outcome: Outcome,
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
        self.names = VariableNames([*map(term_name, terms.fixed), outcome.name])
        with pm.Model(model=None) as self.model:
            self._terms = TermBuilder(self.model, terms, self.names)
            self._parameters = {
                x.name: self._variable(
                    self.names.own(x.name), x.prior(outcome), **x.options(outcome)
                )
                for x in family.parameters
            }
            effects = {term: self._effect(coding) for term, coding in terms.codings.items()}
            intercept = self._intercept()
            parts = [self._terms.contribution(terms.codings[x], effects[x]) for x in effects]
            parts += [
                self._terms.random_contribution(*x, self._spread(terms.slope_coding(*x), x[1]))
                for x in terms.random
            ]
            self._observe(sum(parts, intercept + offset))
            self._terms.add_marginal_means(
                effects, intercept, lambda linear: family.mean(self._predictor(linear))
            )
        own = [*self._parameters, *["Intercept"] * family.has_intercept]
        renamed = {f"The model's own {x}": (x, self.names.own(x)) for x in own}
        renamed |= {
            f"The term {x.name}": (x.name, self.names.of(x.name)) for x in terms.codings.values()
        }
        self.notes = [
            f"{what} is named {new!r}." for what, (old, new) in renamed.items() if old != new
        ]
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
            self.names.own("Intercept"),
            Prior("Normal", mu=self._outcome.centre, sigma=2.5 * self._outcome.unit),
        )

    def _default_effect(self, coding: Coding) -> Any:
        sigma, width = self._scale_setting, format_value(_rounded(self._scale / coding.spreads))
        if unit := self._family.effect_unit:
            sigma = sigma * self._parameters[unit]
            width = f"{width} * {self.names.own(unit)}"
        distribution = "ZeroSumNormal" if coding.factors and coding.is_crossed else "Normal"
        self.description.append(f"{self.names.of(coding.name)} ~ {distribution}(sigma={width})")
        return self._terms.normal_effect(coding, sigma / _along_degrees(coding))

    def _effect(self, coding: Coding) -> Any:
        name = self.names.of(coding.name)
        prior = self._users(name)
        if prior is None:
            return self._default_effect(coding)
        dims = self._terms.dims(coding.free_axes(self.names))
        if not coding.factors or not (coding.is_crossed or coding.cell_basis is not None):
            return self._variable(name, prior, dims=dims or None)
        if coding.is_crossed and coding.width == 1:
            # The second level less the first, or that difference of differences.
            signs = np.prod(np.meshgrid(*[[-0.5, 0.5]] * len(dims)), axis=0)
            difference = self._variable(self.names.of(coding.name, "{}_difference"), prior, name)
            return pm.Deterministic(name, signs * difference, dims=dims)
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
        differences = len(coding.factors) if coding.is_crossed else 1
        return self._terms.normal_effect(coding, sigma / np.sqrt(2) ** differences)

    def _spread(self, slope: Coding, groups: Term) -> Any:
        stem = random_name(slope.term, groups)
        name = self.names.of(stem)
        default: Any = Prior("HalfNormal", sigma=self._outcome.unit / slope.spreads[0])
        if (whole := self._users(name)) is not None:  # Bambi's form: Normal(0, sigma=<prior>)
            default = whole.parameters.get("sigma") if whole.family == "Normal" else whole
            if not isinstance(default, Prior):
                raise InputError(
                    f"Give the prior of the spread of {name!r}, as "
                    f"priors={{'{name}_sigma': Prior(...)}}."
                )
        return self._variable(self.names.of(stem, "{}_sigma"), default)

    def _predictor(self, linear: Any) -> Predictor:
        return Predictor(linear, self._parameters, self._outcome)

    def _observe(self, linear: Any) -> None:
        name = self.names.of(self._outcome.name)
        arguments = self._family.arguments(self._predictor(linear))
        self._family.distribution(name, observed=self._outcome.values, **arguments)


def _rounded(widths: Array) -> Any:
    rounded = np.array([float(f"{each:.4g}") for each in widths])
    return rounded[0] if np.ptp(rounded) == 0 else rounded


def _along_degrees(coding: Coding) -> Any:
    """The spreads of a term's covariates, in a shape that broadcasts against its effects."""
    others = len(coding.factors) if coding.is_crossed else 1
    return (
        coding.spreads.item() if coding.degrees == 1 else coding.spreads.reshape(-1, *[1] * others)
    )
