"""Models with no evidence, or with no single meaning. Each must be refused."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from tests.support.generated.densities import family
from tests.support.generated.families import POSITIVE, REAL


def unsound(d):
    origin, unit = d.units()
    y = origin + unit * d.normal(d.integer(3, 8))
    if d.chance(0.55):
        x = d.pick([improper, hidden_improper, improper_logp, point_mass])(d, unit)
        mean = origin if d.chance(0.25, "ignored") else origin + x.sum()
        pm.Normal("y", mean, unit, observed=y)
    else:
        x = family(d, origin, unit, REAL).build("x")
        faults = {unlabelled: 3, lacks_constant: 3, bad_shapes: 2, rescaled: 1, empty_region: 1}
        d.pick(faults)(d, x, unit, y)


def improper(d, unit):
    return d.pick([pm.Flat, pm.HalfFlat])("x", shape=d.one_of([(), 2]))


def hidden_improper(d, unit):
    flat, normal = pm.Flat.dist(), pm.Normal.dist(0, unit)
    spellings = {
        "walk": lambda: pm.GaussianRandomWalk("x", sigma=unit, init_dist=flat, shape=3),
        "Mixture": lambda: pm.Mixture("x", [0.3, 0.7], [flat, normal]),
        "parent": lambda: pm.Normal("x", pm.Flat("parent"), unit),
        "scale": lambda: pm.Normal("x", 0, pm.HalfFlat("parent")),
        "CustomDist": lambda: pm.CustomDist("x", dist=lambda size: pm.Flat.dist(size=size)),
    }
    return d.entry(spellings)()


def improper_logp(d, unit):
    kernels = {
        "constant": pt.zeros_like,
        "1 / |x| tails": lambda x: -0.5 * pt.log1p((x / unit) ** 2),
        "one flat side": lambda x: -pt.softplus(x / unit),
    }
    return pm.CustomDist("x", logp=d.entry(kernels))


def point_mass(d, unit):
    normal, psi = pm.Normal.dist(0, unit), d.real(0.2, 0.8)

    def clipped(size):
        return pt.clip(pm.Normal.dist(0, unit, size=size), -unit, unit)

    spellings = {
        "Censored": lambda: pm.Censored("x", normal, lower=-unit * psi, upper=None),
        "HurdleGamma": lambda: pm.HurdleGamma("x", psi=psi, alpha=2, beta=1 / unit),
        "HurdleLogNormal": lambda: pm.HurdleLogNormal("x", psi=psi, mu=np.log(unit), sigma=1),
        "spike": lambda: pm.Mixture("x", [psi, 1 - psi], [pm.DiracDelta.dist(0.0), normal]),
        "clip": lambda: pm.CustomDist("x", dist=clipped),
    }
    return d.entry(spellings)()


def unlabelled(d, x, unit, y):
    pm.Normal("y", x, unit, observed=y)
    hard = d.chance(0.5, "hard")
    pm.Potential("term", pt.switch(x > y.min(), 0, -np.inf) if hard else -abs(x - y[0]) / unit)


def lacks_constant(d, x, unit, y):
    kernels = {
        "bare kernel": lambda y, m, s: -0.5 * ((y - m) / s) ** 2,
        "no root of 2 pi": lambda y, m, s: -0.5 * ((y - m) / s) ** 2 - pt.log(s),
        "no half": lambda y, m, s: -abs(y - m) / s - pt.log(s),
    }
    scale = family(d, 0.0, unit, POSITIVE).build("s") if d.chance(0.4) else unit
    pm.CustomDist("y", x, scale, logp=d.entry(kernels), observed=y)


def bad_shapes(d, x, unit, y):
    """PyMC builds these models but cannot evaluate them."""
    if d.chance(0.5, "one column for two means"):
        pm.Normal("y", x + pm.Normal("b", 0, unit, shape=2), unit, observed=y[:, None])
    else:
        pm.Normal("y", x + pm.Data("shift", np.zeros(len(y) + 1)), unit, observed=y)


def rescaled(d, x, unit, y):
    pm.Normal("y", x, unit, observed=y, total_size=10 * len(y))


def empty_region(d, x, unit, y):
    pm.Normal("y", x, pm.HalfNormal("s", unit), observed=y)
    d.where(f"s < {float(-unit)!r}")
