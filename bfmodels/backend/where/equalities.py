"""The model that is left when parameters are set or tied."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from bfmodels.backend.audit.labels import attach_lineage, attach_roles, lineage_of
from bfmodels.backend.density.transforms import links
from bfmodels.backend.graph.program import Program
from bfmodels.backend.graph.queries import distribution_parameters, family, is_elementwise, parents
from bfmodels.backend.graph.rebuilding import Rebuilder, is_auxiliary
from bfmodels.backend.graph.shapes import probed
from bfmodels.backend.reductions.noncentring import location_scale
from bfmodels.backend.where.assignments import Assignment, constants_of
from bfmodels.backend.where.conditioning import PartlySet, remainder
from bfmodels.backend.where.expressions import Vocabulary, parameters_of
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.core.where_parser import Clauses, parse, variables_in
from bfmodels.core.wording import CONDITIONED

# With no spread these sit at zero; the scale is their last parameter.
_HALF_FAMILIES = ("HalfNormal", "HalfCauchy", "HalfStudentT", "Exponential")


@dataclass
class Restricted:
    """A model after its equalities.

    Attributes
    ----------
    projections
        For each new free variable, the parent's variable and the map from its flat draws.
    implied
        Inequalities that the parent's priors imposed and that now have to be stated.
    """

    model: pm.Model
    roles: dict[str, str]
    notes: list[str] = field(default_factory=list)
    projections: dict[str, tuple[str, Callable[[Array], Array]]] = field(default_factory=dict)
    implied: Clauses = field(default_factory=Clauses)
    collapsed: list[str] = field(default_factory=list)

    def project(self, values: Mapping[str, Array]) -> dict[str, Array]:
        """Rough draws of this model from the parent's."""
        known = dict(values)
        for name, (source, project) in self.projections.items():
            known[name] = project(known[source].reshape(len(known[source]), -1))
        return known


def restrict(
    vocabulary: Vocabulary,
    roles: Mapping[str, str],
    assignments: Mapping[Variable, list[Assignment]],
    *,
    own_data: bool,
) -> Restricted:
    source, named = vocabulary.model, parameters_of(vocabulary.model)
    result = Restricted(pm.Model(model=None, check_bounds=source.check_bounds), dict(roles))
    builder = Rebuilder(source, result.model, own_data=own_data)
    reads = {
        rv: [
            named[name]
            for each in own
            if each.expression
            for name in variables_in(each.expression)
            if name != rv.name
        ]
        for rv, own in assignments.items()
    }
    changed, unused = set(assignments), _left_unused(vocabulary, assignments)
    for variable in (each for each in builder.variables(reads) if each not in unused):
        if variable in assignments:
            _assign(builder, vocabulary, variable, assignments[variable], result)
        elif not (
            variable in source.basic_RVs
            and changed & set(ancestors([variable]))
            and _collapse(builder, vocabulary, variable, result)
        ):
            builder.add(variable)
    attach_roles(attach_lineage(builder.finished(), lineage_of(source)), result.roles)
    return result


def _left_unused(
    vocabulary: Vocabulary, assignments: Mapping[Variable, list[Assignment]]
) -> set[Variable]:
    """The auxiliary variables of those that are wholly set to numbers."""
    return {
        parent
        for rv, own in assignments.items()
        if len(constants_of(own)[0]) == np.prod(vocabulary.shape(rv.name))
        for parent in parents(vocabulary.model, rv.owner.inputs)
        if is_auxiliary(parent) and parent not in assignments
    }


def _assign(
    builder: Rebuilder,
    vocabulary: Vocabulary,
    rv: Variable,
    assignments: list[Assignment],
    result: Restricted,
) -> None:
    shape = vocabulary.shape(rv.name)
    is_set = np.zeros(np.prod(shape, dtype=int), dtype=bool)
    is_set[np.concatenate([each.positions for each in assignments])] = True
    ties = [each for each in assignments if each.expression is not None]
    complete = _completion(builder, vocabulary, rv, assignments, is_set)
    if is_set.all():
        value = complete(pt.zeros(len(is_set)))
        _require_on_surface(result.model, rv, value.reshape(shape))
    else:
        transform = builder.source.rvs_to_transforms[rv]
        rest = remainder(
            PartlySet(result.model, rv.name, builder.copy(rv), transform, shape, is_set, complete)
        )
        value = rest.value
        result.roles |= rest.roles
        if rest.project is not None:
            result.projections[f"{rv.name}_free"] = (rv.name, rest.project)
        if rest.needs_order:
            result.implied &= _order_of(
                rv.name, len(shape), getattr(links(transform)[-1], "ascending", True)
            )
    builder.set(rv, pt.specify_shape(value.reshape(shape), shape))
    for tie in ties:
        source = ast.unparse(tie.expression)  # type: ignore[arg-type]
        is_joint = not is_elementwise(rv) and rv.name in variables_in(tie.expression)  # type: ignore[arg-type]
        result.notes.append(
            CONDITIONED if is_joint else f"Where {tie.text}, both have the prior of {source}."
        )


