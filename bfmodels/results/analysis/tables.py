"""Results as DataFrames, at full precision."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.results.details import Details
from bfmodels.results.elements import elements_of
from bfmodels.results.scores import Scores

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_MOST_ENTRIES = 5_000  # beyond this all hypotheses come from one call and share its method


def checked_probability(prob: float, name: str = "prob") -> float:
    if not (isinstance(prob, Real) and 0 < prob < 1):
        raise InputError(f"{name} must lie between 0 and 1, not {prob!r}.")
    return prob


def reference_of(scores: Scores) -> int:
    """The null if there is one, and otherwise the hypothesis with the most evidence."""
    if "H0" in scores.names:
        return scores.position("H0")
    return int(ranking(scores)[0])


def ranking(scores: Scores) -> Array:
    """Positions from the most evidence to the least."""
    return np.argsort(
        -np.nanmean(scores.log_evidence.reshape(len(scores.names), -1), axis=1), kind="stable"
    )


def headline_pair(scores: Scores, a: str | None = None, b: str | None = None) -> tuple[str, str]:
    """Fill in what was not given: ``H1`` or else the best, against ``H0`` or else the next best."""
    for name in filter(None, (a, b)):
        scores.position(name)
    best = [scores.names[n] for n in ranking(scores)[:3]]
    if b is None and a != "H0" and "H0" in scores.names:
        b = "H0"
    if a is None:
        a = "H1" if b != "H1" and "H1" in scores.names else next(x for x in best if x != b)
    return a, next(x for x in best if x != a) if b is None else b


def comparison_table(scores: Scores, details: Details, reference: str | None) -> pd.DataFrame:
    import pandas as pd

    against = reference_of(scores) if reference is None else scores.position(reference)
    every, shape = np.arange(len(scores.names)), scores.log_evidence.shape
    log_bf = scores.log_bf(every, against)
    with np.errstate(over="ignore"):
        columns = {
            "log_bf": log_bf,
            "bf": np.exp(log_bf),
            "mcse": scores.mcse(every, against),
            "prior_probability": np.exp(scores.log_priors),
            "probability": np.exp(scores.log_posteriors),
        }
    if scores.relative_to is None:
        columns |= {"log_evidence": scores.log_evidence, "log_evidence_mcse": scores.total_error}
    names = list(scores.names)
    index = pd.Index(names, name="hypothesis")
    if scores.dims:
        labels = [
            np.asarray(scores.coords.get(d, range(n)))
            for d, n in zip(scores.dims, shape[1:], strict=True)
        ]
        index = pd.MultiIndex.from_product([index, *labels], names=["hypothesis", *scores.dims])
    table = pd.DataFrame(
        {key: np.broadcast_to(x, shape).ravel() for key, x in columns.items()}, index
    )
    methods = [
        details.entries[name].method
        for name in (names if len(names) <= _MOST_ENTRIES else names[-1:])
    ]
    table["method"] = np.repeat(methods, len(table) // len(methods))
    table.attrs["reference"] = names[against]
    return table


def posterior_summary(trace: xr.DataTree, prob: float) -> pd.DataFrame:
    import pandas as pd

    tail = (1 - checked_probability(prob)) / 2
    rows = {
        label: [
            draws.mean(),
            draws.std(ddof=1),
            *np.quantile(draws.astype(float), [0.5, tail, 1 - tail]),
        ]
        for label, draws in elements_of(trace["posterior"]).items()
    }
    return pd.DataFrame.from_dict(rows, "index", columns=["mean", "sd", "median", "lower", "upper"])
