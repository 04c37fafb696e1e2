"""Fit each row's parabola to its log density, where its predictor lies under the posterior.

Over a narrow spread that is Newton's method and ends at Laplace's approximation. Over the
posterior's own spread it ends at the closest normal distribution (Opper and Archambeau 2009), whose
mean allows for skew and whose importance weights vary far less.
"""

from dataclasses import replace

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.latent.conditional import Conditional, Normal, Sites
from bfmodels.estimators.latent.elimination import Layout
from bfmodels.estimators.latent.model import LatentModel

_NODES, _WEIGHTS = hermegauss(5)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
_NEWTON_STEPS, _SETTLED = 60, 0.3
_SHARES = 0.5 ** np.arange(12)
_DRAWS = 64
_STEP = 1.5  # in standard deviations of the outer coordinates


def _fitted(model: LatentModel, outer: Array, centre: Array, spread: Array) -> Sites:
    assert model.rows is not None
    spread = np.maximum(spread, 1e-6 * np.abs(centre) + 1e-6 * np.median(spread) + 1e-150)
    logs = model.rows.log_densities(centre + _NODES[:, None] * spread, outer[None])
    slope = (_WEIGHTS * _NODES) @ logs / spread
    precision = (_WEIGHTS * (1 - _NODES**2)) @ logs / spread**2
    if not np.isfinite(slope + precision).all():
        raise EstimationError("The density of some rows is not finite around their predictors.")
    # An outlier of a heavy-tailed density bends the other way, which no normal can follow.
    return Sites(centre, spread, slope, np.maximum(precision, 0), outer)


def _normal(conditional: Conditional, outer: Array) -> Normal:
    (normal,) = conditional.normals(outer[None])
    if normal is None:
        raise EstimationError("The latent variables have no normal approximation.")
    return normal


def _spreads(model: LatentModel, normal: Normal, noise: Array) -> tuple[Array, Array]:
    """The mean and the sd of each predictor."""
    values = normal.mean[:, None] + np.column_stack([0 * normal.mean, normal.factor.colour(noise)])
    predictors = model.predictors(normal.scales, values)
    return predictors[:, 0], np.sqrt(np.mean((predictors[:, 1:] - predictors[:, :1]) ** 2, axis=1))


def at_the_mode(
    model: LatentModel, layout: Layout, outer: Array, latent: Array, rng: np.random.Generator
) -> Conditional:
    """By Newton's method from ``latent``, with each step halved to its best length."""
    assert model.rows is not None
    scales, noise = model.scales(outer[None])[0], rng.standard_normal((len(latent), 4))
    centre = model.predictors(scales, latent[:, None])[:, 0]
    spread, height = np.full(len(centre), 1e-3 * (centre.std() or 1)), -np.inf
    for _ in range(_NEWTON_STEPS):
        conditional = Conditional(model, layout, _fitted(model, outer, centre, spread))
        normal = _normal(conditional, outer)
        tried = latent + _SHARES[:, None] * (normal.mean - latent)
        predictors = model.predictors(scales, tried.T).T
        heights = model.rest(model.whole(outer, tried))
        heights += model.rows.log_densities(predictors, outer[None]).sum(axis=1)
        best = int(np.argmax(np.nan_to_num(heights, nan=-np.inf)))
        if not heights[best] > height + _SETTLED:
            break
        latent, centre, height = tried[best], predictors[best], heights[best]
        spread = 0.1 * _spreads(model, normal, noise)[1]
    return conditional


def refitted(conditional: Conditional, outer: Array, rng: np.random.Generator) -> Conditional:
    """One step towards the closest normal at this outer point."""
    model, normal = conditional.model, _normal(conditional, outer)
    noise = rng.standard_normal((len(normal.mean), _DRAWS))
    sites = _fitted(model, outer, *_spreads(model, normal, noise))
    return Conditional(model, conditional.layout, sites)


def tilted(conditional: Conditional, axes: Array, rng: np.random.Generator) -> Conditional:
    """With slopes that put the mean where sites of their own would, as the outer point moves.

    A wider scale makes the effects more skewed, which shifts their mean. Parabolas miss that.
    """
    sites, model = conditional.sites, conditional.model
    assert sites is not None
    if not len(model.outer):
        return conditional
    steps, tilts = _STEP * axes.T, []
    for outer in sites.outer + np.vstack([steps, -steps]):
        own = refitted(refitted(conditional, outer, rng), outer, rng)
        assert own.sites is not None
        normal = _normal(own, outer)
        predictors = model.predictors(normal.scales, normal.mean[:, None])[:, 0]
        wanted = own.sites.slope - own.sites.precision * (predictors - own.sites.centre)
        (slope,), (precision,) = conditional.parabolas(outer[None])
        given = slope - precision * (predictors - sites.centre)
        tilts.append(wanted - given)
    return Conditional(
        model, conditional.layout, replace(sites, steps=steps, tilts=np.array(tilts))
    )
