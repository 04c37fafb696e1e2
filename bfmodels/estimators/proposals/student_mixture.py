"""A mixture of Student t densities fitted to weighted points, for a few skewed coordinates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv, gammaln, logsumexp, ndtri, softmax

from bfmodels.core.arrays import Array

_DEGREES = 6
_COMPONENTS, _EM_STEPS = 5, 15
# One more component, this much wider than all the points, bounds the weights and finds other tails.
_DEFENSIVE_SHARE, _DEFENSIVE_WIDTH = 0.12, 2.2


@dataclass(frozen=True)
class StudentMixture:
    shares: Array
    centres: Array
    roots: Array

    @classmethod
    def fit(cls, points: Array, weights: Array, rng: np.random.Generator) -> "StudentMixture":
        """By weighted EM. Each covariance is shrunk to that of all the points, so none collapses."""
        weights = weights / weights.sum()
        centre, spread = _moments(points, weights)
        spread += 1e-6 * np.diag(np.diag(spread))
        root = np.linalg.cholesky(spread)
        seeds = rng.choice(points, _COMPONENTS, p=weights)
        mixture = cls(np.full(_COMPONENTS, 1 / _COMPONENTS), seeds, np.array([root] * _COMPONENTS))
        prior_weight = 3 * np.sum(weights**2)  # as three more points in each component
        for _ in range(_EM_STEPS):
            owned = softmax(mixture._log_terms(points), axis=0) * weights + 1e-300
            shares, parts = owned.sum(axis=1), [_moments(points, x / x.sum()) for x in owned]
            spreads = [
                (share * own + prior_weight * spread) / (share + prior_weight)
                for share, (_, own) in zip(shares, parts, strict=True)
            ]
            mixture = cls(
                shares, np.array([mean for mean, _ in parts]), np.linalg.cholesky(spreads)
            )
        return cls(
            np.append((1 - _DEFENSIVE_SHARE) * mixture.shares, _DEFENSIVE_SHARE),
            np.vstack([mixture.centres, centre]),
            np.concatenate([mixture.roots, [_DEFENSIVE_WIDTH * root]]),
        )

    def place(self, uniform: Array) -> Array:
        """From one uniform number more than there are coordinates."""
        ends = np.cumsum(self.shares)
        chosen = np.minimum(np.searchsorted(ends, uniform[:, 0]), len(ends) - 1)
        # What is left of the number that chose the component sets the distance from its centre.
        within = np.clip((ends[chosen] - uniform[:, 0]) / self.shares[chosen], 1e-12, 1 - 1e-12)
        spread = np.sqrt(_DEGREES / 2 / gammaincinv(_DEGREES / 2, within))
        offsets = np.einsum("nij,nj->ni", self.roots[chosen], ndtri(uniform[:, 1:]))
        return self.centres[chosen] + spread[:, None] * offsets

    def log_density(self, points: Array) -> Array:
        return logsumexp(self._log_terms(points), axis=0)

    def _log_terms(self, points: Array) -> Array:
        dim = points.shape[1]
        standard = np.linalg.solve(self.roots, (points - self.centres[:, None]).mT)
        log_volumes = np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1)
        constant = (
            gammaln((_DEGREES + dim) / 2)
            - gammaln(_DEGREES / 2)
            - dim / 2 * np.log(_DEGREES * np.pi)
        )
        kernels = -(_DEGREES + dim) / 2 * np.log1p(np.sum(standard**2, axis=1) / _DEGREES)
        return (np.log(self.shares) - log_volumes + constant)[:, None] + kernels


def _moments(points: Array, weights: Array) -> tuple[Array, Array]:
    mean = weights @ points
    return mean, (points - mean).T * weights @ (points - mean)
