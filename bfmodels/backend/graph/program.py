"""Evaluate a PyTensor graph on many points at once, with no compilation.

PyTensor's own `vectorize_graph` leaves a Python loop over points in products, indexed updates,
joins and solves, which most models or their gradients contain. Here the graph is planned once on
an example point: everything that is the same for all points is computed then, shapes included,
and what remains runs as NumPy calls.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pytensor
from pytensor import scalar as ps
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Apply, Constant, Variable
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import toposort
from pytensor.scalar.loop import ScalarLoop
from pytensor.tensor.basic import ARange, Nonzero
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.math import Sum
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.shape import Shape, Shape_i

from bfmodels.backend.graph import matrix_kernels  # noqa: F401  (registers its kernels)
from bfmodels.backend.graph.kernels import (
    GeneratorSlot,
    Kernel,
    Operand,
    kernel,
    perform,
    same_batch,
)
from bfmodels.core.arrays import Array

_CACHED_ELEMENTS = 2**16  # the widest array of a chunk then stays in the processor's cache
_FEWEST_IN_CHUNK = 16  # a shorter batch axis makes NumPy's inner loops slower than none
_WORK_OF_A_PYTHON_CALL = 5_000


class _NotBatchableError(Exception):
    pass


@dataclass(eq=False)
class _Slot:
    """A value in the plan: fixed, or computed for each point by ``function`` of ``sources``."""

    operand: Operand
    example: Any = None
    function: Kernel | None = None
    sources: Sequence["_Slot"] = ()
    elementwise: Any = None
    work: int = 0

    @classmethod
    def fixed(cls, value: Any) -> "_Slot":
        numeric = isinstance(value, np.ndarray | np.generic | int | float)
        if not numeric:
            return cls(Operand((), value if value is not None else _NONE), value)
        return cls(Operand(np.shape(value), value), np.asarray(value)[..., None])

    @property
    def size(self) -> int:
        return int(np.prod(self.operand.shape, dtype=int))

    @property
    def value(self) -> Any:
        return None if self.operand.value is _NONE else self.operand.value


_NONE = object()


class _Planner:
    def __init__(
        self, inputs: Sequence[Variable], examples: Sequence[Array], generator: GeneratorSlot | None
    ) -> None:
        self._generator = generator
        self.inputs = [_Slot(Operand(example.shape[:-1]), example) for example in examples]
        self._slots: dict[Variable, _Slot] = dict(zip(inputs, self.inputs, strict=True))
        self.steps: list[_Slot] = []

    def plan(self, outputs: Sequence[Variable]) -> list[_Slot]:
        for node in toposort(outputs, blockers=list(self._slots)):
            if isinstance(node.op, OpFromGraph):
                results = self.plan(inline_ofg_node(node))
            else:
                results = self._plan_node(node, [self._slot(each) for each in node.inputs])
            self._slots.update(zip(node.outputs, results, strict=True))
        return [self._slot(output) for output in outputs]

    def _slot(self, variable: Variable) -> _Slot:
        if variable not in self._slots:
            if not isinstance(variable, Constant | SharedVariable):
                raise LookupError(f"{variable} is not an input of the graph")
            value = variable.data if isinstance(variable, Constant) else variable.get_value()
            self._slots[variable] = _Slot.fixed(value)
        return self._slots[variable]

    def _plan_node(self, node: Apply, sources: list[_Slot]) -> list[_Slot]:
        op, scalar_op = node.op, getattr(node.op, "scalar_op", None)
        if isinstance(op, Shape | Shape_i) and sources[0].operand.varies:
            shape = np.array(sources[0].operand.shape, dtype=np.int64)
            return [_Slot.fixed(shape if isinstance(op, Shape) else shape[op.i])]
        if isinstance(scalar_op, ps.Second):  # takes only the shape of its first input
            full = np.broadcast_shapes(*(source.operand.shape for source in sources))
            if not sources[1].operand.varies:
                return [_Slot.fixed(np.broadcast_to(sources[1].value, full))]
            return [self._add(lambda x: np.broadcast_to(x, (*full, x.shape[-1])), sources[1:])]
        if isinstance(op, RandomVariable):
            if self._generator is None:
                raise TypeError(f"The graph draws at random from {op}.")
            draw = self._generator.kernel(
                op, [source.operand for source in sources], sources[1].value
            )
            return [sources[0], self._add(draw, [self.inputs[0], *sources[2:]])]
        if isinstance(op, HasInnerGraph) or isinstance(scalar_op, ScalarLoop):
            raise _NotBatchableError
        if not any(source.operand.varies for source in sources):
            return [_Slot.fixed(each) for each in _once(node, [s.value for s in sources])]
        if isinstance(op, Sum) and node.outputs[0].ndim == 0 and node.inputs[0].dtype == "float64":
            return [self._total(sources[0], sources[0].size)]
        if isinstance(op, Nonzero | ARange):  # the shape would differ between points
            raise _NotBatchableError
        function = kernel(op, node, [source.operand for source in sources])
        result = self._add(function or _looped(node, sources), sources)
        result.work += 0 if function else _WORK_OF_A_PYTHON_CALL
        result.elementwise = scalar_op if isinstance(op, Elemwise) else None
        if len(node.outputs) == 1:
            return [result]
        return [self._add(lambda xs, n=n: xs[n], [result]) for n in range(len(node.outputs))]

    def _add(self, function: Kernel, sources: Sequence[_Slot]) -> _Slot:
        example = function(*(source.example for source in sources))
        if not isinstance(example, np.ndarray):
            slot = _Slot(Operand(()), example, function, sources)
        else:
            slot = _Slot(Operand(example.shape[:-1]), example, function, sources, work=example.size)
            if example.size > _CACHED_ELEMENTS:  # only the shape matters, so spare the memory
                slot.example = np.broadcast_to(example.flat[0], example.shape)
        self.steps.append(slot)
        return slot

    def _total(self, slot: _Slot, count: int) -> _Slot:
        """The sum of ``slot`` broadcast to ``count`` elements.

        Sums are taken before additions, scalar factors and scalar switches, which halves the
        passes over the data in a typical likelihood.
        """
        repeats = count / max(slot.size, 1)
        if not slot.operand.varies:
            return _Slot.fixed(np.sum(slot.value, dtype=float) * repeats)
        op, sources = slot.elementwise, slot.sources
        wide = [source for source in sources if source.size > 1]
        if wide and isinstance(op, ps.Add | ps.Sub | ps.Neg):
            totals = [self._total(source, count) for source in sources]
            return self._add(slot.function, totals)  # type: ignore[arg-type]
        if len(wide) == 1 and isinstance(op, ps.Mul):
            totals = [self._total(source, count if source in wide else 1) for source in sources]
            return self._add(lambda *factors: reduce(np.multiply, factors), totals)
        if wide and isinstance(op, ps.Switch) and sources[0].size == 1:
            branches = [self._total(source, count) for source in sources[1:]]
            return self._add(lambda c, a, b: np.where(c.ravel(), a, b), [sources[0], *branches])
        return self._add(lambda x: _column_sums(x) * repeats, [slot])


def _column_sums(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1]).sum(axis=0, dtype=float)


def _once(node: Apply, values: list[Any]) -> list[Any]:
    if isinstance(node.op, Blockwise | Elemwise):  # or they would call the C compiler
        node = node.clone()
        node.op.prepare_node(node, None, None, "py")
    return perform(node, values)


def _looped(node: Apply, sources: list[_Slot]) -> Kernel:
    """An Op with no batched form runs its own Python code on one point after another."""
    node = node.clone()
    node.op.prepare_node(node, None, None, "py")

    def loop(*arrays: Array) -> Array | list[Array]:
        varying = [n for n, source in enumerate(sources) if source.operand.varies]
        values, results = [source.value for source in sources], []
        batches = same_batch(*(arrays[n] for n in varying))
        for point in range(batches[0].shape[-1]):
            for n, batch in zip(varying, batches, strict=True):
                values[n] = np.array(batch[..., point], dtype=node.inputs[n].dtype)
            try:
                results.append(perform(node, values))
            except (ArithmeticError, ValueError):  # a point that the Op's author never expected
                results.append([])
        sound = next((result for result in results if result), None)
        if sound is None:
            raise _NotBatchableError
        failed = [np.full(np.shape(each), np.nan) for each in sound]
        columns = zip(*(result or failed for result in results), strict=True)
        stacked = [np.stack(column, axis=-1) for column in columns]
        return stacked[0] if len(stacked) == 1 else stacked

    return loop


class _Batched:
    def __init__(self, planner: _Planner, outputs: Sequence[Variable]) -> None:
        self._inputs, self._outputs = planner.inputs, planner.plan(outputs)
        uses, self._steps = Counter(self._outputs), []
        for step in reversed(planner.steps):
            if uses[step]:
                last_use = [source for source in set(step.sources) if not uses[source]]
                uses.update(step.sources)
                self._steps.append((step, last_use))
        self._steps.reverse()
        self._fixed = {slot: slot.example for slot in uses if not slot.operand.varies}
        self.work = sum(step.work for step, _ in self._steps)
        self.width = max([1, *(slot.size for slot in uses if slot.operand.varies)])

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        values = self._fixed | dict(zip(self._inputs, arrays, strict=True))
        for step, last_use in self._steps:
            values[step] = step.function(*[values[source] for source in step.sources])  # type: ignore[misc]
            for source in last_use:
                del values[source]
        return [values[output] for output in self._outputs]


class _Compiled:
    """For loops and shapes that vary: Numba compiles the graph, to run on one point at a time."""

    work, width = 4 * _WORK_OF_A_PYTHON_CALL, 64

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        self._dtypes = [each.dtype for each in inputs]
        self._function = pytensor.function(
            list(inputs), list(outputs), mode="NUMBA", on_unused_input="ignore", trust_input=True
        )

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        points = [
            np.array(np.moveaxis(x, -1, 0), t, order="C")
            for x, t in zip(arrays, self._dtypes, strict=True)
        ]
        count = len(points[0]) if points else 1
        results = [self._function(*(x[n, ...] for x in points)) for n in range(count)]
        return [np.stack(column, axis=-1) for column in zip(*results, strict=True)]


class Program:
    """The outputs of a graph for many points. Arrays have the points on their first axis."""

    def __init__(
        self,
        inputs: Sequence[Variable],
        outputs: Sequence[Variable],
        shapes: Sequence[tuple[int, ...]],
        generator: GeneratorSlot | None = None,
    ) -> None:
        examples = [
            np.full((*shape, 1), 0.25).astype(each.dtype)
            for each, shape in zip(inputs, shapes, strict=True)
        ]
        self._run: _Batched | _Compiled
        try:
            with np.errstate(all="ignore"):
                self._run = _Batched(_Planner(inputs, examples, generator), outputs)
        except _NotBatchableError:
            self._run = _Compiled(inputs, outputs)
        self.compiled = isinstance(self._run, _Compiled)
        self.work = self._run.work
        fitting = _CACHED_ELEMENTS // self._run.width
        self._chunk = min(fitting, 4_096) if fitting >= _FEWEST_IN_CHUNK else 1
        if 4 <= fitting < _FEWEST_IN_CHUNK:
            self._chunk = _FEWEST_IN_CHUNK

    def __call__(self, arrays: Sequence[Array], count: int) -> list[Array]:
        results: list[Array] = []
        with np.errstate(all="ignore"):
            for start in range(0, max(count, 1), self._chunk):
                rows = slice(start, start + self._chunk)
                chunk = [np.ascontiguousarray(np.moveaxis(x[rows], 0, -1)) for x in arrays]
                outputs = self._run(chunk)
                results = results or [np.empty((count, *x.shape[:-1]), x.dtype) for x in outputs]
                for result, output in zip(results, outputs, strict=True):
                    result[rows] = np.moveaxis(output, -1, 0)
        return results
