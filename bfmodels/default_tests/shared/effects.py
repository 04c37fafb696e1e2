"""One effect on a line, cut by a point null and perhaps an interval into hypotheses."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.core.wording import Wording, spoken_number
from bfmodels.data.columns import as_numbers
from bfmodels.estimators.special.quadrature_1d import draw_from, edges_around, log_integrals
from bfmodels.estimators.special.quantiles import of_density
from bfmodels.results.marginal import Marginal
from bfmodels.results.posterior import DRAWS

_SIGNS = {"H0": "=", "H1": "≠", "H+": ">", "H-": "<"}
# Which pieces of the line make up each hypothesis: below and above the null, then below, within
# and above the interval.
_PIECES = {"H1": [0, 1], "H+": [1], "H-": [0], "inside": [3], "outside": [2, 4]}

type Interval = tuple[float, float] | None


@dataclass(frozen=True)
class Effect:
    """The tested quantity, in words. ``left`` and ``right`` are what a direction compares.

    ``measure`` says what kind of quantity it is, and ``phrase`` names it in a paragraph. A null at one
    of its ``bounds`` leaves it one direction.
    """

    name: str
    meaning: str
    left: str
    right: str
    prior: Any
    measure: str
    phrase: str
    null: float = 0.0
    interval: Interval = None
    bounds: tuple[float, float] = (-math.inf, math.inf)

    @property
    def names(self) -> tuple[str, ...]:
        lacking = {"H-": self.null == self.bounds[0], "H+": self.null == self.bounds[1]}
        return tuple(name for name in ("H0", *self.rows) if not lacking.get(name))

    @property
    def rows(self) -> list[str]:
        """Of the hypotheses that `combined` gives."""
        return list(_PIECES)[: 5 if self.interval else 3]

    def pieces(self) -> Array:
        ends = [(-math.inf, self.null), (self.null, math.inf)]
        if self.interval:
            ends += [(-math.inf, self.interval[0]), self.interval, (self.interval[1], math.inf)]
        return np.array(ends)

    def clause(self, name: str) -> str:
        """The text for `where` that cuts this hypothesis from H1."""
        if name in _SIGNS:
            return f"{self.name} {_SIGNS[name]} {self.null!r}"
        joint, signs = {"inside": (" and ", "><"), "outside": (" or ", "<>")}[name]
        ends = zip(signs, self.interval or (), strict=True)
        return joint.join(
            f"{self.name} {sign} {end!r}" for sign, end in ends if end not in self.bounds
        )

    def wording(self, name: str, sample: str, model: str, prior: str) -> Wording:
        """``prior`` is this one's in words."""
        if name in _SIGNS:
            claim = f"{self.left} {_SIGNS[name]} {self.right}"
        else:
            start, end = map(spoken_number, self.interval or ())
            side = "within" if name == "inside" else "outside"
            claim = f"the {self.measure} lies {side} ({start}, {end})".replace("inf", "∞")
        if name == "H0":
            return Wording(sample, model, (), claim, (self.name,))
        clause = f"{self.phrase} had {prior}"
        if name == "H1":
            return Wording(sample, model, (clause,), claim)
        intervals = tuple(
            (self.name, low, high) for low, high in self.pieces()[_PIECES[name]].tolist()
        )
        clause += ", restricted to the range of the hypothesis"
        return Wording(sample, model, (clause,), claim, (self.name,), intervals)

    def description(self, name: str) -> str:
        claim = f"{self.left} {_SIGNS[name]} {self.right}" if name in _SIGNS else self.clause(name)
        if name == "H0":
            return claim
        with_prior = f"{claim}, with {self.name} ~ {self.prior}"
        return with_prior if name == "H1" else f"{with_prior} cut to that"


def checked_interval(interval: Any, low: float = -math.inf, high: float = math.inf) -> Interval:
    if interval is None:
        return None
    ends = as_numbers(interval, "interval")
    if ends.shape != (2,) or not low <= ends[0] < ends[1] <= high or tuple(ends) == (low, high):
        raise InputError(
            f"interval must be (low, high) within ({low:g}, {high:g}) and leave some of it "
            f"outside, not {interval!r}."
        )
    return float(ends[0]), float(ends[1])


def combined(pieces: Array) -> Array:
    """From the log masses of the pieces, on the first axis, to those of the hypotheses after H0."""
    rows = [np.logaddexp(pieces[0], pieces[1]), pieces[1], pieces[0]]
    return np.array(
        rows if len(pieces) == 2 else [*rows, pieces[3], np.logaddexp(pieces[2], pieces[4])]
    )


@dataclass(frozen=True)
class EffectLine:
    """A likelihood ratio against the null and a prior, on a line along which both are smooth.

    ``peaks`` are the centre and width of the one and then of the other; beyond ``reach`` from those
    their product is nothing. ``log_prior_masses`` are those of the ``pieces``.
    """

    log_ratio: Callable[[Array], Array]
    log_prior: Callable[[Array], Array]
    peaks: list[tuple[float, float]]
    reach: float
    pieces: Array
    log_prior_masses: Array

    def log_joint(self, x: Array, _: Any = None) -> Array:
        return self.log_ratio(x) + self.log_prior(x)

    @cached_property
    def log_masses(self) -> Array:
        return log_integrals(self.log_joint, edges_around(self.peaks, self.pieces, self.reach))

    def log_factors(self) -> Array:
        """Of the hypotheses after H0, against it."""
        return combined(self.log_masses) - combined(self.log_prior_masses)

    def draw(self, name: str, group: str, rng: np.random.Generator) -> Array:
        pieces = self.pieces[_PIECES[name]]
        if group == "posterior":
            edges = edges_around(self.peaks, pieces, self.reach)
            return draw_from(self.log_joint, edges, DRAWS, rng)
        centre, width = self.peaks[1]
        edges = edges_around([(centre, width)], pieces, 1e5 * width)
        return draw_from(self.log_prior, edges, DRAWS, rng)

    def pieces_of(self, name: str) -> tuple[Array, Array]:
        """The stretches of the line that a hypothesis holds, and their posterior shares."""
        if name == "H1":
            return np.array([[self.pieces[0, 0], self.pieces[1, 1]]]), np.ones(1)
        shares = softmax(self.log_masses[_PIECES[name]])
        return self.pieces[_PIECES[name]][shares > 1e-9], shares[shares > 1e-9]

    def posterior(self, name: str) -> Marginal:
        pieces, shares = self.pieces_of(name)
        edges = edges_around(self.peaks, pieces, self.reach)
        return Marginal(np.array([of_density(self.log_joint, each) for each in edges]), shares)

    def density(self, name: str, group: str, x: Array) -> Array:
        own = _PIECES[name]
        inside = np.any([(x >= low) & (x <= high) for low, high in self.pieces[own]], axis=0)
        if group == "posterior":
            logs = self.log_joint(x) - np.logaddexp.reduce(self.log_masses[own])
        else:
            logs = self.log_prior(x) - np.logaddexp.reduce(self.log_prior_masses[own])
        return np.where(inside, np.exp(np.minimum(logs, 300)), 0.0)
