"""A model's log density, or a part of it, as a target for the estimators."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.basic import transformed_conditional_logp
from pytensor.gradient import NullTypeGradError
from pytensor.graph import Variable, graph_replace
from pytensor.graph.traversal import ancestors

from bfmodels.backend.density.discrete import is_imputed
from bfmodels.backend.density.overflow import without_false_peaks
from bfmodels.backend.density.space import Space
from bfmodels.backend.graph.program import Program
from bfmodels.backend.graph.queries import family
from bfmodels.backend.graph.rebuilding import with_own_data
from bfmodels.backend.graph.rewrites import (
    as_tensor,
    fixed_odds,
    narrow_constant_arithmetic,
    replaced,
    stabilised,
)
from bfmodels.backend.graph.scans import without_maps
from bfmodels.backend.graph.shapes import shapes_of
from bfmodels.core.arrays import Array
from bfmodels.core.errors import ModelError, refusing
from bfmodels.core.threads import WARNINGS_LOCK
from bfmodels.estimators.target import Target

# Up to here, differences of a compiled density cost less than compiling its gradient.
MOST_DIFFERENCED = 12
_DEBUG = "Check the shapes of its parameters and data, and that model.logp() works."


class Density:
    """The terms of a model's log density on a `Space`, Jacobians included."""

    def __init__(self, space: Space, extras: Sequence[Variable]) -> None:
        """``extras`` are the observed variables and Potentials to take beside the priors."""
        self.space, self.extras = space, list(extras)

    @cached_property
    def terms(self) -> dict[str, Variable]:
        terms = dict(self.stated_terms)
        for block in self.space.blocks:
            if transform := self.space.applied_here.get(block.rv):
                terms[block.name] = transform.with_jacobian(terms[block.name], block.value)
        return terms

    @cached_property
    def stated_terms(self) -> dict[str, Variable]:
        """Without the Jacobians of the transforms that are applied here and not by PyMC."""
        space, model = self.space, self.space.model
        rvs = [block.rv for block in space.blocks]
        rvs += [each for each in self.extras if each in model.observed_RVs]
        potentials = [each for each in self.extras if each in model.potentials]
        found = derived_terms(space, rvs) + (space.in_values(potentials) if potentials else [])
        terms = {x.name: as_tensor(term) for x, term in zip(rvs + potentials, found, strict=True)}
        terms |= {rv.name: without_false_peaks(space, rv, terms[rv.name]) for rv in rvs}
        for block in space.blocks:
            if block.transform is not None and family(block.rv) == "ZeroSumNormal":
                terms[block.name] = _without_zero_sum_check(terms[block.name])
        return terms

    @classmethod
    def of(cls, model: pm.Model) -> Density:
        """Prior times likelihood."""
        return cls(Space(model), model.observed_RVs + model.potentials)

    @cached_property
    def _program(self) -> tuple[Variable, Program]:
        return _summed(self.space, [self.total()])

    @cached_property
    def values(self) -> Target:
        """Without the gradient, which takes as long again to derive."""
        return _as_target(self.space, *self._program, with_gradient=False)

    @cached_property
    def target(self) -> Target:
        return _as_target(self.space, *self._program, with_gradient=True)

    @property
    def is_differentiable(self) -> bool:
        return (
            self.target.value_and_gradient is not None
            or _slopes(self.space, self.total()) is not None
        )

    def completed(self, points: Array, rng: np.random.Generator) -> Array:
        """The points with a draw of any variables that were summed out."""
        return points

    def total(self, without: Sequence[str] = ()) -> Variable:
        return pt.add(
            np.float64(0), *(x.sum() for name, x in self.terms.items() if name not in without)
        )

    def term_values(self, points: Array) -> dict[str, Array]:
        """Each term's elementwise values, for saying which one is at fault."""
        values = self._terms_program(self.space.split(points), len(points))
        return dict(zip(self.terms, values, strict=True))

    @cached_property
    def _terms_program(self) -> Program:
        return self.space.program([stabilised(term) for term in self.terms.values()])


def derived_terms(
    space: Space, rvs: list[Variable], stand_ins: Mapping[Variable, Variable] | None = None
) -> list[Variable]:
    """PyMC's log densities of some variables, with ``stand_ins`` in place of their values."""
    if not rvs:
        return []
    needed = set(ancestors(rvs))
    values = {rv: value for rv, value in space.values.items() if rv in needed}
    for rv in filter(is_imputed, rvs):  # its two parts have one density, which needs both
        for part in rv.owner.outputs:
            filler = space.values.get(part)
            values[part] = pt.ones(shapes_of([part])[0], part.dtype) if filler is None else filler
    values |= stand_ins or {}
    transforms = {rv: each for rv, each in space.pymc_transforms.items() if rv in values}
    # PyMC would fold these before they can be widened or made stable.
    hidden = {each: each.type() for each in (*narrow_constant_arithmetic(rvs), *fixed_odds(rvs))}
    copies = dict(zip(values, replaced(list(values), hidden), strict=True))
    with WARNINGS_LOCK, refusing(ModelError, "PyMC cannot derive this model's log density", _DEBUG):
        terms = transformed_conditional_logp(
            [copies[rv] for rv in rvs],
            rvs_to_values={copies[rv]: each for rv, each in values.items()},
            rvs_to_transforms={copies[rv]: each for rv, each in transforms.items()},
        )
    terms = replaced(terms, {stand_in: each for each, stand_in in hidden.items()})
    return without_maps(with_own_data(space.model, terms))


def _without_zero_sum_check(term: Variable) -> Variable:
    """The transform keeps the sum at zero. PyMC checks it to 1e-9, which fails in large units."""
    checks = {
        each: each.owner.inputs[0]
        for each in ancestors([term])
        if getattr(getattr(each.owner, "op", None), "msg", "").startswith("mean(value")
    }
    return graph_replace(term, checks) if checks else term


def sum_as_target(space: Space, terms: Sequence[Variable], *, with_gradient: bool = True) -> Target:
    """The sum of all elements of expressions in the unconstrained values."""
    return _as_target(space, *_summed(space, terms), with_gradient=with_gradient)


def _summed(space: Space, terms: Sequence[Variable]) -> tuple[Variable, Program]:
    total = stabilised(pt.add(pt.constant(np.float64(0)), *(term.sum() for term in terms)))
    return total, space.program([total])


def _as_target(space: Space, total: Variable, program: Program, *, with_gradient: bool) -> Target:
    differenced = program.compiled and space.dim <= MOST_DIFFERENCED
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
    slopes = _slopes(space, total)
    return None if slopes is None else space.program([total, *slopes])


def _slopes(space: Space, total: Variable) -> list[Variable] | None:
    try:
        return pt.grad(total, [x.value for x in space.blocks], disconnected_inputs="ignore")
    except NotImplementedError, NullTypeGradError:
        return None
