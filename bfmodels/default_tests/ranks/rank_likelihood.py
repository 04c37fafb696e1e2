"""The likelihood of an effect given ranks, as a Chebyshev series over the range in which it matters."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.fft import dct
from scipy.special import gammaln, ndtri

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.data.ties import dense_ranks
from bfmodels.default_tests.ranks.latent_order import log_probabilities
from bfmodels.estimators.error_model import RANK_INTEGRALS

_DROP, _TOLERANCE, _MOST_ERROR = 20.0, 5e-7, 3e-3
_FIRST_DEGREE, _MOST_DEGREE, _MOST_WIDENINGS = 9, 288, 24
# With the groups apart, the likelihood is level once no two values are more likely than this to cross.
_CROSSING = 1e-9


@dataclass(frozen=True, eq=False)
class Ranks:
    """``blocks`` counts the tied values of two groups, from the lowest up. If they are ``signed``, the
    groups are the positive and the negative values, and the order is that of their sizes."""

    blocks: Array
    signed: bool

    @classmethod
    def of(cls, values: Array, is_first: Array, rounding: Array, signed: bool) -> Ranks:
        ranks = dense_ranks(values, rounding)
        counts = np.bincount(2 * ranks + ~is_first, minlength=2 * ranks.max() + 2)
        return cls(counts.reshape(-1, 2), signed)

    @property
    def sizes(self) -> Array:
        return self.blocks.sum(axis=0)

    @property
    def statistic(self) -> float:
        """Wilcoxon's sum of the positive ranks, or the first group's U."""
        counts, first = self.blocks.sum(axis=1), int(self.sizes[0])
        total = float(self.blocks[:, 0] @ (np.cumsum(counts) - (counts - 1) / 2))
        return total if self.signed else total - first * (first + 1) / 2

    @property
    def log_null(self) -> float:
        """Without an effect every order is equally likely, and so is either sign."""
        count = self.blocks.sum()
        orders = gammaln(self.blocks.sum(axis=1) + 1).sum() - gammaln(self.blocks + 1).sum()
        return float(orders - gammaln(count + 1) - self.signed * count * np.log(2))

    def log_ratios(self, effects: Array) -> Array:
        shifts, floor = (effects, 0.0) if self.signed else (effects / 2, -np.inf)
        return log_probabilities(self.blocks, shifts, floor) - self.log_null

    @property
    def rough_effect(self) -> tuple[float, float]:
        """From the share of the pairs that favour the first group, and its standard error."""
        count = float(self.blocks.sum())
        pairs = count * (count + 1) / 2 if self.signed else float(self.sizes.prod())
        effect = ndtri((self.statistic + 0.5) / (pairs + 1)) * (0.5 if self.signed else 2) ** 0.5
        size = count if self.signed else pairs / count
        untied = max(1 - np.sum((self.blocks.sum(axis=1) / count) ** 3), 0.1)
        return float(effect / untied), float(np.sqrt((1 + effect**2 / 4) / size) / untied)

    @property
    def level_beyond(self) -> Array:
        """Below and above: the effect past which the likelihood stays level, or infinity if it falls."""
        first, second = (np.flatnonzero(each) for each in self.blocks.T)
        if self.signed:
            are_apart, far = [not len(first), not len(second)], -ndtri(_CROSSING / self.sizes.sum())
        else:
            are_apart = [first[-1] <= second[0], second[-1] <= first[0]]
            far = -np.sqrt(2) * ndtri(_CROSSING / self.sizes.prod())
        return np.where(are_apart, far, np.inf) * [-1, 1]


@dataclass(frozen=True, eq=False)
class RankLikelihood:
    """Against no effect, in logs. Past the ends of the ``series`` it goes on with these ``slopes``."""

    series: Chebyshev
    slopes: Array
    error: float

    @classmethod
    def of(cls, ranks: Ranks) -> RankLikelihood:
        """It is log-concave (Prékopa 1973), so once it has fallen far it goes on falling."""
        (centre, width), limits = ranks.rough_effect, ranks.level_beyond
        reach = 1.1 * np.sqrt(2 * _DROP) * width
        # On the side that the data speak against, it falls from its value at zero.
        against = min(reach, np.hypot(centre, reach) - abs(centre))
        ends = np.array([-against, abs(centre) + reach])
        ends = np.clip(ends if centre > 0 else -ends[::-1], *limits)
        for _ in range(_MOST_WIDENINGS):
            logs = ranks.log_ratios(effects := _nodes(ends, _FIRST_DEGREE))
            tops = np.array([logs[side].max(initial=0) for side in (effects < 0, effects > 0)])
            are_short = (logs[[-1, 0]] > tops - _DROP) & (ends != limits)
            if not are_short.any():
                return cls._refined(ranks, ends, logs, ends == limits)
            ends = np.clip(np.where(are_short, 1.5 * ends, ends), *limits)
        raise _unresolved()

    @classmethod
    def _refined(cls, ranks: Ranks, ends: Array, logs: Array, are_level: Array) -> RankLikelihood:
        while (degree := len(logs) - 1) <= _MOST_DEGREE:
            coefficients = dct(logs, type=1) / degree
            coefficients[[0, -1]] /= 2
            left = float(np.abs(coefficients[-2:]).sum())
            if left < _TOLERANCE * (10 + np.ptp(logs) / 10):
                series = Chebyshev(coefficients, ends)
                # Its value at zero is known, which checks the integrals and the series alike.
                error = left + abs(series(0)) + RANK_INTEGRALS * (1 + np.ptp(logs) / 100)
                if abs(series(0)) > _MOST_ERROR:
                    break
                return cls(series, np.where(are_level, 0, series.deriv()(ends)), error)
            between = ranks.log_ratios(_nodes(ends, 2 * degree)[1::2])
            logs = np.insert(logs, np.arange(1, len(logs)), between)
        raise _unresolved()

    def __call__(self, effects: Array) -> Array:
        within = np.clip(effects, *self.series.domain)
        return self.series(within) + np.where(effects < 0, *self.slopes) * (effects - within)

    @property
    def peak(self) -> tuple[float, float]:
        """Where it first comes near its top, and a width that resolves it."""
        grid, logs = self.series.linspace(257)
        near = grid[logs > logs.max() - 0.5]
        return float(near[np.abs(near).argmin()]), float(np.ptp(grid) / 32)


def _nodes(ends: Array, degree: int) -> Array:
    return ends.mean() + np.ptp(ends) / 2 * np.cos(np.pi * np.arange(degree + 1) / degree)


def _unresolved() -> EstimationError:
    return EstimationError(
        "The likelihood of these ranks could not be resolved. Use ttest() on their normal scores."
    )
