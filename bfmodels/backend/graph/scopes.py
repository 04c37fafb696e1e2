"""Which of some scalar inputs each element of a tensor may depend on: its *scope*.

An Op that is not known makes every element depend on all that its inputs do.
"""

import math
from collections.abc import Mapping

import numpy as np
from pytensor.graph import Variable
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, Elemwise
from pytensor.tensor.math import Dot
from pytensor.tensor.subtensor import AdvancedSubtensor, BaseSubtensor, Subtensor
from scipy import sparse

from bfmodels.backend.graph.index_kernels import Indexing
from bfmodels.backend.graph.kernels import numbered
from bfmodels.backend.graph.linear_maps import Maps, linear_maps, picking, spreading
from bfmodels.backend.graph.planner import NotBatchableError, Operands
from bfmodels.core.arrays import Array
from bfmodels.estimators.special.variable_elimination import MOST_STATES

type Scope = sparse.csr_array

# A scope of this many is too wide to sum or integrate over, so no more of it is kept.
WIDEST = MOST_STATES.bit_length()


class Scopes:
    """``given`` has the scopes of the inputs, each a row for an element and a column for a scalar."""

    def __init__(self, operands: Operands, given: Mapping[Variable, Scope]) -> None:
        self.operand = operands
        self._count = next(iter(given.values())).shape[1]
        self._known: dict[Variable, Scope | None] = dict(given)

    def of(self, variable: Variable) -> Scope:
        scope = self._find(variable)
        return self._empty(variable) if scope is None else scope

    def width(self, variable: Variable) -> int:
        """The size of its largest scope."""
        scope = self._find(variable)
        return 0 if scope is None else int(np.diff(scope.indptr).max(initial=0))

    def _empty(self, variable: Variable) -> Scope:
        return sparse.csr_array((math.prod(self.operand(variable).shape), self._count))

    def _find(self, variable: Variable) -> Scope | None:
        if variable not in self._known:
            for node in toposort([variable], blockers=self._known):
                reads = any(self._known.get(each) is not None for each in node.inputs)
                for each in node.outputs:
                    self._known[each] = self._derive(each) if reads else None
        return self._known.get(variable)

    def _derive(self, variable: Variable) -> Scope | None:
        if not self.operand(variable).varies:
            return None
        parts = [
            abs(matrix) @ scope
            for source, matrix in self._maps(variable)
            if (scope := self._known.get(source)) is not None
        ]
        return _trimmed(sum(parts[1:], parts[0])) if parts else None

    def _maps(self, variable: Variable) -> Maps:
        """For each input, the elements of it that each element of the variable may read."""
        node, full = variable.owner, self.operand(variable).shape
        maps = linear_maps(variable, self.operand)
        if isinstance(node.op, CheckAndRaise):
            return [*(maps or ()), *((x, spreading((), full)) for x in node.inputs[1:])]
        if maps is not None:
            return maps
        op, inputs = node.op, [x for x in node.inputs if self._known.get(x) is not None]
        if isinstance(op, Elemwise):
            return [(x, spreading(self.operand(x).shape, full)) for x in inputs]
        if isinstance(op, CAReduce):
            shape = self.operand(inputs[0]).shape
            return [
                (inputs[0], _gathering(shape, range(len(shape)) if op.axis is None else op.axis))
            ]
        if isinstance(op, BaseSubtensor):
            is_read = isinstance(op, Subtensor | AdvancedSubtensor)
            operands = [self.operand(each) for each in node.inputs]
            indexing = Indexing.of(node, operands[0].shape, operands[1 if is_read else 2 :])
            if indexing is None:
                raise NotBatchableError
            if is_read:
                return self._indexed(variable, indexing)
        if isinstance(getattr(op, "core_op", op), Dot) and all(x.ndim == 2 for x in node.inputs):
            return self._multiplied(*node.inputs)
        batch = op.batch_ndim(node) if isinstance(op, Blockwise) else 0
        return [self._by_batch(each, batch, full) for each in inputs]

    def _pooled(self, source: Variable, axes: list[int]) -> tuple[Variable, tuple[int, ...]]:
        """A stand-in for the union of its scopes along some axes, and the shape of that."""
        shape, stand_in = self.operand(source).shape, source.type()
        self._known[stand_in] = _trimmed(_gathering(shape, axes) @ self.of(source))
        return stand_in, tuple(1 if axis in axes else size for axis, size in enumerate(shape))

    def _by_batch(
        self, source: Variable, batch: int, full: tuple[int, ...]
    ) -> tuple[Variable, Scope]:
        pooled, shape = self._pooled(source, list(range(batch, len(self.operand(source).shape))))
        return pooled, spreading((*shape[:batch], *[1] * (len(full) - batch)), full)

    def _indexed(self, variable: Variable, indexing: Indexing) -> Maps:
        source, *indices = variable.owner.inputs
        pooled, shape = self._pooled(source, [each.axis for each in indexing.varying])
        places = np.broadcast_to(numbered(shape), indexing.shape).ravel()[indexing.base]
        maps = [(pooled, picking(places, math.prod(shape)))]
        for each in indexing.varying:
            index = indices[each.number]
            maps.append((index, picking(each.elements, math.prod(self.operand(index).shape))))
        return maps

    def _multiplied(self, left: Variable, right: Variable) -> Maps:
        """The zeros of a fixed matrix, such as one of group indicators, carry nothing."""
        first, second = self.operand(left), self.operand(right)
        full = (first.shape[0], second.shape[1])
        if not first.varies:
            return [
                (
                    right,
                    sparse.kron(
                        sparse.csr_array(1.0 * first.value), sparse.eye_array(full[1]), "csr"
                    ),
                )
            ]
        if not second.varies:
            return [
                (
                    left,
                    sparse.kron(
                        sparse.eye_array(full[0]), sparse.csr_array(1.0 * second.value.T), "csr"
                    ),
                )
            ]
        pooled = self._pooled(left, [1]), self._pooled(right, [0])
        return [(stand_in, spreading(shape, full)) for stand_in, shape in pooled]


def distinct(scope: Scope) -> tuple[list[list[int]], Array]:
    """The distinct scopes, and the number of each element's."""
    sizes = np.diff(scope.indptr)
    padded = np.full((len(sizes), sizes.max(initial=1)), -1)
    padded[np.arange(padded.shape[1]) < sizes[:, None]] = scope.indices
    rows, numbers = np.unique(padded, axis=0, return_inverse=True)
    return [[x for x in row if x >= 0] for row in rows.tolist()], numbers


def _gathering(shape: tuple[int, ...], axes: list[int] | range) -> Scope:
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return spreading(kept, shape).T.tocsr()


def _trimmed(scope: Scope) -> Scope:
    scope.sort_indices()
    sizes = np.diff(scope.indptr)
    kept = np.arange(scope.nnz) - np.repeat(scope.indptr[:-1], sizes) < WIDEST
    ends = np.append(0, np.cumsum(np.minimum(sizes, WIDEST)))
    return sparse.csr_array((np.ones(kept.sum()), scope.indices[kept], ends), shape=scope.shape)
