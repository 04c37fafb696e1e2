"""The tests of one effect: a point null, two directions, and perhaps an interval."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.core.methods import Method
from bfmodels.core.wording import Wording
from bfmodels.data.readouts import Role
from bfmodels.data.statistics import Layout
from bfmodels.default_tests.shared.direct_draws import Variables
from bfmodels.default_tests.shared.effects import Effect, EffectLine, combined
from bfmodels.default_tests.shared.record import DefaultPosterior, DefaultTest
from bfmodels.estimators.error_model import QUADRATURE_ERROR, RELATIVE_LOG_ERROR
from bfmodels.hypotheses.hypothesis import Hypothesis
from bfmodels.results.analysis.curves import at_sizes
from bfmodels.results.details import Entry
from bfmodels.results.marginal import Marginal
from bfmodels.results.posterior import DRAWS
from bfmodels.results.quantities import Quantity
from bfmodels.results.scores import Scores


@dataclass(frozen=True, eq=False, kw_only=True)
class EffectTest(DefaultTest):
    """Needs the `effect` in words, its `line` and the PyMC model of H1; the rest has defaults.

    The statistics of many tests are arrays along ``layout``. ``cleaning`` says what was done to the data.
    """

    method: ClassVar[Method] = Method.QUADRATURE

    layout: Layout = field(default_factory=Layout)
    cleaning: tuple[str, ...] = ()

    @property
    @abstractmethod
    def effect(self) -> Effect: ...

    @abstractmethod
    def line(self) -> EffectLine:
        """The likelihood and the prior of a single test."""

    @abstractmethod
    def log_prior_masses(self) -> Array:
        """Of the effect's pieces."""

    @abstractmethod
    def in_words(self) -> tuple[str, str, str]:
        """The sample, the test, and the effect's prior."""

    @abstractmethod
    def full_model(self) -> Hypothesis:
        """H1, from which `where` cuts the others."""

    def log_factors(self) -> Array:
        """Of the hypotheses after H0, against it, with the dimensions of ``layout`` last."""
        return self.line().log_factors()

    def log_null(self) -> Array | float:
        """Minus infinity where the data rule it out; the other logs are then against any constant."""
        return 0.0

    def derived_marginals(self, name: str) -> dict[str, Marginal]:
        """Of the quantities that are `derived`."""
        return {}

    def derived_effects(self) -> dict[str, tuple[str, str]]:
        """The measure and the phrase of those that restate the effect in the data's units."""
        return {}

    def errors(self, log_factors: Array) -> Array:
        if self.method is Method.EXACT:
            return np.zeros_like(log_factors)
        return QUADRATURE_ERROR + RELATIVE_LOG_ERROR * np.abs(log_factors)

    def to_line(self, effects: Array) -> Array:
        return effects

    def from_line(self, x: Array) -> Array:
        return x

    def derived(self, effects: Array, rng: np.random.Generator) -> Variables:
        """Posterior draws of other quantities, given each draw of the effect."""
        return {}

    def growing(self) -> Self | None:
        """The tests after each observation, along the dimension ``n``; None without raw data."""
        return None

    @property
    def names(self) -> tuple[str, ...]:
        return self.effect.names

    @property
    def legend(self) -> tuple[str, ...]:
        return (f"{self.effect.name} is {self.effect.meaning}.",)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.cleaning

    def scores(self) -> Scores:
        rows = [self.effect.rows.index(name) for name in self.names[1:]]
        logs, shares = self.log_factors()[rows], combined(self.log_prior_masses())[rows]
        if not np.isfinite(logs).all():
            raise InputError(
                "The prior gives no mass to one side of the null or of the interval. Move or "
                "widen it."
            )
        null = np.zeros((1, *logs.shape[1:]))
        every, relative_to = np.concatenate([null + self.log_null(), logs]), "H0"
        if every[0].min() == -np.inf:
            every, relative_to = every - every[1], "H1"
        return Scores(
            self.names,
            every,
            np.concatenate([null, self.errors(logs)]),
            dims=self.layout.dims,
            coords=self.layout.coords,
            relative_to=relative_to,
            parts=dict(zip(self.names[2:], shares[1:], strict=True)),
        )

    def entry(self, name: str) -> Entry:
        description = self.effect.description(name)
        posterior = DefaultPosterior(self, name)
        wording = Wording() if self.layout.dims else self.effect.wording(name, *self.in_words())
        if name == "H0":
            fixed = {self.effect.name: self.effect.null}
            return Entry(description, Method.EXACT, posterior, fixed=fixed, wording=wording)
        return Entry(description, self.method, posterior, wording=wording)

    def effect_marginal(self, name: str) -> Marginal:
        self._require_one_test()
        if name == "H0":
            return Marginal.at(self.effect.null)
        return self.once(self.line).posterior(name).mapped(self.from_line)

    def marginals(self, name: str) -> dict[str, Marginal]:
        return {self.effect.name: self.once(self.effect_marginal, name)} | self.derived_marginals(
            name
        )

    def quantities(self, name: str, role: Role) -> list[Quantity]:
        own, known = self.effect, self.once(self.marginals, name)
        quoted = {own.name: (own.measure, own.phrase)} | self.derived_effects()
        return [
            Quantity(label, own.name, *words, known[label], label)
            for label, words in quoted.items()
            if role is Role.EFFECT
        ]

    def model(self, name: str) -> Hypothesis:
        self._require_one_test()
        if name == "H1":
            return self.full_model()
        return self.hypotheses["H1"].where(self.effect.clause(name))

    def sequential(self, sizes: Sequence[int] | None) -> Scores:
        growing = self.growing()
        return super().sequential(sizes) if growing is None else at_sizes(growing.scores(), sizes)

    def _require_one_test(self) -> None:
        if self.layout.dims:
            raise InputError(
                "This result holds many tests, and models and draws belong to one. Run that one "
                "by itself."
            )

    def _draw_effects(self, name: str, group: str, rng: np.random.Generator) -> Array:
        self._require_one_test()
        if name == "H0":
            return np.full(DRAWS, self.effect.null)
        return self.from_line(self.line().draw(name, group, rng))

    def draw_posterior(self, name: str, rng: np.random.Generator) -> Variables:
        effects = self._draw_effects(name, "posterior", rng)
        return {self.effect.name: effects, **self.derived(effects, rng)}

    def draw_prior(self, name: str, rng: np.random.Generator) -> Variables:
        return {self.effect.name: self._draw_effects(name, "prior", rng)}

    def density(self, name: str, group: str, label: str, grid: Array) -> Array | None:
        self._require_one_test()
        if label != self.effect.name or name == "H0":
            return None
        with np.errstate(all="ignore"):
            x = self.to_line(grid)
            step = 1e-7 * np.ptp(grid)
            slope = (self.to_line(grid + step) - x) / step
            known = np.isfinite(x) & np.isfinite(slope)
            on_line = self.line().density(name, group, np.where(known, x, 0))
            return np.where(known, on_line * slope, 0)
