"""Rewrites that make a graph plain, 64 bits wide and numerically stable."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.utils import local_remove_check_parameter
from pytensor import scalar as ps
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.graph import Apply, Constant, FunctionGraph, Variable, graph_replace, rewrite_graph
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.rewriting.basic import SequentialGraphRewriter, dfs_rewriter, node_rewriter
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.basic import MakeVector
from pytensor.tensor.elemwise import CAReduce
from pytensor.tensor.rewriting.math import is_neg

from bfmodels.core.threads import WARNINGS_LOCK

_LOWERING = ("inline_ofg_expansion", "lower_xtensor", "local_check_parameter_to_ninf_switch")
_NARROW_INTEGERS = ("int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64")
_WIDER = dict.fromkeys(_NARROW_INTEGERS, "int64") | {"float16": "float64", "float32": "float64"}


def rewritten(graph: Any, **options: Any) -> Any:
    with WARNINGS_LOCK:
        return rewrite_graph(graph, **options)


def as_tensor(variable: Variable) -> Variable:
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def scalar_op(variable: Variable) -> ps.ScalarOp | None:
    return getattr(variable.owner.op, "scalar_op", None) if variable.owner else None


def lowered(outputs: Sequence[Variable]) -> list[Variable]:
    """The graph in plain tensors, without named dimensions, and with 64-bit arithmetic."""
    outputs = [as_tensor(output) for output in outputs]
    if any(hasattr(each.type, "dims") for each in ancestors(outputs)):
        outputs = list(rewritten(outputs, include=("lower_xtensor",), clone=True))
    return _widened(outputs, {})


def _widened(outputs: Sequence[Variable], done: dict[Variable, Variable]) -> list[Variable]:
    """Narrow integers overflow, and their logs and roots are taken in single precision.

    Random variables stay as they are, since callers know them by their identity.
    """
    for node in toposort(outputs, blockers=list(done)):
        if isinstance(node.op, MeasurableOp):
            continue
        inputs = [done.get(each, each) for each in node.inputs]
        retyped = any(new.type != old.type for new, old in zip(inputs, node.inputs, strict=True))
        if retyped or any(_wider_dtype(each) for each in node.outputs):
            results = _remade(node, inputs, done)
        elif any(new is not old for new, old in zip(inputs, node.inputs, strict=True)):
            results = node.clone_with_new_inputs(inputs).outputs
        else:
            results = node.outputs
        done.update(zip(node.outputs, results, strict=True))
    return [done.get(each, each) for each in outputs]


def narrow_constant_arithmetic(outputs: Sequence[Variable]) -> list[Variable]:
    """The results of arithmetic on constants alone that their own type would round or overflow."""
    fixed, found = set(), {}
    for node in toposort(outputs):
        if all(isinstance(x, Constant) or x in fixed for x in node.inputs):
            fixed.update(node.outputs)
            op = scalar_op(node.outputs[0])
            if op and not isinstance(op, ps.Cast | ps.Second) and _wider_dtype(node.outputs[0]):
                found[node.outputs[0]] = node
    inner = set(ancestors([x for node in found.values() for x in node.inputs]))
    return [each for each in found if each not in inner]


def _wider_dtype(variable: Variable) -> str | None:
    return _WIDER.get(variable.dtype) if isinstance(variable.type, pt.TensorType) else None


def _remade(node: Apply, inputs: list[Variable], done: dict[Variable, Variable]) -> list[Variable]:
    op, dtype = node.op, _wider_dtype(node.outputs[0])
    if isinstance(op, OpFromGraph):
        return _widened(inline_ofg_node(node), done)
    if isinstance(scalar_op(node.outputs[0]), ps.Cast):
        return [inputs[0].astype(dtype or node.outputs[0].dtype)]
    if isinstance(op, MakeVector) and dtype:
        op = MakeVector(dtype)
    elif isinstance(op, CAReduce) and dtype:
        op = op.clone(dtype=dtype, acc_dtype=dtype)
    if not isinstance(op, HasInnerGraph):
        try:
            return op.make_node(*(_wide(each, dtype) for each in inputs)).outputs
        except TypeError, ValueError, NotImplementedError:
            pass  # the Op fixes the types of its inputs, so it gets them as they were
    original = [
        new if new.type == old.type else new.astype(old.dtype)
        for new, old in zip(inputs, node.inputs, strict=True)
    ]
    return node.clone_with_new_inputs(original).outputs


def _wide(variable: Variable, result_dtype: str | None) -> Variable:
    dtype = _wider_dtype(variable) if result_dtype else None
    if dtype and isinstance(variable, Constant):
        return pt.constant(variable.data.astype(dtype))
    return variable.astype(dtype) if dtype else variable


def without_checks(output: Variable) -> Variable:
    """A copy without PyMC's checks of parameters."""
    return rewritten(
        output, include=(), custom_rewrite=dfs_rewriter(local_remove_check_parameter), clone=True
    )


