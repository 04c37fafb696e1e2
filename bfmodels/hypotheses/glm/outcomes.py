"""The kinds of outcome that a regression can have, and how each is read and checked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.data.columns import Factor, as_factor
from bfmodels.data.formulas import Table, arguments_of, level_position, require_variation

_MOST_CATEGORIES = 50
_TRIALS = "the trials"

type Columns = dict[str, Array | Factor]


@dataclass(frozen=True)
class Outcome:
    """``centre`` and ``unit`` place the default priors of the intercept and of spreads."""

    name: str
    values: Array
    centre: float = 0.0
    unit: float = 1.0
    trials: Array | None = None
    levels: tuple[Any, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Response:
    """A formula's left side with its complete rows. ``family`` is a name for messages."""

    text: str
    columns: Mapping[str, Any]
    offset: Array | float
    family: str

    @property
    def name(self) -> str:
        return next(iter(self.columns))

    @property
    def values(self) -> Any:
        return self.columns[self.name]

    def require_support(self, outside: Array, kind: str) -> None:
        if outside.any():
            raise self.outside_support(self.values[outside][0], kind)

    def outside_support(self, value: float, kind: str) -> InputError:
        return InputError(
            f"{self.name!r} holds {value:g}, outside the support of a {self.family} {kind}."
        )


@dataclass(frozen=True)
class OutcomeKind:
    """``columns`` finds a left side in a table. Once incomplete rows are out, ``read`` checks it."""

    columns: Callable[[Table, str], Columns]
    read: Callable[[Response], Outcome]


def _proportion_arguments(text: str) -> list[str] | None:
    return arguments_of(text, ("p", "prop", "proportion"))


def _misplaced_trials() -> InputError:
    return InputError(
        'family="binomial" and an outcome such as "p(successes, trials) ~ ..." go together.'
    )


def _column_name(text: str) -> str:
    if _proportion_arguments(text):
        raise _misplaced_trials()
    return text.partition("[")[0]


def _number_column(table: Table, text: str) -> Columns:
    name = _column_name(text)
    return {name: table.numbers(name)}


def _trial_columns(table: Table, text: str) -> Columns:
    arguments = _proportion_arguments(text) or []
    if len(arguments) != 2:
        raise _misplaced_trials()
    name, trials = arguments
    successes = table.numbers(name)
    sizes = np.full(len(successes), float(trials)) if trials.isdigit() else table.numbers(trials)
    return {name: successes, _TRIALS: sizes}


def _as_labels(name: str, column: Array | Factor) -> Columns:
    return {name: column if isinstance(column, Factor) else as_factor(column, name)}


def _label_column(table: Table, text: str) -> Columns:
    name = _column_name(text)
    return _as_labels(name, table.predictor(name))


def _ordered_column(table: Table, text: str) -> Columns:
    name = _column_name(text)
    column = table.predictor(name)
    is_declared = hasattr(getattr(table.raw(name), "dtype", None), "categories")
    if isinstance(column, Factor) and not is_declared:
        raise InputError(
            f"The order of the labels of {name!r} is unknown. Make it an ordered categorical, or "
            "numbers."
        )
    return _as_labels(name, column)


def _placed(response: Response, on_link_scale: Array) -> Outcome:
    linear = on_link_scale - response.offset
    return Outcome(response.name, response.values, float(linear.mean()), float(linear.std()))


def _read_real(response: Response) -> Outcome:
    require_variation(response.name, response.values)
    return _placed(response, response.values)


def _read_positive(response: Response) -> Outcome:
    require_variation(response.name, response.values)
    if response.values.min() <= 0:
        raise response.outside_support(response.values.min(), "outcome")
    return _placed(response, np.log(response.values))


def _is_no_count(values: Array) -> Array:
    return (values % 1 != 0) | (values < 0)


def _read_counts(response: Response) -> Outcome:
    counts = response.values
    response.require_support(_is_no_count(counts), "count")
    exposure = np.sum(np.exp(response.offset) * np.ones(len(counts)))
    return Outcome(response.name, counts, float(np.log((counts.sum() + 0.5) / exposure)))


def _read_successes(response: Response) -> Outcome:
    counts = response.values
    trials = response.columns[_TRIALS]
    response.require_support(_is_no_count(counts) | (counts > trials) | (trials % 1 != 0), "count")
    return Outcome(response.name, counts, trials=trials)


def _read_categories(response: Response, most: int = _MOST_CATEGORIES) -> Outcome:
    """A left side such as ``answer[yes]`` sets that label against all others."""
    name = response.name
    labels = response.values
    if "[" in response.text:
        chosen = level_position(labels, response.text.partition("[")[2][:-1], f"label of {name!r}:")
        is_chosen = labels.codes == chosen
        return Outcome(name, is_chosen.astype(float), levels=("other", labels.levels[chosen]))
    if not 2 <= len(labels.levels) <= most:
        raise InputError(
            f"{name!r} has {len(labels.levels)} different values, which a {response.family} "
            "outcome cannot have."
        )
    return Outcome(name, labels.codes, levels=tuple(labels.levels))


def _read_binary(response: Response) -> Outcome:
    labels = response.values
    if "[" not in response.text and set(labels.levels) <= {0, 1}:
        values = np.array(labels.levels, dtype=float)[labels.codes]
        return Outcome(response.name, values, levels=(0, 1))
    outcome = _read_categories(response, most=2)
    note = f"The probability is that of {outcome.name} = {outcome.levels[1]!r}."
    return replace(outcome, notes=(note,))


REAL = OutcomeKind(_number_column, _read_real)
POSITIVE = OutcomeKind(_number_column, _read_positive)
COUNTS = OutcomeKind(_number_column, _read_counts)
SUCCESSES = OutcomeKind(_trial_columns, _read_successes)
BINARY = OutcomeKind(_label_column, _read_binary)
ORDERED = OutcomeKind(_ordered_column, _read_categories)
