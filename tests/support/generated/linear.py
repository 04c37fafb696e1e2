"""Linear-Gaussian models, perhaps with one unknown scale and perhaps cut or fixed by `where`."""

from dataclasses import dataclass

import numpy as np
import pymc as pm
from scipy import special

from tests.support.generated import gaussian
from tests.support.generated.densities import family
from tests.support.generated.families import POSITIVE
from tests.support.generated.idioms import chain
from tests.support.generated.quadrature import log_mean
from tests.support.generated.scalar import between

PRIORS = {
    gaussian.independent: 5,
    gaussian.scalars: 1,
    gaussian.non_centred: 2,
    gaussian.correlated: 2,
    gaussian.pooled: 2,
    gaussian.walk: 1,
    gaussian.zero_sum: 1,
    gaussian.row: 1,
    gaussian.named_dims: 1,
    gaussian.ordered: 1,
}


@dataclass(frozen=True)
class Slab:
    """The region where `weights @ (b - its prior mean)` lies between two bounds."""

    weights: np.ndarray
    lower: float = -np.inf
    upper: float = np.inf

    def log_probability(self, mean, sd):
        low, high = (self.lower - mean) / sd, (self.upper - mean) / sd
        low, high = np.where(low > 0, -high, low), np.where(low > 0, -low, high)
        top = special.log_ndtr(high)
        return top + np.log1p(-np.exp(special.log_ndtr(low) - top))


def linear(d):
    origin, unit = d.units()
    spelling = d.pick(PRIORS)
    n = d.integer(2, 6) if d.chance(0.9) else d.integer(7, 22)
    n = 2 if spelling is gaussian.ordered else n
    unknown = d.pick({"known scales": 6, "unknown noise": 3, "unknown prior scale": 1})
    density = None if unknown == "known scales" else family(d, 0.0, unit, POSITIVE)
    free = density and density.build("s")
    typical = density.centre if density else unit
    scale = free if unknown == "unknown prior scale" else typical
    b, mean, factor = spelling(d, origin + typical * d.real(-0.5, 0.5, n), scale)
    mean, factor, slab = restricted(d, spelling, b, mean, factor, typical, scale is free)

    predictor, design = chain(d, b, n)
    rows = len(design)
    cov = (
        d.covariance(rows)
        if d.chance(0.15, "MvNormal noise")
        else np.diag(d.positive(0.2, 3, rows))
    )
    signal = design @ factor @ d.normal(factor.shape[1])
    y = design @ mean + typical * (signal + np.linalg.cholesky(cov) @ d.normal(rows))
    seen = gaussian.observe(d, predictor, free if unknown == "unknown noise" else typical, cov, y)

    joint = marginal((y - design @ mean)[seen], design[seen], factor, cov[seen][:, seen], slab)
    if unknown == "known scales":
        return joint(typical, typical) - log_share(slab, factor, typical)
    if unknown == "unknown noise":
        return log_mean(d, density, lambda s: joint(typical, s)) - log_share(slab, factor, typical)
    share = log_mean(d, density, lambda s: log_share(slab, factor, s))
    return log_mean(d, density, lambda s: joint(s, typical)) - share


def restricted(d, spelling, b, mean, factor, typical, random_scale):
    """Perhaps adds a `where`. Returns the mean, factor and slab (or None) that then hold."""
    if spelling is gaussian.ordered:
        return mean, factor, Slab(np.array([-1, 1]), mean[0] - mean[1])
    settable = spelling is gaussian.independent or (
        spelling is gaussian.correlated and not random_scale
    )
    if not d.chance(0.5 if settable else 0.2):
        return mean, factor, None
    i, j = d.rng.permutation(len(mean))[:2]
    kinds = ["contrast", *["point", "order"] * settable]
    kind = d.one_of(kinds + ["tie"] * (spelling is gaussian.independent))
    if kind == "point":
        value = float(mean[i] + typical * d.normal())
        d.where(f"b[{i}] = {value!r}")
        gain = factor @ factor[i] / (factor[i] @ factor[i])
        return mean + gain * (value - mean[i]), factor - np.outer(gain, factor[i]), None
    if kind == "tie":
        d.where(f"b[{i}] = b[{j}]")
        source = np.where(np.arange(len(mean)) == i, j, np.arange(len(mean)))
        return mean[source], factor[source], None
    if kind == "order":
        d.where(f"b[{i}] < b[{j}]")
        identity = np.eye(len(mean))
        return mean, factor, Slab(identity[j] - identity[i], mean[i] - mean[j])
    return mean, factor, contrast(d, b, mean, factor, typical)


def contrast(d, b, mean, factor, typical):
    weights = d.normal(len(mean))
    pm.Deterministic("c", b @ weights)
    sd = typical * np.linalg.norm(weights @ factor)
    low = sd * d.real(-1.5, 1)
    lower, upper = d.one_of([(low, np.inf), (-np.inf, low), (low, low + sd * d.positive(0.1, 2))])
    d.where(between("c", weights @ mean + lower, weights @ mean + upper))
    return Slab(weights, lower, upper)


def log_share(slab, factor, scale):
    """The log prior probability of the slab."""
    if slab is None:
        return np.zeros_like(scale)
    return slab.log_probability(0, scale * np.linalg.norm(slab.weights @ factor))


def marginal(residual, design, factor, cov, slab):
    """log p(y, b in the slab), as a function of the prior's scale and the noise's.

    Whitening the noise and rotating by an SVD makes the data independent for any two scales.
    """
    root = np.linalg.cholesky(cov)
    left, singular, right = np.linalg.svd(np.linalg.solve(root, design @ factor))
    singular = np.where(singular > 1e-12, singular, 0)
    size = max(len(left), len(right))
    gains, r = padded(singular, size), padded(left.T @ np.linalg.solve(root, residual), size)

    def joint(scale, noise):
        prior, noise = np.square(scale)[..., None], np.square(noise)[..., None]
        variance = prior * gains**2 + noise
        terms = -0.5 * (r**2 / variance + np.log(2 * np.pi * variance))
        total = terms[..., : len(left)].sum(axis=-1) - np.log(np.diag(root)).sum()
        if slab is None:
            return total
        loadings = padded(right @ (slab.weights @ factor), size)
        mean = (loadings * prior * gains * r / variance).sum(axis=-1)
        sd = np.sqrt((loadings**2 * prior * noise / variance).sum(axis=-1))
        return total + slab.log_probability(mean, sd)

    return joint


def padded(values, size):
    return np.pad(values, (0, size - len(values)))
