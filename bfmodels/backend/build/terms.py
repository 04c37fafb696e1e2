"""Regression terms as PyMC variables, labelled by level and symmetric in the levels."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable

from bfmodels.core.arrays import Array
from bfmodels.core.variable_names import VariableNames
from bfmodels.data.contrasts import quoted_columns
from bfmodels.data.frames import Terms
from bfmodels.data.readouts import Readout
from bfmodels.data.reference_grid import ReferenceGrid
from bfmodels.data.terms import Coding, Term, random_name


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

    def offsets(self, slope: Term, groups: Term, columns: int) -> Variable:
        """Standard normals for each unit, along a second axis if there are several ``columns``."""
        name, axes = random_name(slope, groups), self._terms.random_axes(slope, groups, self._names)
        dims = self.dims(dict(list(axes.items())[:1]))
        if columns > 1:
            dims += self.dims({self._names.of(name, "{}_offset_column"): range(columns)})
        return pm.Normal(self._names.of(name, "{}_offset"), dims=dims)

    def random_contribution(
        self, slope: Term, groups: Term, sigma: Variable, offsets: Variable | None = None
    ) -> Variable:
        """Non-centred, with one spread for all of a slope's orthonormal contrasts.

        The variable with the term's name holds each unit's slopes and differences between levels.
        """
        name, coding = random_name(slope, groups), self._terms.slope_coding(slope, groups)
        axes = self._terms.random_axes(slope, groups, self._names)
        effects = sigma * (
            self.offsets(slope, groups, coding.width) if offsets is None else offsets
        )
        quoted = quoted_columns(coding)[1]
        named = effects @ quoted.T if coding.width > 1 else effects * quoted.item()
        pm.Deterministic(self._names.of(name), named, dims=self.dims(axes))
        effects = effects[self._terms.units(groups).codes]
        if not slope:
            return effects
        design = coding.slope_matrix() * coding.spreads[0]
        return effects * design[:, 0] if coding.width == 1 else pt.sum(effects * design, axis=1)

    def on_grid(self, grid: ReferenceGrid, effects: Mapping[Term, Variable]) -> Variable:
        """The sum of these terms in each combination of levels, for a typical unit."""
        linear = pt.zeros(grid.size)
        for each, effect in ((self._terms.codings[term], x) for term, x in effects.items()):
            if each in grid.present:
                numbers = each.numbers_at_means if each.covariates else None
                linear = linear + self._at(each, effect, each.places(grid.codes), numbers)
            if not each.is_centred:
                linear = linear - self._unshifted(each, effect).mean()
        return linear

    def add_marginal_means(
        self, terms: Iterable[Term], means: Callable[[ReferenceGrid], Variable]
    ) -> list[Readout]:
        """``means`` gives the expected outcome in each combination of levels."""
        grid, readouts = ReferenceGrid.of(self._terms.codings.values()), []
        if grid is None:
            return []
        cells = means(grid)
        for each in (self._terms.codings[term] for term in terms):
            if (averaging := grid.averaging(each)) is not None:
                axes, name = each.cell_axes(self._names), self._names.of(each.name, "{}_mean")
                shaped = (averaging @ cells).reshape([len(labels) for labels in axes.values()])
                pm.Deterministic(name, shaped, dims=self.dims(axes))
                readouts.append(Readout.of_means(each, name))
        return readouts
