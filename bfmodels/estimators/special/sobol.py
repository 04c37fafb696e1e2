"""Randomised quasi-Monte Carlo points."""

import numpy as np
from scipy.special import ndtri

from bfmodels.core.arrays import Array
from bfmodels.estimators.error_model import REPLICATE_SAFETY

REPLICATES = 12
_BITS = 30


def _net(dim: int, size: int, rng: np.random.Generator) -> Array:
    from scipy.stats import qmc  # slow to load, and most default tests never need it

    return (qmc.Sobol(dim, bits=_BITS, rng=rng).random(size) * 2**_BITS).astype(np.uint32)


def _shifted(digits: Array, shift: Array) -> Array:
    return ((digits ^ shift) + 0.5) / 2**_BITS


def replicated_mean(log_weights: Array) -> tuple[float, Array]:
    """The log of the mean of ``(replicate, point)`` weights, and each replicate's part of its error."""
    top = log_weights.max()
    means = np.exp(log_weights - top).mean(axis=1)
    errors = (means / means.mean() - 1) / np.sqrt(len(means) * (len(means) - 1))
    return float(top + np.log(means.mean())), REPLICATE_SAFETY * errors


def latin_normals(count: int, dim: int, rng: np.random.Generator) -> Array:
    """Rows of standard normal values, with one in each ``1 / count`` of every column's mass."""
    strata = rng.permuted(np.broadcast_to(np.arange(count), (dim, count)), axis=1).T
    return ndtri((strata + rng.uniform(2.0**-_BITS, 1 - 2.0**-_BITS, strata.shape)) / count)


class UniformPoints:
    """Digitally shifted replicates of a Sobol sequence, which can be extended."""

    def __init__(
        self, dim: int, replicates: int, rng: np.random.Generator, most: int = 8_192
    ) -> None:
        self._digits = _net(dim, most, rng)
        self._shifts = rng.integers(2**_BITS, size=(replicates, 1, dim), dtype=np.uint32)
        self._normal: dict[tuple[int, int], Array] = {}

    def between(self, start: int, stop: int) -> Array:
        """``(replicate, point, dim)`` values in (0, 1)."""
        return _shifted(self._digits[start:stop], self._shifts)

    def normal(self, start: int, stop: int) -> Array:
        """The same as rows of standard normal values. They are kept, since many integrals share them."""
        if (start, stop) not in self._normal:
            rows = self.between(start, stop).reshape(-1, self._digits.shape[1])
            self._normal[start, stop] = np.asfortranarray(ndtri(rows))
        return self._normal[start, stop]


class NormalPoints:
    """Independent replicates of one scrambled Sobol net, each with its mirror image.

    Mirroring cancels every odd term of an integrand. A replicate is a random digital shift of the
    net, and is made again from its number, so that its points need not be stored.
    """

    def __init__(self, dim: int, size: int, rng: np.random.Generator) -> None:
        self._digits = np.ascontiguousarray(_net(dim, size // 2, rng).T)
        self._seed = int(rng.integers(2**62))
        self.size = size

    def replicate(self, number: int) -> Array:
        """``(dim, size)`` points."""
        rng = np.random.default_rng([self._seed, number])
        shift = rng.integers(2**_BITS, size=(len(self._digits), 1), dtype=np.uint32)
        half = ndtri(_shifted(self._digits, shift))
        return np.concatenate([half, -half], axis=1)
