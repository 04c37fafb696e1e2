"""The tests that compare linear models over sets of terms: regression and ANOVA."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bfmodels.core.arrays import Array
from bfmodels.core.methods import Method
from bfmodels.core.model_names import ModelNames
from bfmodels.data.designs import LinearDesign
from bfmodels.data.terms import Term, term_name
from bfmodels.default_tests.shared.record import DefaultPosterior, DefaultTest
from bfmodels.results.analysis.curves import over_prefixes
from bfmodels.results.details import Entry
from bfmodels.results.scores import Scores


@dataclass(frozen=True, eq=False)
class LinearTest(DefaultTest):
    design: LinearDesign

    @abstractmethod
    def masks(self) -> Array:
        """For each model the bits of its fixed terms, with the null first."""

    @abstractmethod
    def priors(self) -> str:
        """The priors, in a sentence."""

    @cached_property
    def names(self) -> ModelNames:
        return ModelNames([term_name(term) for term in self.design.fixed], self.masks())

    @property
    def notes(self) -> tuple[str, ...]:
        return (self.priors(), *self.design.notes)

    def terms_of(self, name: str) -> list[Term]:
        mask = int(self.names.masks[self.names.index(name)])
        return [term for bit, term in enumerate(self.design.fixed) if mask >> bit & 1]

    def entry(self, name: str) -> Entry:
        fixed = [term_name(term) for term in self.terms_of(name)] or ["1"]
        random = [f"({term_name(x)}|{term_name(groups)})" for x, groups in self.design.random]
        description = f"{self.design.response} ~ {' + '.join([*fixed, *random])}"
        return Entry(description, Method.QUADRATURE, DefaultPosterior(self, name))

    def sequential(self, sizes: Sequence[int] | None) -> Scores:
        def up_to(rows: int) -> Scores:
            return replace(self, design=self.design.first(rows)).scores()

        return over_prefixes(up_to, len(self.design.y), sizes)
