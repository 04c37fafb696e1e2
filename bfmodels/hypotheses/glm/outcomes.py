"""The outcome of a regression under each family: its values, and its place on the link scale."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_choice
from bfmodels.data.columns import Factor, as_factor
from bfmodels.data.formulas import Table, arguments_of, level_position, require_variation

FAMILIES = (
    "gaussian",
    "t",
    "lognormal",
    "bernoulli",
    "binomial",
    "poisson",
    "negativebinomial",
    "cumulative",
)
_ALIASES = {"normal": "gaussian", "studentt": "t", "student": "t", "ordinal": "cumulative"}
WITH_SIGMA = ("gaussian", "t", "lognormal")


def family_named(name: Any) -> str:
    key = re.sub(r"[-_ ]", "", str(name).casefold())
    require_choice("family", _ALIASES.get(key, key), FAMILIES)
    return _ALIASES.get(key, key)


@dataclass(frozen=True)
class Outcome:
    """``centre`` and ``unit`` place the default priors of the intercept and of spreads."""

    name: str
    family: str
    values: Array
    centre: float = 0.0
    unit: float = 1.0
    trials: Array | None = None
    levels: tuple[Any, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        if self.family == "bernoulli" and self.levels not in ((0, 1), (False, True)):
            return (f"The probability is that of {self.name} = {self.levels[1]!r}.",)
        return ()


def outcome_columns(table: Table, response: str, family: str) -> dict[str, Array | Factor]:
    counts = arguments_of(response, ("p", "prop", "proportion"))
    if (family == "binomial") != (counts is not None and len(counts) == 2):
        raise InputError(
            'family="binomial" and an outcome such as "p(successes, trials) ~ ..." go together.'
        )
    if counts:
        successes = table.numbers(counts[0])
        trials = (
            np.full(len(successes), float(counts[1]))
            if counts[1].isdigit()
            else table.numbers(counts[1])
        )
        return {counts[0]: successes, "the trials": trials}
    name = response.partition("[")[0]
    if family not in ("bernoulli", "cumulative"):
        return {name: table.numbers(name)}
    column = table.predictor(name)
    is_declared = hasattr(getattr(table.raw(name), "dtype", None), "categories")
    if family == "cumulative" and isinstance(column, Factor) and not is_declared:
        raise InputError(
            f"The order of the labels of {name!r} is unknown. Make it an ordered categorical, or "
            "numbers."
        )
    return {name: column if isinstance(column, Factor) else as_factor(column, name)}


def read_outcome(
    response: str, family: str, columns: dict[str, Any], offset: Array | float
) -> Outcome:
    (name, values), *rest = columns.items()
    if isinstance(values, Factor):
        return _categories(name, response, family, values)
    if family in WITH_SIGMA:
        require_variation(name, values)
        if family == "lognormal" and values.min() <= 0:
            raise InputError(
                f"{name!r} holds {values.min():g}, outside the support of a lognormal outcome."
            )
        linear = (np.log(values) if family == "lognormal" else values) - offset
        return Outcome(name, family, values, float(linear.mean()), float(linear.std()))
    trials = rest[0][1] if rest else None
    wrong = (
        (values % 1 != 0)
        | (values < 0)
        | (False if trials is None else (values > trials) | (trials % 1 != 0))
    )
    if wrong.any():
        raise InputError(
            f"{name!r} holds {values[wrong][0]:g}, outside the support of a {family} count."
        )
    centre = (
        0.0
        if rest
        else float(np.log((values.sum() + 0.5) / np.sum(np.exp(offset) * np.ones(len(values)))))
    )
    return Outcome(name, family, values, centre, trials=trials)


def _categories(name: str, response: str, family: str, labels: Factor) -> Outcome:
    if "[" in response:
        success = level_position(labels, response.partition("[")[2][:-1], f"label of {name!r}:")
        return Outcome(
            name, family, 1.0 * (labels.codes == success), levels=("other", labels.levels[success])
        )
    if family == "bernoulli" and set(labels.levels) <= {0, 1}:
        return Outcome(
            name, family, np.array(labels.levels, dtype=float)[labels.codes], levels=(0, 1)
        )
    if not 2 <= len(labels.levels) <= (2 if family == "bernoulli" else 50):
        raise InputError(
            f"{name!r} has {len(labels.levels)} different values, which a {family} outcome cannot "
            "have."
        )
    return Outcome(name, family, labels.codes, levels=tuple(labels.levels))
