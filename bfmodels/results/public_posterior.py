"""A posterior without what belongs to single rows or people."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.data.readouts import Role
from bfmodels.results.elements import elements_of
from bfmodels.results.marginal import Marginal
from bfmodels.results.personal import Personal, public_trace
from bfmodels.results.posterior import Posterior
from bfmodels.results.quantities import Quantity

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class PublicPosterior(Posterior):
    whole: Posterior
    named: Collection[str]

    @cached_property
    def _personal(self) -> Personal:
        return self.whole.personal()

    @cached_property
    def _renamed(self) -> dict[str, str]:
        return self._personal.renamed(self.named)

    def without_rows(self, trace: xr.DataTree) -> xr.DataTree:
        return public_trace(trace, self._personal, self.named)

    def fixed(self, fixed: Mapping[str, float]) -> dict[str, float]:
        return {self._renamed.get(x, x) if "[" in x else x: value for x, value in fixed.items()}

    def personal(self) -> Personal:
        return Personal()

    def draws(self) -> xr.DataTree:
        return self.without_rows(self.whole.draws())

    def prior_draws(self) -> xr.DataTree:
        return self.without_rows(self.whole.prior_draws())

    def predictions(self) -> xr.Dataset:
        raise InputError("Predictions of single rows are not shown here.")

    def density(self, group: str, label: str, grid: Array) -> Array | None:
        own = next((old for old, new in self._renamed.items() if new == label), label)
        return self.whole.density(group, own, grid)

    def marginals(self) -> Mapping[str, Marginal]:
        """A label that is hidden in the draws is left out."""
        known = self.whole.marginals()
        shown = elements_of(self.draws()["posterior"]) if any("[" in x for x in known) else known
        return {label: each for label, each in known.items() if label in shown}

    def own_quantities(self, role: Role) -> list[Quantity] | None:
        own = self.whole.own_quantities(role)
        return own and [each for each in own if not each.is_personal]

    def at_hand(self) -> dict[str, xr.DataTree]:
        return {group: self.without_rows(each) for group, each in self.whole.at_hand().items()}