def _order_of(name: str, rank: int, ascending: bool) -> Clauses:
    earlier, later = (f"`{name}`[{':, ' * (rank - 1)}{part}]" for part in (":-1", "1:"))
    return parse(f"{earlier} {'<=' if ascending else '>='} {later}", {name: rank})


def _require_on_surface(model: pm.Model, rv: Variable, value: Variable) -> None:
    if family(rv) not in ("Dirichlet", "ZeroSumNormal"):
        return
    values, is_simplex = probed(model, value), family(rv) == "Dirichlet"
    if not parents(model, [value]) and not (
        np.allclose(values.sum(axis=-1), is_simplex, atol=1e-6)
        and not (is_simplex and np.any(values < 0))
    ):
        raise InputError(
            f"These values of {rv.name!r} lie outside its support: they must sum to {is_simplex:d}."
        )


def _completion(
    builder: Rebuilder,
    vocabulary: Vocabulary,
    rv: Variable,
    assignments: list[Assignment],
    is_set: Array,
) -> Callable[[Variable], Variable]:
    """A function that writes the set elements into a flat vector, following chains of ties."""
    shape, named = vocabulary.shape(rv.name), parameters_of(vocabulary.model)
    ties = [(each, each.expression) for each in assignments if each.expression is not None]
    names = {name for _, expression in ties for name in variables_in(expression)} - {rv.name}
    positions, numbers = constants_of(assignments)

    def one_pass(flat: Variable, others: Mapping[str, Variable]) -> Variable:
        flat = flat[positions].set(numbers) if len(positions) else flat
        for tie, expression in ties:
            value = vocabulary.build(expression, {**others, rv.name: flat.reshape(shape)})
            flat = flat[tie.positions].set(value.ravel()[tie.picks])
        return flat

    passes = 1
    if ties:  # NaN marks what is still unknown
        stand_in, unknown = pt.dvector(shape=is_set.shape), np.where(is_set, np.nan, 0.5)[None]
        others = {name: pt.full(vocabulary.shape(name), 0.5) for name in names}
        program = Program([stand_in], [one_pass(stand_in, others)], [is_set.shape])
        while np.isnan(unknown := program([unknown], 1)[0]).any():
            passes += 1
            if passes > is_set.sum():
                texts = " and ".join(repr(tie.text) for tie, _ in ties)
                raise InputError(f"{texts} make a cycle. Tie each element to one that stays free.")

    def complete(flat: Variable) -> Variable:
        for _ in range(passes):
            flat = one_pass(flat, {name: builder.copy(named[name]) for name in names})
        return flat

    return complete


def _point_and_scale(rv: Variable) -> tuple[Variable | float, Variable] | None:
    """Where a variable sits if its scale is zero, and that scale."""
    if parts := location_scale(rv, rv.owner.inputs):
        return parts
    if family(rv) not in (*_HALF_FAMILIES, "LogNormal", "MvNormal") or hasattr(rv.type, "dims"):
        return None
    first, last = distribution_parameters(rv)[0], distribution_parameters(rv)[-1]
    if family(rv) == "MvNormal":
        return first, pt.abs(last).max(axis=(-2, -1))[..., None]
    return (pt.exp(first) if family(rv) == "LogNormal" else 0.0), last


def _collapse(builder: Rebuilder, vocabulary: Vocabulary, rv: Variable, result: Restricted) -> bool:
    """Put the elements whose scale is now zero at their location."""
    copy = builder.copy(rv)
    parts = _point_and_scale(copy)
    if parts is None or not (is_point := (probed(result.model, parts[1]) == 0).all(axis=0)).any():
        return False
    if rv in builder.source.observed_RVs:
        raise InputError(
            f"The hypothesis sets the scale of the observed {rv.name!r} to zero, so the data have "
            "no density."
        )
    shape = vocabulary.shape(rv.name)
    location, is_set = (
        pt.broadcast_to(parts[0], shape).ravel(),
        np.broadcast_to(is_point, shape).ravel(),
    )
    result.collapsed.append(rv.name)
    if not is_set.all():
        transform = builder.source.rvs_to_transforms[rv]
        partly_set = PartlySet(
            result.model,
            rv.name,
            copy,
            transform,
            shape,
            is_set,
            partial(pt.where, is_set, location),
        )
        if not is_elementwise(rv):
            raise partly_set.refusal("Write it in non-centred form.")
        rest = remainder(partly_set)
        location = rest.value
        result.projections[f"{rv.name}_free"] = (rv.name, rest.project)  # type: ignore[assignment]
    builder.set(rv, location.reshape(shape))
    return True
