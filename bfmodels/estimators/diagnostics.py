"""Checks on sequences of draws and on the tails of weights.

Draws are held as one sequence, chain after chain, so that ragged and single chains need no
special case. Cutting the sequence into quarters gives the usual four chains back.
"""

import numpy as np
from arviz_stats.base import array_stats

from bfmodels.core.arrays import Array
from bfmodels.core.threads import WARNINGS_LOCK

PARETO_K_LIMIT = 0.7


def _quarters(values: Array) -> Array:
    return values[: len(values) // 4 * 4].reshape(4, -1)


def effective_size(values: Array) -> float:
    """Effective number of draws for the mean of a sequence, never more than its length."""
    spread = np.std(values)
    if not spread > 0:
        return float(len(values))
    standardised = (values - np.mean(values)) / spread
    with WARNINGS_LOCK:
        return min(float(array_stats.ess(_quarters(standardised), method="mean")), len(values))


def variance_of_mean(values: Array) -> float:
    """Allows for autocorrelation and for chains that disagree."""
    return float(np.var(values) / effective_size(values))


def split_r_hat(draws: Array) -> Array:
    """Split R-hat of each column of ``(n, dim)`` draws."""
    length = len(draws) // 8
    halves = draws[: 8 * length].reshape(8, length, -1)
    within = halves.var(axis=1, ddof=1).mean(axis=0)
    between = halves.mean(axis=1).var(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(np.sqrt(1 - 1 / length + between / within), nan=np.inf, posinf=np.inf)


def pareto_k(terms: Array) -> float:
    """Shape of the right tail of non-negative terms. Above 0.7 their mean cannot be trusted."""
    largest = np.sort(terms)[-int(3 * np.sqrt(len(terms))) :]
    if len(np.unique(largest)) < 10 or np.ptp(largest) < 1e-9 * largest[-1]:
        return 0.0
    with np.errstate(all="ignore"):
        return float(array_stats.pareto_khat(terms[None], r_eff=1.0, tail="right"))


def weights_size(weights: Array) -> float:
    """Kish's effective number of weighted points."""
    total = weights.sum()
    return float(1 / np.sum((weights / total) ** 2)) if total > 0 else 0.0
