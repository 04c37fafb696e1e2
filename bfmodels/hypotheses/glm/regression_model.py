"""Generalised linear mixed models from a formula."""

from collections.abc import Mapping
from typing import Any

from bfmodels.core.errors import InputError
from bfmodels.core.wording import Wording, with_article
from bfmodels.data.design_words import assumptions_of, sample_in_words, terms_in_words
from bfmodels.data.frames import read_frame
from bfmodels.data.structure import require_distinct_terms, require_ids_not_to_restart
from bfmodels.estimators.target import MOST_DIMENSIONS
from bfmodels.hypotheses.glm.effect_priors import standard_prior
from bfmodels.hypotheses.glm.outcomes import Response
from bfmodels.hypotheses.hypothesis import Hypothesis


def glm(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    scale: float | None = None,
    effect_prior: Any = None,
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
        Of the default prior of a standardised effect, 0.5 by default: the change for one sd of a
        predictor. That prior is Cauchy in residual sds, and normal on the scale of any other link.
    effect_prior
        A Normal, Cauchy or StudentT `Prior` about zero, in place of that.
    priors
        By term or parameter name, in the data's units.

    Returns
    -------
    Hypothesis
        Its `where` takes the terms' names (``"x = 0"``), and ``<term>_mean`` holds the marginal
        means of a factor on the response scale.
    """
    return Glm(formula, data, family, scale, effect_prior, priors)


class Glm(Hypothesis):
    """``fixed_terms`` maps each fixed term to the name of its variable, and ``terms`` has them all."""

    def __init__(
        self,
        text: str,
        data: Any,
        family_name: str,
        scale: float | None,
        effect_prior: Any,
        priors: Mapping[str, Any] | None,
    ) -> None:
        from bfmodels.hypotheses.glm.builder import GlmBuilder
        from bfmodels.hypotheses.glm.families import family_named

        family = family_named(family_name)
        if priors is not None and not isinstance(priors, Mapping):
            raise InputError("priors must map a term's name to a Prior.")
        standard = standard_prior(effect_prior, scale, has_residual_sd=bool(family.effect_unit))
        frame = read_frame(text, data, outcome=family.outcome.reading)
        terms = frame.terms
        outcome = family.outcome.checked(Response(frame, family.name))
        notes = require_distinct_terms(terms, MOST_DIMENSIONS)
        ids = dict.fromkeys(groups[0] for _, groups in terms.random if len(groups) == 1)
        require_ids_not_to_restart(terms, outcome.shares, list(ids))
        builder = GlmBuilder(terms, family, outcome, frame.offset, standard, priors or {})
        super().__init__(builder.model)
        self.fixed_terms = {term: builder.names.of(x.name) for term, x in terms.codings.items()}
        self.terms, self.outcome_name = terms, outcome.name
        self.notes = (*frame.notes, *notes, *outcome.notes, *builder.notes, *assumptions_of(terms))
        self.rows = frame.rows_with(outcome.values)
        self.derives_from_rows = False
        self.readouts, self.standard_priors = builder.readouts, builder.standard_priors
        intercept = builder.names.own("Intercept")
        if outcome.from_data and intercept not in (priors or {}):
            self.centred_on_data = intercept
        self._description = "\n".join([f"{text} ({family.name})", *builder.statement.lines])
        kind = with_article(f"{family.title} {'mixed model' if terms.random else 'regression'}")
        self._wording = Wording(
            sample_in_words(terms),
            f"{kind} of {terms_in_words(terms, outcome.name)}",
            builder.statement.clauses,
        )
