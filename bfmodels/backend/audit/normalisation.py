"""Integrate a scalar density that is not listed, element by element, to see what it is."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pytensor.tensor as pt
from pytensor import scalar as ps
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.math import Sum

from bfmodels.backend.density.log_density import Density, derived_terms
from bfmodels.backend.density.prior_points import PriorPoints
from bfmodels.backend.density.space import Space
from bfmodels.backend.graph.program import Program
from bfmodels.backend.graph.queries import (
    constant_values,
    is_elementwise,
    is_random,
    with_ancestors,
)
from bfmodels.backend.graph.rewrites import as_tensor, lowered, scalar_op, stabilised
from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.special.scalar_mass import ANGLES, TOLERANCE, USUAL_ENDS, ScalarDensities

_MOST_ELEMENTS = 48
_MOST_VALUES = 2**22
_MOST_PARAMETER_MARKS = 4
_MEASURED_WHOLE = 8  # up to this many coordinates a prior's mass is simply integrated
_PARENT_POINTS = 24


@dataclass(frozen=True)
class Measured:
    """What integrating an observed variable's density showed, for each of its flat elements.

    ``mass`` is 1 if it is normalised, and None if that could not be found. ``atoms`` is None where
    a sum and an integral both give 1, as for a wide density on whole numbers.
    """

    mass: float | None
    atoms: Array | None = None
    censored: Array | None = None
    trials: Array | None = None
    weights: Array | None = None


def measure_likelihood(space: Space, rv: Variable, data: Array, points: Array) -> Measured:
    """At some ``points`` of the parameters, at which the data are plausible."""
    stand_in = rv.type()
    (term,) = derived_terms(space, [rv], {rv: stand_in})
    term = as_tensor(term)
    while isinstance(getattr(term.owner, "op", None), Sum):
        term = term.owner.inputs[0]
    if term.ndim != data.ndim or not data.size:
        return Measured(None)
    found = _measure(space, rv, stand_in, term, data, points)
    if found.mass not in (1, None) and (split := _weight_and_rest(term, stand_in, space)):
        weights, rest = split
        weighted = _measure(space, rv, stand_in, rest, data, points)
        if weighted.mass == 1:
            return replace(weighted, weights=np.broadcast_to(weights, data.shape).ravel())
    return found


def _weight_and_rest(
    term: Variable, stand_in: Variable, space: Space
) -> tuple[Array, Variable] | None:
    """A log density times constants that are not negative counts its rows so many times."""
    if not isinstance(scalar_op(term), ps.Mul):
        return None
    varying = {stand_in, *(block.value for block in space.blocks)}
    fixed = [x for x in term.owner.inputs if not varying & set(ancestors([x]))]
    rest = [x for x in term.owner.inputs if x not in fixed]
    if not fixed or not rest:
        return None
    (weights,) = constant_values([pt.mul(1.0, *fixed)])
    return (weights, pt.mul(1.0, *rest)) if np.all(weights >= 0) else None


def _measure(
    space: Space, rv: Variable, stand_in: Variable, term: Variable, data: Array, points: Array
) -> Measured:
    shapes = [data.shape, *(block.value_shape for block in space.blocks)]
    program = Program([stand_in, *(x.value for x in space.blocks)], [stabilised(term)], shapes)
    parameters = [x for x in rv.owner.inputs if _is_parameter(x, space, data)]
    at_points = space.function(parameters)(points) if parameters else []
    results = []
    for number, point in enumerate(points):
        function = _of_values(program, space, point, data.shape, stand_in.dtype)
        marks = [each[number] for each in at_points]
        results.append(_measure_at(function, data, marks, stand_in.dtype.startswith("float")))
        if results[-1].mass != 1:
            break
    return results[-1]


def _is_parameter(variable: Variable, space: Space, data: Array) -> bool:
    is_number = isinstance(variable.type, pt.TensorType) and variable.ndim <= data.ndim
    return is_number and not is_random([variable], list(space.values))


def _of_values(
    program: Program, space: Space, point: Array, shape: tuple[int, ...], dtype: str
) -> Callable[[Array], Array]:
    """The flat terms at one point of the parameters, for rows of flat values."""

    def function(values: Array) -> Array:
        count = len(values)
        own = values.reshape(count, *shape).astype(np.result_type(dtype, np.int64))
        parameters = space.split(np.broadcast_to(point, (count, len(point))))
        return program([own, *parameters], count)[0].reshape(count, -1)

    return function


def _measure_at(
    function: Callable[[Array], Array], data: Array, parameters: list[Array], is_real: bool
) -> Measured:
    flat = data.ravel().astype(float)
    if not _is_separable(function, flat):
        return Measured(None)
    places = [*USUAL_ENDS, flat.min(), flat.max()]
    if np.abs(flat).max() <= 2 * np.pi:  # it may be an angle
        places += ANGLES
    places += [x for x in parameters if _fits(np.shape(x), data.shape)][:_MOST_PARAMETER_MARKS]
    marks = np.sort([np.broadcast_to(x, data.shape).ravel() for x in (*places, data)], axis=0).T
    whole = ScalarDensities(function, flat, marks)
    tails = whole.are_tail_areas() & is_real
    tails &= not tails.all()
    chosen = _spread_over(np.flatnonzero(~tails))
    some = ScalarDensities(_of_columns(function, flat, chosen), flat[chosen], marks[chosen])
    try:
        by_integral = _verdict(some.continuous_masses()) if is_real else np.nan
    except EstimationError:
        by_integral = None
    by_sum = np.nan if np.any(flat % 1) else _verdict(some.discrete_masses())
    censored = tails if tails.any() else None
    if by_sum == 1:
        atoms = None if by_integral == 1 else np.ones(len(flat), dtype=bool)
        return Measured(1, atoms, censored, whole.largest_counts())
    if by_integral == 1:
        return Measured(1, tails | whole.has_atom(flat[None])[0] | _is_at_a_limit(whole), censored)
    return Measured(by_integral if is_real else by_sum)


def _is_at_a_limit(densities: ScalarDensities) -> Array:
    """A censored value's probability may hold for everything beyond it as well."""
    flat = densities.inside
    far = 1e6 * (np.abs(flat).max() + 1e-300)
    below, here, above = densities.log_density(np.array([flat - far, flat, flat + far]))
    return (here == below) | (here == above)


