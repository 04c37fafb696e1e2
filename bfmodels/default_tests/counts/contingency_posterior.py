"""The posterior of a table's cell probabilities and of its odds ratio."""

from collections.abc import Callable

import numpy as np
from scipy.special import betainc, betaincinv, expit, polygamma

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.default_tests.counts.odds_ratio import SIDES, OddsRatio
from bfmodels.estimators.special.quantiles import PROBABILITIES, SCORE_WEIGHTS, of_cdfs
from bfmodels.results.marginal import Marginal
from bfmodels.results.posterior import DRAWS

_MOST_DRAWN_CELLS, _MOST_COMPUTED_CELLS = 25_000, 400


def draw_cells(
    counts: Array, sampling: str, a: float, name: str, rng: np.random.Generator
) -> dict[str, Array]:
    """Cell probabilities: within each row or column if those totals were fixed."""
    rows, columns = counts.shape
    if counts.size > _MOST_DRAWN_CELLS:
        raise InputError(
            f"Draws are made for up to {_MOST_DRAWN_CELLS:,} cells. Under H1 the cells follow a "
            "Dirichlet of the counts plus the concentration."
        )
    if name in SIDES:
        cells = OddsRatio(counts + a).draw(name, rng)
    elif name == "H1":
        cells = rng.gamma(counts + a, size=(DRAWS, rows, columns))
    else:
        by_row = rng.gamma(counts.sum(axis=1) + columns * (a - 1) + 1, size=(DRAWS, rows))
        cells = by_row[:, :, None] * rng.gamma(
            counts.sum(axis=0) + rows * (a - 1) + 1, size=(DRAWS, 1, columns)
        )
    within = {"rows": 2, "columns": 1}.get(sampling, (1, 2))
    p = cells / cells.sum(axis=within, keepdims=True)
    if counts.size > 4:
        return {"p": p}
    ratio = np.log(cells).reshape(-1, 4) @ [1, -1, -1, 1] if name != "H0" else np.zeros(DRAWS)
    return {"log_odds_ratio": ratio, "p": p}


def cell_marginals(counts: Array, sampling: str, a: float, name: str) -> dict[str, Marginal]:
    """Each cell is a beta variable, or under independence the product of two."""
    if counts.size > _MOST_COMPUTED_CELLS:
        return {}
    if name in SIDES:
        return {"log_odds_ratio": Marginal.of_table(OddsRatio(counts + a).quantiles(name))}
    associated = name == "H1"
    (rows, columns), cells, found = counts.shape, counts + a, {}
    by_row = counts.sum(axis=1) + columns * (a - 1) + 1
    by_column = counts.sum(axis=0) + rows * (a - 1) + 1
    for i, j in np.ndindex(counts.shape):
        within = {"rows": cells[i], "columns": cells[:, j]}.get(sampling, cells)
        of_row, of_column = (
            np.array([x[n], x.sum() - x[n]]) for x, n in ((by_row, i), (by_column, j))
        )
        own = {"rows": of_column, "columns": of_row}.get(sampling)
        own = np.array([cells[i, j], within.sum() - cells[i, j]]) if associated else own
        table = _product(of_row, of_column) if own is None else betaincinv(*own, PROBABILITIES)
        found[f"p[{i}, {j}]"] = Marginal.of_table(table)
    if counts.size == 4:
        found["log_odds_ratio"] = (
            Marginal.of_table(_log_odds_ratio(cells)) if associated else Marginal.at(0)
        )
    return found


def _log_odds(shapes: Array) -> Array:
    return np.log(
        betaincinv(*shapes, PROBABILITIES) / betaincinv(*shapes[::-1], PROBABILITIES[::-1])
    )


def _of_a_sum(wide: Array, cdf: Callable[[Array], Array], narrow: Array) -> Array:
    """Of two independent variables with these quantiles, the first of which has this ``cdf``."""
    low, centre, high = (wide + narrow)[[0, len(wide) // 2, -1]]
    spans = np.array([[low], [centre], [high], [(high - low) / 6]])
    return of_cdfs(lambda x, _: cdf(x[..., None] - narrow) @ SCORE_WEIGHTS, spans, 1e-7)[0]


def _log_odds_ratio(cells: Array) -> Array:
    wide, narrow = sorted([cells[0], cells[1, ::-1]], key=lambda x: -polygamma(1, x).sum())
    return _of_a_sum(_log_odds(wide), lambda x: betainc(*wide, expit(x)), _log_odds(narrow))


def _product(*shapes: Array) -> Array:
    wide, narrow = sorted(shapes, key=lambda x: polygamma(1, x.sum()) - polygamma(1, x[0]))
    first, second = (np.log(betaincinv(*each, PROBABILITIES)) for each in (wide, narrow))
    return np.exp(_of_a_sum(first, lambda x: betainc(*wide, np.exp(np.minimum(x, 0))), second))
