"""The table of pairwise tests that follows a factor's effect."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bfmodels.results.analysis.estimates import Estimates
from bfmodels.results.details import PairTest


def prior_odds(levels: int) -> float:
    """That two levels differ, if all are equal with probability 1/2 (Westfall, Johnson and Utts 1997)."""
    return 2 ** (2 / levels) - 1


def post_hoc_table(tests: Sequence[PairTest]) -> pd.DataFrame:
    rows, errors = [], []
    for each in tests:
        (difference, lower, upper), error = each.difference.interval(0.95)
        with np.errstate(over="ignore"):
            factor, odds = float(np.exp(each.log_bf)), prior_odds(each.pair.levels)
        own = {"a": each.pair.a, "b": each.pair.b, "log_bf": each.log_bf, "bf": factor}
        own |= {"mcse": each.mcse, "prior_odds": odds, "posterior_odds": odds * factor}
        own |= {"difference": difference, "lower": lower, "upper": upper, "test": each.test}
        rows.append({f"{x}_level" if x in own else x: y for x, y in each.pair.within.items()} | own)
        errors.append(error)
    return Estimates.of(pd.DataFrame(rows), errors)
