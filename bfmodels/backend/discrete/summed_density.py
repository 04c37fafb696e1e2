"""A model's log density with discrete variables summed out, and their draws given the rest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from pytensor.graph import Variable
from scipy.special import ndtri

from bfmodels.backend.density.log_density import MOST_DIFFERENCED, Density
from bfmodels.backend.density.space import SummedSpace
from bfmodels.backend.discrete.tables import Tables, colouring
from bfmodels.backend.graph.factors import scoped_factors
from bfmodels.backend.graph.scopes import Scope, distinct
from bfmodels.core.arrays import Array
from bfmodels.core.errors import EstimationError, ModelError
from bfmodels.estimators.special.variable_elimination import (
    MOST_STATES,
    Elimination,
    Sums,
    TooJointError,
)
from bfmodels.estimators.target import Target

_MOST_CELLS = 2**22


def summed(
    density: Density, labels: Sequence[Variable] | None = None, extra: Sequence[Variable] = ()
) -> Density:
    """Over some discrete variables, by default all. ``extra`` are further terms that read them."""
    labels = list(density.space.discrete if labels is None else labels)
    return SummedDensity(density, labels, extra) if labels else density


class SummedDensity(Density):
    space: SummedSpace

    def __init__(
        self, whole: Density, labels: Sequence[Variable], extra: Sequence[Variable]
    ) -> None:
        super().__init__(SummedSpace(whole.space, labels), whole.extras)
        self.whole, self._extra = whole, list(extra)

    @cached_property
    def stated_terms(self) -> dict[str, Variable]:
        return self.whole.stated_terms

    def _factors(self) -> list[tuple[Variable, Scope]]:
        space = self.space
        numbers = np.where(space.counts > 1, np.arange(len(space.counts)), -1)
        return scoped_factors(
            [*self.terms.values(), *self._extra],
            {block.value: block.value_shape for block in space.whole.blocks},
            {block.value: numbers[block.columns] for block in space.labels},
            len(numbers),
        )

    @cached_property
    def _plan(self) -> tuple[list[Tables], Elimination]:
        counts, groups, tables, rows = self.space.counts, defaultdict(list), [], 0
        try:
            for factor in self._factors():
                groups[colouring(distinct(factor[1])[0], counts)[1]].append(factor)
            for group in groups.values():
                tables.append(Tables(self.space, group, rows))
                rows = tables[-1].rows.stop
            every = [table for each in tables for table in each.tables]
            return tables, Elimination(every, rows, counts.tolist())
        except TooJointError as error:
            raise self._too_joint(error.variables) from None

    @property
    def can_be_summed(self) -> bool:
        try:
            return bool(self._plan)
        except ModelError:
            return False

    def _too_joint(self, scalars: Sequence[int]) -> ModelError:
        names = [
            x.name
            for x in self.space.labels
            if any(x.columns.start <= n < x.columns.stop for n in scalars)
        ]
        return ModelError(
            f"The discrete {', '.join(map(repr, names))} must be summed over together, and can take "
            f"more than {MOST_STATES:,} joint values. Write the model in its marginal form, or give "
            "the indicators a continuous prior such as a horseshoe."
        )

    def _chunks(self, points: Array) -> Iterator[tuple[slice, Array, Sums]]:
        """Some rows, their points as columns, and the sums at those."""
        tables, elimination = self._plan
        size = max(1, min(_MOST_CELLS // elimination.rows, *(x.program.chunk for x in tables)))
        for start in range(0, len(points), size):
            columns = np.ascontiguousarray(points[start : start + size].T)
            cells = np.empty((elimination.rows, columns.shape[1]))
            for each in tables:
                each.fill(columns, cells)
                own = cells[each.rows]
                own[~(own < np.inf)] = -np.inf  # as at overflow, where there is no mass
            yield slice(start, start + size), columns, elimination.forward(cells)

    @np.errstate(all="ignore")
    def _log_density(self, points: Array) -> Array:
        return np.concatenate([[], *(sums.log_total for *_, sums in self._chunks(points))])

    @np.errstate(all="ignore")
    def _value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        tables, elimination = self._plan
        values, slopes = np.empty(len(points)), np.zeros(points.shape)
        for rows, columns, sums in self._chunks(points):
            values[rows], weights = sums.log_total, elimination.posterior(sums)
            for each in tables:
                each.add_slopes(columns, weights, slopes[rows].T)
        return values, slopes

    @cached_property
    def values(self) -> Target:
        tables, elimination = self._plan
        work = elimination.work + sum(each.count * each.program.work for each in tables)
        sizes = tuple(block.size for block in self.space.blocks)
        return Target(self.space.dim, self._log_density, None, sizes, max(work, 1))

    @cached_property
    def target(self) -> Target:
        is_compiled = any(each.program.compiled for each in self._plan[0])
        if (is_compiled and self.space.dim <= MOST_DIFFERENCED) or not self.is_differentiable:
            return self.values
        values = self.values
        return Target(
            values.dim, self._log_density, self._value_and_gradient, values.blocks, values.work
        )

    @property
    def is_differentiable(self) -> bool:
        return all(each.is_differentiable for each in self._plan[0])

    @np.errstate(all="ignore")
    def _drawn(self, points: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Points of the whole space, and the log density that they have there by our reading."""
        space, counts = self.space, self.space.counts
        whole, logs = np.empty((len(points), space.whole.dim)), np.empty(len(points))
        whole[:, space.columns] = points
        for rows, _, sums in self._chunks(points):
            states, chances = self._plan[1].draw(sums, rng)
            within = rng.uniform(1e-9, 1 - 1e-9, states.T.shape)
            whole[rows, space.label_columns] = labels = ndtri((states.T + within) / counts)
            of_steps = np.sum(np.log(counts / np.sqrt(2 * np.pi)) - labels**2 / 2, axis=1)
            logs[rows] = sums.log_total + chances + of_steps
        return whole, logs

    def completed(self, points: Array, rng: np.random.Generator) -> Array:
        return self._drawn(points, rng)[0]

    def confirm(self, points: Array, rng: np.random.Generator) -> None:
        """At these points and a draw of the labels, the tables must add up to the model's density."""
        whole, read = self._drawn(points, rng)
        is_possible = np.isfinite(read)
        if not np.allclose(read[is_possible], self.whole.values(whole[is_possible]), 1e-9, 1e-6):
            raise EstimationError(
                "The discrete variables depend on each other more than their graph shows. Write the "
                "model in its marginal form, for example with pm.Mixture."
            )
