"""The prior of the elements that stay free when others of the same variable are set."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable, graph_replace
from scipy import linalg

from bfmodels.backend.density.transforms import default_transform, keeps_support, only_orders
from bfmodels.backend.graph.program import Program
from bfmodels.backend.graph.queries import (
    distribution_parameters,
    family,
    has_scalar_parameters,
    is_elementwise,
    parents,
)
from bfmodels.backend.graph.rewrites import as_tensor, lowered
from bfmodels.backend.graph.shapes import probed, shapes_of
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError


@dataclass(frozen=True)
class PartlySet:
    """A variable that is partly set, on its way into the restricted model.

    ``complete`` overwrites the set elements of a flat vector, ties included.
    """

    model: pm.Model
    name: str
    rv: Variable
    transform: object
    shape: tuple[int, ...]
    is_set: Array
    complete: Callable[[Variable], Variable]

    @property
    def free(self) -> Array:
        return np.flatnonzero(~self.is_set)

    def add(self, distribution: Variable, **options: object) -> Variable:
        return self.model.register_rv(distribution, f"{self.name}_free", **options)

    def filled(self, free: Variable) -> Variable:
        return self.complete(pt.zeros(len(self.is_set))[self.free].set(free))

    def refusal(self, remedy: str) -> InputError:
        return InputError(
            f"Elements of {self.name!r} cannot be set under its {family(self.rv)} prior. {remedy}"
        )


@dataclass(frozen=True)
class Remainder:
    """The flat variable, and how to turn the parent's flat draws into rough ones of the rest."""

    value: Variable
    project: Callable[[Array], Array] | None = None
    roles: dict[str, str] = field(default_factory=dict)
    needs_order: bool = False


def remainder(partly_set: PartlySet) -> Remainder:
    rv, transform = partly_set.rv, partly_set.transform
    if only_orders(rv, transform):
        if parents(partly_set.model, rv.owner.inputs) or not is_elementwise(rv):
            raise partly_set.refusal("Write the order as inequalities on an unordered variable.")
        unordered = _independent(partly_set, default_transform(rv))
        return Remainder(unordered.value, unordered.project, needs_order=True)
    if is_elementwise(rv):
        return _independent(partly_set, transform)
    if not (transform is None or keeps_support(rv, transform)):
        raise partly_set.refusal(
            "Remove its transform, and state that restriction as inequalities."
        )
    if family(rv) in ("MvNormal", "ZeroSumNormal"):
        return _gaussian(partly_set)
    if family(rv) == "Dirichlet" and len(partly_set.shape) == 1:
        return _dirichlet(partly_set)
    return _sliced(partly_set)


def _independent(partly_set: PartlySet, transform: object) -> Remainder:
    rv, free = partly_set.rv, partly_set.free
    if not has_scalar_parameters(rv) or (
        not hasattr(rv.owner.op, "rebuild_rv") and not hasattr(rv.owner.op, "rng_fn")
    ):
        # The set elements stay in the prior, unused, where they integrate to 1.
        whole = partly_set.add(rv, default_transform=transform)
        return Remainder(
            partly_set.complete(as_tensor(whole).ravel()),
            lambda x: x.reshape(-1, *partly_set.shape),
        )
    parameters = [
        each.squeeze()
        if all(each.type.broadcastable)
        else pt.broadcast_to(each, partly_set.shape).ravel()[free]
        for each in distribution_parameters(rv)
    ]
    op, rng = rv.owner.op, pt.random.shared_rng(seed=None)
    if hasattr(op, "rng_fn"):
        distribution = op(*parameters, size=len(free), rng=rng, return_next_rng=True)[1]
    else:
        distribution = op.rebuild_rv(*parameters, size=len(free), rng=rng)
    return Remainder(
        partly_set.filled(partly_set.add(distribution, default_transform=transform)),
        lambda x: x[:, free],
    )


def _linear_form(partly_set: PartlySet) -> tuple[Array, Variable]:
    """The set elements as equations ``matrix @ x = sides``."""
    size, stand_in = len(partly_set.is_set), pt.dvector(shape=(len(partly_set.is_set),))
    rows = np.flatnonzero(partly_set.is_set)
    others = parents(partly_set.model, [partly_set.complete(stand_in)])
    shapes = [(size,), *shapes_of(others)]
    program = Program(
        [stand_in, *others], lowered([(stand_in - partly_set.complete(stand_in))[rows]]), shapes
    )
    points = np.vstack([np.zeros(size), np.eye(size), np.linspace(0.3, 1.9, size)])
    gaps = program([points, *(np.full((len(points), *x), 0.5) for x in shapes[1:])], len(points))[0]
    matrix = (gaps[1:-1] - gaps[0]).T
    if not np.allclose(gaps[-1] - gaps[0], matrix @ points[-1]):
        raise partly_set.refusal("Ties between its elements must be linear.")
    return matrix, partly_set.complete(pt.zeros(size))[rows]


