"""Small questions about, and rewrites of, PyTensor graphs."""

import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.abstract import MeasurableOp
from pytensor import scalar as ps
from pytensor.graph import Apply, Constant, FunctionGraph, Op, Variable, rewrite_graph
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.rewriting.basic import SequentialGraphRewriter, dfs_rewriter, node_rewriter
from pytensor.graph.traversal import ancestors
from pytensor.tensor.rewriting.math import is_neg

from bfmodels.backend.graph.program import Program
from bfmodels.core.arrays import Array

_LOWERING = ("inline_ofg_expansion", "lower_xtensor", "local_check_parameter_to_ninf_switch")


def as_tensor(variable: Variable) -> Variable:
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def lowered(outputs: Sequence[Variable]) -> list[Variable]:
    """A copy of the graph in plain tensors, without named dimensions."""
    outputs = [as_tensor(output) for output in outputs]
    if any(hasattr(each.type, "dims") for each in ancestors(outputs)):
        return list(rewrite_graph(outputs, include=("lower_xtensor",), clone=True))
    return outputs


def stabilised(output: Variable) -> Variable:
    """A copy of a log density that stays finite far into the tails."""
    include = (*_LOWERING, "canonicalize", "stabilize")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # constant folding takes log(0)
        return rewrite_graph(
            output,
            include=include,
            custom_rewrite=SequentialGraphRewriter(
                dfs_rewriter(_log_complement), dfs_rewriter(_sigmoid_in_range, _one_softplus)
            ),
            clone=True,
        )


def scalar_op(variable: Variable) -> ps.ScalarOp | None:
    return getattr(variable.owner.op, "scalar_op", None) if variable.owner else None


@node_rewriter([pt.log1p])
def _log_complement(fgraph: FunctionGraph, node: Apply) -> list[Variable] | None:
    """``log1p(-sigmoid(x))`` is minus infinity beyond x = 37, and PyTensor misses some of them."""
    negated = is_neg(node.inputs[0])
    if negated is None or not isinstance(scalar_op(negated), ps.Sigmoid):
        return None
    stable = -pt.softplus(negated.owner.inputs[0])
    return [stable] if stable.type == node.outputs[0].type else None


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


def constant_values(variables: Sequence[Variable]) -> list[Array]:
    """The values of expressions that depend on data alone."""
    return [values[0] for values in Program([], lowered(variables), [])([], 1)]


def is_random(expressions: Iterable[Variable], given: Sequence[Variable] = ()) -> bool:
    """Whether expressions depend on any random variable but the given ones."""
    return any(
        isinstance(getattr(each.owner, "op", None), MeasurableOp) and each not in given
        for each in ancestors(list(expressions), blockers=given)
    )


def parents(model: pm.Model, variables: Iterable[Variable]) -> list[Variable]:
    """The free variables that expressions depend on directly."""
    found = set(ancestors(list(variables), blockers=model.basic_RVs))
    return [rv for rv in model.free_RVs if rv in found]


def with_ancestors(model: pm.Model, variables: Iterable[Variable]) -> list[Variable]:
    """The free variables among these expressions and all that they depend on."""
    found = set(ancestors(list(variables), blockers=model.observed_RVs))
    return [rv for rv in model.free_RVs if rv in found]


def ops_of(model: pm.Model, rv: Variable) -> Iterator[Op]:
    """Every Op in a variable's own distribution, inner graphs included."""
    others = [each for each in model.basic_RVs if each is not rv]
    waiting = [each for each in ancestors([rv], blockers=others) if each not in others]
    while waiting:
        node = waiting.pop().owner
        if node is not None:
            yield node.op
            if isinstance(node.op, HasInnerGraph):
                waiting.extend(ancestors(node.op.inner_outputs))


def family(rv: Variable) -> str:
    """The name of a variable's distribution, such as ``"Normal"``."""
    return family_of_op(rv.owner.op)


def family_of_op(op: Op) -> str:
    return type(getattr(op, "core_op", op)).__name__.removesuffix("RV").removeprefix("PyMC")


def distribution_parameters(rv: Variable) -> list[Variable]:
    return list(rv.owner.op.dist_params(rv.owner))


def is_elementwise(rv: Variable) -> bool:
    """Whether a variable's elements are independent given its parents."""
    op = getattr(rv.owner.op, "core_op", rv.owner.op)
    return getattr(op, "ndim_supp", None) == 0


def has_scalar_parameters(rv: Variable) -> bool:
    """Whether each element has parameters of its own, which broadcast like the variable."""
    cores = getattr(rv.owner.op, "ndims_params", None)
    return is_elementwise(rv) and cores is not None and not any(cores) and family(rv) != "Truncated"


def is_exchangeable(rv: Variable) -> bool:
    """Whether the elements along the last axis are independent and alike, given the parents."""
    return has_scalar_parameters(rv) and all(
        each.ndim == 0 or each.type.broadcastable[-1] for each in distribution_parameters(rv)
    )
