"""The tests of independence in a table of counts (Gunel and Dickey 1974)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import gammaln

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_choice, require_positive
from bfmodels.data.columns import as_numbers
from bfmodels.data.statistics import require_counts
from bfmodels.default_tests.results import DRAWS, DefaultSource
from bfmodels.estimators.special.functions import log_gamma_ratio
from bfmodels.results.comparison import Comparison
from bfmodels.results.scores import Scores

SAMPLING = {
    "poisson": "no total fixed",
    "joint": "the grand total fixed",
    "rows": "the row totals fixed",
    "columns": "the column totals fixed",
    "hypergeometric": "all totals fixed",
}
_MOST_CELLS, _MOST_TABLES = 1_000_000, 50_000_000


def contingency_test(table: Any, *, sampling: str, concentration: float = 1) -> Comparison:
    """Are the rows and columns of a table of counts independent?

    Parameters
    ----------
    table
        Counts without margins, such as ``pd.crosstab`` gives.
    sampling
        What the design fixed: ``"poisson"`` (nothing), ``"joint"`` (the total), ``"rows"``,
        ``"columns"``, or ``"hypergeometric"`` (both margins of a 2 x 2 table).
    concentration
        Of the Dirichlet prior on the cells, 1 or more.

    Examples
    --------
    >>> round(contingency_test([[12, 5], [4, 14]], sampling="rows").bf10, 2)
    22.57
    """
    require_choice("sampling plan", sampling, SAMPLING)
    counts, a = _counts(table), require_positive("concentration", concentration)
    if a < 1:
        raise InputError(f"concentration must be 1 or more, not {a:g}.")
    if sampling == "hypergeometric" and counts.shape != (2, 2):
        raise InputError(f'sampling="hypergeometric" takes a 2 x 2 table, not {counts.shape}.')
    oriented = counts.T if sampling == "columns" else counts
    log_bf = (
        _both_margins(counts, a)
        if sampling == "hypergeometric"
        else _dirichlet_plans(oriented, sampling, a)
    )
    claims = {
        "H0": "rows and columns are independent",
        "H1": f"they are associated, with Dirichlet({a:g}) cells",
    }

    def build(name: str) -> Any:
        from bfmodels.default_tests.models import contingency_model

        return contingency_model(oriented, sampling, a, name == "H1")

    def draws(name: str, rng: np.random.Generator) -> dict[str, Array]:
        return _posterior(counts, sampling, a, name == "H1", rng)

    source = DefaultSource(
        f"Contingency test, {counts.shape[0]} x {counts.shape[1]}, with {SAMPLING[sampling]}",
        ("H0", "H1"),
        lambda name: {
            "description": claims[name],
            "method": "exact",
            "fixed": {"log_odds_ratio": 0.0} if name == "H0" and counts.size == 4 else {},
        },
        build,
        draw_posterior=draws,
        draw_prior=lambda name, rng: _posterior(0 * counts, sampling, a, name == "H1", rng),
        settings=("concentration",),
        again=lambda concentration: contingency_test(
            counts, sampling=sampling, concentration=concentration
        ),
    )
    return Comparison(
        Scores(source.names, np.array([0.0, log_bf]), relative_to="H0"), source.details
    )


def _counts(table: Any) -> Array:
    counts = as_numbers(table, "table")
    if counts.ndim != 2 or min(counts.shape) < 2 or counts.size > _MOST_CELLS:
        raise InputError(
            f"table needs two or more rows and columns and at most {_MOST_CELLS:,} cells, not "
            f"shape {counts.shape}."
        )
    require_counts("The counts", counts)
    if not counts.any():
        raise InputError("The table is all zeros.")
    last = {str(labels[-1]).casefold() for labels in getattr(table, "axes", ())}
    if last & {"all", "total", "sum"} and (
        (counts[-1] == counts[:-1].sum(0)).all() or (counts[:, -1] == counts[:, :-1].sum(1)).all()
    ):
        raise InputError("The table includes its margins. Leave out the totals.")
    return counts


def _dirichlet_plans(counts: Array, sampling: str, a: float) -> float:
    (rows, columns), total = counts.shape, float(counts.sum())
    above: list[float] = []
    below: list[float] = []

    def times_marginal(
        values: Sequence[float], weight: float, upper: list[float], lower: list[float]
    ) -> None:
        upper += [len(values) * weight, *(weight + value for value in values)]
        lower += [len(values) * weight + sum(values), *[weight] * len(values)]

    times_marginal(counts.sum(axis=0).tolist(), rows * a - rows + 1, below, above)
    if sampling in ("rows", "columns"):
        for row in counts.tolist():
            times_marginal(row, a, above, below)
        return log_gamma_ratio(above, below)
    times_marginal(counts.ravel().tolist(), a, above, below)
    times_marginal(counts.sum(axis=1).tolist(), columns * a - columns + 1, below, above)
    if sampling == "joint":
        return log_gamma_ratio(above, below)
    whole, free = counts.size * a, (rows - 1) * (columns - 1)
    above += [total + whole, whole - free]
    below += [total + whole - free, whole]
    return log_gamma_ratio(above, below) - free * math.log1p(total / whole)


def table_weights(counts: Array, a: float) -> tuple[Array, int]:
    """Log weights of all 2 x 2 tables with these margins, by their first cell; and this one's place."""
    down, up = int(min(counts[0, 0], counts[1, 1])), int(min(counts[0, 1], counts[1, 0]))
    if down + up > _MOST_TABLES:
        raise InputError(
            f'These margins allow more than {_MOST_TABLES:,} tables. Use sampling="rows".'
        )
    shifts, logs = np.arange(-down, up + 1.0), np.zeros(down + up + 1)
    for count, sign in zip(counts.ravel(), (1, -1, -1, 1), strict=True) if a != 1 else ():
        logs += gammaln(count + sign * shifts + a) - gammaln(count + sign * shifts + 1)
    return logs - logs.max(), down


def _both_margins(counts: Array, a: float) -> float:
    logs, place = table_weights(counts, a)
    margins = np.append(counts.sum(axis=0), counts.sum(axis=1))
    surprise = log_gamma_ratio([counts.sum() + 1, *(counts.ravel() + 1)], margins + 1)
    return float(logs[place] - np.log(np.exp(logs).sum()) + surprise)


def _posterior(
    counts: Array, sampling: str, a: float, associated: bool, rng: np.random.Generator
) -> dict[str, Array]:
    """Cell probabilities: within each row or column if those totals were fixed."""
    rows, columns = counts.shape
    if associated:
        cells = rng.gamma(counts + a, size=(DRAWS, rows, columns))
    else:
        by_row = rng.gamma(counts.sum(axis=1) + columns * (a - 1) + 1, size=(DRAWS, rows))
        cells = by_row[:, :, None] * rng.gamma(
            counts.sum(axis=0) + rows * (a - 1) + 1, size=(DRAWS, 1, columns)
        )
    draws = {
        "p": cells / cells.sum(axis={"rows": 2, "columns": 1}.get(sampling, (1, 2)), keepdims=True)
    }
    if counts.size == 4:
        return {
            "log_odds_ratio": associated * (np.log(cells).reshape(-1, 4) @ [1, -1, -1, 1]),
            **draws,
        }
    return draws
