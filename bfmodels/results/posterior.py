"""The one way from a result to a hypothesis's draws, densities and quantiles."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import BayesFactorError, InputError
from bfmodels.data.readouts import Role
from bfmodels.results.elements import elements_of
from bfmodels.results.marginal import Marginal
from bfmodels.results.personal import Personal
from bfmodels.results.quantities import Quantity

if TYPE_CHECKING:
    import xarray as xr

DRAWS = 4_000


class Posterior(ABC):
    """What one hypothesis says of its parameters. What it cannot give is an `InputError`."""

    @abstractmethod
    def draws(self) -> xr.DataTree:
        """A trace with the group ``posterior``."""

    @abstractmethod
    def prior_draws(self) -> xr.DataTree:
        """A trace with the group ``prior``, and ``prior_predictive`` if data can be simulated."""

    @abstractmethod
    def predictions(self) -> xr.Dataset:
        """Posterior predictions of the observed variables."""

    def density(self, group: str, label: str, grid: Array) -> Array | None:
        """One element's exact density in the ``"prior"`` or ``"posterior"``, if it is known."""
        return None

    def observed(self) -> Mapping[str, Array]:
        """The data that `predictions` are of."""
        raise InputError(
            "This result holds no observations. Run the analysis again on the raw data."
        )

    def marginals(self) -> Mapping[str, Marginal]:
        """Of those elements whose posterior is computed and not drawn, by their names in ArviZ."""
        return {}

    def marginal(self, label: str, draws: Array) -> Marginal:
        return self.marginals().get(label) or Marginal.of_draws(draws)

    def own_quantities(self, role: Role) -> list[Quantity] | None:
        """None if the model does not say what a reader would quote."""
        return None

    def quantities(self, role: Role) -> list[Quantity]:
        """Its own; or else as effects, the elements of the draws."""
        if (own := self.own_quantities(role)) is not None or role is not Role.EFFECT:
            return own or []
        elements = elements_of(self.draws()["posterior"])
        return [Quantity.of_element(x, self.marginal(x, draws)) for x, draws in elements.items()]

    def brief(self) -> Posterior:
        """The same without any variables that are too bulky to quote or save."""
        return self

    @abstractmethod
    def personal(self) -> Personal:
        """What in the draws belongs to single rows or people."""

    def at_hand(self) -> dict[str, xr.DataTree]:
        """The ``"posterior"`` and ``"prior"`` draws that need no new fit, for saving."""
        found = {}
        for group, draw in (("posterior", self.draws), ("prior", self.prior_draws)):
            with suppress(BayesFactorError):
                found[group] = draw()
        return found


class Curve(NamedTuple):
    """One result of `Posterior.density`."""

    group: str
    label: str
    grid: Array
    density: Array


@dataclass(frozen=True, eq=False)
class StoredPosterior(Posterior):
    """Draws with no model behind them. ``reason`` says why there is nothing more."""

    reason: str
    posterior: xr.DataTree | None = None
    prior: xr.DataTree | None = None
    curves: tuple[Curve, ...] = ()
    known_personal: Personal | None = None
    known_marginals: Mapping[str, Marginal] = field(default_factory=dict)
    known_quantities: Mapping[Role, list[Quantity]] = field(default_factory=dict)

    def marginals(self) -> Mapping[str, Marginal]:
        return self.known_marginals

    def own_quantities(self, role: Role) -> list[Quantity] | None:
        return self.known_quantities.get(role)

    def personal(self) -> Personal:
        if self.known_personal is not None or self.posterior is None:
            return self.known_personal or Personal()
        return Personal.of_trace(self.posterior)

    def density(self, group: str, label: str, grid: Array) -> Array | None:
        for each in self.curves:
            is_alike = (each.group, each.label, each.grid.shape) == (group, label, grid.shape)
            if is_alike and np.allclose(each.grid, grid, rtol=0, atol=1e-9 * np.ptp(grid)):
                return each.density
        return None

    def draws(self) -> xr.DataTree:
        if self.posterior is None:
            raise InputError(f"There are no draws: {self.reason}")
        return self.posterior

    def prior_draws(self) -> xr.DataTree:
        if self.prior is None:
            raise InputError(f"There are no draws of the prior: {self.reason}")
        return self.prior

    def predictions(self) -> xr.Dataset:
        raise InputError(f"There are no predictions: {self.reason}")
