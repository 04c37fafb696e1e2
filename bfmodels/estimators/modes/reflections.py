"""Modes that are the draws with some signs changed, as in a factor model.

The reflected draws show such a mode's mass directly, however far its peak lies from that mass.
"""

from dataclasses import replace
from itertools import combinations, islice

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.modes.peaks import (
    MOST_MODES,
    NEGLIGIBLE_LOG_MASS,
    Mode,
    too_many_modes,
)
from bfmodels.estimators.proposals.selection import Draws
from bfmodels.estimators.target import Target

_PROBES, _KEPT = 16, 512
_MOST_PAIRS = 64
_SWEEPS = 4
_APART = 4.6  # in standard deviations: each centre then lies beyond 99% of its mode's draws


def reflected_modes(target: Target, clusters: list[Draws], ends: Array) -> list[Mode]:
    """``ends`` are where climbs from dispersed starts stopped, whether or not at a peak."""
    largest = max(clusters, key=len)
    known = [Mode.of_draws(each.points, each.log_density) for each in clusters]
    home = Mode.of_draws(largest.points, largest.log_density)
    clear = np.abs(home.centre) > _APART / 2 * home.axes
    if not clear.any():
        return []
    probes = largest.thinned(_PROBES)
    suggested = _from_climbs(target, largest, home, clear, ends)
    candidates = np.unique(np.concatenate([_by_variable(target), suggested]), axis=0)
    candidates = candidates[(candidates[:, clear] < 0).any(axis=1)]
    # One draw rules out nearly all of them.
    first = target(target.fold(candidates * probes.points[0])) - probes.log_density[0]
    candidates = candidates[first > -4 * NEGLIGIBLE_LOG_MASS]
    patterns = [signs for signs in candidates if _holds_mass(target, probes, signs)]
    waiting = [each.thinned(_KEPT) for each in clusters]
    found: list[Mode] = []
    floor = probes.log_density.mean() - NEGLIGIBLE_LOG_MASS
    while waiting and patterns:  # reflections of reflections are modes too
        draws = waiting.pop()
        for signs in patterns:
            points = target.fold(draws.points * signs)
            if not all(_is_apart(points.mean(axis=0), each) for each in known + found):
                continue
            image = Draws(points, target(points))
            if np.median(image.log_density) > floor:
                found.append(replace(Mode.of_draws(points, image.log_density), points=points))
                waiting.append(image)
        if len(known) + len(found) > MOST_MODES:
            raise too_many_modes()
    return found


def _is_apart(centre: Array, mode: Mode) -> bool:
    return bool(np.any(np.abs(centre - mode.centre) > _APART * mode.axes))


def _holds_mass(target: Target, probes: Draws, signs: Array) -> bool:
    """A reflection keeps volume, so the mean ratio of the densities is the ratio of the masses."""
    ratios = target(target.fold(probes.points * signs)) - probes.log_density
    return bool(np.max(ratios) > -NEGLIGIBLE_LOG_MASS)


def _by_variable(target: Target) -> Array:
    """Sign patterns that reflect all variables, one, two, or all but one or two."""
    sizes = target.blocks or (target.dim,)
    numbers = range(len(sizes))
    groups = [
        (),
        *islice(combinations(numbers, 1), _MOST_PAIRS),
        *islice(combinations(numbers, 2), _MOST_PAIRS),
    ]
    chosen = np.array([np.isin(numbers, group) for group in groups])
    signs = np.repeat(np.where(chosen, -1, 1).astype(np.int8), sizes, axis=1)
    return np.concatenate([signs, -signs])


def _from_climbs(target: Target, draws: Draws, home: Mode, clear: Array, ends: Array) -> Array:
    """The signs of the climbs that ended high, with some clear coordinate near its mirror image."""
    mirrored = clear & (np.abs(ends + home.centre) < np.abs(home.centre) / 2)
    ends = ends[mirrored.any(axis=1)]
    if len(ends):
        ends = ends[target(ends) > draws.log_density.min()]
    signs = np.where(ends * home.centre < 0, -1, 1).astype(np.int8)
    distinct = np.unique(signs[:, clear], axis=0, return_index=True)[1][:MOST_MODES]
    polished = [_polished(target, draws.thinned(4 * _PROBES).points, signs[n]) for n in distinct]
    return np.array(polished, dtype=np.int8).reshape(-1, target.dim)


def _polished(target: Target, points: Array, signs: Array) -> Array:
    """A coordinate whose draws straddle zero takes the sign that raises the mean log density.

    Changing the sign of y gains about ``-2 y g - 2 y² h``, for the gradient g and curvature h.
    """
    curvature = target.with_slope(points)[1].var(axis=0)
    for _ in range(_SWEEPS):
        reflected = points * signs
        slopes = target.with_slope(reflected)[1]
        gains = -2 * np.mean(reflected * slopes + reflected**2 * curvature, axis=0)
        signs = np.where(gains > 0, -signs, signs)
    return signs
