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
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, unknown_name
from bfmodels.core.where_parser import FUNCTIONS, Relation
from bfmodels.data.labels import label_key

_FUNCTIONS = {name: getattr(pt, name) for name in (*FUNCTIONS, "minimum", "maximum")}


def parameters_of(model: pm.Model) -> dict[str, Variable]:
    """What a hypothesis may name."""
    return {each.name: each for each in (*model.free_RVs, *model.deterministics, *model.data_vars)}


class Vocabulary:
    """A model's names, shapes and coordinate labels."""

    def __init__(self, model: pm.Model) -> None:
        self.model = model
        self._shapes: dict[str, tuple[int, ...]] = {}

    def shape(self, name: str) -> tuple[int, ...]:
        if name not in self._shapes:
            self._shapes[name] = shapes_of([self.model.named_vars[name]])[0]
        return self._shapes[name]

    def positions(self, node: ast.Name | ast.Subscript) -> tuple[str, Array]:
        """A variable's name, and the flat positions of the elements that the node picks."""
        name = ast.unparse(node.value if isinstance(node, ast.Subscript) else node)
        shape = self.shape(name)
        positions = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        if isinstance(node, ast.Name):
            return name, positions
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if len(indices) > len(shape):
            raise InputError(
                f"{ast.unparse(node)}: {name!r} has shape {shape}, so it takes {len(shape)} "
                "indices at most."
            )
        for axis in reversed(range(len(indices))):
            positions = positions[(slice(None),) * axis + (self._index(name, axis, indices[axis]),)]
        if np.size(positions) == 0:
            raise InputError(f"{ast.unparse(node)} picks no element of {name!r}, of shape {shape}.")
        return name, np.asarray(positions)

    def labels(self, name: str, axis: int) -> list[Any]:
        dims = self.model.named_vars_to_dims.get(name)
        return list(self.model.coords.get(dims[axis]) or ()) if dims else []

    def element_name(self, name: str, position: int) -> str:
        """As ArviZ prints it: ``mu`` or ``mu[a]``."""
        indices = np.unravel_index(position, self.shape(name))
        labels = [
            (self.labels(name, axis) or range(index + 1))[index]
            for axis, index in enumerate(indices)
        ]
        return f"{name}[{', '.join(map(str, labels))}]" if labels else name

    def _index(self, name: str, axis: int, node: ast.expr) -> Any:
        if isinstance(node, ast.List):
            return [self._index(name, axis, each) for each in node.elts]
        if isinstance(node, ast.Slice):
            ends = [x and _literal(x) for x in (node.lower, node.upper, node.step)]
            if not all(end is None or isinstance(end, int) for end in ends) or ends[2] == 0:
                raise InputError(f"A slice of {name!r} takes positions, as in {name}[1:3].")
            return slice(*ends)
        key, labels, size = _literal(node), self.labels(name, axis), self.shape(name)[axis]
        texts = [str(label) for label in labels]
        if isinstance(key, int) and -size <= key < size:
            if str(key) in texts and texts.index(str(key)) != key:
                raise InputError(
                    f"{name}[{key}] could be a position or the label {key}. For a label, write "
                    f"{name}['{key}']."
                )
            return key
        if str(key) in texts:
            return texts.index(str(key))
        alike = [n for n, text in enumerate(texts) if label_key(text) == label_key(str(key))]
        if len(alike) == 1:
            return alike[0]
        if labels:
            raise unknown_name(f"label of {name!r}:", key, texts)
        raise InputError(f"{name}[{key!r}] does not exist: the positions are 0 to {size - 1}.")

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


def _literal(node: ast.expr) -> Any:
    """A label may go without quotes, as ArviZ prints it."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ast.unparse(node)
