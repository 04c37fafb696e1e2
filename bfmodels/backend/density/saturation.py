"""Link functions so far into a tail that rounding, and no longer the model, sets the likelihood."""

import numpy as np
import pytensor.tensor as pt
from pytensor import scalar as ps
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors, toposort

from bfmodels.backend.density.log_density import Density
from bfmodels.backend.density.space import Space
from bfmodels.backend.graph.queries import family
from bfmodels.backend.graph.rewrites import scalar_op, stabilised, without_checks
from bfmodels.core.arrays import Array

# Values that these functions only approach, and reach by rounding.
_LIMITS: dict[type, tuple[int, ...]] = {
    ps.Sigmoid: (0, 1),
    ps.Erf: (-1, 1),
    ps.Erfc: (0, 2),
    ps.Erfcx: (0,),
    ps.Tanh: (-1, 1),
    ps.Exp: (0,),
}
_LAST_DIGITS, _SMALLEST = 2 * np.finfo(float).eps, 1e-280

SATURATED = (
    "Some data lie so far in the tail of a link function that their probability rounds to zero or "
    "loses its digits. Check those data, the priors and any fixed values, and standardise the predictors."
)


def _links(space: Space, rv: Variable) -> list[Variable]:
    inner = ancestors(rv.owner.inputs if rv.owner else [], blockers=list(space.values))
    return [x for x in inner if type(scalar_op(x)) in _LIMITS]


def is_saturated(space: Space, rv: Variable, points: Array) -> bool:
    """Whether a function inside the distribution's parameters has rounded to its limit at every point."""
    if not (links := _links(space, rv)):
        return False
    found = space.function([*links, *(x.owner.inputs[0] for x in links)])(points)
    rounded = (
        np.isin(values, _LIMITS[type(scalar_op(link))]) & np.isfinite(arguments)
        for link, values, arguments in zip(links, found, found[len(links) :], strict=False)
    )
    return any(each.all(axis=0).any() for each in rounded)


def fragile_likelihoods(space: Space) -> list[Variable]:
    """Those with a bounded link, but for a plain logistic one, whose log is rewritten exactly."""

    def is_fragile(rv: Variable) -> bool:
        links = [x for x in _links(space, rv) if not isinstance(scalar_op(x), ps.Exp)]
        if links and rv not in space.model.potentials and family(rv) in ("Bernoulli", "Binomial"):
            return links != [rv.owner.inputs[-1]] or not isinstance(scalar_op(links[0]), ps.Sigmoid)
        return bool(links)

    return list(filter(is_fragile, [*space.model.observed_RVs, *space.model.potentials]))


def rounding_error(density: Density, rvs: list[Variable], points: Array) -> float:
    """How far these likelihoods' log moves on average when each link's last digits are changed."""
    stated = pt.add(0.0, *(density.terms[x.name].sum() for x in rvs))
    total = stabilised(without_checks(stated))  # a changed digit could fail a check
    jittered: dict[Variable, Variable] = {}
    for node in toposort([total]):
        inputs = [jittered.get(each, each) for each in node.inputs]
        jittered.update(zip(node.outputs, node.clone_with_new_inputs(inputs).outputs, strict=True))
        if type(scalar_op(link := node.outputs[0])) in _LIMITS:
            # Unevenly, since a common factor would pass through a difference unseen.
            factor = 1 - _LAST_DIGITS * (1 + pt.sin(1e3 * inputs[0].clip(-1e9, 1e9)) / 2)
            jittered[link] = (jittered[link] * factor + _SMALLEST).astype(link.dtype)
    space = density.space
    plain, moved = space.program([stabilised(stated), jittered[total]])(
        space.split(points), len(points)
    )
    with np.errstate(invalid="ignore"):
        changes = np.fmin(np.abs(moved - plain), 1)
    return float(np.mean(changes, where=np.isfinite(plain))) if np.isfinite(plain).any() else 0.0
