"""Test every fixed term of a regression in one call."""

from dataclasses import replace
from typing import Any

from bfmodels.core.errors import InputError, require_choice
from bfmodels.core.model_space import ModelSpace
from bfmodels.data.terms import term_name
from bfmodels.hypotheses.glm.regression_model import Glm
from bfmodels.inference.compare import compare
from bfmodels.results.comparison import Comparison

_MOST_MODELS = 200


def compare_terms(
    hypothesis: Any,
    *,
    models: str = "drop_one",
    keep: Any = None,
    model_prior: Any = None,
    **options: Any,
) -> Comparison:
    """Compare a `glm` with versions that lack fixed terms. All keep the random effects.

    Parameters
    ----------
    hypothesis
        From `glm`.
    models
        ``"drop_one"`` sets each term to zero in turn. ``"all"`` takes every model that holds the
        lower-order terms of its interactions.
    keep, model_prior
        As in `regression`.
    **options
        As in `compare`.

    Returns
    -------
    Comparison
        Models are named by their right-hand side, and ``.inclusion()`` is the table of effects.
    """
    require_choice("models option", models, ("drop_one", "all"))
    if not isinstance(hypothesis, Glm) or not hypothesis.fixed_terms:
        raise InputError(
            "compare_terms takes a hypothesis from glm() with at least one fixed term."
        )
    if model_prior is not None and options.get("prior_probabilities") is not None:
        raise InputError("Pass model_prior= or prior_probabilities=, but not both.")
    terms = {term_name(term): term for term in hypothesis.fixed_terms}
    if models == "all":
        space = ModelSpace.of(terms, keep, model_prior, _MOST_MODELS, 'Use models="drop_one".')
    else:
        space = ModelSpace.of(terms, keep, model_prior, None, "Test single ones with .where().")
    hypotheses = {}
    for name, mask in zip(space.names, space.masks, strict=True):
        variables = hypothesis.fixed_terms.values()
        absent = [f"`{x}` = 0" for bit, x in enumerate(variables) if not mask >> bit & 1]
        hypotheses[name] = hypothesis.where(" and ".join(absent)) if absent else hypothesis
    result = compare(hypotheses, **options)
    log_prior = result.scores.log_prior if model_prior is None else space.log_prior
    scores = replace(result.scores, names=space.names, log_prior=log_prior)
    return Comparison(scores, replace(result.details, notes=(*result.details.notes, *space.notes)))
