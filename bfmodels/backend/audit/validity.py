"""Find parameter values that the prior allows but some distribution does not."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor import scalar as ps
from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.basic import MakeVector, ScalarFromTensor, TensorFromScalar
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.linalg.decomposition.cholesky import Cholesky
from pytensor.tensor.linalg.decomposition.eigen import Eigh
from pytensor.tensor.shape import Shape

from bfmodels.backend.density.distributions import listed_support
from bfmodels.backend.density.log_density import Density
from bfmodels.backend.density.prior_points import PriorPoints
from bfmodels.backend.density.space import Space
from bfmodels.backend.graph.queries import family, parents
from bfmodels.backend.graph.rewrites import scalar_op
from bfmodels.core.arrays import Array, cholesky_or_nan
from bfmodels.core.errors import InputError

# Relative to a margin's usual size. Differences of probabilities round to just below zero.
_ROUNDING = 1e-12
_JITTER = 1e-7  # a correlation matrix that this much cannot mend is not merely ill-conditioned
_PROBE_WORK = 2e7
_MOST_VALUES = 2**23

# For each function with a limited domain, what must not be negative.
_DOMAINS: dict[type, Callable[[Variable], Variable]] = {
    **dict.fromkeys((ps.Sqrt, ps.Log, ps.Log2, ps.Log10, ps.Pow), lambda x: x),
    **dict.fromkeys((ps.ArcSin, ps.ArcCos, ps.ArcTanh, ps.Erfinv), lambda x: 1 - abs(x)),
    ps.Log1p: lambda x: 1 + x,
    ps.ArcCosh: lambda x: x - 1,
}


@dataclass(frozen=True)
class Requirement:
    """A distribution needs ``margin`` to be nowhere below ``-slack``, or to be positive definite."""

    owner: str
    text: str
    margin: Variable
    strict: bool = False
    is_matrix: bool = False
    slack: float = 0.0

    @property
    def log_indicator(self) -> Variable:
        is_broken = (
            pt.isnan(pt.linalg.cholesky(self.margin))
            if self.is_matrix
            else self.margin < -self.slack
        )
        return pt.switch(is_broken, -np.inf, np.float64(0))


def requirements(density: Density) -> list[Requirement]:
    """PyMC's own parameter checks, and the domains of the functions that the model applies."""
    found: dict[Variable, Requirement] = {}
    for name, term in density.terms.items():
        for each in ancestors([term]):
            op = getattr(each.owner, "op", None)
            if isinstance(op, CheckParameterValue):
                for comparison in _comparisons(each.owner.inputs[1:]):
                    found.setdefault(comparison, _of_comparison(name, op.msg, comparison))
            elif isinstance(getattr(op, "core_op", op), Cholesky | Eigh):
                matrix = each.owner.inputs[0]
                text = "a positive definite matrix"
                found.setdefault(matrix, Requirement(name, text, matrix, is_matrix=True))
    needs = (*found.values(), *_domains(density))
    return [need for need in needs if 0 not in need.margin.type.shape]


def _of_comparison(owner: str, text: str, comparison: Variable) -> Requirement:
    left, right = (each.astype("float64") for each in comparison.owner.inputs)
    op = scalar_op(comparison)
    margin = left - right if isinstance(op, ps.GT | ps.GE) else right - left
    return Requirement(owner, text, margin, strict=isinstance(op, ps.GT | ps.LT))


def _comparisons(conditions: list[Variable]) -> Iterator[Variable]:
    for condition in conditions:
        op = getattr(condition.owner, "op", None)
        if isinstance(scalar_op(condition), ps.GT | ps.GE | ps.LT | ps.LE):
            yield condition
        elif isinstance(scalar_op(condition), ps.AND) or isinstance(
            op, MakeVector | DimShuffle | ScalarFromTensor | TensorFromScalar
        ):
            yield from _comparisons(condition.owner.inputs)


def _domains(density: Density) -> Iterator[Requirement]:
    space, model = density.space, density.space.model
    owners = [*(block.rv for block in space.blocks), *model.observed_RVs]
    for owner in (each for each in owners if each.name in density.terms):
        for each in ancestors(owner.owner.inputs, blockers=model.basic_RVs):
            if _is_partial(each) and each not in model.basic_RVs and parents(model, [each]):
                yield _of_domain(owner.name, each, space.in_values(each.owner.inputs[:1])[0])
        if listed_support(owner) and family(owner) != "ZeroSumNormal":
            continue  # the others check their own parameters
        # A root or log of the variable's own value bounds its support, not its parameters.
        own = {space.values[owner], *(x.value for x in space.blocks if x.rv is owner)}
        for each in filter(_is_partial, ancestors([density.terms[owner.name]])):
            argument = each.owner.inputs[0]
            reads = set(ancestors([argument], blockers=_shapes_only(argument)))
            if not own & reads and depends_on(space, argument):
                yield _of_domain(owner.name, each, argument)


