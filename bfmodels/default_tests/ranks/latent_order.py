"""The probability that two groups of latent normal values fall in an observed order.

The chance that the first k values are in order and below t is the integral of the same chance for
k - 1, times the k-th value's density. It is carried on Gauss-Legendre panels, and only across the
window of panels in which the k-th value can lie.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln, ndtr

from bfmodels.core.arrays import Array
from bfmodels.default_tests.ranks.typical_values import typical_values
from bfmodels.estimators.special.panels import NODES, RUNNING, interpolating, nodes_of

# Sixteen nodes follow this many values in a panel to about ten digits.
_VALUES_A_PANEL = 7
_TAIL, _WIDEST_PANEL = 7.0, 1.1
# The count below a point varies by no more than a binomial's, and a window reaches so many sds.
_REACH, _LEAST_REACH = 6, 12
_MOST_LATTICE, _PIECES = 600, 8
_NOTHING = -1e200
_RUNNING_ROWS = np.ascontiguousarray(RUNNING.T)

# Values ``(node, shift, panel)`` of about 1, and the log of each panel's unit. With the short axis
# first, NumPy's inner loops are long.
type _Scaled = tuple[Array, Array]


def log_probabilities(blocks: Array, shifts: Array, floor: float) -> Array:
    """``blocks`` counts the tied values of each group, from the lowest up. The groups' means are plus
    and minus each of the ``shifts``, and all values lie above the ``floor``.

    It leaves out the factorials of the blocks' counts, which do not depend on the shift.
    """
    with np.errstate(all="ignore"):
        grid = _Grid.around(typical_values(blocks, shifts, floor), shifts, floor)
        state = np.ones((len(NODES), len(shifts), 1)), np.zeros((len(shifts), 1))
        window, done = slice(0, 0), 0
        for first, second in blocks.tolist():
            before, done = done, done + first + second
            is_large = (first + 1) * (second + 1) > _MOST_LATTICE
            inner = grid.window(before, before if is_large else done)
            state, window = _moved(state, window, inner), inner
            if is_large:
                window = grid.window(done, done)
                state = grid.after_a_large_block(state, inner, window, first, second)
            else:
                state = grid.after_every_order(state, window, first, second)
    return state[1][:, -1]


def _moved(state: _Scaled, old: slice, new: slice) -> _Scaled:
    """Above its window a chance has reached its total, which is the unit of the last panel."""
    if old == new:
        return state
    panels = np.arange(new.start, new.stop) - old.start
    within = np.minimum(panels, state[1].shape[1] - 1)
    values = state[0].take(within, axis=2)
    values[..., panels > within] = 1
    return values, state[1][:, within]


def _integrated(terms: list[_Scaled]) -> _Scaled:
    """The running integral of a sum, in units of its value at each panel's upper end."""
    values, units = terms[0]
    if terms[1:]:
        units = np.maximum(terms[0][1], terms[1][1])
        one, other = (x * np.exp(own - units) for x, own in terms)
        values = one + other
    within = (_RUNNING_ROWS @ values.reshape(len(NODES), -1)).reshape(-1, *units.shape)
    masses = np.maximum(within[-1], 1e-100)
    own = units + np.log(masses)
    totals = np.logaddexp.accumulate(own, axis=1)
    values, shares = within[:-1], np.exp(own - totals)
    values *= shares / masses
    values += 1 - shares
    # Far out a panel is too steep for its nodes, and what they make of it must not grow.
    return values.clip(0.0, 1.0, out=values), totals


