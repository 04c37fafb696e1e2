"""Generalised linear mixed models from a formula."""

from collections.abc import Mapping
from typing import Any

from bfmodels.core.errors import InputError, require_positive
from bfmodels.data.columns import Factor, dropped_rows_note
from bfmodels.data.formulas import (
    Table,
    complete_rows,
    is_complete,
    parse_formula,
    require_variation,
)
from bfmodels.data.rows import Rows
from bfmodels.hypotheses.glm.outcomes import Response
from bfmodels.hypotheses.hypothesis import Hypothesis

DEFAULT_SCALE = 0.5


def glm(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    scale: float | None = None,
    priors: Mapping[str, Any] | None = None,
) -> Hypothesis:
    """A (mixed) regression whose default priors are made for testing.

    Parameters
    ----------
    formula
        In Bambi's notation, such as ``"rt ~ cue * load + (1 + cue|subject) + (1|item)"``.
    data
        A pandas or polars DataFrame. Rows with a missing value are left out.
    family
        ``"gaussian"``, ``"t"``, ``"lognormal"``, ``"bernoulli"``, ``"binomial"`` (outcome
        ``p(successes, trials)``), ``"poisson"``, ``"negativebinomial"`` or ``"cumulative"``
        (ordinal).
    scale
        Prior sd of a standardised effect, 0.5 by default: the change for one sd of a predictor, in
        residual sds or on the link scale.
    priors
        By term or parameter name, in the data's units.

    Returns
    -------
    Hypothesis
        Its `where` takes the terms' names (``"x = 0"``), and ``<term>_mean`` holds the marginal
        means of a factor on the response scale.
    """
    return Glm(formula, data, family, scale, priors)


class Glm(Hypothesis):
    def __init__(
        self,
        text: str,
        data: Any,
        family_name: str,
        scale: float | None,
        priors: Mapping[str, Any] | None,
    ) -> None:
        from bfmodels.hypotheses.glm.builder import GlmBuilder
        from bfmodels.hypotheses.glm.families import family_named

        self.formula = parse_formula(text)
        table = Table(data)
        family = family_named(family_name)
        if priors is not None and not isinstance(priors, Mapping):
            raise InputError("priors must map a term's name to a Prior.")
        own = family.outcome.columns(table, self.formula.response)
        slopes = [*self.formula.fixed, *(slope for slope, _ in self.formula.random)]
        predictors = {name: table.predictor(name) for term in slopes for name in term}
        groups = {name: table.factor(name) for _, term in self.formula.random for name in term}
        if both := [
            name for name in groups if not isinstance(predictors.get(name, groups[name]), Factor)
        ]:
            raise InputError(
                f"{both[0]!r} is both a numeric predictor and a grouping factor. Copy the column."
            )
        if repeated := own.keys() & predictors.keys():
            raise InputError(f"{repeated.pop()!r} is on both sides of the formula.")
        offsets = {f"offset({name})": table.numbers(name) for name in self.formula.offsets}
        used = own | predictors | groups | offsets
        columns, dropped = complete_rows(used)
        for name in predictors:
            require_variation(name, columns[name])
        offset = sum(columns[name] for name in offsets)
        observed = {name: columns[name] for name in own}
        outcome = family.outcome.read(
            Response(self.formula.response, observed, offset, family.name)
        )
        scale = DEFAULT_SCALE if scale is None else require_positive("scale", scale)
        builder = GlmBuilder(self.formula, family, outcome, columns, offset, scale, priors or {})
        super().__init__(builder.model)
        self.notes = (*dropped_rows_note(dropped), *outcome.notes)
        self.rows = Rows.of(data, is_complete(used), outcome.values)
        self._description = "\n".join([f"{text} ({family.name})", *builder.description])
