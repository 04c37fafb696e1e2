"""A likelihood that ignores the parameters, so that any proper prior gives the same evidence."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
from pymc.distributions import transforms

from tests.support.generated.densities import bounds, family, positive_density
from tests.support.generated.families import FAMILIES, POSITIVE, REAL, shapes
from tests.support.generated.finite import finite_prior
from tests.support.generated.priors import any_prior
from tests.support.generated.scalar import between


def ignored(d):
    priors = {
        univariate: 9,
        hierarchy: 3,
        ordered: 3,
        simplex: 2,
        elliptical: 2,
        zero_sum: 1,
        matrix: 2,
        series: 2,
        spatial: 0.5,
        batched_mixture: 1,
        named_dims: 1,
        constrained: 1,
        finite: 1.5,
    }
    for name in "uv"[: d.one_of([1, 1, 1, 2])]:
        d.pick(priors)(d, name)
    return constant_likelihood(d)


def constant_likelihood(d):
    name = d.one_of([name for name in FAMILIES if name != "Interpolated"])
    d.note(f"data {name}")
    numbers = (d.normal(), d.positive(0.5, 2), *shapes(d))
    arguments, twin = (spelling(*numbers) for spelling in FAMILIES[name])
    y = twin.ppf(d.real(0.05, 0.95, d.integer(1, 4)))
    getattr(pm, name)("y", **arguments, observed=y)
    return twin.logpdf(y).sum()


def random_scale(d, name, unit):
    """A constant, or a parameter of its own."""
    if d.chance(0.5, "random scale"):
        return family(d, 0.0, unit, POSITIVE).build(f"{name}_scale")
    return unit


def univariate(d, name):
    prior = any_prior(d)
    shape = d.pick({(): 6, (2,): 2, (3,): 1, (2, 2): 1})
    prior.build(name, shape=shape)
    if shape == () and d.chance(0.2):
        d.where(between(name, *bounds(d, prior)))


def hierarchy(d, name):
    origin, unit = d.units()
    location = family(d, origin, unit, REAL).build(f"{name}_location")
    scale = positive_density(d, unit).build(f"{name}_scale")
    child = d.pick([*REAL, "Uniform", "Triangular", "TruncatedNormal"])
    arguments = FAMILIES[child][0](location, scale, *shapes(d))
    getattr(pm, child)(name, **arguments, shape=d.integer(1, 5))


def ordered(d, name):
    origin, unit = d.units()
    size = d.integer(2, 4)
    shape = (2, size) if d.chance(0.2, "two rows") else (size,)
    steps = np.broadcast_to(np.arange(1.0, size + 1), shape)
    kind = d.pick(["alike", "positive", "unequal means", "descending", "by region"])
    options = {"shape": shape, "transform": transforms.ordered, "initval": origin + unit * steps}
    if kind == "alike":
        family(d, origin, unit, REAL).build(name, **options)
    elif kind == "positive":
        table = {key: POSITIVE[key] for key in POSITIVE if key != "Pareto"}
        family(d, 0.0, unit, table).build(name, **options | {"initval": unit * steps})
    elif kind == "unequal means":
        pm.Normal(name, origin + unit * d.normal(size), unit * d.positive(1, 2, size), **options)
    elif kind == "descending":
        options |= {"transform": transforms.Ordered(ascending=False)}
        pm.Normal(name, origin, unit, **options | {"initval": origin - unit * steps})
    else:
        pm.Normal(name, origin + unit * d.normal(size), unit)
        d.where(" < ".join(f"{name}[{i}]" for i in range(size)))


def simplex(d, name):
    size = d.integer(2, 6)
    a = d.positive(0.4, 8, (2, size) if d.chance(0.25, "two rows") else size)
    kind = d.pick(["Dirichlet", "random concentration", "StickBreakingWeights", "CustomDist"])
    if kind == "Dirichlet":
        pm.Dirichlet(name, a)
    elif kind == "random concentration":
        pm.Dirichlet(name, a * pm.LogNormal(f"{name}_total", 0.5, 0.3))
    elif kind == "StickBreakingWeights":
        pm.StickBreakingWeights(name, alpha=d.positive(0.7, 5), K=size - 1)
    else:
        pm.CustomDist(
            name,
            a,
            dist=lambda a, size: pm.Dirichlet.dist(a, size=size),
            signature="(n)->(n)",
            default_transform=transforms.simplex,
        )


def spelt_covariance(d, cov, key="cov"):
    spellings = {key: cov, "chol": np.linalg.cholesky(cov), "tau": np.linalg.inv(cov)}
    spelling = d.pick(list(spellings))
    return {spelling: spellings[spelling]}


def elliptical(d, name):
    origin, unit = d.units()
    size = d.integer(2, 5)
    mean, cov = origin + unit * d.normal(size), unit**2 * d.covariance(size)
    kind = d.pick(["MvNormal", "MvStudentT", "MatrixNormal", "KroneckerNormal"])
    if kind == "MvNormal":
        pm.MvNormal(name, mean, **spelt_covariance(d, cov), shape=d.one_of([size, (2, size)]))
    elif kind == "MvStudentT":
        pm.MvStudentT(name, nu=d.positive(2, 10), mu=mean, **spelt_covariance(d, cov, "scale"))
    elif kind == "MatrixNormal":
        pm.MatrixNormal(name, np.tile(mean, (2, 1)), rowcov=d.covariance(2), colcov=cov)
    else:
        pm.KroneckerNormal(name, np.tile(mean, 2), covs=[d.covariance(2), cov])


def zero_sum(d, name):
    shape, axes = d.pick([((2,), 1), ((3,), 1), ((6,), 1), ((2, 3), 1), ((3, 3), 2), ((2, 4), 2)])
    pm.ZeroSumNormal(name, random_scale(d, name, d.units()[1]), n_zerosum_axes=axes, shape=shape)


def matrix(d, name):
    n, eta, unit = d.integer(2, 4), d.positive(0.8, 5), d.units()[1]
    kind = d.pick(["LKJCorr", "LKJCholeskyCov", "LKJCholeskyCov with a child", "Wishart"])
    if kind == "LKJCorr":
        pm.LKJCorr(name, n=n, eta=eta)
    elif kind == "Wishart":
        pm.Wishart(name, nu=n + d.integer(1, 5), V=unit**2 * d.covariance(n))
    else:
        sd = family(d, 0.0, unit, POSITIVE).build(None, shape=n)
        chol, _, _ = pm.LKJCholeskyCov(name, n=n, eta=eta, sd_dist=sd)
        if kind.endswith("child"):
            pm.MvNormal(f"{name}_child", np.zeros(n), chol=chol)


def series(d, name):
    origin, unit = d.units()
    n = d.integer(3, 8) if d.chance(0.8) else d.integer(9, 20)
    first = pm.Normal.dist(origin, unit)
    kind = d.pick({"Gaussian": 3, "RandomWalk": 2, "AR": 3, "Mv": 1, "Euler": 1, "GARCH11": 0.5})
    if kind == "Gaussian":
        sigma = random_scale(d, name, unit)
        pm.GaussianRandomWalk(name, unit * d.normal(), sigma, init_dist=first, shape=n)
    elif kind == "RandomWalk":
        step = family(d, 0.0, unit, REAL).build(None)
        pm.RandomWalk(name, init_dist=first, innovation_dist=step, steps=n - 1)
    elif kind == "AR":
        rho = d.real(-0.5, 0.5, d.integer(1, 2))
        if d.chance(0.4, "random rho"):
            rho = pm.Uniform(f"{name}_rho", -0.9, 0.9, shape=1)
        pm.AR(name, rho, sigma=unit, init_dist=first, shape=n)
    elif kind == "Mv":
        cov = unit**2 * d.covariance(2)
        first = pm.MvNormal.dist(np.full(2, origin), cov)
        pm.MvGaussianRandomWalk(name, mu=np.zeros(2), cov=cov, init_dist=first, steps=n // 3)
    elif kind == "Euler":
        pars = (d.real(0.1, 1), unit)
        pm.EulerMaruyama(
            name, 0.5, lambda x, k, s: (k * (origin - x), s), pars, init_dist=first, shape=n
        )
    else:
        pm.GARCH11(name, unit**2, d.real(0.1, 0.4), d.real(0.1, 0.4), unit, shape=min(n, 6))


def spatial(d, name):
    n, unit = d.integer(3, 6), d.units()[1]
    links = np.triu(d.rng.random((n, n)) < 0.3, 2) + np.eye(n, k=1, dtype=int)
    if d.chance(0.5, "CAR"):
        pm.CAR(name, np.zeros(n), links + links.T, alpha=d.real(0.1, 0.9), tau=unit**-2)
    else:
        pm.ICAR(name, W=links + links.T, sigma=unit)


def batched_mixture(d, name):
    origin, unit = d.units()
    size = d.integer(2, 3)
    weights = d.rng.dirichlet(np.full(size, 4))
    if d.chance(0.4, "random weights"):
        weights = pm.Dirichlet(f"{name}_weights", 6 * weights)
    component = d.pick(["Normal", "Laplace", "StudentT", "Uniform", "Gamma", "LogNormal"])
    centres, scales = origin + 2 * unit * d.normal(size), unit * d.positive(0.5, 2, size)
    arguments = FAMILIES[component][0](centres, scales, *shapes(d))
    # PyMC's default transform fails on a vector of bounds.
    options = {"default_transform": None} if component == "Uniform" else {}
    pm.Mixture(name, weights, getattr(pm, component).dist(**arguments), **options)


def named_dims(d, name):
    size, dim = d.integer(2, 4), f"{name}_level"
    pm.modelcontext(None).add_coord(dim, list("abcd"[:size]))
    numbers = (*d.units(), *shapes(d))
    univariates = ["Normal", "StudentT", "Laplace", "HalfNormal", "Gamma", "Beta", "Uniform"]
    kind = d.pick([*univariates, "TruncatedNormal", "Dirichlet", "ZeroSumNormal"])
    if kind == "Dirichlet":
        pmd.Dirichlet(name, pmd.as_xtensor(d.positive(0.6, 5, size), dims=(dim,)), core_dims=dim)
    elif kind == "ZeroSumNormal":
        pmd.ZeroSumNormal(name, numbers[1], core_dims=dim, dims=dim)
    else:
        getattr(pmd, kind)(name, **FAMILIES[kind][0](*numbers), dims=dim)


def constrained(d, name):
    """Part of the parent's range is forbidden, by its child or by a Potential."""
    unit = d.units()[1]
    parent = pm.Normal(f"{name}_parent", unit * d.real(0.3, 1.5), unit)
    kind = d.pick(["scale", "upper bound", "Potential"])
    if kind == "scale":
        pm.Exponential(name, scale=parent)
    elif kind == "upper bound":
        pm.Uniform(name, 0, parent)
    else:
        other = pm.Normal(name, 0, unit)
        d.potential(f"{name}_order", pt.switch(other < parent, 0, -np.inf), "prior")


def finite(d, name):
    finite_prior(d, name)
