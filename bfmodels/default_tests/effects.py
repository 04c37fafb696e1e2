"""What the tests of one effect share: a point null, two directions, and perhaps an interval."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_positive
from bfmodels.core.prior import Prior, as_prior
from bfmodels.data.columns import as_numbers
from bfmodels.default_tests.results import DRAWS, DefaultSource, only_one
from bfmodels.estimators.special.functions import (
    log_difference,
    log_student_cdf,
    log_student_density,
)
from bfmodels.estimators.special.quadrature_1d import draw_from, edges_around, log_integrals
from bfmodels.results.comparison import Comparison
from bfmodels.results.scores import Scores

NAMES = ("H0", "H1", "H+", "H-", "inside", "outside")
# Which pieces of the line make up each hypothesis: below and above the null, then below, within
# and above the interval.
_PIECES = {"H1": [0, 1], "H+": [1], "H-": [0], "inside": [3], "outside": [2, 4]}
QUADRATURE_ERROR = 1e-8


@dataclass(frozen=True)
class Effect:
    """The tested quantity, in words. ``left`` and ``right`` are what a direction compares."""

    name: str
    meaning: str
    left: str
    right: str
    prior: Any
    null: float = 0.0
    interval: tuple[float, float] | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return NAMES if self.interval else NAMES[:4]

    def pieces(self) -> Array:
        ends = [(-math.inf, self.null), (self.null, math.inf)]
        if self.interval:
            ends += [(-math.inf, self.interval[0]), self.interval, (self.interval[1], math.inf)]
        return np.array(ends)

    def clause(self, name: str) -> str:
        if name in ("H0", "H+", "H-"):
            return f"{self.name} {dict(zip(('H0', 'H+', 'H-'), '=><', strict=True))[name]} {self.null!r}"
        ends = [
            (end, signs)
            for end, signs in zip(self.interval or (), ("><", "<>"), strict=True)
            if math.isfinite(end)
        ]
        outside = name == "outside"
        return (" or " if outside else " and ").join(
            f"{self.name} {signs[outside]} {end!r}" for end, signs in ends
        )

    def entry(self, name: str, method: str) -> dict[str, Any]:
        sign = {"H0": "=", "H1": "≠", "H+": ">", "H-": "<"}.get(name)
        claim = f"{self.left} {sign} {self.right}" if sign else self.clause(name)
        if name == "H0":
            return {"description": claim, "method": "exact", "fixed": {self.name: self.null}}
        return {
            "description": f"{claim}, with {self.name} ~ {self.prior}{'' if name == 'H1' else ' cut to that'}",
            "method": method,
        }


def checked_interval(
    interval: Any, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float] | None:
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
class BellPrior:
    """A normal, Cauchy or Student t prior on an effect."""

    stated: Prior
    location: float
    scale: float
    df: float

    @classmethod
    def of(cls, value: Any) -> "BellPrior":
        prior = as_prior(value)
        forms = {
            "Normal": ("mu", "sigma"),
            "Cauchy": ("alpha", "beta"),
            "StudentT": ("mu", "sigma", "nu"),
        }
        if (
            prior is None
            or prior.family not in forms
            or prior.parameters.keys() - set(forms[prior.family])
        ):
            raise InputError(
                "prior must be a Normal(mu, sigma), Cauchy(alpha, beta) or StudentT(nu, mu, "
                "sigma) Prior, "
                f"not {value!r}. For any other, write the model with declare() or in PyMC."
            )
        centre, spread, *_ = forms[prior.family]
        location = as_numbers(prior.parameters.get(centre, 0), f"The prior's {centre}")
        if location.ndim or not np.isfinite(location):
            raise InputError(f"The prior's {centre} must be one finite number.")
        df = {"Normal": math.inf, "Cauchy": 1.0}.get(prior.family) or require_positive(
            "nu", prior.parameters.get("nu")
        )
        return cls(
            prior,
            float(location),
            require_positive(f"The prior's {spread}", prior.parameters.get(spread, 1)),
            df,
        )

    def changed(self, **settings: float) -> "BellPrior":
        """With another ``location`` or ``scale``."""
        own = ("alpha", "beta") if self.stated.family == "Cauchy" else ("mu", "sigma")
        names = dict(zip(("location", "scale"), own, strict=True))
        return BellPrior.of(
            Prior(
                self.stated.family,
                **self.stated.parameters | {names[key]: x for key, x in settings.items()},
            )
        )

    def log_density(self, x: Array) -> Array:
        z = (x - self.location) / self.scale
        logs = (
            -(z * z + math.log(2 * math.pi)) / 2
            if self.df == math.inf
            else log_student_density(self.df, z)
        )
        return logs - math.log(self.scale)

    def log_masses(self, pieces: Array) -> Array:
        z = (pieces - self.location) / self.scale
        z = np.where(z[:, :1] > 0, -z[:, ::-1], z)  # by symmetry, in the tail that keeps its digits
        logs = log_ndtr(z) if self.df == math.inf else log_student_cdf(self.df, z)
        return np.where(
            pieces[:, 1] > pieces[:, 0], log_difference(logs[:, 1], logs[:, 0]), -np.inf
        )


@dataclass(frozen=True)
class EffectModel:
    """A likelihood ratio against the null and a prior, on a line along which both are smooth.

    ``peaks`` are their centres and widths; beyond ``reach`` from those their product is nothing.
    """

    log_ratio: Callable[[Array], Array]
    log_prior: Callable[[Array], Array]
    peaks: list[tuple[float, float]]
    reach: float
    pieces: Array

    @classmethod
    def under(
        cls,
        prior: BellPrior,
        log_ratio: Callable[[Array], Array],
        centre: float,
        width: float,
        pieces: Array,
    ) -> "EffectModel":
        return cls(
            log_ratio,
            prior.log_density,
            [(centre, width), (prior.location, prior.scale)],
            60 * width,
            pieces,
        )

    def log_joint(self, x: Array, _: Any = None) -> Array:
        return self.log_ratio(x) + self.log_prior(x)

    @cached_property
    def log_masses(self) -> Array:
        return log_integrals(self.log_joint, edges_around(self.peaks, self.pieces, self.reach))

    def draw(self, name: str, group: str, rng: np.random.Generator) -> Array:
        pieces = self.pieces[_PIECES[name]]
        if group == "posterior":
            return draw_from(
                self.log_joint, edges_around(self.peaks, pieces, self.reach), DRAWS, rng
            )
        return draw_from(
            self.log_prior, edges_around(self.peaks[1:], pieces, 1e5 * self.peaks[1][1]), DRAWS, rng
        )

    def density(self, name: str, group: str, x: Array, log_prior_masses: Array) -> Array:
        own = _PIECES[name]
        inside = np.any([(x >= low) & (x <= high) for low, high in self.pieces[own]], axis=0)
        logs, masses = (
            (self.log_joint(x), self.log_masses)
            if group == "posterior"
            else (self.log_prior(x), log_prior_masses)
        )
        return np.where(
            inside, np.exp(np.minimum(logs - np.logaddexp.reduce(masses[own]), 300)), 0.0
        )


@dataclass(frozen=True)
class Drawing:
    """How to show a single test's effect. ``link`` maps it onto the model's line, and ``unlink`` back."""

    model: Callable[[], EffectModel]
    log_prior_masses: Callable[[], Array]
    derived: Callable[[Array, np.random.Generator], Mapping[str, Array]] | None = None
    link: Callable[[Array], Array] = np.asarray
    unlink: Callable[[Array], Array] = np.asarray

    def draws(
        self, effect: Effect, group: str, name: str, rng: np.random.Generator
    ) -> dict[str, Array]:
        values = (
            np.full(DRAWS, effect.null)
            if name == "H0"
            else self.unlink(self.model().draw(name, group, rng))
        )
        return {
            effect.name: values,
            **(self.derived(values, rng) if self.derived and group == "posterior" else {}),
        }

    def density(
        self, effect: Effect, name: str, group: str, label: str, grid: Array
    ) -> Array | None:
        if label != effect.name or name == "H0":
            return None
        with np.errstate(all="ignore"):
            x, step = self.link(grid), 1e-7 * np.ptp(grid)
            slope = (self.link(grid + step) - x) / step
            known = np.isfinite(x) & np.isfinite(slope)
            return np.where(
                known,
                self.model().density(name, group, np.where(known, x, 0), self.log_prior_masses())
                * slope,
                0,
            )


def effect_comparison(
    title: str,
    effect: Effect,
    log_factors: Array,
    *,
    full: Callable[[], Any],
    drawing: Drawing,
    method: str = "quadrature",
    notes: tuple[str, ...] = (),
    dims: tuple[str, ...] = (),
    coords: Mapping[Any, Any] | None = None,
    **more: Any,
) -> Comparison:
    """``log_factors`` are those of the hypotheses after H0, against it; ``full`` builds H1."""
    logs = np.concatenate([np.zeros((1, *log_factors.shape[1:])), log_factors])
    if not np.isfinite(logs).all():
        raise InputError(
            "The prior gives no mass to one side of the null or of the interval. Move or widen it."
        )
    errors = (QUADRATURE_ERROR + 1e-13 * np.abs(logs)) * (method != "exact")
    errors[0] = 0
    parent: list[Any] = []

    def build(name: str) -> Any:
        if not parent:
            parent.append(full())
        return parent[0] if name == "H1" else parent[0].where(effect.clause(name))

    source = DefaultSource(
        title,
        effect.names,
        lambda name: effect.entry(name, method),
        only_one if dims else build,
        (f"{effect.name} is {effect.meaning}.", *notes),
        only_one if dims else lambda name, rng: drawing.draws(effect, "posterior", name, rng),
        only_one if dims else lambda name, rng: drawing.draws(effect, "prior", name, rng),
        lambda *query: drawing.density(effect, *query),
        **more,
    )
    return Comparison(
        Scores(effect.names, logs, errors, dims=dims, coords=coords or {}, relative_to="H0"),
        source.details,
    )
