"""The posteriors of many regressions under the Zellner-Siow prior, all at once.

Given ``g`` each is normal and inverse gamma, with its slopes shrunk by ``g / (1 + g)``.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from bfmodels.core.arrays import Array
from bfmodels.data.designs import LinearDesign
from bfmodels.default_tests.shared.linear_posterior import Conditionals
from bfmodels.default_tests.shared.zellner import log_density_of_g

_MOST_BY_QUADRATURE, _LEFT_OUT, _PICKS, _REPLICATES = 32, 1e-7, 4_096, 13
_NODES, _NODES_OF_A_PICK = 384, 96
_BATCH_VALUES = 2**21


@dataclass(frozen=True, eq=False)
class _Fits:
    """For each model, the outcome along orthonormal columns, the way from those to the slopes, and
    the residual sum of squares. A column that a model lacks has zeros."""

    fitted: Array
    to_slopes: Array
    residuals: Array
    counts: Array

    @cached_property
    def explained(self) -> Array:
        return np.vecdot(self.fitted, self.fitted)


@dataclass(frozen=True, eq=False)
class ZellnerPosterior:
    design: LinearDesign
    scale: float

    @cached_property
    def _factor(self) -> tuple[Array, Array]:
        """Of the centred columns and the outcome, each of length 1; and their lengths."""
        whole = self.design.whitened(np.column_stack([*self.design.matrices, self.design.y]))
        lengths = np.linalg.norm(whole, axis=0)
        return np.linalg.qr(whole / lengths, mode="r"), lengths

    def _fits(self, masks: Array) -> _Fits:
        (factor, lengths), widths = self._factor, [x.width for x in self.design.codings.values()]
        size = len(factor) - 1
        holds = masks[:, None] >> np.repeat(np.arange(len(widths)), widths) & 1
        # A column that is left out is replaced by one of its own, orthogonal to all else.
        stacked = np.zeros((len(masks), 2 * size + 1, size + 1))
        stacked[:, : size + 1] = factor * np.column_stack([holds, np.ones(len(masks))])[:, None]
        stacked[:, size + 1 + np.arange(size), np.arange(size)] = 1 - holds
        upper = np.linalg.qr(stacked, mode="r")
        to_slopes = np.linalg.inv(upper[:, :-1, :-1]) * (holds / lengths[:-1])[..., None]
        outcome = upper[..., -1] * lengths[-1]
        return _Fits(outcome[:, :-1], to_slopes, outcome[:, -1] ** 2, holds.sum(axis=1))

    def _nodes(self, fits: _Fits, count: int) -> tuple[Array, Array]:
        """Evenly spaced logs of ``g`` for each model, and their weights."""
        rows, odds = self.design.rows, fits.explained / fits.residuals
        width, counts = rows * self.scale**2, fits.counts[:, None]
        low, high = (
            np.log(width / (1 + fits.counts)) - 4,
            np.log(width + rows * odds) + 36 / (1 + fits.counts),
        )
        log_g = np.linspace(low, high + 2, count, axis=1)
        return log_g, softmax(
            log_density_of_g(log_g, odds[:, None], rows, counts, width)[0], axis=1
        )

    def _picked(self, masks: Array, levels: Array) -> tuple[_Fits, Array, Array]:
        """The fits, each pick's place among them, and its ``g`` at these levels of probability."""
        distinct, owners = np.unique(masks, return_inverse=True)
        fits = self._fits(distinct)
        log_g, weights = self._nodes(fits, _NODES_OF_A_PICK if len(distinct) > 1 else _NODES)
        step = log_g[:, 1:2] - log_g[:, :1]
        ends = np.hstack([log_g[:, :1] - step, log_g]) + step / 2
        below = (
            np.pad(np.cumsum(weights, axis=1), ((0, 0), (1, 0)))
            + 2 * np.arange(len(distinct))[:, None]
        )
        return fits, owners, np.exp(np.interp(2 * owners + levels, below.ravel(), ends.ravel()))

    def conditionals(self, masks: Array, shares: Array, rows: Array) -> Conditionals:
        """By quadrature over a few models; of many, an even sample stands for all."""
        if (is_likely := shares > _LEFT_OUT).sum() <= _MOST_BY_QUADRATURE:
            fits = self._fits(masks[is_likely])
            log_g, weights = self._nodes(fits, _NODES)
            weights = weights * shares[is_likely, None]
            owners, nodes = np.nonzero(weights > 1e-10)
            g, weights = np.exp(log_g[owners, nodes]), weights[owners, nodes]
            replicates = np.full(len(g), -1)
        else:
            levels, replicates = (np.arange(_PICKS) + 0.5) / _PICKS, np.arange(_PICKS) % _REPLICATES
            picks = masks[np.searchsorted(np.cumsum(shares), levels)]
            fits, owners, g = self._picked(picks, np.random.default_rng(0).permutation(levels))
            weights = np.full(_PICKS, 1 / _PICKS)
        kept, whitened = (g / (1 + g))[:, None], rows[:, 1:] @ fits.to_slopes
        means = (
            rows[:, 0] * self.design.mean(self.design.y)
            + kept * np.vecdot(whitened, fits.fitted[:, None])[owners]
        )
        variances = (
            rows[:, 0] ** 2 / self.design.rows + kept * np.vecdot(whitened, whitened)[owners]
        )
        residuals = fits.residuals[owners] + fits.explained[owners] / (1 + g)
        return Conditionals(weights, residuals, means, variances, replicates)

    def draw(self, masks: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """For each mask: the intercept and every column's slope, the residual sd, and ``g``."""
        rows, (fits, owners, g) = self.design.rows, self._picked(masks, rng.random(len(masks)))
        residuals = fits.residuals[owners] + fits.explained[owners] / (1 + g)
        sigma, kept = np.sqrt(residuals / rng.chisquare(rows - 1, len(g))), (g / (1 + g))[:, None]
        rotated = rng.normal(kept * fits.fitted[owners], sigma[:, None] * np.sqrt(kept))
        parts = np.array_split(
            np.arange(len(g)), 1 + len(g) * fits.to_slopes[0].size // _BATCH_VALUES
        )
        slopes = [np.vecdot(fits.to_slopes[owners[x]], rotated[x, None]) for x in parts]
        intercept = rng.normal(self.design.mean(self.design.y), sigma / np.sqrt(rows))
        return np.column_stack([intercept, np.concatenate(slopes)]), sigma, g
