"""Find the peak of a few coordinates whose density is costly and has no gradient."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError
from bfmodels.estimators.latent.model import LatentModel
from bfmodels.estimators.modes.peaks import NEGLIGIBLE_LOG_MASS, Mode, joined, locate_modes
from bfmodels.estimators.target import Target

_STEPS, _STENCIL = 60, 0.3
_FRACTIONS = np.array([1.0, 2.5, 0.4, 0.1])
_SHORT_FRACTIONS = 0.1 ** np.arange(2, 6)
_RAISED, _LOWERED = 3.0, 2.0  # in the log of a scale
_LOW = 9.0  # in the log of a mass


def _local_shape(target: Target, mode: Mode) -> tuple[float, Array, Array]:
    """The height, the slopes and the curvature along the mode's axes, by differences."""
    unit, (first, second) = np.eye(target.dim), np.triu_indices(target.dim, 1)
    steps = np.vstack([0 * unit[0], unit, -unit, unit[first] + unit[second]])
    values = target(mode.place(_STENCIL * steps))
    up, down, both = np.split(values[1:] - values[0], [target.dim, 2 * target.dim])
    curvature = np.diag(-(up + down))
    curvature[first, second] = curvature[second, first] = up[first] + up[second] - both
    return float(values[0]), (up - down) / (2 * _STENCIL), curvature / _STENCIL**2


def newton_step(target: Target, mode: Mode) -> tuple[Mode, bool]:
    """A higher point with axes that fit the curvature, and whether that is the peak."""
    if not target.dim:
        return mode, True
    mode = replace(mode, axes=np.diag(mode.axes) if mode.axes.ndim == 1 else mode.axes)
    height, slopes, curvature = _local_shape(target, mode)
    if not np.isfinite(curvature).all():
        return replace(mode, axes=mode.axes / 8), False
    values, vectors = np.linalg.eigh(curvature)
    # Where it is level or bends up, the axes grow by a bounded factor and the slope leads.
    widths = np.maximum(np.abs(values), 1 / 9) ** -0.5
    axes, step = mode.axes @ (vectors * widths), widths * (slopes @ vectors)
    if step @ step < 0.2 and widths.min() > 0.3 and widths.max() < 3:
        return Mode(mode.centre + axes @ step, axes, height + step @ step / 2), True
    tried = mode.centre + _FRACTIONS[:, None] * (axes @ step)
    heights = target(tried[:1])
    if not 0.4 < (heights[0] - height) / (step @ step) < 0.6:  # not as a parabola would rise
        heights = np.append(heights, target(tried[1:]))
    if not heights.max() > height:
        tried = mode.centre + np.append(_SHORT_FRACTIONS, 0)[:, None] * (axes @ step)
        heights, axes = np.append(target(tried[:-1]), height), axes / 2
    return Mode(tried[heights.argmax()], axes, float(heights.max())), False


def peak_near(
    target: Target, mode: Mode, known: Mode | None = None, floor: float = -np.inf
) -> Mode:
    """The climb ends early if it comes within the mass of a ``known`` peak, or slows down
    far below the ``floor``."""
    for _ in range(_STEPS):
        last, (mode, is_peak) = mode, newton_step(target, mode)
        is_hopeless = 0 < mode.log_height - last.log_height < (floor - mode.log_height) / 10
        if known is not None and known.squared_distance(mode.centre[None]) < 2 * target.dim + 9:
            return known
        if is_peak or is_hopeless:
            return mode
    raise EstimationError("The outer parameters have no clear peak.")


def rough_start(prior: Array) -> Mode:
    return Mode(np.median(prior, axis=0), prior.std(axis=0) / 10, 0.0)


def scales_among(model: LatentModel, mode: Mode) -> Array:
    moved = model.scales(mode.centre + np.eye(len(mode.centre)))
    return (moved != model.scales(mode.centre[None])).any(axis=1)


def shoulders(target: Target, mode: Mode, are_scales: Array) -> list[Mode]:
    """Where one scale has fallen away and the others have taken over its part of the variance.

    Slices through the peak do not show such mass, and a sample that misses it is low but sure.
    """
    found, precision = [], np.linalg.inv(mode.axes @ mode.axes.T)
    for column in np.flatnonzero(are_scales):
        others, lowered = np.arange(target.dim) != column, mode.centre.copy()
        lowered[column] -= _LOWERED
        rest, place = target.sliced(np.flatnonzero(others), lowered)
        axes = np.linalg.cholesky(np.linalg.inv(precision[np.ix_(others, others)]))
        with suppress(EstimationError):
            peak = peak_near(rest, Mode(lowered[others], axes, 0.0), floor=mode.log_height - _LOW)
            axes = _LOWERED * np.eye(target.dim)  # wide enough for the tail down to zero
            axes[np.ix_(others, others)] = peak.axes
            centre = place(peak.centre[None])
            found.append(Mode(centre[0], axes, float(target(centre)[0])))
    return [each for each in found if each.log_mass > mode.log_mass - _LOW]


def require_one_peak(target: Target, mode: Mode, prior: Array, model: LatentModel) -> None:
    """Scales have a second mode where one of them takes over the variance of the others, so a climb
    starts with each one raised. Of other parameters nothing is known, and they get the full search.
    """
    rivals: list[Mode] = []
    prior = prior[:, model.outer]
    if model.has_plain_scales:
        start, units = rough_start(prior), np.eye(target.dim, dtype=bool)
        are_scales = scales_among(model, mode)
        lowered = np.where(are_scales, np.minimum(mode.centre, start.centre), mode.centre)
        for raised in units[are_scales]:
            centre = np.where(raised, mode.centre + _RAISED, lowered)
            with suppress(EstimationError):
                rivals.append(peak_near(target, replace(mode, centre=centre), mode))
    elif target.dim:
        rng = np.random.default_rng(0)
        rivals = locate_modes(target, lambda count: rng.choice(prior, count, count > len(prior)))
    _require_joined(target, mode, rivals, mode.log_mass - NEGLIGIBLE_LOG_MASS)


def require_one_peak_from(target: Target, mode: Mode, starts: Array) -> None:
    """So few climbs would not find the highest of many modes, so even a low one is too many."""
    rivals = []
    for start in starts if target.dim else ():
        with suppress(EstimationError):
            rivals.append(peak_near(target, replace(mode, centre=start), mode))
    _require_joined(target, mode, rivals, -np.inf)


def _require_joined(target: Target, mode: Mode, rivals: list[Mode], least: float) -> None:
    for other in (x for x in rivals if x is not mode and x.log_mass > least):
        if not joined(
            target, mode.centre, mode.log_height, other.centre[None], np.array([other.log_height])
        ):
            raise EstimationError("The outer parameters have several modes.")
