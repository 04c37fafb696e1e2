"""Tensors that are affine in some latent variables, with coefficients that depend on the others.

Each element is a fixed combination of *features*. A feature is one latent coordinate, or 1, times
a *scale*: a product of *atoms*, which are elements of expressions in the other variables.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np
import pytensor.tensor as pt
from pytensor import scalar as ps
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.graph import Variable
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.math import Dot
from scipy import sparse

from bfmodels.backend.density.space import Block
from bfmodels.backend.graph.kernels import numbered
from bfmodels.backend.graph.linear_maps import (
    MOST_ENTRIES,
    elementwise_op,
    linear_maps,
    picking,
    spreading,
)
from bfmodels.backend.graph.planner import Operands
from bfmodels.core.arrays import Array

type Form = sparse.csr_array


class NotAffineError(Exception):
    """It would be, perhaps, without these ``blocks`` among the latent ones."""

    def __init__(self, blocks: Collection[Variable]) -> None:
        self.blocks = set(blocks)


class Forms:
    """``scales`` lists each scale's atoms, and ``features`` each feature's scale and coordinate."""

    def __init__(self, operands: Operands, latent: Sequence[Block]) -> None:
        self.operand = operands
        self.dim = sum(block.size for block in latent)
        self.atoms: list[Variable] = []
        self.atom_count = 0
        self.scales: dict[tuple[int, ...], int] = {(): 0}
        self.features = {(0, column): column for column in range(self.dim + 1)}
        self._sizes = {block.value: block.size for block in latent}
        self._read = {value: frozenset([value]) for value in self._sizes}
        self._inlined: dict[Variable, Variable] = {}
        starts = np.cumsum([0, *self._sizes.values()])
        self._forms = {
            block.value: picking(start + np.arange(block.size), self.dim + 1)
            for block, start in zip(latent, starts, strict=False)
        }

    def plain(self, variable: Variable) -> Variable:
        """The same value from outside any graph within an Op."""
        while variable.owner and isinstance(variable.owner.op, OpFromGraph):
            if variable not in self._inlined:
                outputs = inline_ofg_node(variable.owner)
                self._inlined.update(zip(variable.owner.outputs, outputs, strict=True))
            variable = self._inlined[variable]
        return variable

    def sources(self, variable: Variable) -> list[Variable]:
        """The inputs whose values it reads, and not just their shapes."""
        if variable.owner is None or not self.operand(variable).varies:
            return []
        is_second = isinstance(elementwise_op(variable), ps.Second)
        return [self.plain(each) for each in variable.owner.inputs[is_second:]]

    def reads(self, variable: Variable) -> frozenset[Variable]:
        """The latent blocks that it depends on."""
        variable = self.plain(variable)
        if variable not in self._read:
            self._read[variable] = frozenset().union(*map(self.reads, self.sources(variable)))
        return self._read[variable]

    def of(self, variable: Variable) -> Form:
        """A row for each element."""
        variable = self.plain(variable)
        if variable not in self._forms:
            self._forms[variable] = self._derive(variable)
        return self.current(self._forms[variable])

    def current(self, form: Form) -> Form:
        """With a column for each feature known by now."""
        shape = (form.shape[0], len(self.features))
        return sparse.csr_array((form.data, form.indices, form.indptr), shape=shape)

    def constant(self, values: Array) -> Form:
        return picking(np.full(np.size(values), self.dim), len(self.features), np.ravel(values))

    def spread(self, variable: Variable, full: tuple[int, ...]) -> Form:
        shape = self.operand(variable).shape
        return self.of(variable) if shape == full else spreading(shape, full) @ self.of(variable)

    def require_checks_free(self, variable: Variable) -> None:
        """A check on latent values cuts their normal distribution."""
        if isinstance(variable.owner.op, CheckAndRaise):
            for condition in variable.owner.inputs[1:]:
                if self.reads(condition):
                    raise NotAffineError(self.reads(condition))

    def _derive(self, variable: Variable) -> Form:
        if not self.operand(variable).varies:
            return self.constant(self.operand(variable).value)
        if variable.owner and (maps := linear_maps(variable, self.operand)):
            self.require_checks_free(variable)
            parts = [matrix @ self.of(source) for source, matrix in maps if matrix.nnz]
            zero = self.constant(np.zeros(self.operand(variable).shape))
            return sum(map(self.current, parts[1:]), self.current(parts[0] if parts else zero))
        if (pair := self.contraction(variable)) is not None:
            return self._contracted(variable, *pair)
        if not self.reads(variable):
            return self._as_atoms(variable)
        factors = self.factors(variable)
        latent = [each for each in factors or () if self.reads(each)]
        if len(latent) != 1:
            raise self.not_affine(variable, latent)
        full = self.operand(variable).shape
        return self.product([self.spread(each, full) for each in factors or ()])

    def not_affine(self, variable: Variable, factors: Sequence[Variable] = ()) -> NotAffineError:
        """Of a product, the smaller factor goes: the loadings, say, and not the scores."""
        sets = [self.reads(each) for each in factors or [variable]]
        return NotAffineError(min(sets, key=lambda blocks: sum(self._sizes[x] for x in blocks)))

    def factors(self, variable: Variable) -> list[Variable] | None:
        """Of an elementwise product, quotient or square."""
        op, inputs = elementwise_op(variable), variable.owner.inputs
        if isinstance(op, ps.Mul):
            return inputs
        if isinstance(op, ps.TrueDiv) and not self.reads(inputs[1]):
            return [inputs[0], pt.reciprocal(inputs[1])]
        is_power = isinstance(op, ps.Pow) and not self.operand(inputs[1]).varies
        if isinstance(op, ps.Sqr) or (is_power and np.all(self.operand(inputs[1]).value == 2)):
            return [inputs[0], inputs[0]]
        return None

    def contraction(self, variable: Variable) -> tuple[Variable, Variable] | None:
        """The two stacks of matrices whose product it is, with a triangular solve as one."""
        node = variable.owner
        op = node and getattr(node.op, "core_op", node.op)
        if isinstance(op, Dot) and min(each.ndim for each in node.inputs) > 1:
            return node.inputs[0], node.inputs[1]
        if not (isinstance(op, SolveTriangular) and self.reads(node.inputs[1])):
            return None
        matrix, right = node.inputs
        if self.reads(matrix):
            raise self.not_affine(matrix)
        identity = np.eye(self.operand(matrix).shape[-1])
        options = {"lower": op.lower, "unit_diagonal": op.unit_diagonal}
        inverse = pt.linalg.solve_triangular(matrix, identity, b_ndim=2, **options)
        return inverse, right[..., None] if op.b_ndim == 1 else right

    def paired(self, first: Variable, second: Variable) -> tuple[Array, Array, Array]:
        """For each product within a matrix product: the places of its two factors and of its sum."""
        shapes = [self.operand(each).shape for each in (first, second)]
        left, right = numbered(shapes[0])[..., None], numbered(shapes[1])[..., None, :, :]
        full = np.broadcast_shapes(left.shape, right.shape)
        if math.prod(full) > MOST_ENTRIES:
            raise NotAffineError(self.reads(first) | self.reads(second))
        sums = numbered((*full[:-2], 1, full[-1]))
        left, right, sums = (np.broadcast_to(each, full).ravel() for each in (left, right, sums))
        return left, right, sums

    def _contracted(self, variable: Variable, first: Variable, second: Variable) -> Form:
        if self.reads(first) and self.reads(second):
            raise self.not_affine(variable, [first, second])
        left, right, sums = self.paired(first, second)
        size = math.prod(self.operand(variable).shape)
        for fixed, own, other, places in (
            (first, left, second, right),
            (second, right, first, left),
        ):
            if not self.operand(fixed).varies:
                form, values = self.of(other), np.ravel(self.operand(fixed).value)[own]
                used = values != 0
                entries = (values[used].astype(float), (sums[used], places[used]))
                return sparse.csr_array(entries, shape=(size, form.shape[0])) @ form
        if not self.reads(variable):
            return self._as_atoms(variable)
        products = self.product([self.of(first)[left], self.of(second)[right]])
        return picking(sums, size).T.tocsr() @ products

    def _as_atoms(self, variable: Variable) -> Form:
        """Elements of an elementwise Op that have equal inputs, as within a group, share an atom."""
        full = self.operand(variable).shape
        firsts = places = np.arange(math.prod(full))
        if len(places) > 1 and variable.owner and isinstance(variable.owner.op, Elemwise):
            inputs = [self.spread(each, full) for each in variable.owner.inputs]
            rng = np.random.default_rng(0)
            marks = np.column_stack([x @ rng.uniform(1, 2, x.shape[1]) for x in inputs])
            _, firsts, places = np.unique(marks, axis=0, return_index=True, return_inverse=True)
        self.atoms.append(pt.as_tensor(variable).astype("float64").ravel()[firsts])
        new = range(self.atom_count, self.atom_count + len(firsts))
        self.atom_count += len(firsts)
        features = np.array([self._feature((atom,), self.dim) for atom in new])
        return picking(features[places], len(self.features))

    def _feature(self, atoms: tuple[int, ...], column: int) -> int:
        scale = self.scales.setdefault(tuple(sorted(atoms)), len(self.scales))
        return self.features.setdefault((scale, column), len(self.features))

    def product(self, forms: Sequence[Form]) -> Form:
        """Row by row. At most one of them holds latent coordinates."""
        first, *others = forms
        for second in others:
            rows = np.repeat(np.arange(first.shape[0]), np.diff(first.indptr))
            counts = np.diff(second.indptr)[rows]
            if counts.sum() > MOST_ENTRIES:
                raise NotAffineError(self._sizes)
            left = np.repeat(np.arange(first.nnz), counts)
            right = np.arange(len(left)) - np.repeat(
                np.cumsum(counts) - counts - second.indptr[rows], counts
            )
            known, scales = list(self.features), list(self.scales)
            keys = first.indices[left].astype(np.int64) * len(known) + second.indices[right]
            pairs, places = np.unique(keys, return_inverse=True)
            found = [
                self._feature(
                    scales[known[a][0]] + scales[known[b][0]], min(known[a][1], known[b][1])
                )
                for a, b in zip(*np.divmod(pairs, len(known)), strict=True)
            ]
            entries = (
                first.data[left] * second.data[right],
                (rows[left], np.array(found, dtype=int)[places]),
            )
            first = sparse.csr_array(entries, shape=(first.shape[0], len(self.features)))
        return first