def _is_partial(variable: Variable) -> bool:
    op = scalar_op(variable)
    if isinstance(op, ps.Pow):  # whole powers take any base
        exponent = variable.owner.inputs[1]
        while isinstance(getattr(exponent.owner, "op", None), DimShuffle):
            exponent = exponent.owner.inputs[0]
        if isinstance(exponent, Constant):
            return bool(np.any(exponent.data % 1))
        return exponent.dtype.startswith("float")
    return type(op) in _DOMAINS


def _of_domain(owner: str, result: Variable, argument: Variable) -> Requirement:
    op = scalar_op(result)
    margin = _DOMAINS[type(op)](pt.as_tensor(argument, allow_xtensor_conversion=True))
    return Requirement(owner, f"a number within the domain of its {op}", margin)


def _least_margins(space: Space, needs: list[Requirement]) -> tuple[Callable[[Array], Array], int]:
    """A function from points to each margin's least value and greatest size, and its work."""
    program = space.program(
        [
            x.margin if x.is_matrix else pt.stack([x.margin.min(), abs(x.margin).max()])
            for x in needs
        ]
    )

    def of_batch(points: Array) -> Array:
        values = program(space.split(points), len(points))
        return np.array(
            [
                [_definiteness(x)] * 2 if need.is_matrix else x.T
                for need, x in zip(needs, values, strict=True)
            ]
        )

    def least(points: Array) -> Array:
        has_matrices = any(need.is_matrix for need in needs)
        batches = 1 + has_matrices * min(
            len(points) * program.work // _MOST_VALUES, len(points) - 1
        )
        return np.concatenate([of_batch(x) for x in np.array_split(points, batches)], axis=-1)

    return least, program.work


@np.errstate(all="ignore")
def _definiteness(matrices: Array) -> Array:
    """1 where all of a point's matrices are positive definite, -1 where not, NaN on overflow."""
    diagonal = np.diagonal(matrices, axis1=-2, axis2=-1)
    scale = np.sqrt(np.abs(diagonal))
    correlations = matrices / scale[..., None] / scale[..., None, :]
    identity = np.eye(matrices.shape[-1])
    # Below 1e-290 a variance has lost its digits.
    known = np.isfinite(correlations).all(axis=(-2, -1)) & (np.abs(diagonal) > 1e-290).all(axis=-1)
    correlations = np.where(known[..., None, None], correlations, identity)
    factors = cholesky_or_nan(correlations + _JITTER * identity)
    signs = np.where(known, np.where(np.isnan(factors[..., 0, 0]), -1.0, 1.0), np.nan)
    return np.fmin.reduce(signs.reshape(len(signs), -1), axis=1)


def breakable(density: Density, prior: PriorPoints, rng: np.random.Generator) -> list[Requirement]:
    """The requirements that some point of the prior, or far out beyond it, breaks.

    Only a margin that is really negative counts: zero and NaN come from underflow and overflow.
    """
    needs, space = requirements(density), density.space
    if not needs:
        return []
    least_margins, work = _least_margins(space, needs)
    count = int(np.clip(_PROBE_WORK / max(work, 1), 16, 256))
    points = np.empty((1, 0))
    if space.dim:
        points = np.concatenate([prior.dispersed(count, rng), prior.overdispersed(count, rng, 2.5)])
    broken = []
    for need, (least, largest) in zip(needs, least_margins(points), strict=True):
        if not depends_on(space, need.margin):
            breaking = np.full(
                len(points), not (least[0] > 0 if need.strict else least[0] >= -_ROUNDING)
            )
        else:
            finite = largest[np.isfinite(largest)]
            need = replace(
                need, slack=_ROUNDING * abs(float(np.median(finite))) if len(finite) else 0.0
            )
            breaking = least < -need.slack
        # A requirement may sit in a branch that is not taken where it fails.
        if not breaking.any() or np.isfinite(density.values(points[breaking])).any():
            continue
        if depends_on(space, need.margin):
            broken.append(need)
        else:
            raise InputError(
                f"The distribution of {need.owner!r} has invalid parameters: it needs {need.text}."
            )
    return broken


def depends_on(space: Space, expression: Variable) -> list[Variable]:
    """The free variables whose values an expression in the unconstrained values reads."""
    found = set(ancestors([expression], blockers=_shapes_only(expression)))
    return [block.rv for block in space.blocks if block.value in found]


def _shapes_only(expression: Variable) -> list[Variable]:
    return [x for x in ancestors([expression]) if isinstance(getattr(x.owner, "op", None), Shape)]


def meets(whole: Space, part: Space, needs: list[Requirement]) -> Callable[[Array], Array]:
    """Whether points of ``part``, which holds all that the margins read, meet the requirements."""
    least_margins, _ = _least_margins(whole, needs)
    slacks = np.array([[need.slack] for need in needs])
    return lambda points: ~np.any(least_margins(whole.embed(part, points))[:, 0] < -slacks, axis=0)
