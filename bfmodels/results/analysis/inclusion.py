"""The evidence for each term of a regression, averaged over the other terms."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.core.model_names import ModelNames
from bfmodels.results.analysis.tables import along_dims
from bfmodels.results.scores import Scores


def only_single_terms_dropped(names: ModelNames) -> bool:
    return bool(np.all(np.bitwise_count(names.masks) >= len(names.terms) - 1))


def inclusion_table(scores: Scores, matched: bool | None) -> pd.DataFrame:
    if (names := scores.models) is None:
        raise InputError(
            "Inclusion factors need a result of regression, anova, compare_terms or meta_analysis."
        )
    if matched is None:  # with only single terms dropped there is nothing to average over
        matched = only_single_terms_dropped(names)
    rows = []
    for bit in range(len(names.terms)):
        has_term = names.masks >> bit & 1 == 1
        holding, lacking = np.flatnonzero(has_term), np.flatnonzero(~has_term)
        if matched:
            partners = names.positions(names.masks[holding] ^ 1 << bit)
            holding, lacking = holding[partners >= 0], partners[partners >= 0]
        rows.append(_row(scores, holding, lacking))
    shape = scores.log_evidence.shape[1:]
    columns = {key: np.ravel([np.broadcast_to(x[key], shape) for x in rows]) for key in rows[0]}
    return pd.DataFrame(columns, along_dims(scores, pd.Index(names.terms, name="term")))


@np.errstate(over="ignore", invalid="ignore")
def _row(scores: Scores, holding: Array, lacking: Array) -> dict[str, Array]:
    """A side with no prior probability has no factor, which is NaN."""
    before, after = (
        [logsumexp(logs[side], axis=0) for side in (holding, lacking)]
        for logs in (scores.log_priors, scores.log_posteriors)
    )
    log_bf = after[0] - after[1] - before[0] + before[1]
    slopes = np.zeros(scores.log_evidence.shape)
    slopes[holding] = np.exp(scores.log_posteriors[holding] - after[0])
    slopes[lacking] = -np.exp(scores.log_posteriors[lacking] - after[1])
    variance = np.sum((slopes * scores.own_error) ** 2, axis=0)
    if scores.shared_errors is not None:
        variance += np.sum(np.einsum("h...,hs...->s...", slopes, scores.shared_errors) ** 2, axis=0)
    return {
        "log_bf": log_bf,
        "bf": np.exp(log_bf),
        "mcse": np.sqrt(variance),
        "prior_probability": np.exp(before[0] - np.logaddexp(*before)),
        "probability": np.exp(after[0] - np.logaddexp(*after)),
    }
