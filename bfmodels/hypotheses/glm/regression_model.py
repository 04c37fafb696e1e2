"""Generalised linear mixed models from a formula."""

from collections.abc import Mapping
from typing import Any

from bfmodels.core.errors import InputError, require_positive
from bfmodels.data.frames import read_frame
from bfmodels.data.structure import require_distinct_terms, require_ids_not_to_restart
from bfmodels.estimators.target import MOST_DIMENSIONS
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
        A pandas, polars or Arrow table, or a mapping of columns. Rows with a missing value are left out.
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
    """``fixed_terms`` maps each fixed term to the name of its variable."""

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

        family = family_named(family_name)
        if priors is not None and not isinstance(priors, Mapping):
            raise InputError("priors must map a term's name to a Prior.")
        scale = DEFAULT_SCALE if scale is None else require_positive("scale", scale)
        frame = read_frame(text, data, outcome=family.outcome.reading)
        terms = frame.terms
        outcome = family.outcome.checked(Response(frame, family.name))
        notes = require_distinct_terms(terms, MOST_DIMENSIONS)
        ids = dict.fromkeys(groups[0] for _, groups in terms.random if len(groups) == 1)
        require_ids_not_to_restart(terms, outcome.shares, list(ids))
        builder = GlmBuilder(terms, family, outcome, frame.offset, scale, priors or {})
        super().__init__(builder.model)
        self.fixed_terms = {term: builder.names.of(x.name) for term, x in terms.codings.items()}
        self.notes = (*frame.notes, *notes, *outcome.notes, *builder.notes)
        self.rows = frame.rows_with(outcome.values)
        self.derives_from_rows = False
        self._description = "\n".join([f"{text} ({family.name})", *builder.description])
