"""A hypothesis cut out of another by equalities and inequalities."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm

from bfmodels.backend.draws.traces import points_of, posterior_of
from bfmodels.backend.snapshot import Snapshot
from bfmodels.backend.where.assignments import constants_of, read_equalities
from bfmodels.backend.where.equalities import Restricted, restrict
from bfmodels.backend.where.expressions import Vocabulary, parameters_of
from bfmodels.backend.where.inequalities import Inequalities, PriorRegion
from bfmodels.backend.where.region_model import region_model
from bfmodels.core.errors import ModelError, automatic_prior_message
from bfmodels.core.where_parser import Clauses, parse, variables_in
from bfmodels.estimators.target import Budget
from bfmodels.hypotheses.hypothesis import Hypothesis


class Nested(Hypothesis):
    """Made by `Hypothesis.where`. All its clauses refer to the root, however they were chained."""

    def __init__(self, root: Hypothesis, texts: tuple[str, ...]) -> None:
        self._root, self.texts = root, texts
        self.idata, self.observed, self.log_jacobian = None, root.observed, root.log_jacobian
        self._vocabulary = Vocabulary(root.model)
        ranks = {name: each.ndim for name, each in parameters_of(root.model).items()}
        self.clauses = Clauses()
        for text in texts:
            self.clauses &= parse(text, ranks)
        relations = [
            *self.clauses.equalities,
            *(each for one in self.clauses.region for each in one),
        ]
        for name in {
            name
            for each in relations
            for name in variables_in(each.left) | variables_in(each.right)
        }:
            term = name.removesuffix("_sigma").removesuffix("_offset")
            if root.automatic_priors.get(term):
                raise ModelError(automatic_prior_message(term, "is tested"))
        self.assignments = read_equalities(self._vocabulary, self.clauses.equalities)
        self.restricted = Restricted(root.model, root.potentials)
        if self.assignments:
            self.restricted = restrict(
                self._vocabulary, root.potentials, self.assignments, own_data=False
            )
        self.clauses &= self.restricted.implied
        self.inequalities = None
        if self.clauses.has_region:
            self.inequalities = Inequalities(
                self._vocabulary, self.restricted.model, self.clauses.region, self.text
            )
        self.potentials = self.restricted.roles
        self.notes = (*root.notes, *self.restricted.notes)

    @property
    def root(self) -> Hypothesis:
        return self._root

    @property
    def text(self) -> str:
        if len(self.texts) == 1:
            return self.texts[0].strip()
        return " and ".join(f"({x.strip()})" if " or " in x else x.strip() for x in self.texts)

    @property
    def description(self) -> str:
        return f"where {self.text}\n{self.root.description}"

    @property
    def fixed(self) -> dict[str, float]:
        values = dict(self.root.fixed)
        for rv, assignments in self.assignments.items():
            for position, value in zip(*constants_of(assignments), strict=True):
                values[self._vocabulary.element_name(rv.name, position)] = float(value)
        return values

    @cached_property
    def model(self) -> pm.Model:
        if self.inequalities is not None:
            return region_model(self.inequalities, self.potentials)
        return restrict(
            self._vocabulary, self.root.potentials, self.assignments, own_data=True
        ).model

    def where(self, text: str) -> Nested:
        return Nested(self.root, (*self.texts, text))

    def on(self, root: Hypothesis) -> Nested:
        return Nested(root, self.texts)

    def examine(self, rng: np.random.Generator) -> Snapshot:
        """Of the model after the equalities."""
        return Snapshot(self.restricted.model, self.potentials, rng)

    def check(self) -> list[str]:
        notes = super().check()
        if self.inequalities is not None:
            rng = np.random.default_rng(0)
            PriorRegion.of(self.examine(rng), self.inequalities).mass(Budget(0.1), rng)
        return notes

    def with_trace(self, idata: Any) -> Hypothesis:
        """The trace may be of this hypothesis's model or of its root's; its draws tell which."""
        posterior = posterior_of(self.root.as_sampled(idata))
        is_own = all(rv.name in posterior for rv in self.restricted.model.free_RVs)
        for rv in self.assignments:
            if is_own and rv.name in posterior and f"{rv.name}_free" not in posterior:
                is_own = self._follows_equalities(posterior, rv.name)
        if is_own and self.inequalities is not None:
            space = self.inequalities.space
            is_own = bool(self.inequalities.on(space).contains(points_of(space, posterior)).all())
        if not is_own:
            return self.on(self.root.with_trace(idata))
        # A trace that happens to lie inside the region will do, whichever density it stored.
        own = posterior if self.inequalities else idata
        return Hypothesis(self.model, own, observed=self.observed, log_jacobian=self.log_jacobian)

    def _follows_equalities(self, posterior: Any, name: str) -> bool:
        space = self.examine(np.random.default_rng(0)).space
        first = posterior.isel(chain=[0], draw=slice(0, 20))
        points = points_of(space, first) if space.dim else np.empty((first.sizes["draw"], 0))
        return bool(np.allclose(space.constrain(points)[name].ravel(), first[name].values.ravel()))
