"""Measure the prior's own mass wherever it is not known to be 1."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pymc as pm
from pytensor.graph import Variable

from bfmodels.backend.audit.improper import ImproperPrior
from bfmodels.backend.audit.normalisation import is_conditionally_normalised
from bfmodels.backend.audit.structure import Audit
from bfmodels.backend.audit.validity import Requirement, breakable, depends_on, meets
from bfmodels.backend.density.log_density import Density
from bfmodels.backend.density.prior_points import PriorPoints
from bfmodels.backend.density.space import Space
from bfmodels.backend.graph.queries import with_ancestors
from bfmodels.backend.reductions.summing_out import SummingOut
from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError, ModelError, improper_message
from bfmodels.core.methods import Method
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.integral import Integral
from bfmodels.estimators.routes.table import integrate
from bfmodels.estimators.target import Budget, OutOfTimeError, Target, UnboundedMassError

_COUNTING_BATCH = 2**15
_COUNTING_WORK = 2**24
_FEWEST_HITS = 200


@dataclass
class PriorPart:
    """Free variables that are independent of all others in the prior, with what changes their mass."""

    variables: list[Variable]
    causes: list[Variable] = field(default_factory=list)
    needs: list[Requirement] = field(default_factory=list)

    @property
    def label(self) -> str:
        return ", ".join(repr(each.name) for each in self.causes or self.variables)


@dataclass(frozen=True)
class PriorMass:
    """The log mass of a prior, up to the undefined constants of its improper parts.

    ``improper`` maps each such variable's name to its prior. ``parts`` are
    the sets of variables whose prior is not simply what their distributions say.
    """

    log_value: float
    mcse: float
    improper: dict[str, ImproperPrior]
    notes: list[str]
    parts: list[PriorPart]

    def require_proper(self, *, unless: bool) -> None:
        if self.improper and not unless:
            raise ModelError(improper_message(list(self.improper)))


def prior_mass(
    density: Density, audit: Audit, prior: PriorPoints, budget: Budget, rng: np.random.Generator
) -> PriorMass:
    space, model = density.space, density.space.model
    parts = [
        PriorPart(with_ancestors(model, [each]), [each])
        for each in audit.unmeasured
        if not is_conditionally_normalised(density, each, prior, rng)
    ]
    for need in breakable(density, prior, rng):
        parts.append(PriorPart(with_ancestors(model, depends_on(space, need.margin)), [], [need]))
    notes, improper = list(audit.notes), list(audit.improper)
    parts = merged(model, parts)
    # A part is integrated as PyMC states it, so its mass includes that of any cut within it.
    measured = {rv for part in parts for rv in part.variables}
    log_value, variance = sum(x for rv, x in audit.cut.items() if rv not in measured), 0.0
    for part in parts:
        try:
            mass = integrate_prior(space, part, audit, budget, rng)
        except OutOfTimeError:
            raise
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
    return PriorMass(
        float(log_value), float(np.sqrt(variance)), _forms(model, improper), notes, parts
    )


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
    whole: Space, part: PriorPart, audit: Audit, budget: Budget, rng: np.random.Generator
) -> Estimate:
    space, target = prior_target(whole, part)
    if not space.dim:
        return Estimate(float(target(np.empty((1, 0)))[0]), 0.0, Method.EXACT)
    points = PriorPoints(space)
    if space.dim > 2 and not (part.causes or audit.cut.keys() & part.variables):
        share = share_of_draws(points, meets(whole, space, part.needs), space.dim, budget, rng)
        if share is not None:
            return share
    integral = Integral(
        lambda: target,
        prior=partial(points.possible, target),
        may_diverge=True,
        reductions=[partial(SummingOut.apply, space)],
    )
    return integrate(integral, Method.AUTO, budget.stricter(3), rng)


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
    return Estimate(float(np.log(hits / drawn)), float(error), Method.PRIOR_DRAWS)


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


def _forms(model: pm.Model, improper: list[Variable]) -> dict[str, ImproperPrior]:
    forms: dict[str, ImproperPrior] = {}
    parts = [PriorPart(_improper_among(model, each, improper), [each]) for each in improper]
    for part in merged(model, parts):
        prior = ImproperPrior.of(model, part.variables, part.causes)
        forms |= {rv.name: prior for rv in part.variables}
    return forms


def _improper_among(model: pm.Model, cause: Variable, improper: list[Variable]) -> list[Variable]:
    if cause in model.free_RVs:
        return [cause]
    involved = with_ancestors(model, [cause])
    return [rv for rv in involved if rv in improper] or involved
