"""A model's log density, or a part of it, as a target for the estimators."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.basic import transformed_conditional_logp
from pytensor.gradient import NullTypeGradError
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from bfmodels.backend.density.space import Space
from bfmodels.backend.graph.program import Program
from bfmodels.backend.graph.queries import as_tensor, stabilised
from bfmodels.core.arrays import Array
from bfmodels.core.errors import ModelError
from bfmodels.estimators.target import Target

# Up to here, differences of a compiled density cost less than compiling its gradient.
_MOST_DIFFERENCED = 12


class Density:
    """The terms of a model's log density on a `Space`, Jacobians included."""

    def __init__(self, space: Space, extras: Sequence[Variable]) -> None:
        """``extras`` are the observed variables and Potentials to take beside the priors."""
        self.space, model = space, space.model
        rvs = [block.rv for block in space.blocks] + [x for x in extras if x in model.observed_RVs]
        potentials = [each for each in extras if each in model.potentials]
        needed = set(ancestors(rvs))
        values = {rv: value for rv, value in space.values.items() if rv in needed}
        try:
            terms = (
                transformed_conditional_logp(
                    rvs, rvs_to_values=values, rvs_to_transforms=space.pymc_transforms
                )
                if rvs
                else []
            )
        except (NotImplementedError, RuntimeError, ValueError) as error:
            raise ModelError(
                f"PyMC cannot derive this model's log density, so it has no evidence: {error}"
            ) from error
        terms += space.in_values(potentials) if potentials else []
        self.terms = {
            x.name: as_tensor(term) for x, term in zip(rvs + potentials, terms, strict=True)
        }

        for rv, states in space.discrete.items():
            self.terms[rv.name] += states.log_jacobian(space[rv.name].value)

    @classmethod
    def of(cls, model: pm.Model) -> "Density":
        """Prior times likelihood."""
        return cls(Space(model), model.observed_RVs + model.potentials)

    @cached_property
    def target(self) -> Target:
        return sum_as_target(self.space, [self.total()])

    def total(self, without: Sequence[str] = ()) -> Variable:
        return pt.add(
            np.float64(0), *(x.sum() for name, x in self.terms.items() if name not in without)
        )

    def term_values(self, points: Array) -> dict[str, Array]:
        """Each term's elementwise values, for saying which one is at fault."""
        program = self.space.program([stabilised(term) for term in self.terms.values()])
        return dict(zip(self.terms, program(self.space.split(points), len(points)), strict=True))


def sum_as_target(space: Space, terms: Sequence[Variable], *, with_gradient: bool = True) -> Target:
    """The sum of all elements of expressions in the unconstrained values."""
    total = stabilised(pt.add(pt.constant(np.float64(0)), *(term.sum() for term in terms)))
    program = space.program([total])
    differenced = program.compiled and space.dim <= _MOST_DIFFERENCED
    gradient = (
        None
        if differenced or not (space.dim and with_gradient)
        else _gradient_program(space, total)
    )

    def log_density(points: Array) -> Array:
        return program(space.split(points), len(points))[0]

    def value_and_gradient(points: Array) -> tuple[Array, Array]:
        values, *parts = gradient(space.split(points), len(points))  # type: ignore[misc]
        return values, np.concatenate([part.reshape(len(points), -1) for part in parts], axis=1)

    return Target(
        space.dim,
        log_density,
        None if gradient is None else value_and_gradient,
        tuple(block.size for block in space.blocks),
        max(program.work, 1),
    )


def _gradient_program(space: Space, total: Variable) -> Program | None:
    try:
        slopes = pt.grad(
            total, [block.value for block in space.blocks], disconnected_inputs="ignore"
        )
    except (NotImplementedError, NullTypeGradError):
        return None
    return space.program([total, *slopes])
