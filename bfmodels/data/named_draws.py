"""Draws by name, as samplers hand them out, and the vector of free parameters behind them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_choice
from bfmodels.data.columns import as_numbers, library_of
from bfmodels.data.labels import listed

type OfValues = Callable[[dict[str, Array]], Any]

_FAR = (-1e6, -30, -1, 0.37, 30, 1e6)  # multiples of a variable's size
_NEAR_UNIFORM = 0.1  # a normal sample's distribution function is about twice as far from a line


@dataclass(frozen=True)
class Variable:
    """``draws`` are on the first axis. The last share of a simplex follows from the others."""

    draws: Array
    lower: Array
    upper: Array

    @property
    def is_simplex(self) -> bool:
        draws = self.draws
        is_vector = draws.ndim > 1 and draws.shape[-1] > 1
        return is_vector and draws.min() >= 0 and np.allclose(draws.sum(axis=-1), 1, 0, 1e-4)

    @property
    @np.errstate(all="ignore")
    def looks_uniform(self) -> bool:
        """In some element, as a parameter does that only its uniform prior reads."""
        ordered = np.sort(self.draws.reshape(len(self.draws), -1), axis=0)
        shares = (ordered - ordered[0]) / (ordered[-1] - ordered[0])
        gaps = np.abs(shares - np.linspace(0, 1, len(ordered))[:, None]).max(axis=0)
        return bool(np.any(gaps < _NEAR_UNIFORM))


class NamedDraws:
    """``points``, ``lower`` and ``upper`` have a column for each free element of the ``variables``.

    The ``derived`` ones are passed on at one fixed draw.
    """

    def __init__(self, variables: dict[str, Variable], derived: dict[str, Array]) -> None:
        self.derived, self._shapes = derived, {k: x.draws.shape[1:] for k, x in variables.items()}
        self._simplexes = {name for name, each in variables.items() if each.is_simplex}
        self._variables = variables = variables | {
            name: replace(x, lower=np.maximum(x.lower, 0), upper=np.minimum(x.upper, 1))
            for name, x in variables.items()
            if name in self._simplexes
        }
        self.points = self._free({name: x.draws for name, x in variables.items()})
        (self.lower,) = self._free({name: x.lower[None] for name, x in variables.items()})
        (self.upper,) = self._free({name: x.upper[None] for name, x in variables.items()})
        self.names = [name for name in variables for _ in range(math.prod(self._free_shape(name)))]

    @classmethod
    def of(cls, draws: Any, lower: Any, upper: Any, fewest: int) -> Self:
        arrays = _with_draws_first(draws, fewest)
        for name in (x for each in (lower, upper) if isinstance(each, Mapping) for x in each):
            require_choice("variable in the bounds:", name, arrays)
        variables = {
            name: Variable(x, _bound(lower, name, x, -np.inf), _bound(upper, name, x, np.inf))
            for name, x in arrays.items()
        }
        return cls(variables, {})

    def without_derived(self, log_density: OfValues) -> Self:
        """A proper density that is level in a variable has bounds for it, so others are no parameters.

        ``log_density`` takes the values with a first axis of one point.
        """
        first = {name: x.draws[:1] for name, x in self._variables.items()}
        if not np.isfinite(level := _probed(log_density, first)).all():
            raise InputError(
                "log_density is not finite at the first draw. Pass that of the model that was sampled."
            )

        def is_derived(name: str, own: Variable) -> bool:
            size = 1 + np.abs(own.draws[:1])
            tried = (own.draws[-1:], *(own.draws[:1] + size * far for far in _FAR))
            return not np.isfinite(own.upper - own.lower).all() and all(
                np.array_equal(_probed(log_density, first | {name: x}), level) for x in tried
            )

        derived = {k: first[k][0] for k, own in self._variables.items() if is_derived(k, own)}
        if flat := [name for name in derived if self._variables[name].looks_uniform]:
            raise InputError(
                f"log_density is level in {flat[0]!r}, whose draws are uniform. If it is a parameter, "
                "give its lower and upper bounds; if not, leave it out of the draws."
            )
        if len(derived) == len(first):
            raise InputError("log_density reads none of the variables in draws.")
        return type(self)({k: x for k, x in self._variables.items() if k not in derived}, derived)

    def _free_shape(self, name: str) -> tuple[int, ...]:
        shape = self._shapes[name]
        return (*shape[:-1], shape[-1] - 1) if name in self._simplexes else shape

    def _free(self, values: Mapping[str, Array]) -> Array:
        parts = (values[k][..., :-1] if k in self._simplexes else values[k] for k in self._shapes)
        return np.hstack([each.reshape(len(each), -1) for each in parts])

    def values(self, points: Array) -> dict[str, Array]:
        found = {k: np.broadcast_to(x, (len(points), *x.shape)) for k, x in self.derived.items()}
        ends = np.cumsum([math.prod(self._free_shape(name)) for name in self._shapes])
        for name, part in zip(self._shapes, np.split(points, ends[:-1], axis=1), strict=True):
            own = part.reshape(len(points), *self._free_shape(name))
            if name in self._simplexes:
                own = np.concatenate([own, 1 - own.sum(axis=-1, keepdims=True)], axis=-1)
            found[name] = own
        return found

    def log_density(self, function: OfValues, points: Array) -> Array:
        """A function of the variables, at values of the free elements."""
        found = np.full(len(points := np.atleast_2d(points)), -np.inf)
        if (inside := self._are_possible(points)).all():
            return function(self.values(points))
        if inside.any():
            found[inside] = function(self.values(points[inside]))
        return found

    def gradient(self, function: OfValues, points: Array) -> Array:
        """A gradient by the variables, as one by the free elements."""
        slopes = np.full((points := np.atleast_2d(points)).shape, np.nan)
        if not (inside := self._are_possible(points)).any():
            return slopes
        by_name, count = function(self.values(points[inside])), inside.sum()
        if not (isinstance(by_name, Mapping) and self._shapes.keys() <= by_name.keys()):
            raise InputError(f"gradient must give a mapping with {list(self._shapes)}.")
        found = {k: np.reshape(by_name[k], (count, *shape)) for k, shape in self._shapes.items()}
        found |= {k: found[k] - found[k][..., -1:] for k in self._simplexes}
        slopes[inside] = self._free(found)
        return slopes

    def _are_possible(self, points: Array) -> Array:
        """Where every simplex has something left for its last share."""
        values = self.values(points) if self._simplexes else {}
        shares = [values[name].reshape(len(points), -1) for name in self._simplexes]
        return np.all(np.hstack([np.ones((len(points), 1)), *shares]) > 0, axis=1)


@np.errstate(all="ignore")
def _probed(log_density: OfValues, values: dict[str, Array]) -> Array:
    try:
        return np.ravel(log_density(values))
    except ArithmeticError, ValueError:
        return np.array([np.nan])
    except KeyError as error:
        raise InputError(
            f"log_density asked for {error}, but it gets a dict of the draws' variables: {listed(values)}."
        ) from error


def _with_draws_first(draws: Any, fewest: int) -> dict[str, Array]:
    """Without named dimensions, a first axis that is too short for the draws is that of the chains."""
    if library_of(draws) == "xarray":
        from bfmodels.data.traces import posterior_of

        own = posterior_of(draws).transpose("chain", "draw", ..., missing_dims="ignore")
        draws, leading = {k: x.values for k, x in own.data_vars.items() if "draw" in x.dims}, 2
    else:
        leading = 0
    arrays = {str(name): as_numbers(x, f"draws[{name!r}]") for name, x in draws.items()}
    shapes = {name: x.shape for name, x in arrays.items()}
    if not arrays or not all(x.ndim and x.size for x in arrays.values()):
        raise InputError(f"draws must hold an array of draws for each variable, not {shapes}.")
    has_chains = all(len(x) > 1 and x[0] < fewest <= x[0] * x[1] for x in shapes.values())
    leading = leading or 1 + has_chains
    if len({each[:leading] for each in shapes.values()}) > 1:
        raise InputError(f"The variables of draws must have the same draws first, not {shapes}.")
    return {name: x.reshape(-1, *x.shape[leading:]) for name, x in arrays.items()}


def _bound(given: Any, name: str, draws: Array, none: float) -> Array:
    if not isinstance(given, Mapping) and np.ndim(given):
        raise InputError('With named draws, give the bounds by name: lower={"sigma": 0}.')
    own = given.get(name) if isinstance(given, Mapping) else given
    bound = as_numbers(none if own is None else own, f"The bound of {name!r}")
    try:
        return np.broadcast_to(np.where(np.isnan(bound), none, bound), draws.shape[1:])
    except ValueError:
        raise InputError(
            f"{name!r} has the shape {draws.shape[1:]}, which a bound of {bound.shape} does not fit."
        ) from None
