"""A hypothesis with inequalities has its base's evidence, times posterior over prior mass."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bfmodels.backend.density.support import excludes_the_data
from bfmodels.backend.discrete.summed_density import summed
from bfmodels.backend.reductions.noncentring import NonCentring
from bfmodels.backend.reductions.summing_out import reading, with_labels
from bfmodels.backend.snapshot import Snapshot
from bfmodels.backend.where.group_cuts import group_by_group
from bfmodels.backend.where.inequalities import Inequalities
from bfmodels.backend.where.region_mass import box_mass, require_share
from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.core.methods import Method
from bfmodels.estimators.estimate import (
    Average,
    Estimate,
    WeightedSample,
    in_other_coordinates,
    log_mean,
)
from bfmodels.estimators.integral import Integral, finite_rows
from bfmodels.estimators.latent.sample import LatentSample
from bfmodels.estimators.regions.region import EmptyRegionError, integrate_region
from bfmodels.estimators.routes.table import integrate
from bfmodels.estimators.target import Budget
from bfmodels.inference.fit import Fit, RegionShare
from bfmodels.inference.problem import Problem, within

_ROUGH_POINTS = 1_024
_FEWEST_IN_REGION = 500
_MOST_SAMPLES = 128


def fit_region(problem: Problem, base: Fit, budget: Budget) -> Fit:
    """The region's shape was probed under the prior, so the posterior's draws confirm it first."""
    inequalities, whole = problem.inequalities, problem.snapshot.space
    assert inequalities is not None
    if inequalities.space.dim:
        values = whole.constrain(base.points(_ROUGH_POINTS, problem.rng("shape")), derived=False)
        confirmed = inequalities.confirmed_on(values)
        if confirmed is not inequalities:
            problem, inequalities = within(problem, confirmed, budget), confirmed
    return Fit(problem, base.integral, _share(problem, base, inequalities, budget))


def _share(problem: Problem, base: Fit, inequalities: Inequalities, budget: Budget) -> RegionShare:
    whole, shared, small = base.integral, base.errors, inequalities.space
    if not small.dim:
        return RegionShare(0.0, shared, 0.0, whole.method)
    conjugate = problem.snapshot.conjugate if whole.method == Method.EXACT else None
    if conjugate and (
        exact := box_mass(conjugate.elementwise_posteriors, small, inequalities.on(small))
    ):
        return RegionShare(exact.log_value, shared, 0.0, Method.EXACT)
    density, sample = reading(problem.snapshot.density, whole.sample, inequalities.variables)
    inside = None
    if sample is not None and density.space.dim > 2 and not inequalities.cuts_a_sum:
        indicator = inequalities.on(density.space).log_indicator
        mean = _mean_within(sample, indicator, budget.target_mcse, 1)
        if mean is None:
            inside = integral_by_groups(base, inequalities, budget, problem.rng("groups"))
        if mean is None and inside is None and isinstance(sample, LatentSample):
            mean = _mean_within(sample, indicator, budget.target_mcse, _MOST_SAMPLES)
        if mean is not None:
            shared |= {f"{base.problem.token}:{n}": float(x) for n, x in enumerate(mean.errors)}
            # Points that all agree say no more than that the other side has less than one's mass.
            method = Method.IMPORTANCE if whole.method == Method.EXACT else whole.method
            return RegionShare(mean.log_value, shared, 1 / mean.effective_size, method)
    try:
        inside = inside or integral_inside(base, inequalities, budget, problem.rng("inside"))
    except EmptyRegionError:
        _require_refuted(problem.snapshot, inequalities, problem.rng("refuted"))
        return RegionShare(-np.inf, {}, 0.0, Method.EXACT)
    del shared[base.problem.token]  # the base's own integral drops out, and with it that error
    share = replace(inside, log_value=inside.log_value - whole.log_value)
    require_share(replace(share, mcse=float(np.hypot(inside.mcse, whole.mcse))), inequalities.text)
    return RegionShare(share.log_value, shared, inside.mcse, inside.method, inside)


def _require_refuted(
    snapshot: Snapshot, inequalities: Inequalities, rng: np.random.Generator
) -> None:
    """No path from the posterior led into the region. That must be for the likelihood's support."""
    region, prior = inequalities.on(snapshot.space), snapshot.prior_points
    tried = [prior.dispersed(_ROUGH_POINTS, rng), prior.overdispersed(_ROUGH_POINTS, rng, 2)]
    points = finite_rows(np.concatenate([*tried, *(each.witnesses for each in region.pieces)]))
    points = points[region.contains(points)]
    if not (len(points) and excludes_the_data(snapshot.density, points).all()):
        raise EstimationError(
            f"The data are so unlikely wherever {inequalities.text!r} holds that their density "
            "cannot be told from zero. Leave that hypothesis out, or write the likelihood in logs."
        )


