"""Draws from a hypothesis's prior as the evidence understands it.

PyMC's own prior sampler ignores transforms, Potentials and regions.
"""

import numpy as np

from bfmodels.backend.audit.prior_mass import PriorPart, merged, prior_density
from bfmodels.backend.density.discrete import is_imputed, relevant_variables
from bfmodels.backend.density.prior_points import PriorPoints
from bfmodels.backend.density.space import Space
from bfmodels.backend.draws.predictions import predict
from bfmodels.backend.graph.queries import with_ancestors
from bfmodels.backend.snapshot import Snapshot
from bfmodels.backend.where.inequalities import Inequalities
from bfmodels.core.arrays import Array
from bfmodels.estimators.regions.region import integrate_region
from bfmodels.estimators.routes.basins import from_rough_points
from bfmodels.estimators.target import Budget


def without_prior(snapshot: Snapshot) -> list[str]:
    """The variables that have no prior to draw from: improper ones, and imputed data."""
    imputed = [*snapshot.audit.censored, *filter(is_imputed, relevant_variables(snapshot.model))]
    return [*snapshot.mass.improper, *(rv.name for rv in imputed)]


def proper_space(snapshot: Snapshot) -> Space:
    """The variables that rest on none of those."""
    model, lacking = snapshot.model, without_prior(snapshot)
    if not lacking:
        return snapshot.space
    variables = relevant_variables(model)
    return Space(
        model,
        [rv for rv in variables if not any(x.name in lacking for x in with_ancestors(model, [rv]))],
    )


def prior_values(
    snapshot: Snapshot, inequalities: Inequalities | None, size: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Each independent part of the prior by direct draws if it is plain, and else by importance sampling."""
    model, whole, lacking = snapshot.model, snapshot.space, without_prior(snapshot)
    cut = (
        []
        if inequalities is None or not inequalities.variables
        else [PriorPart(inequalities.variables)]
    )
    families = [PriorPart(with_ancestors(model, [rv])) for rv in relevant_variables(model)]
    parts = [
        x
        for x in (*families, *snapshot.mass.parts)
        if not any(rv.name in lacking for rv in x.variables)
    ]
    values: dict[str, Array] = {}
    for part in merged(model, [*parts, *cut]):
        space = Space(model, part.variables)
        if not space.dim:
            continue
        prior = PriorPoints(space)
        region = (
            inequalities.on(space)
            if inequalities and cut and cut[0].variables[0] in part.variables
            else None
        )
        is_plain = not (
            part.causes or part.needs or any(rv in snapshot.audit.cut for rv in part.variables)
        )
        points = prior.exact(size if region is None else 8 * size, rng) if is_plain else None
        if points is not None and region is not None:
            points = points[region.contains(points)][:size]
        if points is None or len(points) < size:
            points = _by_importance(whole, part, inequalities if region else None, size, rng)
        values |= space.constrain(points, derived=False)
    return values


def _by_importance(
    whole: Space,
    part: PriorPart,
    inequalities: Inequalities | None,
    size: int,
    rng: np.random.Generator,
) -> Array:
    space = Space(whole.model, part.variables)
    density, target = prior_density(whole, part, inequalities)
    rough, budget = (
        PriorPoints(space).possible(target, 512, rng, density.space.columns),
        Budget(0.05),
    )
    if not target.dim:
        return density.completed(np.empty((size, 0)), rng)
    if inequalities is None or inequalities.cuts_a_sum:
        found = from_rough_points(target, rough, budget=budget, rng=rng)
    else:
        region = inequalities.on(density.space)
        found = integrate_region(target, region, rough, budget=budget, rng=rng, sheared=False)
    return density.completed(found.resample(size, rng), rng)


def simulate_data(
    snapshot: Snapshot, inequalities: Inequalities | None, size: int, rng: np.random.Generator
) -> dict[str, Array] | None:
    """Data sets from the prior; None if there can be none."""
    if without_prior(snapshot):
        return None
    return predict(snapshot.space, prior_values(snapshot, inequalities, size, rng), size, rng)
