"""Tell data that a likelihood excludes from a density that only underflows."""

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor import scalar as ps
from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle

from bfmodels.backend.density.log_density import Density
from bfmodels.backend.graph.rewrites import scalar_op
from bfmodels.core.arrays import Array


def _is_minus_infinity(branch: Variable) -> bool:
    while isinstance(getattr(branch.owner, "op", None), DimShuffle) or isinstance(
        scalar_op(branch), ps.Cast
    ):
        branch = branch.owner.inputs[0]
    return isinstance(branch, Constant) and bool(np.all(branch.data == -np.inf))


def _parts(condition: Variable, joined_by: type) -> list[Variable]:
    if isinstance(scalar_op(condition), joined_by):
        return [part for each in condition.owner.inputs for part in _parts(each, joined_by)]
    return [condition]


def _exclusions(term: Variable) -> list[Variable]:
    """Conditions under any of which a log density takes its branch for values outside the support."""
    if isinstance(getattr(term.owner, "op", None), CheckParameterValue | Alloc):
        return _exclusions(term.owner.inputs[0])
    if not isinstance(scalar_op(term), ps.Switch):
        return []
    condition, if_true, if_false = term.owner.inputs
    if _is_minus_infinity(if_true):
        return _parts(condition, ps.OR) + _exclusions(if_false)
    if _is_minus_infinity(if_false):
        return [pt.eq(each, 0) for each in _parts(condition, ps.AND)] + _exclusions(if_true)
    return []


def excludes_the_data(density: Density, points: Array, *, always: bool = False) -> Array:
    """At which points some observation is outside its support; if ``always``, by a fixed bound."""
    space = density.space
    terms = (density.terms[x.name] for x in density.extras)
    conditions = [each.any() for term in terms for each in _exclusions(term)]
    if always:
        free = {block.value for block in space.blocks}
        conditions = [x for x in conditions if free.isdisjoint(ancestors([x]))]
    if not conditions:
        return np.zeros(len(points), dtype=bool)
    return np.any(space.program(conditions)(space.split(points), len(points)), axis=0)
