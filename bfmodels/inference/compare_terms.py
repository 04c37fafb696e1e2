"""Test every fixed term of a regression in one call."""

from dataclasses import replace
from typing import Any

import numpy as np

from bfmodels.core.errors import InputError, require_choice
from bfmodels.core.model_names import ModelNames, hierarchical_masks
from bfmodels.data.terms import term_name
from bfmodels.hypotheses.glm.regression_model import Glm
from bfmodels.inference.compare import compare
from bfmodels.results.comparison import Comparison

_MOST_MODELS = 200


def compare_terms(hypothesis: Any, *, models: str = "drop_one", **options: Any) -> Comparison:
    """Compare a `glm` with versions that lack fixed terms. All keep the random effects.

    Parameters
    ----------
    hypothesis
        From `glm`.
    models
        ``"drop_one"`` sets each term to zero in turn. ``"all"`` takes every model that holds the
        lower-order terms of its interactions.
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
    terms = [term_name(term) for term in hypothesis.fixed_terms]
    if models == "all":
        masks = hierarchical_masks(
            list(hypothesis.fixed_terms), _MOST_MODELS, 'Use models="drop_one".'
        )
    elif len(terms) > 62:
        raise InputError("compare_terms takes up to 62 terms. Test single ones with .where().")
    else:
        masks = 2 ** len(terms) - 1 - np.array([0, *(1 << bit for bit in range(len(terms)))])
    names, hypotheses = ModelNames(terms, masks), {}
    for position, name in enumerate(names):
        variables = hypothesis.fixed_terms.values()
        absent = [f"`{x}` = 0" for bit, x in enumerate(variables) if not masks[position] >> bit & 1]
        hypotheses[name] = hypothesis.where(" and ".join(absent)) if absent else hypothesis
    result = compare(hypotheses, **options)
    return Comparison(replace(result.scores, names=names), result.details)
