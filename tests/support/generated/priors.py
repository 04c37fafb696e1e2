"""Priors for a scalar or for independent elements: a density, and what may cut or hide it."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from scipy import stats

from tests.support.generated.densities import (
    Density,
    any_density,
    bounds,
    finite_or_none,
    from_scipy,
)
from tests.support.generated.quadrature import quantile


def any_prior(d):
    """A `Density`, perhaps not normalised, whose `build` needs a name and takes a `shape`."""
    if d.chance(0.03, "circular"):
        return circular(d)
    source = d.one_of([any_density, compound, handwritten], [8, 1, 1])
    density = source(d)
    changes = {plain: 12, untransformed: 1, softplus: 2, log_cut: 2, interval: 2, wall: 1, tilt: 1}
    return d.pick(changes)(d, density)


def compound(d):
    """A child of a random parent, whose marginal density has a closed form."""
    m, s = d.units()
    a, b = d.positive(1, 5), d.positive(0.5, 2)
    kind = d.pick(["random mean", "random precision", "random variance", "random rate"])

    def build(name, **options):
        parent, shape = f"{name}_parent", options.get("shape", ())
        if kind == "random mean":
            return pm.Normal(name, pm.Normal(parent, m, b * s, shape=shape), s, **options)
        if kind == "random precision":
            return pm.Normal(name, m, tau=pm.Gamma(parent, a, a * s**2, shape=shape), **options)
        if kind == "random variance":
            variance = pm.Exponential(parent, scale=2 * s**2, shape=shape)
            return pm.Normal(name, m, pt.sqrt(variance), **options)
        return pm.Exponential(name, pm.Gamma(parent, a, s, shape=shape), **options)

    marginals = {
        "random mean": stats.norm(m, s * np.hypot(1, b)),
        "random precision": stats.t(2 * a, m, s),
        "random variance": stats.laplace(m, s),
        "random rate": stats.lomax(a, 0, s),
    }
    return from_scipy(build, marginals[kind], (m,))


def handwritten(d):
    """`CustomDist(logp=)`: a bare kernel, or another density with or without its constant."""
    d.note("handwritten")
    if d.chance(0.5, "kernel"):
        m, s = d.units()
        power = d.one_of([1, 1.5, 2, 2, 4])

        def logp(x):
            return -(abs((x - m) / s) ** power)

        density = Density(None, logp, -np.inf, np.inf, m, s, (m,))
    else:
        density = any_density(d)
        constant = d.real(-20, 20) if d.chance(0.6, "wrong constant") else 0.0

        def logp(x):
            return pm.logp(density.build(None), x) + constant

    start = quantile(density, 0.5)

    def build(name, shape=(), **options):
        options = {"initval": np.full(shape, start), **options}
        return pm.CustomDist(name, logp=logp, shape=shape, **options)

    return replace(density, build=build)


def circular(d):
    """The circular transform reaches only the values between -pi and pi."""
    m, s = d.real(-1, 1), d.positive(0.5, 3)
    family, arguments, twin = d.entry(
        {
            "Uniform(-pi, pi)": (pm.Uniform, (-np.pi, np.pi), stats.uniform(-np.pi, 2 * np.pi)),
            "Uniform(0, 2 pi)": (pm.Uniform, (0, 2 * np.pi), stats.uniform(0, 2 * np.pi)),
            "Normal": (pm.Normal, (m, s), stats.norm(m, s)),
        }
    )
    density = from_scipy(lambda name, **options: family(name, *arguments, **options), twin)
    return transformed(density.cut(-np.pi, np.pi), transforms.circular)


def transformed(density, transform):
    start = quantile(density, 0.5)

    def build(name, shape=()):
        initval = np.full(shape, start)
        return density.build(name, shape=shape, default_transform=transform, initval=initval)

    return replace(density, build=build)


def plain(d, density):
    return density


def untransformed(d, density):
    return transformed(density, None)


def log_cut(d, density, transform=transforms.log):
    """Left as it is if little of it is positive."""
    return transformed(density.cut(0), transform) if quantile(density, 0.8) > 0 else density


def softplus(d, density):
    return log_cut(d, density, transforms.log_exp_m1)


def interval(d, density):
    lower, upper = bounds(d, density)
    return transformed(
        density.cut(lower, upper), transforms.Interval(*finite_or_none(lower, upper))
    )


def penalised(d, density, term):
    def build(name, **options):
        x = density.build(name, **options)
        d.potential(f"{name}_penalty", term(x), "prior")
        return x

    return replace(density, build=build)


def wall(d, density):
    lower, upper = bounds(d, density)
    cut = density.cut(lower, upper)
    return penalised(d, cut, lambda x: pt.switch((x > lower) & (x < upper), 0, -np.inf))


def tilt(d, density):
    centre, height = quantile(density, d.real(0.2, 0.8)), d.real(-3, 3)

    def term(x):
        return height - 0.5 * ((x - centre) / density.spread) ** 2

    return penalised(d, density.times(term), term)
