"""Map coordinates with bounds onto all of real space."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_expit

from bfmodels.core.arrays import Array
from bfmodels.estimators.target import Target


@dataclass(frozen=True)
class Bounds:
    """Log for a coordinate with one finite bound, log odds for one with two."""

    lower: Array
    upper: Array

    def _kinds(self) -> list[Array]:
        below, above = np.isfinite(self.lower), np.isfinite(self.upper)
        return [below & above, below, above]

    @np.errstate(all="ignore")
    def release(self, x: Array) -> Array:
        up, down = np.log(x - self.lower), np.log(self.upper - x)
        return np.select(self._kinds(), [up - down, up, down], x)

    @np.errstate(all="ignore")
    def confine(self, u: Array) -> tuple[Array, Array, Array, Array]:
        """The bounded points; their slopes; the log Jacobian; and its gradient."""
        kinds, width, share, growth = self._kinds(), self.upper - self.lower, expit(u), np.exp(u)
        within = np.where(u < 0, self.lower + width * share, self.upper - width * expit(-u))
        x = np.select(kinds, [within, self.lower + growth, self.upper - growth], u)
        slope = np.select(kinds, [width * share * (1 - share), growth, -growth], 1.0)
        log_slope = np.select(kinds, [np.log(width) + log_expit(u) + log_expit(-u), u, u], 0.0)
        # Beyond 1e130 squares overflow, and densities then come out as anything.
        log_slope[np.any(kinds[1:], axis=0) & ~kinds[0] & (u > 300)] = -np.inf
        return x, slope, log_slope.sum(axis=1), np.select(kinds, [1 - 2 * share, 1.0, 1.0], 0.0)

    def released(self, target: Target) -> Target:
        """The target within the bounds, as a density of the released coordinates."""

        def log_density(u: Array) -> Array:
            x, _, log_jacobian, _ = self.confine(u)
            return target.log_density(x) + log_jacobian

        def value_and_gradient(u: Array) -> tuple[Array, Array]:
            x, slope, log_jacobian, bend = self.confine(u)
            values, gradient = target.with_slope(x)
            with np.errstate(all="ignore"):
                return values + log_jacobian, gradient * slope + bend

        return replace(
            target,
            log_density=log_density,
            value_and_gradient=target.value_and_gradient and value_and_gradient,
        )
