"""The arms of an experiment, each against the control."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bfmodels.core.errors import InputError
from bfmodels.core.wording import in_a_list
from bfmodels.results.text.wording import printed_factor

if TYPE_CHECKING:
    import pandas as pd

_MOST_LISTED = 12


class Arm(NamedTuple):
    """The log factors are those of its test against the control alone, of H1, H+ and H- over H0."""

    arm: str
    successes: int
    trials: int
    probability_best: float
    log_bf: float
    log_bf_better: float
    log_bf_worse: float
    mcse: float


def arms_table(arms: Sequence[Arm]) -> pd.DataFrame:
    import pandas as pd

    if not arms:
        raise InputError("This needs a result of ab_test() with three or more arms.")
    table = pd.DataFrame(arms).set_index("arm")
    table["probability_best"] = table["probability_best"].round(6)
    with np.errstate(over="ignore"):
        table.insert(4, "bf", np.exp(table["log_bf"]))
    return table


def arms_in_words(arms: Sequence[Arm]) -> list[str]:
    if not arms:
        return []
    shown = sorted(arms, key=lambda x: -x.probability_best)[:_MOST_LISTED]
    factors = (f"{printed_factor(x.log_bf, x.mcse)} for {x.arm}" for x in arms[1:] if x in shown)
    chances = (f"{_probability(x.probability_best)} for {x.arm}" for x in shown)
    return [
        f"Tested alone against {arms[0].arm}, BF10 was {in_a_list(factors)}.",
        f"If the rates differ, the probability of the highest was {in_a_list(chances)}.",
        *["The other arms are not listed."] * (len(arms) > len(shown)),
    ]


def _probability(value: float) -> str:
    return "below 0.001" if value < 1e-3 else "above 0.999" if value > 0.999 else f"{value:.3f}"