def _verdict(masses: Array) -> float:
    """1 if all are normalised, or else a mass that is not.

    The peak of an outlier's density may lie too far from its value to be found at all.
    """
    normalised = np.abs(masses - 1) < TOLERANCE
    wrong = ~normalised & ~((masses < 1e-3) & (normalised.mean() >= 0.5))
    return float(masses[wrong][0]) if wrong.any() else 1


def _fits(shape: tuple[int, ...], onto: tuple[int, ...]) -> bool:
    return all(size in (1, full) for size, full in zip(shape[::-1], onto[::-1], strict=False))


def _spread_over(positions: Array) -> Array:
    return positions[:: -(-len(positions) // _MOST_ELEMENTS)]


def _is_separable(function: Callable[[Array], Array], flat: Array) -> bool:
    """Whether there is one term for each element, which reads no other."""
    moved = np.random.default_rng(0).random((4, len(flat))) < 0.5
    moved = np.concatenate([moved, ~moved])
    values = function(np.vstack([flat, np.where(moved, flat + 1, flat)]))
    if values.shape[1] != len(flat):
        return False
    return bool(np.all(moved | np.isclose(values[1:], values[0], rtol=1e-12, equal_nan=True)))


def _of_columns(
    function: Callable[[Array], Array], flat: Array, columns: Array
) -> Callable[[Array], Array]:
    def of_some(values: Array) -> Array:
        results = []
        for part in np.array_split(values, 1 + len(values) * len(flat) // _MOST_VALUES):
            whole = np.tile(flat, (len(part), 1))
            whole[:, columns] = part
            results.append(function(whole)[:, columns])
        return np.concatenate(results)

    return of_some


def is_conditionally_normalised(
    density: Density, rv: Variable, prior: PriorPoints, rng: np.random.Generator
) -> bool:
    """Whether a large prior's elements each integrate to 1, at parents from all over the prior.

    That spares integrating it together with its parents, with which it forms a funnel.
    """
    space = density.space
    if rv not in space.transforms or rv in space.applied_here or not is_elementwise(rv):
        return False
    block = space[rv.name]
    size = sum(space[each.name].size for each in with_ancestors(space.model, [rv]))
    if size <= _MEASURED_WHOLE or getattr(block.transform, "ndim_supp", 0) != 0:
        return False
    program = space.program([stabilised(lowered([density.terms[rv.name]])[0])])
    has_parents = size > block.size
    for point in prior.overdispersed(_PARENT_POINTS, rng, 0.7)[: None if has_parents else 1]:

        def function(values: Array, point: Array = point) -> Array:
            points = np.tile(point, (len(values), 1))
            points[:, block.columns] = values
            return program(space.split(points), len(points))[0].reshape(len(points), -1)

        flat = point[block.columns]
        if not _is_separable(function, flat):
            return False
        chosen = np.sort(rng.permutation(block.size)[: 4 if has_parents else _MOST_ELEMENTS])
        marks = np.sort([flat[chosen], np.zeros(len(chosen))], axis=0).T
        some = ScalarDensities(_of_columns(function, flat, chosen), flat[chosen], marks)
        try:
            if not np.all(np.abs(some.whole_masses() - 1) < 1e-6):
                return False
        except EstimationError:
            return False
    return True
