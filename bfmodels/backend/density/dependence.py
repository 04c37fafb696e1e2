"""What in a log density depends on one setting."""

from collections.abc import Callable, Sequence

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor import scalar as ps
from pytensor.graph import Variable, graph_replace
from pytensor.graph.traversal import ancestors, walk

from bfmodels.backend.density.log_density import Density
from bfmodels.backend.graph.program import Program
from bfmodels.backend.graph.rewrites import scalar_op, stabilised
from bfmodels.core.arrays import Array


def moves_the_support(density: Density, setting: Variable, margins: Sequence[Variable]) -> bool:
    """Whether a transform, a region's ``margins`` or an edge of the density moves with a setting.

    A sample then stands for other values, or lacks some, so reweighting it would be wrong.
    """
    space = density.space
    placed = space.in_values([*(block.rv for block in space.blocks), *margins])
    if setting in ancestors(placed):
        return True
    coordinates = {block.value for block in space.blocks}
    for each in walk(density.terms.values(), _inputs_outside_checks):
        if isinstance(scalar_op(each), ps.LogicalComparison):
            reads = set(ancestors([each]))
            if setting in reads and coordinates & reads:
                return True
    return False


def _inputs_outside_checks(variable: Variable) -> Sequence[Variable]:
    if variable.owner is None:
        return ()
    is_check = isinstance(variable.owner.op, CheckParameterValue)
    return variable.owner.inputs[:1] if is_check else variable.owner.inputs


def _terms_with(density: Density, setting: Variable) -> list[Variable]:
    return [term.sum() for term in density.terms.values() if setting in ancestors([term])]


def variables_beside(density: Density, setting: Variable) -> list[Variable]:
    """Those that share a term of the log density with a setting."""
    read = set(ancestors(_terms_with(density, setting)))
    return [block.rv for block in density.space.blocks if block.value in read]


def terms_reading(density: Density, setting: Variable) -> Callable[[Array, float], Array]:
    """The terms of the log density that read a setting, as a function of points and its value."""
    stand_in = setting.type()
    terms = _terms_with(density, setting)
    total = stabilised(
        graph_replace(pt.add(np.float64(0), *terms), {setting: stand_in}, strict=False)
    )
    read = set(ancestors([total]))
    blocks = [block for block in density.space.blocks if block.value in read]
    shapes = [(), *(block.value_shape for block in blocks)]
    program = Program([stand_in, *(block.value for block in blocks)], [total], shapes)

    def evaluate(points: Array, value: float) -> Array:
        own = [points[:, x.columns].reshape(len(points), *x.value_shape) for x in blocks]
        return program([np.full(len(points), value, dtype=setting.dtype), *own], len(points))[0]

    return evaluate