@np.errstate(all="ignore")  # constant folding takes log(0)
def stabilised(output: Variable) -> Variable:
    """A copy of a log density that stays finite far into the tails."""
    (output,) = lowered([output])
    hidden = {each: each.type() for each in fixed_odds([output])}
    stable = rewritten(
        replaced([output], hidden)[0],
        include=(*_LOWERING, "canonicalize", "stabilize"),
        custom_rewrite=SequentialGraphRewriter(
            dfs_rewriter(_log_complement, _complement_twice, _log_normal_complement),
            dfs_rewriter(_sigmoid_in_range, _one_softplus),
        ),
        clone=True,
    )
    return replaced([stable], {stand_in: each for each, stand_in in hidden.items()})[0]


def fixed_odds(outputs: Sequence[Variable]) -> list[Variable]:
    """Constants whose sigmoid, if it were folded, could round to 1 before its log is rewritten."""
    odds = (x.owner.inputs[0] for x in ancestors(outputs) if isinstance(scalar_op(x), ps.Sigmoid))
    return [x for x in odds if all(y.owner or isinstance(y, Constant) for y in ancestors([x]))]


def replaced(outputs: list[Variable], changes: dict[Variable, Variable]) -> list[Variable]:
    return graph_replace(outputs, changes, strict=False) if changes else outputs


@node_rewriter([pt.log1p])
def _log_complement(fgraph: FunctionGraph, node: Apply) -> list[Variable] | None:
    """``log1p(-sigmoid(x))`` is minus infinity beyond x = 37, and PyTensor misses some of them."""
    negated = is_neg(node.inputs[0])
    if negated is None or not isinstance(scalar_op(negated), ps.Sigmoid):
        return None
    stable = -pt.softplus(negated.owner.inputs[0])
    return [stable] if stable.type == node.outputs[0].type else None


@node_rewriter([pt.log1p])
def _log_normal_complement(fgraph: FunctionGraph, node: Apply) -> list[Variable] | None:
    """``1 - invprobit(x)`` is zero beyond x = 8.3, and ``invprobit(-x)`` has all its digits."""
    half = is_neg(node.inputs[0])
    if half is None or not isinstance(scalar_op(half), ps.Mul) or len(half.owner.inputs) != 2:
        return None
    factor, tail = half.owner.inputs
    is_half = isinstance(factor, Constant) and np.all(factor.data == 0.5)
    if not (is_half and isinstance(scalar_op(tail), ps.Erfc)):
        return None
    stable = pt.log(0.5 * pt.erfc(-tail.owner.inputs[0]))
    return [stable] if stable.type == node.outputs[0].type else None


@node_rewriter([pt.log1mexp])
def _complement_twice(fgraph: FunctionGraph, node: Apply) -> list[Variable] | None:
    """A survival function from a distribution function that was itself made from it."""
    (inner,) = node.inputs
    return inner.owner.inputs if isinstance(scalar_op(inner), ps.Log1mexp) else None


@node_rewriter([pt.le])
def _sigmoid_in_range(fgraph: FunctionGraph, node: Apply) -> list[Variable] | None:
    """A check that cannot fail costs as much as the rest of a logistic likelihood."""
    value, limit = node.inputs
    if (
        isinstance(scalar_op(value), ps.Sigmoid)
        and isinstance(limit, Constant)
        and np.all(limit.data == 1)
    ):
        true = pt.ones_like(value.owner.inputs[0], dtype="bool")
        return [true] if true.type == node.outputs[0].type else None
    return None


@node_rewriter([pt.switch])
def _one_softplus(fgraph: FunctionGraph, node: Apply) -> list[Variable] | None:
    """Choose the sign of the log odds by the outcome first, and take one softplus in place of two."""
    inner = [is_neg(branch) for branch in node.inputs[1:]]
    if not all(each is not None and isinstance(scalar_op(each), ps.Softplus) for each in inner):
        return None
    first, second = (each.owner.inputs[0] for each in inner)
    chosen = (
        pt.switch(node.inputs[0], -1.0, 1.0) * second
        if is_neg(first) is second
        else pt.switch(node.inputs[0], first, second)
    )
    single = -pt.softplus(chosen)
    return [single] if single.type == node.outputs[0].type else None
