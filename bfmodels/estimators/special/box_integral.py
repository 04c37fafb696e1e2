"""The integral of a density whose modes and ridges lie anywhere in a known box.

Tempering from the uniform density on the box finds the mass, and a mixture fitted to it is the
proposal of importance sampling over all of space. The modes must be of similar widths, since
tempering steps over a spike.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.proposals.student_mixture import StudentMixture
from bfmodels.estimators.special.copula import LogDensity, resampled
from bfmodels.estimators.special.sobol import REPLICATES, UniformPoints, replicated_mean

_PARTICLES = 512
_MOST_STAGES = 200
_COMPONENTS = 12
_FIRST_SIZE = 512
_LAST_SIZE = 8_192
_ADAPTATIONS = 3
# A mode with 1e-5 of the mass has a few per cent of it at this power, so the particles there still
# show it. They keep a share of the proposal.
_WARM_POWER = 0.3
_WARM_SHARE = 0.1
# Beyond this a few weights make the estimate, and their spread no longer measures its error.
_LARGEST_ERROR = 0.03


class BoxIntegral(NamedTuple):
    log_value: float
    mcse: float
    draws: Array

    def require_resolved(self) -> None:
        if not self.mcse <= _LARGEST_ERROR:
            raise _unresolved()


class _Particles:
    """Draws within a box, from the density raised to a power that rises from 0 to 1."""

    def __init__(
        self, log_density: LogDensity, low: Array, high: Array, rng: np.random.Generator
    ) -> None:
        self._log_density = log_density
        self._box = low, high
        self._rng = rng
        self._power = 0.0
        self.points = rng.uniform(low, high, (_PARTICLES, len(low)))
        self._logs = log_density(self.points)

    def cool_to(self, power: float) -> None:
        for _ in range(_MOST_STAGES):
            if self._power >= power:
                return
            step = self._step(power - self._power)
            kept = self._rng.choice(_PARTICLES, _PARTICLES, p=softmax(step * self._logs))
            self.points = self.points[kept]
            self._logs = self._logs[kept]
            self._power += step
            for _ in range(3):
                self._move()
        raise _unresolved()

    def _step(self, step: float) -> float:
        """A rise of the power that keeps the effective size at half of the usable particles."""
        usable = np.isfinite(self._logs).sum()
        if not usable:
            raise _unresolved()
        while 1 / np.sum(softmax(step * self._logs) ** 2) < usable / 2:
            step *= 0.8
        return step

    def _move(self) -> None:
        """Metropolis, by differences of particles. A whole difference jumps between two modes."""
        rng = self._rng
        shape = self.points.shape
        differences = rng.permutation(self.points) - rng.permutation(self.points)
        lengths = rng.choice([1, 1.5 / np.sqrt(shape[1]), 0.2], (_PARTICLES, 1))
        moving = rng.random(shape) < rng.uniform(1 / shape[1], 1, (_PARTICLES, 1))
        proposed = self.points + np.where(moving, lengths * differences, 0)
        low, high = self._box
        inside = np.flatnonzero(np.all((proposed > low) & (proposed < high), axis=1))
        logs = self._log_density(proposed[inside])
        accepted = self._power * (logs - self._logs[inside]) > -rng.exponential(size=len(inside))
        self.points[inside[accepted]] = proposed[inside[accepted]]
        self._logs[inside[accepted]] = logs[accepted]

    def mixture(self) -> StudentMixture:
        weights = np.full(_PARTICLES, 1 / _PARTICLES)
        return StudentMixture.fitted(self.points, weights, _COMPONENTS // 2, self._rng)


def _unresolved() -> EstimationError:
    return EstimationError(
        "The integral over the prior variances could not be resolved. Use fewer terms, prior "
        "scales nearer to 1, or compare_terms(glm(...))."
    )


def _weighed(
    log_density: LogDensity, proposal: StudentMixture, uniform: Array
) -> tuple[Array, Array]:
    points = proposal.place(uniform.reshape(-1, uniform.shape[-1]))
    return points, log_density(points) - proposal.log_density(points)


def _proposal(
    log_density: LogDensity, low: Array, high: Array, rng: np.random.Generator
) -> StudentMixture:
    particles = _Particles(log_density, low, high, rng)
    particles.cool_to(_WARM_POWER)
    warm = particles.mixture()
    particles.cool_to(1)
    proposal = particles.mixture().blended(warm, 0.3)
    for _ in range(_ADAPTATIONS):
        uniform = UniformPoints(len(low) + 2, 1, rng, 4_096).between(0, 4_096)
        points, log_weights = _weighed(log_density, proposal, uniform)
        # Capped so that a lone point in a poorly covered place gets a component, but not all.
        capped = np.minimum(log_weights, np.sort(log_weights)[-16])
        fitted = StudentMixture.fitted(points, softmax(capped), _COMPONENTS, rng)
        proposal = fitted.blended(warm, _WARM_SHARE)
    return proposal


def box_integral(
    log_density: LogDensity, low: Array, high: Array, target_mcse: float, rng: np.random.Generator
) -> BoxIntegral:
    """The log integral, its error, and some draws. Only tails may reach beyond the box."""
    proposal = _proposal(log_density, low, high, rng)
    uniform = UniformPoints(len(low) + 2, REPLICATES, rng, _LAST_SIZE)
    log_weights = np.empty((REPLICATES, 0))
    size = _FIRST_SIZE
    while True:
        points, latest = _weighed(
            log_density, proposal, uniform.between(log_weights.shape[1], size)
        )
        log_weights = np.column_stack([log_weights, latest.reshape(REPLICATES, -1)])
        log_value, errors = replicated_mean(log_weights)
        mcse = float(np.linalg.norm(errors))
        if mcse <= target_mcse or size >= _LAST_SIZE:
            break
        size *= 2
    return BoxIntegral(log_value, mcse, rng.choice(points, _PARTICLES, p=softmax(latest)))


def draws_in_box(
    log_density: LogDensity, low: Array, high: Array, size: int, rng: np.random.Generator
) -> Array:
    proposal = _proposal(log_density, low, high, rng)
    points, log_weights = _weighed(log_density, proposal, rng.random((8 * size, len(low) + 2)))
    return resampled(points, log_weights, size, rng)
