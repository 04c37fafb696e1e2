"""The evidence from any sampler's draws and a function, for Stan, NumPyro, emcee and others."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array, Seed, generator
from bfmodels.core.clock import check_time, time_limit
from bfmodels.core.errors import InputError
from bfmodels.core.methods import Method
from bfmodels.data.alignment import in_order_of
from bfmodels.data.columns import as_numbers
from bfmodels.data.labels import listed
from bfmodels.data.named_draws import NamedDraws, OfValues
from bfmodels.estimators.integral import FEWEST_DRAWS, Trace
from bfmodels.estimators.regions.bounds import Bounds
from bfmodels.estimators.target import MOST_DIMENSIONS, Target
from bfmodels.inference.options import FROM_DRAWS, Options, method_named
from bfmodels.results.evidence import Evidence

# What a call costs is unknown, so it is budgeted as a middling model would be.
_WORK = {True: 2e4, False: 1e5}
_MOST_VALUES_A_CALL = 2**20


def evidence_from_draws(
    draws: Any,
    log_density: Callable[[Any], Any],
    *,
    gradient: Callable[[Any], Any] | None = None,
    lower: Any = -np.inf,
    upper: Any = np.inf,
    vectorized: bool = False,
    method: str = Method.BRIDGE.value,
    target_mcse: float = 0.01,
    max_time: float | None = None,
    random_seed: Seed = None,
) -> Evidence:
    """The log marginal likelihood from posterior draws made by any sampler.

    Parameters
    ----------
    draws
        A DataTree or Dataset, or a mapping from name to an array with the draws (or the chains and
        the draws) first. Variables that ``log_density`` does not read are left out, and shares that
        sum to 1 are taken as a simplex. Or one array of the shape ``(draw,)``, ``(draw, parameter)`` or
        ``(chain, draw, parameter)``; the longer of its first two axes is taken as the draws, so
        emcee's ``get_chain()`` fits too.
    log_density
        Log of prior times likelihood, **with all constants** and in the draws' own coordinates. It
        takes a dict of the variables if the draws have names, and else a vector. Nothing can check
        the constants, nor that the prior is proper.
    gradient
        Its gradient, in the form of its argument. With it, hierarchical models are estimated far more accurately.
    lower, upper
        Bounds of the parameters: by name, one for each, or one for all.
    vectorized
        Whether both functions take many points at once, along a first axis.
    method
        ``"bridge"``, ``"importance"`` or ``"reciprocal"``.
    target_mcse, max_time, random_seed
        As in `evidence`.

    Returns
    -------
    Evidence
        `compare` takes it in place of a hypothesis.

    References
    ----------
    - Meng and Wong (1996). Statistica Sinica 6, 831-860.
    - Gronau et al. (2017). https://doi.org/10.1016/j.jmp.2017.09.005

    Examples
    --------
    >>> import numpy as np
    >>> import bfmodels as bf
    >>> draws = {"p": np.random.default_rng(0).beta(10, 2, 4000)}
    >>> def log_density(values):
    ...     return np.log(10) + 9 * np.log(values["p"]) + np.log1p(-values["p"])
    >>> found = bf.evidence_from_draws(draws, log_density, lower={"p": 0}, upper={"p": 1})
    >>> round(found.log_evidence, 2)
    -2.4
    """
    from bfmodels.estimators.modes.hidden import require_no_hidden_mass
    from bfmodels.estimators.routes.basins import from_trace

    options = Options(method_named(method, FROM_DRAWS), target_mcse, max_time)
    for name, function in (("log_density", log_density), ("gradient", gradient)):
        if not (callable(function) or (function is None and name == "gradient")):
            raise InputError(
                f"{name} must be a function of the parameters, not a {type(function).__name__}."
            )
    notes = ["log_density is taken to include all constants of a proper prior and the likelihood."]
    if isinstance(draws, Mapping):
        named = NamedDraws.of(draws, lower, upper, FEWEST_DRAWS)
        named = named.without_derived(on_rows := _on_rows(log_density, vectorized))
        points, bounds = _rows(named.points), Bounds(named.lower, named.upper)
        labels = [f"variable {name!r}" for name in named.names]
        log_density = partial(named.log_density, on_rows)
        gradient = gradient and partial(named.gradient, _on_rows(gradient, vectorized))
        if named.derived:
            notes.append(
                f"Left out, as log_density does not depend on them: {listed(named.derived)}."
            )
    else:
        points = _rows(draws)
        labels = [f"column {number}" for number in range(points.shape[1])]
        if hasattr(draws, "columns"):
            lower = in_order_of(list(draws.columns), lower, "lower")
            upper = in_order_of(list(draws.columns), upper, "upper")
        bounds = Bounds(_bound(lower, "lower", len(labels)), _bound(upper, "upper", len(labels)))
    released, dim = _released(points, bounds, labels), len(labels)
    values = _batched(log_density, "log_density", vectorized, ())
    slopes = None if gradient is None else _batched(gradient, "gradient", vectorized, (dim,))
    both = None if slopes is None else lambda x: (values(x), slopes(x))
    target = bounds.released(Target(dim, values, both, work=_WORK[vectorized]))
    budget, rng = options.budget, generator(random_seed)
    with time_limit(max_time), np.errstate(all="ignore"):
        found = from_trace(target, Trace(released), method=options.method, budget=budget, rng=rng)
        require_no_hidden_mass(target, found)
    return Evidence(
        found.log_value, found.mcse, found.method, diagnostics=found.diagnostics, notes=tuple(notes)
    )


def _on_rows(function: Callable[[Any], Any], vectorized: bool) -> OfValues:
    """It is given values with a first axis of points, of which there is one unless it is ``vectorized``."""
    return function if vectorized else lambda values: function({k: x[0] for k, x in values.items()})


def _released(points: Array, bounds: Bounds, labels: list[str]) -> Array:
    """The usable draws, without their bounds."""
    are_inside = ((points >= bounds.lower) & (points <= bounds.upper)).all(axis=0)
    if not are_inside.all():
        raise InputError(
            f"draws has values that are NaN or out of bounds in {labels[are_inside.argmin()]}."
        )
    if not (ranges := np.ptp(points, axis=0)).all():
        raise InputError(
            f"In draws, {labels[ranges.argmin()]} has a constant value. Pass the free parameters alone."
        )
    # Beyond a million, single precision leaves continuous values few other digits.
    if (are_whole := np.all((points % 1 == 0) & (np.abs(points) < 1e6), axis=0)).any():
        raise InputError(
            f"In draws, {labels[are_whole.argmax()]} has only whole numbers. Sum a discrete parameter "
            "out of log_density, and leave it out of the draws."
        )
    released = bounds.release(points)
    released = released[np.isfinite(released).all(axis=1)]
    if len(released) < FEWEST_DRAWS:
        raise InputError(
            f"There are {len(released)} usable draws and at least {FEWEST_DRAWS} are needed."
        )
    return released


def _rows(draws: Any) -> Array:
    points = as_numbers(draws, "draws")
    if points.ndim not in (1, 2, 3) or points.size == 0:
        raise InputError(f"draws must have shape (chain, draw, parameter), not {points.shape}.")
    if points.ndim == 3 and points.shape[0] > points.shape[1]:
        points = points.swapaxes(0, 1)
    points = points.reshape(-1, points.shape[-1] if points.ndim > 1 else 1)
    if points.shape[1] > MOST_DIMENSIONS:
        raise InputError(
            f"draws has {points.shape[1]:,} parameters and the limit is {MOST_DIMENSIONS:,}."
        )
    return points


def _bound(values: Any, name: str, dim: int) -> Array:
    bound = as_numbers(values, name)
    if bound.shape not in ((), (dim,)):
        raise InputError(f"{name} needs one value, or one for each of the {dim} parameters.")
    return np.broadcast_to(
        np.where(np.isnan(bound), -np.inf if name == "lower" else np.inf, bound), dim
    )


def _batched(
    function: Callable[[Array], Any], name: str, vectorized: bool, shape: tuple[int, ...]
) -> Callable[[Array], Array]:
    def of_rows(points: Array) -> Array:
        with np.errstate(all="ignore"):
            results = np.full((len(points), *shape), np.nan)
            rows = np.flatnonzero(np.isfinite(points).all(axis=1))
            step = max(1, _MOST_VALUES_A_CALL // points.shape[1])
            for part in np.split(rows, range(step, len(rows), step)) if len(rows) else ():
                found = np.asarray(
                    function(points[part])
                    if vectorized
                    else [_or_nan(function, x, shape) for x in points[part]]
                )
                if found.size != results[part].size:
                    raise InputError(
                        f"{name} must give shape {shape} for each point, but {len(part)} points gave "
                        f"{found.shape}."
                    )
                results[part] = found.reshape(len(part), *shape)
            return results

    return of_rows


def _or_nan(function: Callable[[Array], Any], point: Array, shape: tuple[int, ...]) -> Array:
    """`math.exp` overflows and matrices turn singular, far out where there is no mass."""
    check_time()
    try:
        return np.ravel(function(point))
    except ArithmeticError, np.linalg.LinAlgError:
        return np.full(shape, np.nan).ravel()
