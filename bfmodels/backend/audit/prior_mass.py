"""Measure the prior's own mass wherever it is not known to be 1."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pymc as pm
from pytensor.graph import Variable

from bfmodels.backend.audit.structure import Audit
from bfmodels.backend.audit.validity import Requirement, breakable, depends_on, meets
from bfmodels.backend.density.log_density import Density
from bfmodels.backend.density.prior_points import PriorPoints
from bfmodels.backend.density.space import Space
from bfmodels.backend.graph.queries import with_ancestors
from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError, ModelError
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.routes.integrate import from_starts
from bfmodels.estimators.target import Budget, Target, UnboundedMassError

_COUNTING_BATCH = 2**15
_COUNTING_WORK = 2**24
_FEWEST_HITS = 200


@dataclass
class PriorPart:
    """Free variables that are independent of all others in the prior, with what bends them."""

    variables: list[Variable]
    causes: list[Variable] = field(default_factory=list)
    needs: list[Requirement] = field(default_factory=list)

    @property
    def label(self) -> str:
        return ", ".join(repr(each.name) for each in self.causes or self.variables)


@dataclass(frozen=True)
class PriorMass:
    """The log mass of a prior, up to the undefined constants of its improper parts.

    ``improper`` maps each such variable's name to a fingerprint of its prior's form. ``parts`` are
    the sets of variables whose prior is not simply what their distributions say.
    """

    log_value: float
    mcse: float
    improper: dict[str, str]
    notes: list[str]
    parts: list[PriorPart]


def prior_mass(
    density: Density, audit: Audit, prior: PriorPoints, budget: Budget, rng: np.random.Generator
) -> PriorMass:
    space, model = density.space, density.space.model
    parts = [PriorPart(with_ancestors(model, [each]), [each]) for each in audit.unmeasured]
    for need in breakable(density, prior, rng):
        parts.append(PriorPart(with_ancestors(model, depends_on(space, need.margin)), [], [need]))
    log_value, variance, notes, improper = (
        audit.log_mass,
        0.0,
        list(audit.notes),
        list(audit.improper),
    )
    parts = merged(model, parts)
    for part in parts:
        try:
            mass = integrate_prior(space, part, budget, rng)
        except EstimationError as error:
            flat = [rv for rv in part.variables if rv in audit.improper]
            if not (flat or isinstance(error, UnboundedMassError)):
                raise ModelError(
                    f"The prior of {part.label} is not normalised, and its mass could not be "
                    "measured. Write it with normalised distributions, such as pm.Truncated."
                ) from error
            improper += [each for each in part.causes if each not in improper]
            continue
        improper = [each for each in improper if each not in part.variables]
        log_value, variance = log_value + mass.log_value, variance + mass.mcse**2
        if abs(mass.log_value) > max(4 * mass.mcse, 1e-7):
            notes.append(_renormalised(part, mass.log_value))
    return PriorMass(log_value, float(np.sqrt(variance)), _forms(model, improper), notes, parts)


def merged(model: pm.Model, parts: list[PriorPart]) -> list[PriorPart]:
    """Join the parts that share a variable."""
    result: list[PriorPart] = []
    for part in parts:
        linked = [other for other in result if set(other.variables) & set(part.variables)] + [part]
        result = [other for other in result if not any(other is each for each in linked)]
        variables = [rv for rv in model.free_RVs if any(rv in each.variables for each in linked)]
        causes = [cause for each in linked for cause in each.causes]
        result.append(PriorPart(variables, causes, [need for x in linked for need in x.needs]))
    return result


def prior_target(whole: Space, part: PriorPart) -> tuple[Space, Target]:
    """The unnormalised density of a part of the prior."""
    space = Space(whole.model, part.variables)
    target = Density(space, [each for each in part.causes if each in whole.model.potentials]).target
    return space, target.restricted(meets(whole, space, part.needs)) if part.needs else target


def integrate_prior(
    whole: Space, part: PriorPart, budget: Budget, rng: np.random.Generator
) -> Estimate:
    space, target = prior_target(whole, part)
    if not space.dim:
        return Estimate(float(target(np.empty((1, 0)))[0]), 0.0, "exact")
    points = PriorPoints(space)
    if space.dim > 2 and not part.causes:
        share = share_of_draws(points, meets(whole, space, part.needs), space.dim, budget, rng)
        if share is not None:
            return share
    strict = Budget(budget.target_mcse / 3, budget.deadline)
    return from_starts(
        target,
        lambda count: points.possible(target, count, rng),
        budget=strict,
        rng=rng,
        last_resort=True,
    )


def share_of_draws(
    prior: PriorPoints,
    contains: Callable[[Array], Array],
    dim: int,
    budget: Budget,
    rng: np.random.Generator,
) -> Estimate | None:
    """The share of exact prior draws in a region; None if they cannot be drawn or it is rare."""
    size = int(np.clip(_COUNTING_WORK // 4 // dim, 256, _COUNTING_BATCH))
    hits = drawn = 0
    while drawn * dim < _COUNTING_WORK and drawn < 2**20:
        points = prior.exact(size, rng)
        if points is None:
            return None
        hits, drawn = hits + int(contains(points).sum()), drawn + size
        if hits < _FEWEST_HITS:
            return None
        error = np.sqrt((drawn - hits + 0.5) / (hits * drawn))
        if error < budget.target_mcse / 4:
            break
    return Estimate(float(np.log(hits / drawn)), float(error), "prior draws")


def _renormalised(part: PriorPart, log_mass: float) -> str:
    note = f"The prior of {part.label} had a mass of {np.exp(log_mass):.4g} and was renormalised"
    for need in part.needs[:1]:
        note += f" to where {need.owner!r} has {need.text}"
    if len(part.variables) > 1:
        names = ", ".join(repr(rv.name) for rv in part.variables)
        note += (
            f", jointly over {names}. That tilts the parents' priors, which pm.Truncated would not"
        )
    return note + "."


def _forms(model: pm.Model, improper: list[Variable]) -> dict[str, str]:
    """Two improper priors cancel only if they are the same function, so sample that function."""
    forms: dict[str, str] = {}
    for part in merged(
        model, [PriorPart(_improper_among(model, x, improper), [x]) for x in improper]
    ):
        space = Space(model, with_ancestors(model, part.variables))
        density = Density(space, [each for each in part.causes if each in model.potentials])
        values = density.term_values(np.array([[0.3], [-0.7], [1.1]]) * np.ones(space.dim))
        total = sum(values[each.name].reshape(3, -1).sum(axis=1) for each in part.causes)
        shapes = [space[rv.name].shape for rv in part.variables]
        digest = hashlib.sha256(repr((shapes, (np.round(total, 8) + 0.0).tolist())).encode())
        forms |= {rv.name: digest.hexdigest()[:16] for rv in part.variables}
    return forms


def _improper_among(model: pm.Model, cause: Variable, improper: list[Variable]) -> list[Variable]:
    if cause in model.free_RVs:
        return [cause]
    involved = with_ancestors(model, [cause])
    return [rv for rv in involved if rv in improper] or involved