def _mean_within(
    sample: WeightedSample, indicator: Callable[[Array], Array], target_mcse: float, most: int
) -> Average | None:
    """None if too few draws lie inside. More of a latent block's cost far less than an integral there."""
    if isinstance(sample, LatentSample):
        means, allowed = sample.running_means(indicator), 0.9 * target_mcse
    else:
        means, allowed = iter([log_mean(sample, indicator)]), target_mcse / 2
    for count, mean in enumerate(means, 1):
        if mean.effective_size >= _FEWEST_IN_REGION and mean.mcse <= allowed:
            return mean
        shortfall = max(
            _FEWEST_IN_REGION / (mean.effective_size + 1e-9), (mean.mcse / allowed) ** 2
        )
        if not count * shortfall <= most:
            break
    return None


def integral_by_groups(
    fit: Fit, inequalities: Inequalities, budget: Budget, rng: np.random.Generator
) -> Estimate | None:
    problem, points = fit.problem, partial(fit.points, _ROUGH_POINTS, rng)
    is_idle = problem.mass.has_idle_checks
    return group_by_group(
        problem.snapshot.density, inequalities, points, budget, rng, checks_are_idle=is_idle
    )


def integral_inside(
    fit: Fit, inequalities: Inequalities, budget: Budget, rng: np.random.Generator
) -> Estimate:
    """Over the region alone, in the coordinates in which the whole was integrated."""
    snapshot, points = fit.problem.snapshot, finite_rows(fit.points(_ROUGH_POINTS, rng))
    density = summed(snapshot.density, *inequalities.on_labels(snapshot.space))
    space, points = density.space, points[:, density.space.columns]
    integral = Integral(lambda: density.target, rough=lambda *_: points)
    if inequalities.cuts_a_sum:
        return with_labels(density, _of_a_cut_sum(integral, snapshot, budget, rng), rng)
    reduction = NonCentring.apply(space, integral, rng) if fit.is_noncentred else None
    if reduction is not None:
        integral, space = reduction.integral, reduction.space
    target, rough = integral.target, integral.typical_points(_ROUGH_POINTS, rng)
    inside = integrate_region(target, inequalities.on(space), rough, budget=budget, rng=rng)
    inside = in_other_coordinates(inside, reduction.leave) if reduction else inside
    return with_labels(density, inside, rng)


def _of_a_cut_sum(
    integral: Integral, snapshot: Snapshot, budget: Budget, rng: np.random.Generator
) -> Estimate:
    """The density has no edge, so it takes the usual routes."""
    columns = snapshot.summed.space.columns
    starts = partial(snapshot.prior_points.possible, integral.target, columns=columns)
    if not len(starts(_ROUGH_POINTS // 16, rng)):
        raise EmptyRegionError("No value of the labels lies in the region.")
    known = replace(integral, prior=starts, has_coordinates=bool(len(columns)))
    return integrate(known, Method.AUTO, budget, rng)