@dataclass(frozen=True, eq=False)
class _Grid:
    """Each shift has its own ``edges``. The k-th value lies between panels ``lows[k]`` and ``highs[k]``."""

    shifts: Array
    edges: Array
    lows: list[int]
    highs: list[int]

    @classmethod
    def around(cls, typical: Array, shifts: Array, floor: float) -> _Grid:
        count = typical.shape[1]
        low = np.maximum(np.minimum(typical[:, 0] - _TAIL + 2, -np.abs(shifts) - _TAIL), floor)
        high = np.maximum(typical[:, -1] + _TAIL - 2, np.abs(shifts) + _TAIL)
        # A value that lies among the other group is far in its own tail, which is steep.
        widest = _WIDEST_PANEL / max(1, np.abs(shifts).max() / 2)
        plain = np.linspace(low, high, 2 + int(np.max(high - low) / widest), axis=1)
        # At either end the values thin out, so a panel of the usual count would be too wide.
        outer = np.minimum([0, 2], count - 1)
        marks = np.unique(
            [
                *outer,
                *count - 1 - outer,
                *np.linspace(outer[1], count - 1 - outer[1], 2 + count // _VALUES_A_PANEL).astype(
                    int
                ),
            ]
        )
        edges = np.sort(np.hstack([plain, typical[:, marks]]))
        panels = np.array([np.searchsorted(*x) for x in zip(edges, typical, strict=True)])
        lows = np.r_[0, np.maximum(panels.min(axis=0) - 1, 0), 0]
        highs = np.r_[0, panels.max(axis=0) + 1, edges.shape[1]].clip(max=edges.shape[1] - 1)
        ranks = np.arange(count + 1)
        reach = (_REACH * np.sqrt(ranks * (1 - ranks / count))).astype(int) + _LEAST_REACH
        # Moving a window costs as much as a step, so it moves once in so many values.
        held = ranks // _VALUES_A_PANEL * _VALUES_A_PANEL
        lows = np.maximum.accumulate(lows[np.maximum(ranks - reach, 0)])[held]
        highs = np.maximum.accumulate(highs[np.minimum(ranks + reach, count + 1)])
        highs = highs[np.minimum(held + _VALUES_A_PANEL, count)]
        return cls(shifts, edges, lows.tolist(), highs.tolist())

    def window(self, first: int, last: int) -> slice:
        return slice(self.lows[first], self.highs[last])

    @cached_property
    def _densities(self) -> list[_Scaled]:
        """Of each group, times the half-width of the panel."""
        nodes, halves = nodes_of(self.edges)
        found = []
        for means in (self.shifts, -self.shifts):
            logs = -((nodes - means[:, None, None]) ** 2 + np.log(2 * np.pi)) / 2
            units = logs.max(axis=2)
            values = np.ascontiguousarray(np.moveaxis(np.exp(logs - units[..., None]), 2, 0))
            found.append((values, units + np.log(halves + 1e-300)))
        return found

    def after_every_order(self, state: _Scaled, window: slice, first: int, second: int) -> _Scaled:
        """The sum over the orders within a block is one over the paths through a lattice."""

        def times(state: _Scaled, group: int) -> _Scaled:
            values, units = self._densities[group]
            return state[0] * values[..., window], state[1] + units[:, window]

        if first + second == 1:
            return _integrated([times(state, second)])
        row = [state] * (second + 1)
        for i in range(first + 1):
            for j in range(i == 0, second + 1):
                sources = [(row[j], 0)] * (i > 0) + [(row[j - 1], 1)] * (j > 0)
                row[j] = _integrated([times(*each) for each in sources])
        return row[-1]

    def after_a_large_block(
        self, state: _Scaled, old: slice, new: slice, first: int, second: int
    ) -> _Scaled:
        """One integral over the block's lowest value. The result is smooth in its log, so it is
        computed on a few wide pieces and interpolated."""
        lowest, halves = nodes_of(self.edges[:, old.start : old.stop + 1])
        logs = np.log(np.moveaxis(state[0], 0, 2).clip(1e-300) * RUNNING[:, -1] * halves[..., None])
        logs = (logs + state[1][..., None]).reshape(len(logs), 1, -1)
        lowest = lowest.reshape(logs.shape)
        edges = self.edges[:, new.start : new.stop + 1]
        parts = []
        for panels in np.array_split(np.arange(edges.shape[1] - 1), _PIECES):
            if len(panels):
                own = edges[:, panels[0] : panels[-1] + 2]
                highest = nodes_of(own[:, [0, -1]])[0][:, 0, :, None]
                terms = logs + self._log_block(lowest, highest, first, second)
                top = terms.max(axis=2)
                known = top + np.log(np.exp((terms - top[..., None]).clip(-50)).sum(axis=2))
                parts.append(_spread_over(own, known))
        found = np.concatenate(parts, axis=1)
        return np.moveaxis(np.exp(found[..., :-1] - found[..., -1:]), 2, 0), found[..., -1]

    def _log_block(self, lowest: Array, highest: Array, first: int, second: int) -> Array:
        """The density of a block's lowest value, with all its others below the ``highest``."""
        whole, rate = np.zeros(()), np.zeros(())
        for count, means in ((first, self.shifts), (second, -self.shifts)):
            if count:
                low, high = (x - means[:, None, None] for x in (lowest, highest))
                mass = np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low))
                mass.clip(1e-300, out=mass)
                whole = whole + (count * np.log(mass) - gammaln(count + 1))
                rate = rate + count * np.exp(-(low**2) / 2) / np.sqrt(2 * np.pi) / mass
        return np.where(lowest < highest, whole + np.log(rate), -np.inf)


def _spread_over(edges: Array, known: Array) -> Array:
    """From a rising log at the nodes of a whole piece, to its panels' nodes and upper ends."""
    places = np.concatenate([nodes_of(edges)[0], edges[:, 1:, None]], axis=2)
    start, width = edges[:, :1, None], np.ptp(edges, axis=1)[:, None, None] + 1e-300
    found = np.vecdot(interpolating(2 * (places - start) / width - 1), known[:, None, None])
    # A piece that starts below every lowest value holds nothing that counts.
    found = np.where(np.isfinite(found), np.minimum(found, found[:, -1:, -1:]), _NOTHING)
    return np.minimum(found, found[..., -1:])
