"""Gaussian vectors and Gaussian noise, each in several spellings.

A prior returns its tensor, its mean, and a factor F such that its covariance is F F' times the
square of `scale`. The scale may be a parameter.
"""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt

from tests.support.generated.ignored import spelt_covariance


def independent(d, mean, scale):
    sd = d.positive(0.5, 2, len(mean))
    options = {}
    if d.chance(0.3, "dims"):
        pm.modelcontext(None).add_coord("term", [f"t{i}" for i in range(len(mean))])
        options["dims"] = "term"
    return pm.Normal("b", d.held("prior_mean", mean), scale * sd, **options), mean, np.diag(sd)


def scalars(d, mean, scale):
    parts = [pm.Normal(f"b{i}", m, tau=scale**-2) for i, m in enumerate(mean)]
    return pt.stack(parts), mean, np.eye(len(mean))


def non_centred(d, mean, scale):
    factor = np.linalg.cholesky(d.covariance(len(mean)))
    z = pm.Normal("z", shape=len(mean))
    return pm.Deterministic("b", mean + scale * pt.dot(factor, z)), mean, factor


def correlated(d, mean, scale):
    cov = d.covariance(len(mean))
    ((key, value),) = spelt_covariance(d, cov).items()
    power = {"cov": 2, "chol": 1, "tau": -2}[key]
    return pm.MvNormal("b", mean, **{key: value * scale**power}), mean, np.linalg.cholesky(cov)


def pooled(d, mean, scale):
    n, width = len(mean), d.positive(0.5, 3)
    b = pm.Normal("b", pm.Normal("top", mean[0], width * scale), scale, shape=n)
    return b, np.full(n, mean[0]), np.column_stack([np.full(n, width), np.eye(n)])


def walk(d, mean, scale):
    n, first = len(mean), pm.Normal.dist(mean[0], scale)
    b = pm.GaussianRandomWalk("b", sigma=scale, init_dist=first, shape=n)
    return b, np.full(n, mean[0]), np.tri(n)


def zero_sum(d, mean, scale):
    n = len(mean)
    return mean + pm.ZeroSumNormal("b", scale, shape=n), mean, np.eye(n) - 1 / n


def row(d, mean, scale):
    return pm.Normal("b", mean[None, :], scale).T.flatten(), mean, np.eye(len(mean))


def named_dims(d, mean, scale):
    pm.modelcontext(None).add_coord("term", range(len(mean)))
    b = pmd.Normal("b", pmd.as_xtensor(mean, dims=("term",)), scale, dims="term")
    return b.values, mean, np.eye(len(mean))


def ordered(d, mean, scale):
    """Two elements. The caller accounts for the cut."""
    start = mean.mean() + np.ptp(mean) * np.array([-1, 1])
    transform = pm.distributions.transforms.ordered
    return pm.Normal("b", mean, scale, transform=transform, initval=start), mean, np.eye(2)


def normal_logp(y, mean, sd):
    return -0.5 * ((y - mean) / sd) ** 2 - pt.log(sd) - 0.5 * np.log(2 * np.pi)


def observe(d, mean, scale, cov, y):
    """Observes y with covariance `cov * scale**2`. Returns which of its elements were seen."""
    seen = np.ones(len(y), bool)
    sd = scale * np.sqrt(np.diag(cov))
    spellings = ["Normal", "tau", "Potential", "logp", "dist", "two parts", "pymc.dims"]
    spelling = "MvNormal" if np.any(np.triu(cov, 1)) else d.pick(spellings + ["Normal"] * 3)
    if spelling in ("Normal", "MvNormal") and len(y) > 2 and d.chance(0.35, "missing"):
        seen[d.rng.permutation(len(y))[: d.integer(1, 2)]] = False
        y = np.where(seen, y, np.nan)
    elif spelling in ("Normal", "MvNormal", "tau", "logp", "dist"):
        y = d.held("data", y)
    if spelling == "MvNormal":
        pm.MvNormal("y", mean, cov * scale**2, observed=y)
    elif spelling == "Normal":
        pm.Normal("y", mean, sd, observed=y)
    elif spelling == "tau":
        pm.Normal("y", mean, tau=sd**-2, observed=y)
    elif spelling == "Potential":
        terms = normal_logp(y, mean, sd) if d.chance(0.5) else pm.logp(pm.Normal.dist(mean, sd), y)
        d.potential("y", terms.sum() if d.chance(0.5) else terms, "likelihood")
    elif spelling == "logp":
        pm.CustomDist("y", mean, sd, logp=normal_logp, observed=y)
    elif spelling == "dist":
        pm.CustomDist("y", mean, sd, dist=scaled_normal, observed=y)
    elif spelling == "two parts":
        for name, part in {"y": slice(0, None, 2), "y_rest": slice(1, None, 2)}.items():
            if len(y[part]):
                pm.Normal(name, mean[part], sd[part], observed=y[part])
    else:
        pm.modelcontext(None).add_coord("row", range(len(y)))
        mean, sd, y = (pmd.as_xtensor(value, dims=("row",)) for value in (mean, sd, y))
        pmd.Normal("y", mean, sd, observed=y, dims="row")
    return seen


def scaled_normal(mean, sd, size):
    return sd * pm.Normal.dist(mean / sd, size=size)
