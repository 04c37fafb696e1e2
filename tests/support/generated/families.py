"""PyMC's continuous univariate families, each beside its SciPy twin.

An entry maps a location `m`, a scale `s` and two shapes `a` and `b` to PyMC's arguments, and again
to a SciPy distribution. Families without a location or a scale ignore them. PolyaGamma is absent
because it needs a further package.
"""

import numpy as np
from scipy import special, stats


class Kumaraswamy(stats.rv_continuous):
    def _pdf(self, x, p, r):
        return p * r * x ** (p - 1) * (1 - x**p) ** (r - 1)

    def _ppf(self, q, p, r):
        return (1 - (1 - q) ** (1 / r)) ** (1 / p)


class LogitNormal(stats.rv_continuous):
    def _argcheck(self, mean, sd):
        return sd > 0

    def _pdf(self, x, mean, sd):
        return stats.norm.pdf(special.logit(x), mean, sd) / (x * (1 - x))

    def _ppf(self, q, mean, sd):
        return special.expit(stats.norm.ppf(q, mean, sd))


REAL = {
    "Normal": (
        lambda m, s, a, b: {"mu": m, "sigma": s},
        lambda m, s, a, b: stats.norm(m, s),
    ),
    "StudentT": (
        lambda m, s, a, b: {"nu": 1 + a, "mu": m, "sigma": s},
        lambda m, s, a, b: stats.t(1 + a, m, s),
    ),
    "Cauchy": (
        lambda m, s, a, b: {"alpha": m, "beta": s},
        lambda m, s, a, b: stats.cauchy(m, s),
    ),
    "Laplace": (
        lambda m, s, a, b: {"mu": m, "b": s},
        lambda m, s, a, b: stats.laplace(m, s),
    ),
    "AsymmetricLaplace": (
        lambda m, s, a, b: {"kappa": a**0.5, "mu": m, "b": 1 / s},
        lambda m, s, a, b: stats.laplace_asymmetric(a**0.5, m, s),
    ),
    "Logistic": (
        lambda m, s, a, b: {"mu": m, "s": s},
        lambda m, s, a, b: stats.logistic(m, s),
    ),
    "Gumbel": (
        lambda m, s, a, b: {"mu": m, "beta": s},
        lambda m, s, a, b: stats.gumbel_r(m, s),
    ),
    "Moyal": (
        lambda m, s, a, b: {"mu": m, "sigma": s},
        lambda m, s, a, b: stats.moyal(m, s),
    ),
    "SkewNormal": (
        lambda m, s, a, b: {"alpha": a - b, "mu": m, "sigma": s},
        lambda m, s, a, b: stats.skewnorm(a - b, m, s),
    ),
    "SkewStudentT": (
        lambda m, s, a, b: {"a": 1 + a, "b": 1 + b, "mu": m, "sigma": s},
        lambda m, s, a, b: stats.jf_skew_t(1 + a, 1 + b, m, s),
    ),
    "ExGaussian": (
        lambda m, s, a, b: {"mu": m, "sigma": s, "nu": a * s},
        lambda m, s, a, b: stats.exponnorm(a, m, s),
    ),
}

BOUNDED = {
    "Uniform": (
        lambda m, s, a, b: {"lower": m - a * s, "upper": m + b * s},
        lambda m, s, a, b: stats.uniform(m - a * s, (a + b) * s),
    ),
    "Triangular": (
        lambda m, s, a, b: {"lower": m - a * s, "c": m, "upper": m + b * s},
        lambda m, s, a, b: stats.triang(a / (a + b), m - a * s, (a + b) * s),
    ),
    "TruncatedNormal": (
        lambda m, s, a, b: {"mu": m, "sigma": s, "lower": m - a * s, "upper": m + b * s},
        lambda m, s, a, b: stats.truncnorm(-a, b, m, s),
    ),
    "Interpolated": (
        lambda m, s, a, b: {
            "x_points": m + s * np.array([-a, 0, b]),
            "pdf_points": np.array([0, a, 0]),
        },
        lambda m, s, a, b: stats.triang(a / (a + b), m - a * s, (a + b) * s),
    ),
}

POSITIVE = {
    "HalfNormal": (
        lambda m, s, a, b: {"sigma": s},
        lambda m, s, a, b: stats.halfnorm(0, s),
    ),
    "HalfCauchy": (
        lambda m, s, a, b: {"beta": s},
        lambda m, s, a, b: stats.halfcauchy(0, s),
    ),
    "Exponential": (
        lambda m, s, a, b: {"lam": 1 / s},
        lambda m, s, a, b: stats.expon(0, s),
    ),
    "Gamma": (
        lambda m, s, a, b: {"alpha": a, "beta": 1 / s},
        lambda m, s, a, b: stats.gamma(a, 0, s),
    ),
    "InverseGamma": (
        lambda m, s, a, b: {"alpha": 1 + a, "beta": s},
        lambda m, s, a, b: stats.invgamma(1 + a, 0, s),
    ),
    "LogNormal": (
        lambda m, s, a, b: {"mu": np.log(s), "sigma": a / 4},
        lambda m, s, a, b: stats.lognorm(a / 4, 0, s),
    ),
    "Weibull": (
        lambda m, s, a, b: {"alpha": a, "beta": s},
        lambda m, s, a, b: stats.weibull_min(a, 0, s),
    ),
    "Wald": (
        lambda m, s, a, b: {"mu": a * s, "lam": b * s},
        lambda m, s, a, b: stats.invgauss(a / b, 0, b * s),
    ),
    "Rice": (
        lambda m, s, a, b: {"nu": a * s, "sigma": s},
        lambda m, s, a, b: stats.rice(a, 0, s),
    ),
    "Pareto": (
        lambda m, s, a, b: {"alpha": 1 + a, "m": s},
        lambda m, s, a, b: stats.pareto(1 + a, 0, s),
    ),
}

UNITLESS = {
    "Beta": (
        lambda m, s, a, b: {"alpha": a, "beta": b},
        lambda m, s, a, b: stats.beta(a, b),
    ),
    "Kumaraswamy": (
        lambda m, s, a, b: {"a": a, "b": b},
        lambda m, s, a, b: Kumaraswamy(a=0, b=1)(a, b),
    ),
    "LogitNormal": (
        lambda m, s, a, b: {"mu": np.log(a), "sigma": b / 3},
        lambda m, s, a, b: LogitNormal(a=0, b=1)(np.log(a), b / 3),
    ),
    "ChiSquared": (
        lambda m, s, a, b: {"nu": 2 * a},
        lambda m, s, a, b: stats.chi2(2 * a),
    ),
}

FAMILIES = REAL | BOUNDED | POSITIVE | UNITLESS


def shapes(d):
    """Below 1, a shape puts a pole at the end of some supports."""
    return d.positive(0.6, 5), d.positive(0.6, 5)
