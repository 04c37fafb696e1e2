"""Batched forms of PyTensor's matrix Ops, on NumPy's stacked linear algebra."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

import numpy as np
from pytensor.graph import Apply, Op
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.linalg.decomposition.cholesky import Cholesky
from pytensor.tensor.linalg.inverse import MatrixInverse
from pytensor.tensor.linalg.solvers.general import Solve
from pytensor.tensor.linalg.solvers.psd import CholeskySolve
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.linalg.summary import Det, SLogDet
from pytensor.tensor.math import Dot
from scipy import linalg

from bfmodels.backend.graph.kernels import Kernel, Operand, kernel
from bfmodels.core.arrays import Array, cholesky_or_nan, nan_where_singular


@singledispatch
def _stacked(op: Op) -> Kernel | None:
    """The Op for stacks of matrices, with the stack on the leading axes."""
    return None


def _substitute(a: Array, b: Array, lower: bool, unit_diagonal: bool = False) -> Array:
    """Solve triangular systems, looping over whichever is shorter: the rows or the stack."""
    size = a.shape[-1]
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    x = np.array(np.broadcast_to(b, (*stack, *b.shape[-2:])), dtype=float)
    if np.prod(stack) < size:
        a = np.broadcast_to(a, (*stack, size, size))
        for item in np.ndindex(stack):
            x[item] = linalg.blas.dtrsm(1.0, a[item], x[item], lower=lower, diag=unit_diagonal)
        return x
    for row in range(size) if lower else reversed(range(size)):
        known = slice(0, row) if lower else slice(row + 1, size)
        x[..., row, :] -= np.einsum("...i,...ij->...j", a[..., row, known], x[..., known, :])
        if not unit_diagonal:
            x[..., row, :] /= a[..., row, row, None]
    return x


def _for_vectors_too(op: Any, solve: Callable[[Array, Array], Array]) -> Kernel:
    return solve if op.b_ndim == 2 else lambda a, b: solve(a, b[..., None])[..., 0]


@_stacked.register
def _(op: Cholesky) -> Kernel:
    return cholesky_or_nan if op.lower else lambda a: cholesky_or_nan(a.mT).mT


@_stacked.register
def _(op: MatrixInverse) -> Kernel:
    return lambda a: nan_where_singular(np.linalg.inv, a)


@_stacked.register
def _(op: Det) -> Kernel:
    return np.linalg.det


@_stacked.register
def _(op: SLogDet) -> Kernel:
    return np.linalg.slogdet


@_stacked.register
def _(op: SolveTriangular) -> Kernel:
    return _for_vectors_too(op, lambda a, b: _substitute(a, b, op.lower, op.unit_diagonal))


@_stacked.register
def _(op: CholeskySolve) -> Kernel:
    def solve(factor: Array, b: Array) -> Array:
        lower = factor if op.lower else factor.mT
        return _substitute(lower.mT, _substitute(lower, b, lower=True), lower=False)

    return _for_vectors_too(op, solve)


@_stacked.register
def _(op: Solve) -> Kernel | None:
    if op.assume_a not in ("gen", "pos", "sym"):  # the others read only a part of the matrix
        return None
    return _for_vectors_too(op, lambda a, b: nan_where_singular(np.linalg.inv, a) @ b)


@_stacked.register
def _(op: Dot) -> Kernel:
    return np.matmul


@kernel.register(Blockwise)
@kernel.register(Cholesky)
@kernel.register(MatrixInverse)
@kernel.register(Det)
@kernel.register(SLogDet)
@kernel.register(SolveTriangular)
@kernel.register(CholeskySolve)
@kernel.register(Solve)
@kernel.register(Dot)
def _(op: Op, node: Apply, operands: list[Operand]) -> Kernel | None:
    core = op.core_op if isinstance(op, Blockwise) else op
    if isinstance(core, Dot) and len(operands[0].shape) == 2:
        if not operands[0].varies:
            return lambda a, b: (a[..., 0] @ b.reshape(len(b), -1)).reshape(len(a), *b.shape[1:])
        if not operands[1].varies:
            return lambda a, b: b[..., 0].T @ a
    function = _stacked(core)
    if function is None:
        return None

    def with_batch_first(*arrays: Array) -> Array | list[Array]:
        result = function(*(np.ascontiguousarray(np.moveaxis(x, -1, 0)) for x in arrays))
        if len(node.outputs) == 1:
            return np.moveaxis(result, 0, -1)
        return [np.moveaxis(each, 0, -1) for each in result]

    return with_batch_first
