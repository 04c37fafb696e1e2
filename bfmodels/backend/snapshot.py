"""A private copy of a model and its data, and all that follows from that copy alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pymc as pm

from bfmodels.backend.audit.prior_mass import PriorMass, prior_mass
from bfmodels.backend.audit.structure import Audit, audit_structure
from bfmodels.backend.density.conjugate import Conjugate, conjugate_form
from bfmodels.backend.density.log_density import Density
from bfmodels.backend.density.prior_points import PriorPoints
from bfmodels.backend.density.saturation import SATURATED, is_saturated
from bfmodels.backend.density.space import Space
from bfmodels.backend.density.support import excludes_the_data
from bfmodels.backend.discrete.summed_density import summed
from bfmodels.backend.graph.queries import (
    distribution_parameters,
    has_scalar_parameters,
    observed_values,
)
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, ModelError, improper_message
from bfmodels.estimators.target import Budget, Target


class RuledOutError(InputError):
    """The likelihood of some rows is zero, and no free parameter can change that."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """``model`` must be a `private_copy`, or be built on one, so that nothing can change it.

    Each property is then a pure function of the fields, worked out once and only if needed.
    ``seed`` and ``budget`` serve to measure the prior's mass.
    """

    model: pm.Model
    roles: Mapping[str, str]
    seed: int = 0
    budget: Budget = field(default_factory=Budget)

    @cached_property
    def audit(self) -> Audit:
        return audit_structure(self.model, self.roles)

    @cached_property
    def conjugate(self) -> Conjugate | None:
        return conjugate_form(self.model)

    @cached_property
    def density(self) -> Density:
        return Density.of(self.model)

    @cached_property
    def summed(self) -> Density:
        """The density that is integrated, which is without any discrete variables."""
        return summed(self.density)

    @property
    def space(self) -> Space:
        return self.density.space

    @property
    def target(self) -> Target:
        return self.density.target

    @cached_property
    def prior_points(self) -> PriorPoints:
        return PriorPoints(self.space)

    @cached_property
    def mass(self) -> PriorMass:
        if self.conjugate is not None:
            return PriorMass(0.0, 0.0, {}, [], [])
        rng = np.random.default_rng([self.seed, 0])
        return prior_mass(self.density, self.audit, self.prior_points, self.budget, rng)

    def starts(self, count: int, rng: np.random.Generator) -> Array:
        """Points of the prior at which the data are possible, in the space of `summed`."""
        return self.prior_points.possible(self.summed.values, count, rng, self.summed.space.columns)

    def require_sound(self, *, allow_improper: bool) -> None:
        """Raise every problem at once."""
        problems = list(self.audit.problems)
        improper = [rv.name for rv in self.audit.improper] if problems else list(self.mass.improper)
        if improper and not allow_improper:
            problems.append(improper_message(improper))
        Audit(problems).raise_problems()
        if self.conjugate is None:
            self._require_possible_data(np.random.default_rng([self.seed, 1]))

    def _require_possible_data(self, rng: np.random.Generator) -> None:
        if self.space.dim:
            if len(self.starts(2, rng)) or len(self.starts(32, rng)):
                return
            probes = self.prior_points.overdispersed(32, rng, 1)
        elif np.isfinite(self.density.values(probes := np.empty((1, 0)))[0]):
            return
        data = observed_values(self.model)
        for name, values in self.density.term_values(probes).items():
            impossible = ~np.isfinite(values).any(axis=0)
            if impossible.any() and name in data:
                by_row = impossible.shape == data[name].shape
                rows = data[name][impossible] if by_row else data[name]
                is_excluded = excludes_the_data(self.density, probes, always=True).all()
                if not is_excluded and is_saturated(self.space, self.model[name], probes):
                    raise InputError(f"{name!r}: {SATURATED}")
                is_certain = (
                    is_excluded
                    or not self.space.dim
                    or (by_row and self._is_fixed(name, impossible, probes))
                )
                raise (RuledOutError if is_certain else InputError)(
                    f"The data of {name!r} lie outside the support of its likelihood, whatever the "
                    f"parameters: for example {np.ravel(rows)[:3].tolist()}. Correct the data or "
                    "choose another likelihood."
                )
            if impossible.any():
                raise ModelError(
                    f"The log density of {name!r} is NaN or minus infinity wherever it was tried. "
                    "Check its parameters and its data."
                )

    def _is_fixed(self, name: str, rows: Array, probes: Array) -> bool:
        """Whether for one of these rows, the likelihood's parameters are the same at all the points."""
        if not has_scalar_parameters(rv := self.model[name]):
            return False
        for values in self.space.function(distribution_parameters(rv))(probes):
            rows = rows & np.all(values == values[0], axis=0)
        return bool(rows.any())
