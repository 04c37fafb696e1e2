"""Look for mass on another scale than a finished sample's: a broad pedestal, or a spike inside.

Neither needs a valley between itself and the known mode, so no search for separate peaks sees it.
"""

from contextlib import suppress

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.modes.peaks import climb, laplace
from bfmodels.estimators.target import HiddenMassError, Target

DRAWS, _DILATED = 256, 24
_OUTWARD, _INWARD = np.geomspace(1.5, 3_000, 24), (0.15, 0.5)
_INNER_WORK, _MOST_INNER = 1e7, 16_384
_LEAST_DIP, _LEAST_SHARE = 1.0, 5e-4
_STEPS = 40


def require_one_scale(
    target: Target, draws: Array, log_total: float, rng: np.random.Generator
) -> None:
    if len(draws) <= target.dim:
        return
    heights = target(np.vstack([draws.mean(axis=0), draws]))
    top, heights = heights.max(), heights[1:]
    centre = draws.mean(axis=0) if top > heights.max() else draws[heights.argmax()]
    if _has_a_pedestal(target, centre, draws[:_DILATED], heights[:_DILATED]) or _has_a_spike(
        target, centre, top, draws, heights, log_total, rng
    ):
        raise HiddenMassError(
            "The posterior has mass on two very different scales, as a narrow spike on a broad "
            'mode does, and the draws show only one. Use method="global", or for a plain function '
            "evidence_from_likelihood()."
        )


def _has_a_pedestal(target: Target, centre: Array, draws: Array, heights: Array) -> bool:
    """A dilated draw's weight tells the mass at its scale. Along any tail that only falls."""
    dilated = centre + _OUTWARD[:, None, None] * (draws - centre)
    logs = target(dilated.reshape(-1, target.dim)).reshape(len(_OUTWARD), -1) - heights
    shares = np.median(np.maximum(logs, -1e300), axis=1) + target.dim * np.log(_OUTWARD)
    rises = shares - np.minimum.accumulate(shares)
    return bool(np.any((rises > _LEAST_DIP) & (shares > np.log(_LEAST_SHARE))))


def _has_a_spike(
    target: Target,
    centre: Array,
    top: float,
    draws: Array,
    heights: Array,
    log_total: float,
    rng: np.random.Generator,
) -> bool:
    """In many dimensions the draws keep to a shell, and leave its inside unseen."""
    count = int(
        np.clip(
            _INNER_WORK / (target.work + 50 * target.dim),
            DRAWS,
            min(_MOST_INNER, 2 ** (target.dim + 7)),
        )
    )
    roots = np.linalg.qr((draws - draws.mean(axis=0)) / np.sqrt(len(draws)), mode="r")
    shrunk = rng.uniform(*_INWARD, (count, 1))
    inner = centre + shrunk * rng.standard_normal((count, target.dim)) @ roots
    # A spike often shares the broad mode's own peak, which the mean of the draws only comes near.
    summit = climb(target, centre[None], draws.std(axis=0) + 1e-300, _STEPS // 4)[0]
    inner = np.concatenate([inner, summit])
    found = target(inner)
    # No log-concave density rises more than its dimension above the mean of its draws' heights.
    if found.max() < min(top + 2, heights.mean() + target.dim + 1):
        return False
    scale = draws.std(axis=0) / 10 + 1e-300
    ends, tops, _ = climb(target, inner[np.argsort(-found)[:2]], scale, _STEPS)
    with suppress(EstimationError):
        peak = laplace(target, ends[tops.argmax()], tops.max(), scale)
        normal = rng.standard_normal((DRAWS, target.dim))
        logs = target(peak.place(normal)) + np.vecdot(normal, normal) / 2 - peak.log_height
        share = np.exp(np.median(logs) + peak.log_mass - log_total)
        seen = np.mean(peak.squared_distance(draws) < 3 * target.dim + 30)
        return bool(share > 2 * seen + (6 / DRAWS if seen else 4 * _LEAST_SHARE))
    return False
