"""Regression terms as PyMC variables, labelled by level and symmetric in the levels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable

from bfmodels.core.arrays import Array
from bfmodels.core.variable_names import VariableNames
from bfmodels.data.frames import Terms
from bfmodels.data.labels import crossed
from bfmodels.data.terms import Coding, Term, random_name

_MOST_CELLS = 2_000


class TermBuilder:
    """Adds terms to the model in context."""

    def __init__(self, model: pm.Model, terms: Terms, names: VariableNames) -> None:
        self._model, self._terms, self._names = model, terms, names

    def dims(self, axes: Mapping[str, Any]) -> tuple[str, ...]:
        self._model.add_coords(dict(axes))
        return tuple(axes)

    def normal_effect(self, coding: Coding, sigma: Any) -> Variable:
        """Slopes, or effects that sum to zero wherever the formula has a margin."""
        name, dims = self._names.of(coding.name), self.dims(coding.free_axes(self._names))
        if coding.is_crossed and coding.factors:
            return pm.ZeroSumNormal(name, sigma, dims=dims, n_zerosum_axes=len(coding.factors))
        return pm.Normal(name, 0, sigma, dims=dims or None)

    def by_cell(self, coding: Coding, effect: Variable) -> Variable:
        """An effect along `Coding.cell_axes`."""
        if coding.is_crossed or coding.cell_basis is None:
            return effect
        return effect @ coding.cell_basis.T

    def contribution(self, coding: Coding, effect: Variable) -> Variable:
        """To each row. An uncentred term is shifted, so that the intercept stays the grand mean."""
        total = self._unshifted(coding, effect)
        return total if coding.is_centred else total - total.mean()

    def _unshifted(self, coding: Coding, effect: Variable) -> Variable:
        cells = coding.places({name: x.codes for name, x in coding.factors.items()})
        return self._at(coding, effect, cells, coding.numbers if coding.covariates else None)

    def _at(
        self, coding: Coding, effect: Variable, cells: Array, numbers: Array | None
    ) -> Variable:
        effect = self.by_cell(coding, effect)
        if coding.degrees > 1:
            return pt.sum(effect.reshape((coding.degrees, -1)).T[cells] * numbers, axis=-1)
        picked = effect.ravel()[cells] if coding.factors else effect
        return picked if numbers is None else picked * numbers[..., 0]

    def random_contribution(self, slope: Term, groups: Term, sigma: Variable) -> Variable:
        """Non-centred, with one spread for all of a slope's contrasts."""
        name, coding = random_name(slope, groups), self._terms.slope_coding(slope, groups)
        dims = self.dims(self._terms.random_axes(slope, groups, self._names))
        offsets = pm.Normal(self._names.of(name, "{}_offset"), dims=dims)
        units = crossed([self._terms.columns[each] for each in groups]).codes
        effects = pm.Deterministic(self._names.of(name), sigma * offsets, dims=dims)[units]
        if not slope:
            return effects
        design = coding.slope_matrix() * coding.spreads[0]
        return effects * design[:, 0] if coding.width == 1 else pt.sum(effects * design, axis=1)

    def add_marginal_means(
        self, effects: Mapping[Term, Variable], intercept: Variable, mean: Any
    ) -> None:
        """For a typical unit at the covariates' means, with the other factors' levels weighted equally.

        ``mean`` takes the linear predictor to the response scale.
        """
        codings = [self._terms.codings[term] for term in effects]
        present = [each for each in codings if np.any(each.numbers_at_means)]
        factors = {name: x for each in present for name, x in each.factors.items()}
        sizes = [len(each.levels) for each in factors.values()]
        if not factors or np.prod(sizes, dtype=float) > _MOST_CELLS:
            return
        grid = dict(zip(factors, np.indices(sizes).reshape(len(sizes), -1), strict=True))
        # Nested factors have no effect in a combination of levels that does not occur.
        exists = np.all([each.places(grid) >= 0 for each in present if each.factors], axis=0)
        grid = {name: codes[exists] for name, codes in grid.items()}
        linear = intercept
        for each in codings:
            effect = effects[each.term]
            if each in present:
                numbers = each.numbers_at_means if each.covariates else None
                linear = linear + self._at(each, effect, each.places(grid), numbers)
            if not each.is_centred:
                linear = linear - self._unshifted(each, effect).mean()
        cells = mean(linear)
        for each in (x for x in codings if not x.covariates):
            axes, places = each.cell_axes(self._names), each.places(grid)
            shape = [len(labels) for labels in axes.values()]
            counts = np.bincount(places, minlength=int(np.prod(shape)))
            if counts.all():
                means = pt.zeros(len(counts))[places].inc(cells) / counts
                name = self._names.of(each.name, "{}_mean")
                pm.Deterministic(name, means.reshape(shape), dims=self.dims(axes))
