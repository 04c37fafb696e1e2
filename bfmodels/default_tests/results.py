"""The source behind a default test's comparison."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_choice
from bfmodels.core.model_names import OnDemand
from bfmodels.results.analysis.curves import at_sizes, over_prefixes, stacked
from bfmodels.results.comparison import Comparison
from bfmodels.results.details import Details, Entry
from bfmodels.results.posterior import Posterior
from bfmodels.results.scores import Scores

if TYPE_CHECKING:
    import xarray as xr

DRAWS = 4_000

type Draw = Callable[[str, np.random.Generator], Mapping[str, Any]]


@dataclass(eq=False)
class DefaultSource:
    """Everything here is a function that runs only when asked, so that the test itself is instant.

    Without ``draw_posterior`` or ``draw_prior``, draws come from the hypothesis's PyMC model.
    ``settings`` are those that `sensitivity` may vary, and ``again`` takes them. ``growing`` gives
    the comparison after each observation at once; ``prefixes`` is the number of rows and a function
    that gives it for the first few. ``simulate`` turns prior draws into predictions, which it
    returns with the data.
    """

    title: str = field()  # or it would inherit a default
    names: Sequence[str]
    describe: Callable[[str], dict[str, Any]]
    build: Callable[[str], Any]
    notes: tuple[str, ...] = ()
    draw_posterior: Draw | None = None
    draw_prior: Draw | None = None
    density: Callable[[str, str, str, Array], Array | None] | None = None
    settings: Sequence[str] = ()
    again: Callable[..., Comparison] | None = None
    growing: Callable[[], Comparison] | None = None
    prefixes: tuple[int, Callable[[int], Comparison]] | None = None
    simulate: Callable[[Mapping[str, Any], np.random.Generator], tuple[Array, Array]] | None = None

    @cached_property
    def hypotheses(self) -> Mapping[str, Any]:
        return OnDemand(self.names, self.build)

    @property
    def details(self) -> Details:
        entries = OnDemand(self.names, lambda x: Entry(**self.describe(x), posterior=_Of(self, x)))
        return Details(entries, self.hypotheses, self.title, self.notes, analysis=self)

    @cached_property
    def _samplers(self) -> Mapping[str, Any]:
        from bfmodels.inference.fits import posterior_of_model

        def fitted(name: str) -> Posterior:
            return posterior_of_model(self.hypotheses[name])

        return OnDemand(self.names, fitted)

    def posterior(self, name: str) -> xr.DataTree:
        if self.draw_posterior is None:
            return self._samplers[name].draws()
        return _tree("posterior", self.draw_posterior(name, np.random.default_rng(0)))

    def prior(self, name: str) -> xr.DataTree:
        if self.draw_prior is None:
            return self._samplers[name].prior_draws()
        rng = np.random.default_rng(0)
        draws = self.draw_prior(name, rng)
        tree = _tree("prior", draws)
        if self.simulate is not None:
            predicted, seen = self.simulate(draws, rng)
            group = _tree("prior_predictive", {"y": predicted})["prior_predictive"].to_dataset()
            first = group["y"].isel(chain=0, draw=0, drop=True)
            tree["prior_predictive"], tree["observed_data"] = (
                group,
                first.copy(data=seen).to_dataset(),
            )
        return tree

    def predictions(self, name: str) -> xr.Dataset:
        return self._samplers[name].predictions()

    def drawn(self, name: str) -> dict[str, xr.DataTree]:
        makers = {"posterior": self.draw_posterior, "prior": self.draw_prior}
        return {
            kind: getattr(self, kind)(name)
            for kind, make in makers.items()
            if make not in (None, only_one)
        }

    def sensitivity(self, setting: str, values: Array) -> Scores:
        require_choice("setting", setting, self.settings)
        assert self.again is not None
        return stacked(
            [self.again(**{setting: value}).scores for value in values.tolist()], setting, values
        )

    def sequential(self, sizes: Sequence[int] | None) -> Scores:
        if self.growing is not None:
            return at_sizes(self.growing().scores, sizes)
        if self.prefixes is None:
            raise InputError(
                "This result has no observations to go through. Pass the raw data to a default test "
                "or to declare()."
            )
        rows, up_to = self.prefixes
        return over_prefixes(lambda size: up_to(size).scores, rows, sizes)

    def marginal(self, name: str, group: str, label: str, grid: Array) -> Array | None:
        return None if self.density is None else self.density(name, group, label, grid)


@dataclass
class _Of(Posterior):
    source: DefaultSource
    name: str

    def draws(self) -> xr.DataTree:
        return self.source.posterior(self.name)

    def prior_draws(self) -> xr.DataTree:
        return self.source.prior(self.name)

    def predictions(self) -> xr.Dataset:
        return self.source.predictions(self.name)

    def density(self, group: str, label: str, grid: Array) -> Array | None:
        return self.source.marginal(self.name, group, label, grid)

    def at_hand(self) -> dict[str, xr.DataTree]:
        return self.source.drawn(self.name)


def _tree(group: str, draws: Mapping[str, Any]) -> xr.DataTree:
    """Each value is an array of draws, or one with the name and the labels of its last axis."""
    import xarray as xr

    variables = {}
    labels: dict[Any, Any] = {}
    for name, given in draws.items():
        values, *axis = given if isinstance(given, tuple) else (given,)
        dims = axis[:1] or [f"{name}_dim_{n}" for n in range(values.ndim - 1)]
        variables[name] = ("chain", "draw", *dims), values.reshape(4, -1, *values.shape[1:])
        labels |= dict([axis] if axis else [])
    dataset = xr.Dataset(variables)
    coords = {dim: labels.get(dim, range(size)) for dim, size in dataset.sizes.items()}
    return xr.DataTree.from_dict({group: dataset.assign_coords(coords)})


def only_one(*_: Any) -> Any:
    raise InputError(
        "This result holds many tests, and models and draws belong to one. Run that one by itself."
    )
