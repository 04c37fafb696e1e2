"""Shapes and trial values of expressions, found without drawing from any variable."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
from pytensor.graph import FunctionGraph, Variable, graph_replace, rewrite_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.rewriting.shape import ShapeFeature

from bfmodels.backend.graph.program import Program
from bfmodels.backend.graph.queries import constant_values
from bfmodels.backend.graph.rewrites import as_tensor, lowered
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
    return constant_values(rewrite_graph(graph, include=("ShapeOpt", "canonicalize")).outputs)


def probed(model: pm.Model, expression: Variable) -> Array:
    """An expression at a few arbitrary values in (0, 1) of the variables that it reads."""
    inputs = [
        rv for rv in model.basic_RVs if rv in set(ancestors([expression], blockers=model.basic_RVs))
    ]
    shapes, rng = shapes_of(inputs), np.random.default_rng(0)
    stand_ins = [rv.type() for rv in inputs]
    outputs = lowered(
        graph_replace([expression], dict(zip(inputs, stand_ins, strict=True)), strict=False)
    )
    return Program(stand_ins, outputs, shapes)([rng.uniform(0.1, 0.9, (3, *x)) for x in shapes], 3)[
        0
    ]
