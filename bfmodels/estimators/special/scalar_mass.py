"""The total mass of many scalar densities, about which nothing is known but one value of each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.special.quadrature_1d import log_integrals

TOLERANCE = 1e-4
USUAL_ENDS, ANGLES = (0.0, 1.0), (-np.pi, np.pi, 2 * np.pi)
# Distances from a piece's ends, in logs: any unit from 1e-26 to 1e26 is resolved.
_EDGES = np.linspace(-60, 60, 21)
_FLOOR = -45.0  # keeps pieces without mass from being resolved to their own last digit
# Every whole number near a centre, and then steps of half a percent.
_OFFSETS = np.unique(np.round(200 * np.sinh(np.arange(0, 16, 0.005))))


@dataclass(frozen=True)
class ScalarDensities:
    """``log_density`` maps ``(m, n)`` values, a column for each density, to their logs.

    ``marks`` has a sorted row for each density: the places where its support may end, or where it
    may have a point mass. ``inside`` is a value in each support, and is among the marks.
    """

    log_density: Callable[[Array], Array]
    inside: Array
    marks: Array

    @np.errstate(invalid="ignore")
    def has_atom(self, values: Array) -> Array:
        """Where the function leaves the course of both of its sides, it is a probability."""
        # Just beyond what `isclose` takes as equal, but small against the data's spread.
        spread = np.ptp(self.inside) or 1e-4 * np.abs(self.inside).max() or 1.0
        step = np.minimum(np.where(values == 0, 3e-8, 3e-5 * np.abs(values)), 1e-3 * spread)
        here = self.log_density(values)
        is_atom = np.isfinite(here)
        for side in (-step, step):
            first, second, third = (self.log_density(values + n * side) for n in (1, 2, 3))
            bend = np.abs(first - 2 * second + third)
            is_atom &= ~(np.abs(here - 2 * first + second) < 1e-3 + 3 * bend)
        return is_atom

    @np.errstate(invalid="ignore")  # marks may lie at infinity
    def continuous_masses(self) -> Array:
        """Each density's mass on whichever stretch between its marks brings it closest to 1.

        A handwritten density often leaves its support unsaid, as ``log(rate) - rate * x`` does.
        """
        ends = self._ends
        pieces = self._piece_masses()
        at_marks = self.marks.T
        is_first = np.diff(at_marks, axis=0, prepend=-np.inf) > 0
        with np.errstate(over="ignore"):
            atoms = np.where(
                is_first & self.has_atom(at_marks), np.exp(self.log_density(at_marks)), 0
            )
            heights = np.where(is_first, np.exp(self.log_density(at_marks)), 0)
        atoms, heights = (np.pad(np.nan_to_num(x.T), ((0, 0), (1, 1))) for x in (atoms, heights))
        candidates = []
        for low in range(ends.shape[1] - 1):
            for high in range(low + 1, ends.shape[1]):
                holds = (ends[:, low] <= self.inside) & (self.inside <= ends[:, high])
                holds &= _may_end(ends[:, low], pieces[:, :low]) & _may_end(
                    ends[:, high], pieces[:, high:]
                )
                mass = pieces[:, low:high].sum(axis=1) + atoms[:, low : high + 1].sum(axis=1)
                # Censoring gives an end a probability that the function keeps beyond it.
                lower, upper = (heights[:, end] - atoms[:, end] for end in (low, high))
                flat_below, flat_above = (np.isinf(pieces[:, end]) for end in (0, -1))
                lower, upper = np.where(flat_below, lower, 0), np.where(flat_above, upper, 0)
                for extra in (0, lower, upper, lower + upper):
                    candidates.append(np.where(holds, mass + extra, np.nan))
        return _closest_to_one(np.array(candidates))

    def whole_masses(self) -> Array:
        """The integrals over the whole line."""
        return self._piece_masses().sum(axis=1)

    @property
    def _ends(self) -> Array:
        return np.pad(self.marks, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))

    def _piece_masses(self) -> Array:
        ends = self._ends
        count, pieces = len(ends), ends.shape[1] - 1
        lows, highs = ends[:, :-1].ravel(), ends[:, 1:].ravel()
        live = np.flatnonzero(highs > lows)

        def log_integrand(u: Array, rows: Array) -> Array:
            piece = live[rows]
            x, log_slope = _between(lows[piece], highs[piece], u)
            logs = self._scattered(x, piece[:, 0] // pieces) + log_slope
            return np.logaddexp(np.where(logs < np.inf, np.minimum(logs, 50), -np.inf), _FLOOR)

        masses = np.zeros(count * pieces)
        masses[live] = np.exp(log_integrals(log_integrand, np.tile(_EDGES, (len(live), 1))))
        return np.where(masses > 1e6, np.inf, masses).reshape(count, pieces)

    def _scattered(self, values: Array, owners: Array) -> Array:
        """The logs at rows of values that belong to any of the densities, in one evaluation."""
        order = np.argsort(owners, kind="stable")
        ranks = np.empty(len(owners), dtype=int)
        ranks[order] = np.arange(len(owners)) - np.searchsorted(owners[order], owners[order])
        packed = np.tile(self.inside, (ranks.max() + 1, values.shape[1], 1))
        packed[ranks, :, owners] = values
        return self.log_density(packed.reshape(-1, len(self.inside))).reshape(packed.shape)[
            ranks, :, owners
        ]

    def discrete_masses(self) -> Array:
        """The same for a sum over whole numbers. Far from 0 and from ``inside`` it takes strides."""
        offsets = np.concatenate([-_OFFSETS[:0:-1], _OFFSETS])[:, None]
        around_zero = np.broadcast_to(offsets, (len(offsets), len(self.inside)))
        nodes = np.sort(np.concatenate([around_zero, self.inside + offsets]), axis=0)
        with np.errstate(over="ignore"):
            terms = np.nan_to_num(np.exp(np.minimum(self.log_density(nodes), 50)))
        strips = np.diff(nodes, axis=0) * (terms[1:] + terms[:-1]) / 2
        candidates = []
        for low in (-np.inf, 0, 1):
            for high in (np.full(len(self.inside), np.inf), *np.round(self.marks.T)):
                within = (nodes >= low) & (nodes <= high)
                at_ends = sum(np.where(nodes == end, terms, 0).max(axis=0) for end in (low, high))
                mass = np.sum(strips, axis=0, where=within[1:] & within[:-1]) + at_ends / 2
                candidates.append(
                    np.where((low <= self.inside) & (self.inside <= high), mass, np.nan)
                )
        return _closest_to_one(np.array(candidates))

    def largest_counts(self) -> Array:
        """Where each discrete support ends, by bisection; NaN if it goes on or only underflows."""
        low, high = self.inside.copy(), np.full(len(self.inside), 2.0**40)
        ends = ~np.isfinite(self.log_density(high[None])[0])
        for _ in range(41):
            middle = np.floor((low + high) / 2)
            possible = np.isfinite(self.log_density(middle[None])[0])
            low, high = np.where(possible, middle, low), np.where(possible, high, middle)
        is_underflow = np.abs(self.log_density(low[None])[0] + 725) < 40
        return np.where(ends & ~is_underflow, low, np.nan)

    def are_tail_areas(self) -> Array:
        """A survival or distribution function is 1 at one end of the line and 0 at the other."""
        scale = np.abs(self.inside).mean() + 1e-300
        probes = np.array([[-1e12], [1e-12], [1e12]]) * scale * np.ones(len(self.inside))
        far_below, at_zero, far_above = self.log_density(probes)
        with np.errstate(invalid="ignore"):
            starts_at_one = (abs(far_below) < TOLERANCE) | (abs(at_zero) < TOLERANCE)
            return np.where(abs(far_above) < TOLERANCE, ~starts_at_one, starts_at_one)


def _may_end(end: Array, beyond: Array) -> Array:
    """A support ends at a usual place, or where what lies beyond is no part of any density."""
    mass = beyond.sum(axis=1)
    return np.isin(end, USUAL_ENDS + ANGLES) | (mass < TOLERANCE) | np.isinf(mass)


def _between(low: Array, high: Array, u: Array) -> tuple[Array, Array]:
    """Points of a piece that crowd towards its finite ends, and the log slope of that map."""
    width, is_bounded = high - low, np.isfinite(high - low)
    distance = np.where(is_bounded, width / (1 + np.exp(np.abs(u))), np.exp(u))
    from_low = np.isinf(high) | (is_bounded & (u < 0))
    log_slope = np.log(distance) - np.where(is_bounded, np.log1p(np.exp(-np.abs(u))), 0)
    return np.where(from_low, low + distance, high - distance), log_slope


def _closest_to_one(candidates: Array) -> Array:
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(np.abs(np.log(candidates)), nan=np.inf, posinf=1e300)
    return candidates[gaps.argmin(axis=0), np.arange(candidates.shape[1])]
