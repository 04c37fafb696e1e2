"""Discrete priors on a few whole numbers."""

import numpy as np
import pymc as pm
from scipy import stats

VALUES = np.arange(-5, 16)


def finite_prior(d, name):
    """The variable, its possible values and their probabilities."""
    n, p, q = d.integer(3, 7), d.real(0.2, 0.8), d.real(0.2, 0.8)
    a, b, low = d.positive(0.7, 4), d.positive(0.7, 4), d.integer(-4, 1)
    weights = d.rng.dirichlet(np.full(n, 3))
    k = VALUES
    build, mass = d.entry(
        {
            "Bernoulli": (lambda: pm.Bernoulli(name, p), stats.bernoulli.pmf(k, p)),
            "Binomial": (lambda: pm.Binomial(name, n, p), stats.binom.pmf(k, n, p)),
            "BetaBinomial": (
                lambda: pm.BetaBinomial(name, alpha=a, beta=b, n=n),
                stats.betabinom.pmf(k, n, a, b),
            ),
            "Binomial of a Beta": (
                lambda: pm.Binomial(name, n, pm.Beta(f"{name}_p", a, b)),
                stats.betabinom.pmf(k, n, a, b),
            ),
            "DiscreteUniform": (
                lambda: pm.DiscreteUniform(name, low, low + n),
                (low <= k) & (k <= low + n),
            ),
            "Categorical": (
                lambda: pm.Categorical(name, weights),
                (k[:, None] == np.arange(n)) @ weights,
            ),
            "HyperGeometric": (
                lambda: pm.HyperGeometric(name, N=12, k=n, n=6),
                stats.hypergeom.pmf(k, 12, n, 6),
            ),
            "Truncated Poisson": (
                lambda: pm.Truncated(name, pm.Poisson.dist(a), upper=n),
                stats.poisson.pmf(k, a) * (k <= n),
            ),
            "Truncated Binomial": (
                lambda: pm.Truncated(name, pm.Binomial.dist(n, p), lower=1),
                stats.binom.pmf(k, n, p) * (k >= 1),
            ),
            # PyMC gives this one a float dtype and an interval transform. It is still discrete.
            "Truncated DiscreteUniform": (
                lambda: pm.Truncated(name, pm.DiscreteUniform.dist(low, 9), upper=n),
                (low <= k) & (k <= n),
            ),
            "Mixture of Binomials": (
                lambda: pm.Mixture(name, [q, 1 - q], pm.Binomial.dist(n, [p, q])),
                q * stats.binom.pmf(k, n, p) + (1 - q) * stats.binom.pmf(k, n, q),
            ),
            "ZeroInflatedBinomial": (
                lambda: pm.ZeroInflatedBinomial(name, psi=q, n=n, p=p),
                q * stats.binom.pmf(k, n, p) + (1 - q) * (k == 0),
            ),
        }
    )
    return build(), k[mass > 0], mass[mass > 0] / mass.sum()
