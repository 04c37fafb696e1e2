"""Find parameter values that the prior allows but some distribution does not."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from pymc.logprob.utils import CheckParameterValue
from pytensor import scalar as ps
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.basic import MakeVector, ScalarFromTensor, TensorFromScalar
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.shape import Shape

from bfmodels.backend.density.log_density import Density
from bfmodels.backend.density.prior_points import PriorPoints
from bfmodels.backend.density.space import Space
from bfmodels.backend.graph.queries import parents, scalar_op
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError

_ROUNDING = 1e-9
_PROBE_WORK = 2e7


@dataclass(frozen=True)
class Requirement:
    """A distribution needs ``margin`` to be nowhere negative; ``strict`` ones, to be positive."""

    owner: str
    text: str
    margin: Variable
    strict: bool
    may_be_guarded: bool = False


def requirements(density: Density) -> list[Requirement]:
    """The parameter checks in the density's terms that are comparisons."""
    found: dict[Variable, Requirement] = {}
    for name, term in density.terms.items():
        for each in ancestors([term]):
            if each.owner and isinstance(each.owner.op, CheckParameterValue):
                for comparison in _comparisons(each.owner.inputs[1:]):
                    left, right = comparison.owner.inputs
                    op = scalar_op(comparison)
                    margin = left - right if isinstance(op, ps.GT | ps.GE) else right - left
                    strict = isinstance(op, ps.GT | ps.LT)
                    found.setdefault(
                        comparison, Requirement(name, each.owner.op.msg, margin, strict)
                    )
    return [
        need
        for need in (*found.values(), *_domains(density.space))
        if 0 not in need.margin.type.shape
    ]


def _domains(space: Space) -> Iterator[Requirement]:
    """The roots and logs that the model itself takes of its parameters."""
    model = space.model
    for owner in (*(block.rv for block in space.blocks), *model.observed_RVs):
        for each in ancestors(owner.owner.inputs, blockers=model.basic_RVs):
            op = scalar_op(each)
            if (
                isinstance(op, ps.Sqrt | ps.Log)
                and parents(model, [each])
                and each not in model.basic_RVs
            ):
                margin = space.in_values(each.owner.inputs)[0]
                yield Requirement(owner.name, f"a positive number in its {op}", margin, False, True)


def _comparisons(conditions: list[Variable]) -> Iterator[Variable]:
    for condition in conditions:
        op = getattr(condition.owner, "op", None)
        if isinstance(scalar_op(condition), ps.GT | ps.GE | ps.LT | ps.LE):
            yield condition
        elif isinstance(scalar_op(condition), ps.AND) or isinstance(
            op, MakeVector | DimShuffle | ScalarFromTensor | TensorFromScalar
        ):
            yield from _comparisons(condition.owner.inputs)


def breakable(density: Density, prior: PriorPoints, rng: np.random.Generator) -> list[Requirement]:
    """The requirements that some point far out in the prior breaks.

    Only a margin that is really negative counts: zero and NaN come from underflow and overflow.
    """
    needs, space = requirements(density), density.space
    if not needs:
        return []
    program = space.program([need.margin.min() for need in needs])
    count = int(np.clip(_PROBE_WORK / max(program.work, 1), 16, 128))
    points = prior.overdispersed(count, rng, 2.5) if space.dim else np.empty((1, 0))
    broken = []
    for need, least in zip(needs, program(space.split(points), len(points)), strict=True):
        if not depends_on(space, need.margin):
            if not (least[0] > 0 if need.strict else least[0] >= -_ROUNDING):
                raise InputError(
                    f"The distribution of {need.owner!r} has invalid parameters: it needs "
                    f"{need.text}."
                )
        elif (breaking := least < -_ROUNDING).any() and not (
            need.may_be_guarded and np.isfinite(density.target(points[breaking])).any()
        ):
            broken.append(need)
    return broken


def depends_on(space: Space, expression: Variable) -> list[Variable]:
    """The free variables whose values an expression in the unconstrained values reads."""
    found = set(ancestors([expression], blockers=_shapes_only(expression)))
    return [block.rv for block in space.blocks if block.value in found]


def _shapes_only(expression: Variable) -> list[Variable]:
    return [x for x in ancestors([expression]) if isinstance(getattr(x.owner, "op", None), Shape)]


def meets(whole: Space, part: Space, needs: list[Requirement]) -> Callable[[Array], Array]:
    """Whether points of ``part``, which holds all that the margins read, meet the requirements."""
    program = whole.program([need.margin.min() for need in needs])

    def is_valid(points: Array) -> Array:
        least = program(whole.split(whole.embed(part, points)), len(points))
        return ~np.any(np.array(least) < -_ROUNDING, axis=0)

    return is_valid
