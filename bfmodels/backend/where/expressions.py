"""Parsed hypothesis text as PyTensor expressions."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable

from bfmodels.backend.graph.rewrites import as_tensor
from bfmodels.backend.graph.shapes import shapes_of
from bfmodels.core.arithmetic import evaluate
from bfmodels.core.errors import InputError
from bfmodels.core.where_parser import FUNCTIONS, Relation
from bfmodels.data.indexing import Indexing

_FUNCTIONS = {name: getattr(pt, name) for name in (*FUNCTIONS, "minimum", "maximum")}


def parameters_of(model: pm.Model) -> dict[str, Variable]:
    """What a hypothesis may name."""
    return {each.name: each for each in (*model.free_RVs, *model.deterministics, *model.data_vars)}


class Vocabulary(Indexing):
    """A model's names, shapes and coordinate labels."""

    def __init__(self, model: pm.Model) -> None:
        self.model = model
        self._shapes: dict[str, tuple[int, ...]] = {}

    def shape(self, name: str) -> tuple[int, ...]:
        if name not in self._shapes:
            self._shapes[name] = shapes_of([self.model.named_vars[name]])[0]
        return self._shapes[name]

    def labels(self, name: str, axis: int) -> list[Any]:
        dims = self.model.named_vars_to_dims.get(name)
        return list(self.model.coords.get(dims[axis]) or ()) if dims else []

    def build(self, node: ast.expr, variables: Mapping[str, Variable]) -> Variable:
        """An expression in the given stand-ins for the model's variables."""
        try:
            return self._build(node, variables)
        except InputError:
            raise
        except (ValueError, TypeError) as error:
            raise InputError(f"The shapes in {ast.unparse(node)!r} do not match.") from error

    def _build(self, node: ast.expr, variables: Mapping[str, Variable]) -> Variable:
        return evaluate(node, _FUNCTIONS, lambda leaf: self._leaf(leaf, variables))

    def _leaf(self, node: ast.expr, variables: Mapping[str, Variable]) -> Variable:
        if isinstance(node, ast.Name | ast.Subscript):
            name, positions = self.positions(node)
            variable = as_tensor(variables[name]).astype("float64")
            if isinstance(node, ast.Name):
                return pt.specify_shape(variable, positions.shape) if positions.ndim else variable
            return variable.ravel()[positions]
        if isinstance(node, ast.Constant):
            return pt.constant(np.float64(node.value))  # type: ignore[arg-type]
        assert isinstance(node, ast.List | ast.Tuple)
        return pt.stack([self._build(each, variables) for each in node.elts])

    def margin(self, relation: Relation, variables: Mapping[str, Variable]) -> Variable:
        """A vector that is positive exactly where an inequality holds."""
        gap = self.build(ast.BinOp(relation.right, ast.Sub(), relation.left), variables).ravel()
        if relation.sign != "<=":
            return gap
        # Not by adding it, since a rewrite would merge it into another constant and round it away.
        return pt.switch(pt.eq(gap, 0), np.finfo(float).tiny, gap)
