"""Add proposal points until an estimate meets its target error or more would not help."""

from collections.abc import Callable

import numpy as np

from bfmodels.core.clock import seconds_left
from bfmodels.core.errors import EstimationError
from bfmodels.core.methods import Method
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.routes.bridge import ForeignDrawsError, estimate_from_weights
from bfmodels.estimators.routes.cross_fitting import CrossFittedWeights
from bfmodels.estimators.target import Budget

_REPLICATES = 16
_REPLICATE_SIZE = 1_024
_MOST_EXTRA_WORK = 64
_LARGEST_ERROR = 0.3
# While it costs only tenths of a second, an estimate is made this much better than was asked.
_BONUS, _CHEAP_WORK = 8, 2e8


def replicate_size(dim: int, allowed: int) -> int:
    """A power of two. Quasi-random points gain most in few dimensions, where they are also cheap."""
    most = _REPLICATE_SIZE if dim <= 32 else _REPLICATE_SIZE // 2
    return int(np.clip(2 ** np.floor(np.log2(allowed / _REPLICATES)), 16, most))


def refine(
    fitted: CrossFittedWeights,
    method: Method,
    budget: Budget,
    allowed: int,
    check: Callable[[CrossFittedWeights, Estimate], None] | None = None,
) -> Estimate:
    """Add proposal points while the target error is missed and more of them would help."""
    fitted.add_replicates(_REPLICATES)
    most = min(_MOST_EXTRA_WORK * fitted.at_points.size, 8 * allowed)
    point_work = fitted.target.work + 50 * fitted.target.dim
    while True:
        count = len(fitted.at_points)
        doubled = 2 * fitted.at_points.size
        affordable = doubled <= most and (
            seconds_left() == np.inf
            or doubled <= 2 * budget.evaluations(fitted.target, fitted.draws, fewest=0)
        )
        try:
            estimate = estimate_from_weights(fitted, method)
        except ForeignDrawsError:
            raise
        except EstimationError:
            if method != Method.BRIDGE or not affordable or count >= 8 * _REPLICATES:
                raise
        else:
            if check is not None:
                check(fitted, estimate)
            is_cheap = (
                affordable and method != Method.RECIPROCAL and doubled * point_work <= _CHEAP_WORK
            )
            if estimate.mcse <= budget.target_mcse / (_BONUS if is_cheap else 1):
                return estimate
            if not affordable or method == Method.RECIPROCAL:
                return _with_advice(estimate, budget)
        fitted.add_replicates(count)


def _with_advice(estimate: Estimate, budget: Budget) -> Estimate:
    factor = int(np.ceil((estimate.mcse / budget.target_mcse) ** 2))
    if estimate.method == Method.RECIPROCAL:
        advice = 'method="bridge" would be more accurate on the same draws.'
    elif (
        estimate.diagnostics["draw_error_share"] > 0.3 or estimate.diagnostics["log_weight_sd"] > 1
    ):
        advice = f"A trace up to {factor} times as long would reach it."
    elif seconds_left() < np.inf:
        advice = f"About {factor} times the max_time would reach it."
    else:
        advice = f"The mean of {factor} runs with different seeds would reach it."
    if estimate.mcse > _LARGEST_ERROR:
        raise EstimationError(
            f"The error of the log evidence is too large to be stated ({estimate.mcse:.2g}). "
            "Draw a longer trace, or reparameterise the model."
        )
    advice = f"The error is above target_mcse={budget.target_mcse:g}. {advice}"
    return estimate.noting(advice=advice)
