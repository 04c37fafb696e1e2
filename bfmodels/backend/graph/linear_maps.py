"""The Ops that are linear with fixed coefficients, as sparse matrices on flattened tensors."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pytensor.tensor as pt
from pytensor import scalar as ps
from pytensor.compile.ops import DeepCopyOp, TypeCastingOp
from pytensor.graph import Apply, Variable
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import basic, subtensor
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.math import Sum
from pytensor.tensor.shape import Reshape, SpecifyShape
from scipy import sparse

from bfmodels.backend.graph.kernels import Operand, kernel, numbered, perform
from bfmodels.core.arrays import Array

type Shape = tuple[int, ...]
type Maps = list[tuple[Variable, sparse.csr_array]]

MOST_ENTRIES = 20_000_000
_UNCHANGED = (
    SpecifyShape,
    DeepCopyOp,
    TypeCastingOp,
    CheckAndRaise,
    basic.ScalarFromTensor,
    basic.TensorFromScalar,
)
_PICKS_FROM_FIRST = (
    DimShuffle,
    Reshape,
    basic.Alloc,
    basic.Split,
    basic.ExtractDiag,
    subtensor.Subtensor,
    subtensor.AdvancedSubtensor,
)
_UPDATES = (subtensor.IncSubtensor, subtensor.AdvancedIncSubtensor)


def elementwise_op(variable: Variable) -> ps.ScalarOp | None:
    op = variable.owner and variable.owner.op
    return op.scalar_op if isinstance(op, Elemwise) else None


def picking(places: Array, count: int, factors: Array | float = 1.0) -> sparse.csr_array:
    """Each row takes the element at its place among so many, or none where that is negative."""
    places, factors = (each.ravel() for each in np.broadcast_arrays(places, factors))
    used = (places >= 0) & (factors != 0)
    entries = (factors[used].astype(float), places[used], np.append(0, np.cumsum(used)))
    return sparse.csr_array(entries, shape=(len(places), count))


def spreading(shape: Shape, full: Shape, factors: Array | float = 1.0) -> sparse.csr_array:
    return picking(np.broadcast_to(numbered(shape), full), math.prod(shape), factors)


def linear_maps(variable: Variable, operand: Callable[[Variable], Operand]) -> Maps | None:
    """The variable as a sum of matrices times some of its inputs; None if it is no such sum."""
    node, full = variable.owner, operand(variable).shape
    op, inputs = node.op, node.inputs
    if (factors := _elementwise_factors(variable, operand)) is not None:
        return [(x, spreading(operand(x).shape, full, factor)) for x, factor in factors]
    if isinstance(op, _UNCHANGED):
        return [(inputs[0], spreading(full, full))]
    if isinstance(op, Sum):
        shape = operand(inputs[0]).shape
        axes = range(len(shape)) if op.axis is None else op.axis
        kept = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
        return [(inputs[0], spreading(kept, shape).T.tocsr())]
    if isinstance(op, CumOp) and op.mode == "add":
        return _probed(node, 0, operand)
    if isinstance(op, basic.Join | basic.MakeVector):
        return _picked(
            variable,
            [x for x in inputs if x.ndim or not variable.ndim or isinstance(op, basic.MakeVector)],
            operand,
        )
    if isinstance(op, _UPDATES) and not any(operand(x).varies for x in inputs[2:]):
        if op.set_instead_of_inc:
            return _picked(variable, inputs[:2], operand)
        added = _probed(node, 1, operand)
        return added and [(inputs[0], spreading(full, full)), *added]
    return _picked(variable, inputs[:1], operand) if isinstance(op, _PICKS_FROM_FIRST) else None


def _elementwise_factors(
    variable: Variable, operand: Callable[[Variable], Operand]
) -> list[tuple[Variable, Array | float]] | None:
    op, inputs = elementwise_op(variable), variable.owner.inputs
    varying = [each for each in inputs if operand(each).varies]
    if isinstance(op, ps.Add | ps.Identity) or (
        isinstance(op, ps.Cast) and variable.dtype == "float64"
    ):
        return [(each, 1.0) for each in inputs]
    if isinstance(op, ps.Sub | ps.Neg):
        return [*((each, 1.0) for each in inputs[:-1]), (inputs[-1], -1.0)]
    if isinstance(op, ps.Second):
        return [(inputs[1], 1.0)]
    if isinstance(op, ps.Mul) and len(varying) == 1:
        return [(varying[0], math.prod(1.0 * operand(x).value for x in inputs if x not in varying))]
    if isinstance(op, ps.TrueDiv) and varying == inputs[:1]:
        return [(inputs[0], 1 / np.asarray(operand(inputs[1]).value, dtype=float))]
    if isinstance(op, ps.Switch) and not operand(inputs[0]).varies:
        is_first = np.asarray(operand(inputs[0]).value) != 0
        return [(inputs[1], 1.0 * is_first), (inputs[2], 1.0 * ~is_first)]
    return None


def _picked(
    variable: Variable, sources: list[Variable], operand: Callable[[Variable], Operand]
) -> Maps | None:
    """The Op itself shows where each element goes, when it is run on their numbers."""
    node = variable.owner
    if any(operand(each).varies for each in node.inputs if each not in sources):
        return None
    if isinstance(node.op, _UPDATES) and variable.dtype not in ("float64", "int64"):
        return None
    if isinstance(node.op, basic.Join | basic.MakeVector):  # a narrower type would not hold them
        stack = (
            pt.stack
            if isinstance(node.op, basic.MakeVector)
            else partial(pt.concatenate, axis=node.op.axis)
        )
        wide = stack([each.type.clone(dtype="int64")() for each in node.inputs]).owner
    else:
        wide = node
    sources = list(dict.fromkeys(sources))
    sizes = [math.prod(operand(each).shape) for each in sources]
    starts = dict(zip(sources, np.cumsum([0, *sizes]), strict=False))
    values = [
        np.asarray(starts[x] + numbered(operand(x).shape)) if x in starts else operand(x).value
        for x in node.inputs
    ]
    places = np.asarray(perform(wide, values)[variable.index]).astype(int)
    return [
        (each, picking(np.where(places < starts[each] + size, places - starts[each], -1), size))
        for each, size in zip(sources, sizes, strict=True)
    ]


def _probed(node: Apply, position: int, operand: Callable[[Variable], Operand]) -> Maps | None:
    """From the Op's value at each unit vector of one input, with any input before it at zero."""
    source, full = node.inputs[position], operand(node.outputs[0]).shape
    shape = operand(source).shape
    size = math.prod(shape)
    operands = [
        Operand(operand(x).shape) if n <= position else operand(x)
        for n, x in enumerate(node.inputs)
    ]
    function = kernel(node.op, node, operands)
    if function is None or size * math.prod(full) > MOST_ENTRIES:
        return None
    values = [np.zeros((*each.shape, 1)) for each in operands[:position]]
    values += [np.eye(size).reshape(*shape, size)]
    values += [np.asarray(each.value)[..., None] for each in operands[position + 1 :]]
    return [(source, sparse.csr_array(function(*values).reshape(-1, size)))]
