"""Small questions about PyTensor graphs and PyMC's variables."""

from collections.abc import Iterable, Iterator, Sequence

import pymc as pm
from pymc.data import MinibatchOp
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.logprob.abstract import MeasurableOp
from pytensor.graph import Op, Variable
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors
from pytensor.scalar import Sigmoid

from bfmodels.backend.graph.program import Program
from bfmodels.backend.graph.rewrites import lowered
from bfmodels.core.arrays import Array


def constant_values(variables: Sequence[Variable]) -> list[Array]:
    """The values of expressions that depend on data alone."""
    return [values[0] for values in Program([], lowered(variables), [])([], 1)]


def observed_values(model: pm.Model) -> dict[str, Array]:
    values = constant_values([model.rvs_to_values[rv] for rv in model.observed_RVs])
    return {rv.name: each for rv, each in zip(model.observed_RVs, values, strict=True)}


def has_minibatches(model: pm.Model) -> bool:
    graph = ancestors([*model.basic_RVs, *model.potentials, *model.rvs_to_values.values()])
    return any(isinstance(getattr(each.owner, "op", None), MinibatchOp) for each in graph)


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
    return family_of_op(rv.owner.op) if rv.owner else ""


def family_of_op(op: Op) -> str:
    """Users choose the class names of their own distributions, so those are not read."""
    core = getattr(op, "core_op", op)
    is_custom = isinstance(core, CustomDistRV | CustomSymbolicDistRV)
    if isinstance(core, CustomSymbolicDistRV) and _is_logit_normal(core):
        return "LogitNormal"
    if is_custom or not type(core).__module__.startswith(("pymc.", "pytensor.")):
        return "CustomDist"
    return type(core).__name__.removesuffix("RV").removeprefix("PyMC")


def _is_logit_normal(op: CustomSymbolicDistRV) -> bool:
    """PyMC builds it as a CustomDist: the sigmoid of a Normal of its second and third inputs."""
    outer = op.inner_outputs[0].owner
    if not isinstance(getattr(getattr(outer, "op", None), "scalar_op", None), Sigmoid):
        return False
    if family(normal := outer.inputs[0]) != "Normal":
        return False
    parameters = [
        x.owner.inputs[0]
        if getattr(getattr(x.owner, "op", None), "is_left_expand_dims", False)
        else x
        for x in distribution_parameters(normal)
    ]
    return parameters == op.inner_inputs[1:-1]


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
