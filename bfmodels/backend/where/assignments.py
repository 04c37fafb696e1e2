"""Read equalities as assignments to elements of free variables."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from pytensor.graph import Variable
from scipy.optimize import brentq

from bfmodels.backend.density.discrete import IntegerTransform, is_discrete
from bfmodels.backend.density.space import Space
from bfmodels.backend.graph.queries import is_elementwise, with_ancestors
from bfmodels.backend.graph.shapes import probed
from bfmodels.backend.where.expressions import Vocabulary, parameters_of
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.core.where_parser import Relation, variables_in

_GRID = np.sinh(np.linspace(-7.3, 7.3, 147))  # its ends put a transformed variable on its bounds
_MOST_SEARCHED = 2_000


@dataclass(frozen=True)
class Assignment:
    """Flat ``positions`` of a variable get numbers, or the elements ``picks`` of an expression."""

    text: str
    positions: Array
    values: Array | None = None
    expression: ast.expr | None = None
    picks: Array | None = None


def read_equalities(
    vocabulary: Vocabulary, equalities: tuple[Relation, ...]
) -> tuple[dict[Variable, list[Assignment]], list[Relation]]:
    """The assignments, and the equalities that are none."""
    model, others = vocabulary.model, []
    found: dict[Variable, list[Assignment]] = {}
    for relation in equalities:
        own = _assignments(vocabulary, relation)
        others += [] if own else [relation]
        for rv, assignment in own:
            for earlier in found.setdefault(rv, []):
                assignment = _without_repeats(assignment, earlier)
            found[rv].append(assignment)
    for rv, assignments in found.items():
        _require_support(Space(model, with_ancestors(model, [rv])), rv, assignments)
    return found, others


def _without_repeats(new: Assignment, earlier: Assignment) -> Assignment:
    _, here, there = np.intersect1d(new.positions, earlier.positions, return_indices=True)
    if len(here) == 0:
        return new
    if (
        new.values is None
        or earlier.values is None
        or not np.allclose(new.values[here], earlier.values[there])
    ):
        raise InputError(
            f"{earlier.text!r} and {new.text!r} conflict: they set the same parameter."
        )
    return Assignment(new.text, np.delete(new.positions, here), np.delete(new.values, here))


def _assignments(vocabulary: Vocabulary, relation: Relation) -> list[tuple[Variable, Assignment]]:
    model, variables = vocabulary.model, parameters_of(vocabulary.model)
    for target, source in ((relation.left, relation.right), (relation.right, relation.left)):
        if not isinstance(target, ast.Name | ast.Subscript):
            continue
        name, positions = vocabulary.positions(target)
        if variables[name] not in model.free_RVs:
            continue
        value = probed(model, vocabulary.build(source, variables))[0]
        try:
            picks = np.broadcast_to(
                np.arange(value.size).reshape(value.shape), positions.shape
            ).ravel()
        except ValueError:
            raise InputError(
                f"In {relation.text!r} the sides have shapes {positions.shape} and {value.shape}."
            ) from None
        if variables_in(source):
            return [
                (variables[name], Assignment(relation.text, positions.ravel(), None, source, picks))
            ]
        return [
            (variables[name], Assignment(relation.text, positions.ravel(), value.ravel()[picks]))
        ]
    return _solved(vocabulary, relation)


def _solved(vocabulary: Vocabulary, relation: Relation) -> list[tuple[Variable, Assignment]]:
    """A derived quantity may stand for a parameter, if each element is one-to-one with one."""
    model = vocabulary.model
    gap = vocabulary.margin(relation, parameters_of(model))
    space = Space(model, with_ancestors(model, [gap]))
    if not 0 < space.dim <= _MOST_SEARCHED:
        return []
    function, base = space.function([gap]), np.random.default_rng(0).uniform(0.2, 0.8, space.dim)
    moved = function(np.vstack([base, base + 0.3 * np.eye(space.dim)]))[0]
    reads = ~np.isclose(moved[1:], moved[0], rtol=1e-12, atol=0)
    solved = []
    for element, columns in enumerate(reads.T):
        column = int(np.argmax(columns))
        block = next(
            each for each in space.blocks if each.columns.start <= column < each.columns.stop
        )
        if columns.sum() != 1 or not is_elementwise(block.rv) or block.shape != block.value_shape:
            return []
        along = np.arange(space.dim) == column
        gaps = partial(_gap_along, function, element, along, base)
        root = _only_root(gaps, block.transform is not None, relation.text)
        position = np.array([column - block.columns.start])
        value = space.constrain(np.where(along, root, base)[None], derived=False)[
            block.name
        ].ravel()[position]
        solved.append(
            (
                block.rv,
                Assignment(relation.text, position, np.where(np.abs(value) < 1e-300, 0.0, value)),
            )
        )
    return solved


def _gap_along(
    function: Callable[[Array], list[Array]], element: int, along: Array, base: Array, u: Array
) -> Array:
    return function(np.where(along, u[:, None], base))[0][:, element]


def _only_root(gap: Callable[[Array], Array], is_bounded: bool, text: str) -> float:
    grid = _GRID if is_bounded else np.sinh(np.arcsinh(_GRID) * 4)
    gaps = gap(grid)
    signs = np.sign(np.where(np.abs(gaps) < 1e-100, 0, gaps))
    known = np.flatnonzero(np.abs(signs) == 1)
    crossings = np.flatnonzero(np.diff(signs[known]))
    ends = [u for u, sign in ((-1e3, signs[0]), (1e3, signs[-1])) if sign == 0 and is_bounded]
    if len(crossings) + len(ends) != 1:
        count = "several values" if len(crossings) + len(ends) else "no value in the support"
        raise InputError(
            f"{text!r} holds at {count} of the parameter behind it. Set that parameter itself."
        )
    if ends:
        return ends[0]
    low, high = grid[known[crossings[0] : crossings[0] + 2]]
    return float(brentq(lambda u: float(gap(np.array([u]))[0]), low, high, xtol=1e-14))


def constants_of(assignments: list[Assignment]) -> tuple[Array, Array]:
    """Positions and values of the elements that are set to numbers."""
    fixed = [each for each in assignments if each.values is not None]
    positions = np.concatenate([np.empty(0, dtype=int), *(each.positions for each in fixed)])
    return positions, np.concatenate([np.empty(0), *(each.values for each in fixed)])


def unconstrained_constants(
    space: Space, rv: Variable, assignments: list[Assignment], points: Array
) -> Array:
    """Where the set numbers lie in an elementwise variable's columns, given each point's parents.

    A bound of the support is at infinity, and what lies beyond it is NaN.
    """
    positions, numbers = constants_of(assignments)
    values = space.constrain(points, derived=False)
    own = values[rv.name].reshape(len(points), -1).astype(float)
    own[:, positions] = numbers
    moved = space.unconstrain(values | {rv.name: own.reshape(values[rv.name].shape)})
    return moved[:, space[rv.name].columns][:, positions]


def _require_support(space: Space, rv: Variable, assignments: list[Assignment]) -> None:
    for each in assignments:
        if each.values is None:
            continue
        outside = not np.isfinite(each.values).all()
        if is_discrete(rv):
            states = IntegerTransform.of(rv) or IntegerTransform(0, np.iinfo(int).max)
            outside |= bool(
                np.any(
                    (each.values % 1 != 0)
                    | (each.values < states.low)
                    | (each.values >= states.low + states.count)
                )
            )
        elif getattr(space[rv.name].transform, "ndim_supp", None) == 0:
            probes = np.random.default_rng(0).normal(0, 4, (32, space.dim))
            outside |= bool(
                np.isnan(unconstrained_constants(space, rv, [each], probes)).all(axis=0).any()
            )
        if outside:
            raise InputError(f"{each.text!r} lies outside the support of the prior of {rv.name!r}.")
