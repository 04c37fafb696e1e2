"""Several hypotheses as one PyMC model under a categorical index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable, graph_replace
from pytensor.xtensor import as_xtensor

from bfmodels.backend.audit.labels import attach_roles
from bfmodels.backend.density.space import Space
from bfmodels.backend.graph.rewrites import as_tensor, lowered, stabilised
from bfmodels.core.arrays import Array
from bfmodels.core.markup import prefix_of

INDEX = "model_index"


@dataclass(frozen=True)
class Branch:
    """One hypothesis, in the unconstrained values of its space.

    Its parameters are carried by a normal with this ``mean`` and ``cholesky`` factor (or scales),
    which is also their pseudo-prior unless ``log_pseudo_prior`` is given. ``safe`` is a point at
    which ``log_joint`` is finite.
    """

    space: Space
    log_joint: Variable
    log_pseudo_prior: Variable | None
    mean: Array
    cholesky: Array
    safe: Array


def product_model(branches: Mapping[str, Branch], probabilities: Array) -> pm.Model:
    with pm.Model(model=None) as model:
        index = pm.Categorical(INDEX, probabilities, initval=int(np.argmax(probabilities)))
        for number, (name, branch) in enumerate(branches.items()):
            _add(model, prefix_of(name), branch, pt.eq(index, number))
    attach_roles(model, {each.name: "likelihood" for each in model.potentials})
    return model


def _add(model: pm.Model, prefix: str, branch: Branch, is_active: Variable) -> None:
    space, log_joint = branch.space, stabilised(branch.log_joint)
    if not space.dim:
        pm.Potential(f"{prefix}log_weight", pt.switch(is_active, log_joint, 0.0))
        return
    standard = pm.Normal(f"{prefix}standardised", shape=space.dim)
    is_dense = branch.cholesky.ndim == 2
    point = branch.mean + (branch.cholesky @ standard if is_dense else branch.cholesky * standard)
    log_scale = np.log(np.diag(branch.cholesky) if is_dense else branch.cholesky).sum()
    carrier = -(pt.sum(standard**2) + space.dim * np.log(2 * np.pi)) / 2 - log_scale
    model.set_initval(
        standard,
        np.linalg.solve(branch.cholesky, branch.safe - branch.mean)
        if is_dense
        else (branch.safe - branch.mean) / branch.cholesky,
    )
    # A NaN in the branch of a switch that is not taken still reaches the gradient.
    (active,) = _at(space, [log_joint], pt.switch(is_active, point, branch.safe))
    inactive = carrier
    if branch.log_pseudo_prior is not None:
        (inactive,) = _at(
            space, [stabilised(branch.log_pseudo_prior)], pt.switch(is_active, branch.safe, point)
        )
    pm.Potential(f"{prefix}log_weight", pt.switch(is_active, active, inactive) - carrier)
    source = space.model
    for variable, value in zip(
        space.reported, _at(space, lowered(space.in_values(space.reported)), point), strict=True
    ):
        dims = source.named_vars_to_dims.get(variable.name)
        dims = dims if dims and all(source.coords.get(dim) for dim in dims) else ()
        model.add_coords({prefix + dim: source.coords[dim] for dim in dims})
        pm.Deterministic(
            prefix + variable.name, value, dims=tuple(prefix + dim for dim in dims) or None
        )


def _at(space: Space, expressions: Sequence[Variable], point: Variable) -> list[Variable]:
    values = {}
    for block in space.blocks:
        value = pt.specify_shape(point[block.columns].reshape(block.value_shape), block.value_shape)
        dims = getattr(block.value.type, "dims", None)
        values[block.value] = (
            value.astype(block.value.dtype) if dims is None else as_xtensor(value, dims=dims)
        )
    return [as_tensor(each) for each in graph_replace(list(expressions), values, strict=False)]
