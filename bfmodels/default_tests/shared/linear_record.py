"""The tests that compare linear models over sets of terms: regression and ANOVA."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import require_positive
from bfmodels.core.methods import Method
from bfmodels.core.model_names import ModelNames
from bfmodels.core.model_space import ModelSpace
from bfmodels.core.wording import Wording, in_a_list
from bfmodels.data.design_words import assumptions_of, sample_in_words, terms_in_words
from bfmodels.data.designs import LinearDesign
from bfmodels.data.readouts import Role
from bfmodels.data.terms import Term, term_name
from bfmodels.default_tests.shared.linear_posterior import Conditionals
from bfmodels.default_tests.shared.linear_rows import LinearRows
from bfmodels.default_tests.shared.record import DefaultPosterior, DefaultTest
from bfmodels.results.analysis.curves import over_prefixes
from bfmodels.results.details import Entry
from bfmodels.results.marginal import Marginal
from bfmodels.results.quantities import Quantity
from bfmodels.results.scores import Scores

# Of more elements than this, a summary takes the draws.
_MOST_COMPUTED = 128


def scales_by_term(given: Any, terms: Sequence[str], name: str) -> dict[str, float]:
    known = ModelNames(terms, np.zeros(1))
    return {
        terms[known.term_bit(x, name)]: require_positive(f"The scale of {x}", scale)
        for x, scale in dict(given).items()
    }


def scales_in_words(scale: float | Mapping[str, float], default: float, whose: str = "") -> str:
    if not isinstance(scale, Mapping):
        return f"{scale:.4g}{whose}"
    apart = in_a_list(f"{own:.4g} for {term}" for term, own in scale.items())
    return f"{default:.4g}{whose}" + f" (but {apart})" * bool(scale)


@dataclass(frozen=True, eq=False)
class LinearTest(DefaultTest):
    kind: ClassVar[str]

    design: LinearDesign
    space: ModelSpace

    @abstractmethod
    def priors(self) -> tuple[str, ...]:
        """The priors, as clauses."""

    @property
    @abstractmethod
    def rows(self) -> LinearRows: ...

    @abstractmethod
    def conditionals(self, masks: Array, shares: Array, rows: Array) -> Conditionals:
        """Of these `rows`, over models with these shares of the probability."""

    @property
    def names(self) -> ModelNames:
        return self.space.names

    @property
    def legend(self) -> tuple[str, ...]:
        return tuple(f"{each[0].upper()}{each[1:]}." for each in self.priors())

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.design.notes, *assumptions_of(self.design), *self.space.notes)

    def mask_of(self, name: str) -> int:
        return int(self.space.masks[self.names.index(name)])

    def terms_of(self, name: str) -> list[Term]:
        mask = self.mask_of(name)
        return [term for bit, term in enumerate(self.design.fixed) if mask >> bit & 1]

    @cached_property
    def wording(self) -> Wording:
        return self.wording_of(self.design.fixed)

    def wording_of(self, fixed: Sequence[Term]) -> Wording:
        terms = terms_in_words(replace(self.design, fixed=tuple(fixed)), self.design.response)
        return Wording(
            sample_in_words(self.design), f"a Bayesian {self.kind} of {terms}", self.priors()
        )

    def entry(self, name: str) -> Entry:
        fixed = [term_name(term) for term in self.terms_of(name)] or ["1"]
        random = [f"({term_name(x)}|{term_name(groups)})" for x, groups in self.design.random]
        description = f"{self.design.response} ~ {' + '.join([*fixed, *random])}"
        return Entry(
            description, Method.QUADRATURE, DefaultPosterior(self, name), wording=self.wording
        )

    def sequential(self, sizes: Sequence[int] | None) -> Scores:
        def up_to(rows: int) -> Scores:
            return replace(self, design=self.design.select(np.arange(rows))).scores()

        return over_prefixes(up_to, len(self.design.y), sizes)

    def marginals(self, name: str) -> Mapping[str, Marginal]:
        labels, rows = self.rows.elements(self.terms_of(name), _MOST_COMPUTED)
        found, df = (
            self.conditionals(np.array([self.mask_of(name)]), np.ones(1), rows),
            self.design.rows - 1,
        )
        known = dict(zip(labels, found.marginals(df, np.ones(len(rows))), strict=True))
        return known | {self.design.variable_names().own("sigma"): found.sigma(df)}

    def quantities(self, name: str, role: Role) -> list[Quantity]:
        terms = self.terms_of(name) if role is Role.EFFECT else self.design.fixed
        return self._over(np.array([self.mask_of(name)]), np.ones(1), terms, role)

    def averaged(self, weights: Array, role: Role) -> list[Quantity]:
        return self._over(self.space.masks, weights, self.design.fixed, role)

    def _over(
        self, masks: Array, shares: Array, terms: Sequence[Term], role: Role
    ) -> list[Quantity]:
        readouts = self.rows.readouts(terms, role)
        if not readouts:
            return []
        rows = np.vstack([each.weights for each in readouts])
        included = np.ones(len(rows))
        if role is Role.EFFECT:
            of_terms = [shares @ (masks >> self.design.fixed.index(x) & 1) for x in terms]
            included = np.repeat(of_terms, [len(each.levels) for each in readouts])
        found = iter(
            self.conditionals(masks, shares, rows).marginals(self.design.rows - 1, included)
        )
        return [
            x
            for each in readouts
            for x in Quantity.of_readout(each, islice(found, len(each.levels)))
        ]