def _gaussian(partly_set: PartlySet) -> Remainder:
    """Condition on the linear equations, given the parents: ``x = particular + basis @ free``."""
    rv, shape, size = partly_set.rv, partly_set.shape, len(partly_set.is_set)
    matrix, sides = _linear_form(partly_set)
    if family(rv) == "ZeroSumNormal":
        units = np.eye(size).reshape(size, *shape)
        sums = [
            units.sum(axis=-1 - axis).reshape(size, -1).T for axis in range(rv.owner.op.ndim_supp)
        ]
        matrix = np.vstack([matrix, *sums])
        sides = pt.concatenate([sides, pt.zeros(len(matrix) - int(partly_set.is_set.sum()))])
    particular, basis = np.linalg.pinv(matrix) @ sides, linalg.null_space(matrix)
    if not np.allclose(probed(partly_set.model, matrix @ particular - sides), 0, atol=1e-9):
        raise InputError(
            f"These values of {partly_set.name!r} lie outside its support: they cannot sum to zero."
        )
    if basis.shape[1] == 0:
        return Remainder(particular)
    if family(rv) == "ZeroSumNormal":
        mean, sigma = 0.0, pt.broadcast_to(rv.owner.inputs[2], shape).ravel()
        if all(rv.owner.inputs[2].type.broadcastable):
            free = partly_set.add(pm.Normal.dist(0, sigma[0], shape=basis.shape[1]))
            return Remainder(particular + basis @ free, lambda x: x @ basis)
        weighted = basis / sigma[:, None] ** 2
    else:
        location, covariance = distribution_parameters(rv)
        mean, blocks = pt.broadcast_to(location, shape).ravel(), basis.reshape(*shape, -1)
        weighted = pt.linalg.solve(covariance, blocks, b_ndim=2).reshape(basis.shape)
    spread = pt.linalg.inv(basis.T @ weighted)
    centre = spread @ (weighted.T @ (mean - particular))
    free = partly_set.add(pm.MvNormal.dist(centre, (spread + spread.T) / 2, shape=basis.shape[1]))
    return Remainder(particular + basis @ free, lambda x: x @ basis)


def _dirichlet(partly_set: PartlySet) -> Remainder:
    """The free shares divide what the set ones leave; tied shares divide their cell equally."""
    matrix, _ = _linear_form(partly_set)
    fixed, members = (
        partly_set.complete(pt.zeros(len(partly_set.is_set))),
        np.eye(len(partly_set.is_set)),
    )
    members[partly_set.is_set] -= matrix
    members = members[:, partly_set.free]
    values = probed(partly_set.model, fixed)
    if (
        not np.isin(members, (0, 1)).all()
        or members.sum(axis=1).max() > 1
        or np.any(values * members.sum(axis=1))
    ):
        raise partly_set.refusal("Set them to numbers, or tie them to each other.")
    if np.all((values < 0).any(axis=1) | (values.sum(axis=1) > 1 + 1e-9)):
        raise InputError(
            f"These values of {partly_set.name!r} lie outside its support, the simplex."
        )
    left, each = 1 - fixed.sum(), members / members.sum(axis=0)
    if len(partly_set.free) == 1:
        return Remainder(fixed + left * each[:, 0])
    weights = (distribution_parameters(partly_set.rv)[0] - 1) @ members + 1
    if not np.all(probed(partly_set.model, weights) > 0):
        raise partly_set.refusal(
            "Its density has no finite mass where they are tied: raise their concentrations."
        )
    free = partly_set.add(pm.Dirichlet.dist(weights, shape=len(partly_set.free)))
    return Remainder(
        fixed + left * (each @ free), lambda x: (y := x @ members) / y.sum(axis=1, keepdims=True)
    )


def _sliced(partly_set: PartlySet) -> Remainder:
    """Any other joint density: take its slice, whose mass the audit measures."""
    if partly_set.transform is not None or parents(partly_set.model, partly_set.rv.owner.inputs):
        raise partly_set.refusal(
            "Write it in independent parts (innovations, or one variable a row) and set those."
        )
    value = partly_set.filled(partly_set.add(pm.Flat.dist(shape=len(partly_set.free))))
    name = f"{partly_set.name}_conditional"
    stand_in = pt.tensor(
        shape=partly_set.shape
    )  # pm.logp may copy the graph of the value it is given
    density = graph_replace(
        pm.logp(partly_set.rv, stand_in), {stand_in: value.reshape(partly_set.shape)}
    )
    pm.Potential(name, density, partly_set.model)
    return Remainder(value, lambda x: x[:, partly_set.free], {name: "prior"})
