"""Results as DataFrames, at full precision."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.core.model_names import ModelNames
from bfmodels.results.details import Details
from bfmodels.results.scores import Scores

if TYPE_CHECKING:
    import pandas as pd

_MOST_ENTRIES = 5_000  # beyond this all hypotheses come from one call and share its method


def checked_probability(prob: float, name: str = "prob") -> float:
    if not (isinstance(prob, Real) and 0 < prob < 1):
        raise InputError(f"{name} must lie between 0 and 1, not {prob!r}.")
    return prob


def reference_of(scores: Scores) -> int:
    """The null if there is one, and otherwise the hypothesis with the most evidence."""
    if "H0" in scores.names:
        return scores.position("H0")
    if scores.terms:
        return int(scores.terms.masks.argmin())
    return int(ranking(scores)[0])


def ranking(scores: Scores) -> Array:
    """Positions from the most evidence to the least."""
    return np.argsort(
        -np.nanmean(scores.log_evidence.reshape(len(scores.names), -1), axis=1), kind="stable"
    )


def headline_pair(scores: Scores, a: str | None = None, b: str | None = None) -> tuple[str, str]:
    """Fill in what was not given: ``H1`` or else the best, against ``H0`` or else the next best."""
    a, b = (name and scores.names[scores.position(name)] for name in (a, b))
    best = [scores.names[n] for n in ranking(scores)[:3]]
    if isinstance(scores.names, ModelNames) and "H0" not in scores.names:
        best.insert(0, scores.names.full)  # from which each of the others drops a term
    if b is None and a != "H0" and "H0" in scores.names:
        b = "H0"
    if a is None:
        a = "H1" if b != "H1" and "H1" in scores.names else next(x for x in best if x != b)
    return a, next(x for x in best if x != a) if b is None else b


def alternative_and_null(scores: Scores, details: Details) -> tuple[str, str]:
    """``H1`` and ``H0``. Of two with other names, the null fixes more, or else comes first."""
    names = scores.names
    if "H0" in names and "H1" in names:
        return "H1", "H0"
    if len(names) != 2:
        way = ", or .inclusion() for each term" * bool(scores.models)
        raise InputError(
            f"bf10 needs two hypotheses, or the names H1 and H0, and here are {len(names):,} others. "
            f"Use .bf(a, b){way}."
        )
    first, second = names
    is_second_null = (
        details.entries[second].is_point_in(details.entries[first])
        and first != "H0"
        and second != "H1"
    )
    return (first, second) if is_second_null or second == "H0" or first == "H1" else (second, first)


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
    index = along_dims(scores, pd.Index(names, name="hypothesis"))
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


def along_dims(scores: Scores, index: pd.Index) -> pd.Index:
    """Each label, at each point of the extra dimensions."""
    import pandas as pd

    sizes = zip(scores.dims, scores.log_evidence.shape[1:], strict=True)
    labels = [np.asarray(scores.coords.get(dim, range(size))) for dim, size in sizes]
    names = [index.name, *scores.dims]
    return pd.MultiIndex.from_product([index, *labels], names=names) if labels else index
