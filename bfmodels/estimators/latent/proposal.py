"""The proposal for the outer coordinates."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.diagnostics import weights_size
from bfmodels.estimators.modes.peaks import Mode
from bfmodels.estimators.proposals.student_mixture import StudentMixture, defensive_mixture
from bfmodels.estimators.special.copula import Copula, locate
from bfmodels.estimators.target import Target

_FITTED_POINTS, _MOST_COMPONENTS = 512, 6
# The mixture's share of the points, after each refit. Sobol points divide evenly into eighths.
_SHARES = (1 / 8, 1 / 4, 1 / 2, 7 / 8)
_NEARLY_NORMAL_DF, _PROBE = 300, 4.0


@dataclass(frozen=True)
class OuterProposal:
    """A copula of the density's slices fits closely, and a ``share`` of the points come from a
    mixture with long tails, which bounds the weights where it does not."""

    copula: Copula | None
    student: StudentMixture | None
    share: float = 1

    @classmethod
    def around(
        cls,
        target: Target,
        mode: Mode,
        beside: Callable[[], list[Mode]],
        is_costly: bool,
        rng: np.random.Generator,
    ) -> "OuterProposal":
        if not target.dim:
            return cls(None, None)
        covariance = mode.axes @ mode.axes.T
        if is_costly and _is_nearly_normal(target, mode):
            root = np.linalg.cholesky(covariance)
            return cls(
                None, StudentMixture(np.ones(1), mode.centre[None], root[None], _NEARLY_NORMAL_DF)
            )
        slices = locate(target, mode.centre, np.diag(np.linalg.inv(covariance)) ** -0.5)
        if slices is None:
            raise EstimationError("The outer parameters have no clear peak.")
        copula = Copula(slices)
        points = copula.place(rng.standard_normal((_FITTED_POINTS, target.dim)))[0]
        student = defensive_mixture(points, np.ones(len(points)), 1, rng, share=0.5)
        if shoulders := beside():
            roots = np.linalg.cholesky(np.array([x.axes @ x.axes.T for x in shoulders]))
            shares, means = (
                np.ones(len(roots)) / len(roots),
                np.array([x.centre for x in shoulders]),
            )
            student = student.blended(StudentMixture(shares, means, roots), 0.5)
        return cls(copula, student, _SHARES[0])

    def refitted(self, points: Array, weights: Array, rng: np.random.Generator) -> "OuterProposal":
        """With more points from the mixture, which is fitted to the mass that the copula misses."""
        assert self.copula is not None and self.student is not None
        close = self.copula.log_density(points) - self.student.log_density(points)
        covered = 1 / (1 - self.share + self.share * np.exp(-close)) / len(points)
        # Truncated weights keep one lucky point from collapsing the fit (Ionides 2008).
        missed = np.clip(weights - 1.5 * covered, 0, len(points) ** -0.5) + weights / 100
        share = next((each for each in _SHARES if each > self.share), self.share)
        if share == _SHARES[-1]:  # as along a curved ridge, which no copula follows
            missed = np.minimum(weights, len(points) ** -0.5)
        count = int(np.clip(weights_size(missed) / (5 * points.shape[1]), 1, _MOST_COMPONENTS))
        student = self.student.blended(defensive_mixture(points, missed, count, rng), 0.7)
        return replace(self, student=student, share=share)

    def place(self, uniform: Array) -> tuple[Array, Array]:
        """Points and their log density, for ``(replicate, point, dim + 3)`` quasi-random numbers.

        The last column picks the part, and each stretch of it holds an even share of a Sobol net.
        """
        replicates, uniform = len(uniform), uniform.reshape(-1, uniform.shape[-1])
        if self.student is None:
            return uniform[:, :0], np.zeros(len(uniform))
        points = self.student.place(np.roll(uniform[:, :-1], 2, axis=1))
        if self.copula is None:
            return points, self.student.log_density(points)
        is_close = uniform[:, -1] > self.share
        points[is_close] = self.copula.place(ndtri(uniform[is_close, :-3]))[0]
        close = self.copula.log_density(points) + np.log1p(-self.share)
        logs = np.logaddexp(close, self.student.log_density(points) + np.log(self.share))
        if self.share >= 1 / 2:
            return points, logs
        # The copula's known mass is a control (Owen and Zhou 2000). Its estimate from the same
        # points errs as the integral's does, by how many of them fell far out.
        masses = np.exp(close - logs).reshape(replicates, -1).mean(axis=1, keepdims=True)
        return points, (logs.reshape(replicates, -1) + np.log(masses / (1 - self.share))).ravel()


def _is_nearly_normal(target: Target, mode: Mode) -> bool:
    """Whether it falls as a normal does, to within a tenth, far out along each axis."""
    axes = _PROBE * np.eye(target.dim)
    falls = mode.log_height - target(mode.place(np.vstack([axes, -axes])))
    return bool(np.all(np.abs(falls / (_PROBE**2 / 2) - 1) < 0.1))
