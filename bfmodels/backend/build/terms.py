"""Regression terms as PyMC variables, labelled by level and symmetric in the levels."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable

from bfmodels.core.arrays import Array
from bfmodels.data.columns import Factor
from bfmodels.data.formulas import Term, bare, crossed, term_matrix, term_name


class TermBuilder:
    """Adds terms to the model in context. Numeric predictors are centred."""

    def __init__(self, model: pm.Model, columns: Mapping[str, Any], rows: int) -> None:
        self._model, self.columns, self._rows = model, columns, rows

    def factors(self, term: Term) -> list[str]:
        return [name for name in term if isinstance(self.columns[name], Factor)]

    def dims(self, term: Term) -> tuple[str, ...]:
        dims = {f"{bare(name)}_level": self.columns[name].levels for name in self.factors(term)}
        self._model.add_coords(dims)
        return tuple(dims)

    def _numbers(self, term: Term) -> list[Array]:
        return [
            self.columns[name] - self.columns[name].mean()
            for name in term
            if name not in self.factors(term)
        ]

    def spread(self, term: Term) -> float:
        """The product of the standard deviations of a term's numeric predictors."""
        return float(np.prod([each.std() for each in self._numbers(term)]))

    def normal_effect(self, term: Term, sigma: Any) -> Variable:
        """One slope, or effects that sum to zero over each factor's levels."""
        if dims := self.dims(term):
            return pm.ZeroSumNormal(variable_name(term), sigma, dims=dims, n_zerosum_axes=len(dims))
        return pm.Normal(variable_name(term), 0, sigma)

    def contribution(self, term: Term, effect: Variable) -> Variable:
        if factors := self.factors(term):
            sizes = [len(self.columns[name].levels) for name in factors]
            effect = effect.ravel()[
                np.ravel_multi_index([self.columns[name].codes for name in factors], sizes)
            ]
        return reduce(lambda total, column: total * column, self._numbers(term), effect)

    def random_contribution(self, slope: Term, groups: Term, sigma: Variable) -> Variable:
        """Non-centred, with one spread for all of a slope's contrasts."""
        name, units = random_name(slope, groups), crossed([self.columns[each] for each in groups])
        design, dim = term_matrix(slope, self.columns, self._rows), f"{variable_name(groups)}_unit"
        self._model.add_coord(dim, units.levels)
        dims: tuple[str, ...] = (dim,)
        if design.shape[1] > 1:
            self._model.add_coord(
                contrast := f"{variable_name(slope)}_contrast", range(design.shape[1])
            )
            dims = (dim, contrast)
        effects = pm.Deterministic(name, sigma * pm.Normal(f"{name}_offset", dims=dims), dims=dims)[
            units.codes
        ]
        if not slope:
            return effects
        return effects * design[:, 0] if design.shape[1] == 1 else pt.sum(effects * design, axis=1)

    def cell_grid(self, effects: Mapping[Term, Variable]) -> tuple[list[str], Variable]:
        """All factors, and the sum of their effects in each cell, at the covariates' means."""
        of_factors = {
            term: x for term, x in effects.items() if len(self.factors(term)) == len(term)
        }
        names = list(dict.fromkeys(name for term in of_factors for name in term))
        grids = [
            x.dimshuffle([term.index(name) if name in term else "x" for name in names])
            for term, x in of_factors.items()
        ]
        return names, sum(grids, pt.zeros(()))


def variable_name(term: Term) -> str:
    return term_name(term).replace("/", "÷")  # netCDF, and so PyMC, takes no slash


def random_name(slope: Term, groups: Term) -> str:
    return f"{variable_name(slope)}|{variable_name(groups)}"
