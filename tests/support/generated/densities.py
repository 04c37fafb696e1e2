"""Univariate densities known both to PyMC and to NumPy: the families, and wrappers around them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats
from scipy.special import logsumexp

from tests.support.generated.families import BOUNDED, FAMILIES, POSITIVE, REAL, UNITLESS, shapes
from tests.support.generated.quadrature import log_mass, quantile

WITHOUT_CDF = {"Interpolated", "Rice", "SkewNormal", "AsymmetricLaplace", "LogitNormal"}


@dataclass(frozen=True)
class Density:
    """`build(name, **options)` makes the variable, or a bare distribution if the name is None.

    `logpdf` need only hold between `lower` and `upper`, and is smooth there but for the `knots`.
    `centre` and `spread` say roughly where the mass is. `truncatable` is whether `pm.Truncated` takes it.
    """

    build: Callable
    logpdf: Callable
    lower: float
    upper: float
    centre: float
    spread: float
    knots: tuple = ()
    truncatable: bool = False

    def everywhere(self, x):
        return np.where((self.lower < x) & (x < self.upper), self.logpdf(x), -np.inf)

    def cut(self, lower=-np.inf, upper=np.inf):
        """The same density on a shorter range, not renormalised."""
        return replace(self, lower=max(lower, self.lower), upper=min(upper, self.upper))

    def times(self, log_factor, knots=()):
        return replace(
            self, logpdf=lambda x: self.logpdf(x) + log_factor(x), knots=(*self.knots, *knots)
        )

    def landmarks(self):
        return tuple(x for x in (*self.knots, self.lower, self.upper) if np.isfinite(x))


def builder(family, *arguments, **keywords):
    def build(name, **options):
        if name is None:
            return family.dist(*arguments, **keywords, **options)
        return family(name, *arguments, **keywords, **options)

    return build


def from_scipy(build, twin, knots=(), truncatable=False):
    low, centre, high = twin.ppf([0.2, 0.5, 0.8])
    return Density(
        build, twin.logpdf, *twin.support(), centre, (high - low) / 2, knots, truncatable
    )


def family(d, origin, unit, table=FAMILIES):
    name = d.pick(list(table))
    numbers = (origin + unit * d.normal(), unit * d.positive(0.5, 2), *shapes(d))
    arguments, twin = (spelling(*numbers) for spelling in table[name])
    build = builder(getattr(pm, name), **arguments)
    return from_scipy(build, twin, numbers[:1], name not in WITHOUT_CDF)


def half_student(d, unit):
    nu = d.positive(1.5, 10)
    build = builder(pm.HalfStudentT, nu=nu, sigma=unit)
    return Density(
        build, lambda x: np.log(2) + stats.t.logpdf(x, nu, 0, unit), 0, np.inf, unit, unit
    )


def von_mises(d):
    mu, kappa = d.real(-3, 3), d.positive(0.3, 10)
    build = builder(pm.VonMises, mu=mu, kappa=kappa)
    return Density(build, stats.vonmises(kappa, mu).logpdf, -np.pi, np.pi, mu, 1.0)


def bounds(d, density):
    """A range, open at one end or at neither, that holds a fair share of the mass."""
    low, high = quantile(density, [d.real(0.05, 0.45), d.real(0.55, 0.95)])
    return d.one_of([(low, high), (low, np.inf), (-np.inf, high)])


def finite_or_none(*values):
    return [value if np.isfinite(value) else None for value in values]


def truncated(d, inner):
    lower, upper = bounds(d, inner)
    cut = inner.cut(lower, upper)
    constant = log_mass(cut)

    def build(name, **options):
        return builder(pm.Truncated, inner.build(None), *finite_or_none(lower, upper))(
            name, **options
        )

    return replace(cut, build=build, logpdf=lambda x: inner.logpdf(x) - constant, truncatable=False)


def perhaps_truncated(d, inner, probability):
    wanted = inner.truncatable and d.chance(probability, "Truncated")
    return truncated(d, inner) if wanted else inner


def mixture(d, parts):
    weights = d.rng.dirichlet(np.full(len(parts), 4))

    def build(name, **options):
        return builder(pm.Mixture, weights, [part.build(None) for part in parts])(name, **options)

    def logpdf(x):
        terms = np.array([part.everywhere(x) for part in parts])
        return logsumexp(np.where(terms < np.inf, terms, -np.inf).T + np.log(weights), axis=-1)

    lower, upper = min(part.lower for part in parts), max(part.upper for part in parts)
    knots = tuple(x for part in parts for x in (*part.landmarks(), part.centre))
    return Density(build, logpdf, lower, upper, parts[0].centre, parts[0].spread, knots)


def derived(inner, function):
    return builder(pm.CustomDist, dist=lambda size: function(inner.build(None, size=size)))


def affine(d, inner):
    """Stretched, perhaps reflected, and shifted, by `CustomDist(dist=)`."""
    slope = d.positive(0.5, 2) * d.one_of([1, 1, -1])
    shift = inner.spread * d.normal()
    return Density(
        derived(inner, lambda x: shift + slope * x),
        lambda x: inner.logpdf((x - shift) / slope) - np.log(abs(slope)),
        *sorted([shift + slope * inner.lower, shift + slope * inner.upper]),
        shift + slope * inner.centre,
        abs(slope) * inner.spread,
        tuple(shift + slope * x for x in inner.knots),
    )


def exponentiated(d, unit):
    light = {name: FAMILIES[name] for name in ("Normal", "SkewNormal", "Uniform", "Logistic")}
    inner = family(d, 0.0, 0.3, light)
    return Density(
        derived(inner, lambda x: unit * pt.exp(x)),
        lambda x: inner.logpdf(np.log(x / unit)) - np.log(x),
        *unit * np.exp([inner.lower, inner.upper, inner.centre]),
        unit * np.exp(inner.centre) * inner.spread,
    )


def folded(d, unit):
    inner = family(d, 0.0, unit, REAL)
    return Density(
        derived(inner, pt.abs),
        lambda x: np.logaddexp(inner.logpdf(x), inner.logpdf(-x)),
        0,
        np.inf,
        abs(inner.centre),
        inner.spread,
        tuple(np.abs(inner.knots)),
    )


def wrapped(d, origin, unit, table, depth):
    """A family of the table inside up to `depth` layers of Truncated and Mixture."""
    if depth == 0 or d.chance(0.5):
        return family(d, origin, unit, table)
    if d.chance(0.4, "Mixture of"):
        count = d.one_of([2, 2, 3])
        return mixture(d, [wrapped(d, origin, unit, table, depth - 1) for _ in range(count)])
    return perhaps_truncated(d, family(d, origin, unit, table), 1)


def positive_density(d, unit):
    special = {half_student: 2, exponentiated: 1, folded: 1}
    return d.pick(special)(d, unit) if d.chance(0.2) else wrapped(d, 0.0, unit, POSITIVE, 2)


def any_density(d):
    """A normalised density that PyMC can draw from."""
    support = d.one_of(["line", "positive", "unitless", "mixed", "circle"], [10, 7, 3, 1, 0.5])
    if support == "circle":
        return d.pick([von_mises])(d)
    if support == "unitless":
        return wrapped(d, 0.0, 1.0, UNITLESS, 1)
    origin, unit = d.units()
    if support == "positive":
        return positive_density(d, unit)
    if support == "mixed":
        return wrapped(d, 0.0, unit, REAL | BOUNDED | POSITIVE, 2)
    if d.chance(0.15, "affine CustomDist"):  # PyMC cannot derive this for a Mixture
        return affine(d, perhaps_truncated(d, family(d, origin, unit, REAL | BOUNDED), 0.3))
    return wrapped(d, origin, unit, REAL | BOUNDED, 2)
