"""Shapes and trial values of expressions, found without drawing from any variable."""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
from pytensor.graph import FunctionGraph, Variable, graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor.rewriting.shape import ShapeFeature

from bfmodels.backend.graph.program import Program
from bfmodels.backend.graph.queries import constant_values
from bfmodels.backend.graph.rewrites import as_tensor, lowered, rewritten
from bfmodels.core.arrays import Array


def shapes_of(variables: Sequence[Variable]) -> list[tuple[int, ...]]:
    """Shapes, also where they rest on dims or data, found without drawing from the variables."""
    if not any(None in each.type.shape for each in variables):
        return [each.type.shape for each in variables]
    return [
        tuple(map(int, x)) for x in inferred_values([as_tensor(each).shape for each in variables])
    ]


def inferred_values(sizes: Sequence[Variable]) -> list[Array]:
    graph = FunctionGraph(
        outputs=lowered(sizes), features=[ShapeFeature()], clone=True, copy_inputs=False
    )
    return constant_values(rewritten(graph, include=("ShapeOpt", "canonicalize")).outputs)


class Probe:
    """An expression as a function of the variables that it reads directly, its ``inputs``."""

    def __init__(self, model: pm.Model, expression: Variable) -> None:
        read = set(ancestors([expression], blockers=model.basic_RVs))
        self.inputs = [rv for rv in model.basic_RVs if rv in read]
        self._shapes, stand_ins = shapes_of(self.inputs), {rv: rv.type() for rv in self.inputs}
        outputs = lowered(graph_replace([expression], stand_ins, strict=False))
        self._program = Program(list(stand_ins.values()), outputs, self._shapes)

    def examples(self, count: int, seed: int = 0) -> dict[Variable, Array]:
        """Arbitrary values in (0, 1), which suit most supports."""
        rng = np.random.default_rng(seed)
        shapes = zip(self.inputs, self._shapes, strict=True)
        return {rv: rng.uniform(0.1, 0.9, (count, *shape)) for rv, shape in shapes}

    def __call__(self, values: Mapping[Variable, Array]) -> Array:
        count = max(map(len, values.values()), default=3)
        return self._program([values[rv] for rv in self.inputs], count)[0]


def probed(model: pm.Model, expression: Variable) -> Array:
    """An expression at a few arbitrary values of the variables that it reads."""
    probe = Probe(model, expression)
    return probe(probe.examples(3))
