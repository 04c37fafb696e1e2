"""The posteriors of many regressions under the Zellner-Siow prior, all at once.

Given ``g`` each is normal and inverse gamma, with its slopes shrunk by ``g / (1 + g)``. If the terms have
scales of their own, each of some orthogonal directions has its own multiple of ``g``.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import softmax

from bfmodels.core.arrays import Array
from bfmodels.data.designs import LinearDesign
from bfmodels.default_tests.shared.linear_posterior import Conditionals
from bfmodels.estimators.special.quadrature_1d import log_integrals

_MOST_BY_QUADRATURE, _LEFT_OUT, _PICKS, _REPLICATES = 32, 1e-7, 4_096, 13
_NODES, _NODES_OF_A_PICK = 384, 96
_BATCH_VALUES = 2**21


@dataclass(frozen=True, eq=False)
class _Fits:
    """For each model, the outcome along orthonormal columns, the way from those to the slopes, and
    the residual sum of squares. A column that a model lacks has zeros.

    The last three have an entry for each multiple of ``g``, of which there is one or one for each column.
    """

    fitted: Array
    to_slopes: Array
    residuals: Array
    stretches: Array
    counts: Array
    explained: Array

    def given(self, owners: Array, g: Array) -> tuple[Array, Array]:
        """For each model and ``g``: the shares of the fit that are kept, and the sum of squares that is left."""
        own = g[..., None] * self.stretches[owners]
        left = self.residuals[owners] + np.sum(self.explained[owners] / (1 + own), axis=-1)
        return own / (1 + own), left


def _shrunk(terms: Array, owners: Array, kept: Array) -> Array:
    """The sum over the columns of ``(model, quantity, column)`` terms, each times its share."""
    if kept.shape[1] == 1:
        return kept * terms.sum(axis=2)[owners]
    return np.array([terms[owner] @ own for owner, own in zip(owners, kept, strict=True)])


@dataclass(frozen=True, eq=False)
class ZellnerPosterior:
    """``scales`` has one for each term."""

    design: LinearDesign
    scales: Array

    @property
    def _width(self) -> float:
        return float(self.design.rows * self.scales.min() ** 2)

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
        inverse = np.linalg.inv(upper[:, :-1, :-1])
        to_slopes, outcome = (
            inverse * (holds / lengths[:-1])[..., None],
            upper[..., -1] * lengths[-1],
        )
        fitted, residuals = outcome[:, :-1], outcome[:, -1] ** 2
        if not np.ptp(self.scales):
            totals = (x.sum(axis=1, keepdims=True) for x in (holds, fitted**2))
            return _Fits(fitted, to_slopes, residuals, np.ones((len(masks), 1)), *totals)
        own = holds * np.repeat(self.scales / self.scales.min(), widths)
        axes, roots, _ = np.linalg.svd(upper[:, :-1, :-1] * own[:, None] @ inverse)
        counts = np.arange(size) < holds.sum(axis=1, keepdims=True)
        fitted = np.vecdot(axes.mT, fitted[:, None]) * counts
        stretches = np.where(counts, roots**2, 1)
        return _Fits(
            fitted, to_slopes @ axes * counts[:, None], residuals, stretches, counts, fitted**2
        )

    def _log_joint(self, fits: _Fits, log_g: Array, owners: Array) -> Array:
        """Of the data and log g, against the intercept alone."""
        kept, left = fits.given(owners, g := np.exp(log_g))
        gain = np.sum(fits.explained[owners] * kept, axis=-1) / left
        cost = np.sum(
            fits.counts[owners] * np.log1p(g[..., None] * fits.stretches[owners]), axis=-1
        )
        prior = np.log(self._width / (2 * np.pi)) - log_g - self._width / g
        return ((self.design.rows - 1) * np.log1p(gain) - cost + prior) / 2

    def _range(self, fits: _Fits, count: int, tail: float) -> Array:
        """Evenly spaced logs of ``g`` for each model."""
        columns, needed = (
            1 + fits.counts.sum(axis=1),
            np.sum(fits.explained / fits.stretches, axis=1),
        )
        high = np.log(self._width + self.design.rows * needed / fits.residuals) + tail / columns
        return np.linspace(np.log(self._width / columns) - 4, high + 2, count, axis=1)

    def _nodes(self, fits: _Fits, count: int) -> tuple[Array, Array]:
        log_g = self._range(fits, count, 36)
        return log_g, softmax(self._log_joint(fits, log_g, np.arange(len(log_g))[:, None]), axis=1)

    def log_factors(self, masks: Array) -> Array:
        parts = []
        for own in np.array_split(masks, 1 + len(masks) * self._factor[0].size // _BATCH_VALUES):
            fits = self._fits(own)
            parts.append(log_integrals(partial(self._log_joint, fits), self._range(fits, 6, 50)))
        return np.concatenate(parts) * (masks > 0)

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
        (kept, residuals), whitened = fits.given(owners, g), rows[:, 1:] @ fits.to_slopes
        means = rows[:, 0] * self.design.mean(self.design.y) + _shrunk(
            whitened * fits.fitted[:, None], owners, kept
        )
        variances = rows[:, 0] ** 2 / self.design.rows + _shrunk(whitened**2, owners, kept)
        return Conditionals(weights, residuals, means, variances, replicates)

    def draw(self, masks: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """For each mask: the intercept and every column's slope, the residual sd, and ``g``."""
        rows, (fits, owners, g) = self.design.rows, self._picked(masks, rng.random(len(masks)))
        kept, residuals = fits.given(owners, g)
        sigma = np.sqrt(residuals / rng.chisquare(rows - 1, len(g)))
        rotated = rng.normal(kept * fits.fitted[owners], sigma[:, None] * np.sqrt(kept))
        parts = np.array_split(
            np.arange(len(g)), 1 + len(g) * fits.to_slopes[0].size // _BATCH_VALUES
        )
        slopes = [np.vecdot(fits.to_slopes[owners[x]], rotated[x, None]) for x in parts]
        intercept = rng.normal(self.design.mean(self.design.y), sigma / np.sqrt(rows))
        return np.column_stack([intercept, np.concatenate(slopes)]), sigma, g
