"""Measure the prior's own mass wherever it is not known to be 1."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pymc as pm
from pytensor.graph import Variable, graph_replace

from bfmodels.backend.audit.improper import ImproperPrior
from bfmodels.backend.audit.normalisation import is_conditionally_normalised
from bfmodels.backend.audit.structure import Audit
from bfmodels.backend.audit.validity import Requirement, breakable, depends_on, meets
from bfmodels.backend.density.discrete import has_guessed_range
from bfmodels.backend.density.log_density import Density
from bfmodels.backend.density.prior_points import PriorPoints
from bfmodels.backend.density.space import Space
from bfmodels.backend.discrete.summed_density import summed
from bfmodels.backend.graph.queries import with_ancestors
from bfmodels.backend.reductions.summing_out import with_labels
from bfmodels.backend.where.inequalities import Inequalities
from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError, ModelError, improper_message
from bfmodels.core.methods import Method
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.integral import Integral
from bfmodels.estimators.routes.table import integrate
from bfmodels.estimators.target import Budget, Target, UnboundedMassError

_COUNTING_BATCH = 2**15
_COUNTING_WORK, _MOST_COUNTED = 2**24, 2**20
_FEWEST_HITS = 200
_PARENT_POINTS = 24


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

    @property
    def has_idle_checks(self) -> bool:
        """Whether no parameter can be invalid, so that PyMC's checks only fail by rounding."""
        return not any(part.needs for part in self.parts)

    def require_proper(self, *, unless: bool) -> None:
        if self.improper and not unless:
            raise ModelError(improper_message(list(self.improper)))


def prior_mass(
    density: Density, audit: Audit, prior: PriorPoints, budget: Budget, rng: np.random.Generator
) -> PriorMass:
    space, model = density.space, density.space.model
    guessed = [rv for rv in space.discrete if has_guessed_range(rv)]
    for rv in guessed:
        _require_whole_range(space, rv, prior.dispersed(_PARENT_POINTS, rng))
    parts = [
        PriorPart(with_ancestors(model, [each]), [each])
        for each in audit.unmeasured
        if each not in guessed and not is_conditionally_normalised(density, each, prior, rng)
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


def _require_whole_range(space: Space, rv: Variable, points: Array) -> None:
    """At these values of its parents, its density must sum to 1 over the values that we give it."""
    own = Space(space.model, with_ancestors(space.model, [rv]))
    joint, parents = (
        summed(Density(own, []), [rv]),
        Space(space.model, [x.rv for x in own.blocks if x.rv is not rv]),
    )
    points = np.hstack([points[:, :0], *(points[:, space[name].columns] for name in parents.names)])
    given = Density(parents, []).values(points)
    is_possible = given > -1e6
    if not (
        is_possible.any()
        and np.allclose(joint.values(points[is_possible]), given[is_possible], 0, 1e-6)
    ):
        raise ModelError(
            f"The density of the discrete {rv.name!r} does not sum to 1 over the values 0 to "
            f"{space.discrete[rv].count - 1} that it uses as indices, and its range is not known. "
            'Use pm.Categorical or pm.DiscreteUniform, with the rest as a Potential labelled "prior".'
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


def prior_density(
    whole: Space, part: PriorPart, region: Inequalities | None = None
) -> tuple[Density, Target]:
    """The unnormalised density of a part of the prior, with its discrete variables summed out.

    A ``region`` keeps some of those or cuts their sum, as `Inequalities.on_labels` says.
    """
    space = Space(whole.model, part.variables)
    density = Density(space, [each for each in part.causes if each in whole.model.potentials])
    labels, cuts = region.on_labels(space) if region else (list(space.discrete), [])
    of_labels = [x for x in part.needs if set(depends_on(whole, x.margin)).intersection(labels)]
    same = {whole[x.name].value: x.value for x in space.blocks}
    terms = (
        graph_replace([x.log_indicator for x in of_labels], same, strict=False) if of_labels else []
    )
    density = summed(density, labels, [*terms, *cuts])
    others = [need for need in part.needs if not any(need is each for each in of_labels)]
    if not others:
        return density, density.target
    return density, density.target.restricted(meets(whole, density.space, others))


def integrate_prior(
    whole: Space, part: PriorPart, audit: Audit, budget: Budget, rng: np.random.Generator
) -> Estimate:
    space = Space(whole.model, part.variables)
    points = PriorPoints(space)
    if space.dim > 2 and not (part.causes or audit.cut.keys() & part.variables):
        share = share_of_draws(points, meets(whole, space, part.needs), space.dim, budget, rng)
        if share is not None:
            return share
    return integrate_summed(*prior_density(whole, part), points, budget.stricter(3), rng)


def integrate_summed(
    density: Density, target: Target, prior: PriorPoints, budget: Budget, rng: np.random.Generator
) -> Estimate:
    """Of a `prior_density`, from points of the whole space."""
    integral = Integral(
        lambda: target,
        prior=partial(prior.possible, target, columns=density.space.columns),
        has_coordinates=bool(target.dim),
        may_diverge=True,
    )
    found = integrate(integral, Method.AUTO, budget, rng)
    return with_labels(density, found, rng) if np.isfinite(found.log_value) else found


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
    allowed = min(_COUNTING_WORK / dim, _MOST_COUNTED)
    while drawn < allowed:
        points = prior.exact(size, rng)
        if points is None:
            return None
        hits, drawn = hits + int(contains(points).sum()), drawn + size
        if hits < _FEWEST_HITS:
            return None
        error = np.sqrt((drawn - hits + 0.5) / (hits * drawn))
        if error < budget.target_mcse / 4:
            break
        # An integral over a region of so many dimensions costs more than many further draws.
        needed = 1.05 * drawn * (error / budget.target_mcse) ** 2
        if needed < min(8 * _COUNTING_WORK / dim, _MOST_COUNTED):
            allowed = max(allowed, needed)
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
