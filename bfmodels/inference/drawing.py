"""What any fit can draw, given its posterior draws and its prior."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import xarray as xr

from bfmodels.backend.audit.observations import observed_values
from bfmodels.backend.draws.predictions import predict
from bfmodels.backend.draws.prior_draws import prior_values, proper_space
from bfmodels.backend.draws.traces import as_trace
from bfmodels.backend.snapshot import Snapshot
from bfmodels.backend.where.inequalities import Inequalities
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.results.posterior import DRAWS, Posterior

POSTERIOR_DRAWS = DRAWS
_MOST_PREDICTED_VALUES = 10_000_000


class Drawing(Posterior):
    """Each kind of draw has a seed of its own, so the order of the requests does not matter."""

    snapshot: Snapshot
    inequalities: Inequalities | None = None
    values: Callable[[int, np.random.Generator], dict[str, Array]]
    _drawing_seed: int

    def _rng_for(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._drawing_seed, purpose])

    @cached_property
    def _predicted_draws(self) -> int:
        values = sum(each.size for each in observed_values(self.snapshot.model).values())
        return int(np.clip(_MOST_PREDICTED_VALUES // max(values, 1), 10, POSTERIOR_DRAWS))

    @cached_property
    def _drawn_posterior(self) -> xr.DataTree:
        return as_trace(
            self.snapshot.model, self.values(POSTERIOR_DRAWS, self._rng_for(0)), POSTERIOR_DRAWS
        )

    def draws(self) -> xr.DataTree:
        return self._drawn_posterior

    def prior_draws(self) -> xr.DataTree:
        """Variables that rest on an improper prior have no draws, and then there are no predictions."""
        return self._drawn_prior

    @cached_property
    def _drawn_prior(self) -> xr.DataTree:
        rng, space, size = self._rng_for(1), proper_space(self.snapshot), self._predicted_draws
        values = prior_values(self.snapshot, self.inequalities, POSTERIOR_DRAWS, rng)
        points = space.unconstrain(values) if space.dim else np.empty((POSTERIOR_DRAWS, 0))
        trace = as_trace(space.model, space.constrain(points), POSTERIOR_DRAWS, chains=1)
        groups = {
            "prior": trace["posterior"].to_dataset(),
            "observed_data": trace["observed_data"].to_dataset(),
        }
        if not self.snapshot.mass.improper and (
            predicted := predict(space, {k: x[:size] for k, x in values.items()}, size, rng)
        ):
            groups["prior_predictive"] = as_trace(space.model, predicted, chains=1)[
                "posterior"
            ].to_dataset()
        return xr.DataTree.from_dict(groups)

    def simulate(self, size: int, rng: np.random.Generator) -> dict[str, Array] | None:
        """Data sets from the prior; None if there can be none."""
        if self.snapshot.mass.improper:
            return None
        return predict(
            self.snapshot.space,
            prior_values(self.snapshot, self.inequalities, size, rng),
            size,
            rng,
        )

    def predictions(self) -> xr.Dataset:
        rng, size = self._rng_for(2), self._predicted_draws
        predicted = predict(self.snapshot.space, self.values(size, rng), size, rng)
        if not predicted:
            raise InputError(
                "This model cannot simulate data. Give its CustomDist a random= function."
            )
        return as_trace(self.snapshot.model, predicted, chains=1)["posterior"].to_dataset()
