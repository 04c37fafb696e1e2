"""ArviZ's verdict on a trace."""

from typing import Any

import numpy as np
from arviz_stats.base import array_stats

from bfmodels.core.arrays import Array
from bfmodels.core.threads import WARNINGS_LOCK
from bfmodels.estimators.integral import Trace

# Rank normalising is slow, so only the parameters that look worst without it get it.
_MOST_RANKED = 6
_FEWEST_A_CHAIN = 8
# Vehtari et al. (2021) ask for this R-hat, and for 100 effective draws from each of two chains.
_GOOD_R_HAT, _GOOD_ESS = 1.01, 200


def judged(points: Array, chains: int, divergent_share: float, idata: Any) -> Trace:
    """``points`` are all draws, chain after chain. Those that are not finite are left out."""
    usable = np.isfinite(points).all(axis=1)
    draws = points.reshape(chains, -1, points.shape[1])
    r_hat, ess = np.inf, 0.0
    if draws.shape[1] >= _FEWEST_A_CHAIN and usable.any():
        if not usable.all():
            draws = np.where(
                usable.reshape(chains, -1, 1), draws, np.median(points[usable], axis=0)
            )
        worst = np.moveaxis(draws[..., _suspects(draws)], -1, 0)
        if chains == 1:  # ArviZ compares chains, so the halves stand in
            worst = worst[..., : draws.shape[1] // 2 * 2].reshape(len(worst), 2, -1)
        with WARNINGS_LOCK, np.errstate(all="ignore"):
            r_hat = float(np.max(np.nan_to_num(array_stats.rhat(worst), nan=1.0)))
            ess = float(np.min(np.nan_to_num(array_stats.ess(worst), nan=0.0)))
    return Trace(points if usable.all() else points[usable], divergent_share, r_hat, ess, idata)


@np.errstate(all="ignore")
def _suspects(draws: Array) -> Array:
    """The columns in which the half chains differ most, in location or in spread."""
    half = draws.shape[1] // 2
    halves = draws[:, : 2 * half].reshape(-1, half, draws.shape[2])
    variances = halves.var(axis=1)
    by_location = halves.mean(axis=1).var(axis=0) / variances.mean(axis=0)
    by_spread = np.log(variances).var(axis=0) / 4
    return np.argsort(-np.nan_to_num(np.fmax(by_location, by_spread), nan=0.0))[:_MOST_RANKED]


def remark_on(trace: Trace, *, was_used: bool) -> str | None:
    """What to tell the reader about a trace that is not good."""
    is_good = trace.r_hat <= _GOOD_R_HAT and trace.ess >= _GOOD_ESS
    if is_good and trace.divergent_share <= 0.004:
        return None
    outcome = "The evidence and its error allow for that." if was_used else "It was not used."
    return (
        f"The trace is poor by ArviZ's checks (R-hat {trace.r_hat:.3f}, effective sample size "
        f"{trace.ess:.0f}, {trace.divergent_share:.1%} divergent). {outcome}"
    )
