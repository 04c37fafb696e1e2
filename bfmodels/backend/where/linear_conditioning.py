"""The model whose prior is conditioned on linear equalities, given each variable's parents."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable, graph_replace
from scipy import linalg

from bfmodels.backend.audit.labels import attach_lineage, attach_roles, lineage_of
from bfmodels.backend.density.transforms import keeps_support
from bfmodels.backend.graph.queries import (
    distribution_parameters,
    family,
    is_elementwise,
    parents,
    with_ancestors,
)
from bfmodels.backend.graph.rebuilding import Rebuilder
from bfmodels.backend.graph.shapes import probed, shapes_of
from bfmodels.backend.where.equalities import Restricted
from bfmodels.backend.where.expressions import Vocabulary
from bfmodels.backend.where.linear_forms import Equations, equations_of, is_gaussian
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.core.where_parser import Relation
from bfmodels.core.wording import CONDITIONED


def conditioned(
    vocabulary: Vocabulary, earlier: Restricted, relations: Sequence[Relation], *, own_data: bool
) -> Restricted:
    """Each variable that the equalities read becomes a function of a free copy, ``<name>_free``."""
    source, text = earlier.model, " and ".join(each.text for each in relations)
    equations = _independent(source, [equations_of(vocabulary, source, x) for x in relations], text)
    tied = list(equations.matrices)
    before = parents(
        source, [pt.as_tensor(equations.sides), *(x for rv in tied for x in rv.owner.inputs)]
    )
    _require_a_conditional(source, tied, before, text)
    result = replace(
        earlier,
        model=pm.Model(model=None, check_bounds=source.check_bounds),
        roles=dict(earlier.roles),
        notes=[*earlier.notes, CONDITIONED],
        projections=dict(earlier.projections),
    )
    builder, is_done = Rebuilder(source, result.model, own_data=own_data), False
    for variable in builder.variables(dict.fromkeys(tied, before)):
        if variable not in equations.matrices:
            builder.add(variable)
        elif not is_done:
            _set_all(builder, equations, result)
            is_done = True
    attach_roles(attach_lineage(builder.finished(), lineage_of(source)), result.roles)
    return result


def _independent(model: pm.Model, parts: list[Equations], text: str) -> Equations:
    """All together, as orthonormal rows within the sums that are zero anyway."""
    tied = [rv for rv in model.free_RVs if any(rv in each.matrices for each in parts)]
    shapes, counts = shapes_of(tied), [len(probed(model, pt.as_tensor(x.sides))[0]) for x in parts]
    blocks = [np.empty((sum(counts), 0))]
    for rv, shape in zip(tied, shapes, strict=True):
        own = zip(parts, counts, strict=True)
        size = int(np.prod(shape))
        rows = np.vstack([x.matrices.get(rv, np.zeros((count, size))) for x, count in own])
        rows = rows.reshape(-1, *shape)
        for axis in range(rv.owner.op.ndim_supp if family(rv) == "ZeroSumNormal" else 0):
            rows = rows - rows.mean(axis=-1 - axis, keepdims=True)
        blocks.append(rows.reshape(len(rows), -1))
    left, values, right = np.linalg.svd(np.hstack(blocks), full_matrices=False)
    left, right, values = left[:, values > 1e-7], right[values > 1e-7], values[values > 1e-7]
    sides = pt.concatenate([pt.as_tensor(each.sides) for each in parts])
    numbers = probed(model, sides)
    if not np.allclose(
        numbers @ left @ left.T, numbers, rtol=1e-7, atol=1e-7 * np.abs(numbers).max()
    ):
        raise InputError(f"{text!r} is impossible: it contradicts itself or the model.")
    columns = np.split(right, np.cumsum([x.shape[1] for x in blocks])[:-1], axis=1)[1:]
    matrices = {
        rv: x for rv, x in zip(tied, columns, strict=True) if np.abs(x).max(initial=0) > 1e-9
    }
    return Equations(matrices, (sides if parents(model, [sides]) else numbers[0]) @ (left / values))


def _require_a_conditional(
    model: pm.Model, tied: list[Variable], before: list[Variable], text: str
) -> None:
    are_plain = not before and all(
        is_elementwise(rv) and (x is None or keeps_support(rv, x))
        for rv, x in ((rv, model.rvs_to_transforms[rv]) for rv in tied)
    )
    are_gaussian = all(is_gaussian(model, rv) for rv in tied)
    if not (are_plain or are_gaussian) or set(tied) & set(with_ancestors(model, before)):
        raise InputError(
            f"The prior cannot be conditioned on {text!r}. That needs normal priors of which none is "
            "another's parent, or independent ones with fixed parameters. Tie one parameter to the "
            "others instead, as in 'a = b + c'."
        )


def _set_all(builder: Rebuilder, equations: Equations, result: Restricted) -> None:
    source, matrices = builder.source, equations.matrices
    sides = builder.copy(pt.as_tensor(equations.sides))
    shapes, whole = shapes_of(list(matrices)), np.hstack(list(matrices.values()))
    copies = {rv: builder.copy(rv) for rv in matrices}
    if whole.shape[0] == whole.shape[1]:
        values = {rv: sides @ x for rv, x in matrices.items()}
    else:
        for (rv, copy), shape in zip(copies.items(), shapes, strict=True):
            name, transform = f"{rv.name}_free", source.rvs_to_transforms[rv]
            result.model.register_rv(copy, name, dims=builder.dims(rv), default_transform=transform)
            result.projections[name] = (rv.name, lambda x, shape=shape: x.reshape(-1, *shape))  # type: ignore[misc]
        misses = sides - sum(x @ copies[rv].ravel() for rv, x in matrices.items())
        own = {copies[rv]: x for rv, x in matrices.items()}
        are_gaussian = all(is_gaussian(source, rv) for rv in matrices)
        moved = (
            _projected(own, shapes, misses)
            if are_gaussian
            else _solved(own, shapes, misses, result)
        )
        values = dict(zip(matrices, moved, strict=True))
    for (rv, value), shape in zip(values.items(), shapes, strict=True):
        builder.set(rv, pt.specify_shape(value.reshape(shape), shape))


def _projected(
    matrices: dict[Variable, Array], shapes: list[tuple[int, ...]], misses: Variable
) -> list[Variable]:
    """A normal draw, moved along its covariance with the rows until they hold, is a conditional one."""
    (first, *others) = matrices
    if not others and family(first) != "MvNormal" and all(_sigma(first).type.broadcastable):
        return [first.ravel() + misses @ matrices[first]]
    weights = []
    for (rv, matrix), shape in zip(matrices.items(), shapes, strict=True):
        if family(rv) == "MvNormal":
            columns = distribution_parameters(rv)[1] @ matrix.T.reshape(*shape, -1)
            weights.append(columns.reshape(matrix.T.shape))
        else:
            weights.append(pt.broadcast_to(_sigma(rv) ** 2, shape).reshape((-1, 1)) * matrix.T)
    covariance = sum(x @ own for x, own in zip(matrices.values(), weights, strict=True))
    steps = pt.linalg.inv(covariance) @ misses
    return [rv.ravel() + own @ steps for rv, own in zip(matrices, weights, strict=True)]


def _sigma(rv: Variable) -> Variable:
    return rv.owner.inputs[2] if family(rv) == "ZeroSumNormal" else distribution_parameters(rv)[1]


def _solved(
    matrices: dict[Variable, Array],
    shapes: list[tuple[int, ...]],
    misses: Variable,
    result: Restricted,
) -> list[Variable]:
    """Solve for as many elements as there are rows. Their density is a prior Potential, whose mass
    the audit measures, and their own free copies are unused and integrate to 1."""
    whole = np.hstack(list(matrices.values()))
    pivots = linalg.qr(whole, mode="r", pivoting=True)[-1][: len(whole)]
    is_solved, inverse = np.isin(np.arange(whole.shape[1]), pivots), np.linalg.inv(whole[:, pivots])
    flat = pt.concatenate([rv.ravel() for rv in matrices])
    sides, rest = misses + whole @ flat, whole[:, ~is_solved] @ flat[np.flatnonzero(~is_solved)]
    flat, values, start = flat[pivots].set(inverse @ (sides - rest)), [], 0
    for (rv, matrix), shape in zip(matrices.items(), shapes, strict=True):
        own = slice(start, start := start + matrix.shape[1])
        values.append(flat[own])
        if is_solved[own].any():
            stand_in = pt.tensor(shape=shape)  # pm.logp may copy the graph of the value it is given
            logs = graph_replace(pm.logp(rv, stand_in), {stand_in: values[-1].reshape(shape)})
            name = f"{rv.name}_conditional"
            pm.Potential(name, logs.ravel()[np.flatnonzero(is_solved[own])], result.model)
            result.roles[name] = "prior"
    return values
