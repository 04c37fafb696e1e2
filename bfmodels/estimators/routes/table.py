"""Every route to an integral in order of preference, and the one function that walks them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bfmodels.core.errors import BayesFactorError, EstimationError, InputError, refusing
from bfmodels.core.methods import Method
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.integral import FEWEST_DRAWS, Integral
from bfmodels.estimators.routes import basins, global_search, quadrature, runs
from bfmodels.estimators.routes.groups import integrate_groups
from bfmodels.estimators.routes.latent import integrate_latent
from bfmodels.estimators.target import (
    MOST_SEARCHED_DIMENSIONS,
    Budget,
    HiddenMassError,
    ManyModesError,
    UnboundedMassError,
)


@dataclass(frozen=True)
class Route:
    """One way to an integral, open to some ``methods``.

    ``declines`` gives the reason why it does not apply, or None. ``run`` gives an estimate whose
    sample is in the integral's coordinates, or raises an `EstimationError`. If it ``is_last``, the
    later routes would only miss what made it fail.
    """

    name: str
    methods: Collection[Method]
    declines: Callable[[Integral], str | None]
    run: runs.Run
    is_last: bool = False


def _first_reason(*checks: Callable[[Integral], str | None]) -> Callable[[Integral], str | None]:
    return lambda integral: next(filter(None, (check(integral) for check in checks)), None)


def _unless(holds: Callable[[Integral], object], reason: str) -> Callable[[Integral], str | None]:
    return lambda integral: None if holds(integral) else reason


def _up_to(most: int) -> Callable[[Integral], str | None]:
    def too_many(integral: Integral) -> str | None:
        dim = integral.target.dim
        return (
            f"it takes up to {most} free parameters and this model has {dim}"
            if dim > most
            else None
        )

    return too_many


def _too_short(integral: Integral) -> str | None:
    if integral.trace is None:
        return "no trace was given"
    count = len(integral.trace.points)
    if count < FEWEST_DRAWS:
        return f"the trace has {count} usable draws and at least {FEWEST_DRAWS} are needed"
    return None


_AUTO, _EXACT, _QUADRATURE = Method.AUTO, Method.EXACT, Method.QUADRATURE
_BRIDGE, _IMPORTANCE, _RECIPROCAL = Method.BRIDGE, Method.IMPORTANCE, Method.RECIPROCAL

_small = _up_to(basins.MOST_WITHOUT_MCMC)
_no_point = _unless(lambda x: not x.has_coordinates, "the model has free parameters")
_no_closed_form = _unless(
    lambda x: x.closed_form,
    "this model has no closed form (those known are beta with Bernoulli or binomial, gamma with "
    "Poisson, normal with a normal of known sd, and Dirichlet with categorical or multinomial)",
)
_no_slice = _unless(lambda x: x.slicing, "it is no point within a parent that is fitted anyway")
_no_parent = _unless(lambda x: x.rough, "no parent hypothesis is fitted")
_poor_trace = _unless(lambda x: x.trace and not x.trace.is_poor, "the trace is poor")
_sound_trace = _unless(lambda x: x.trace and x.trace.is_poor, "the trace was tried")
_has_trace = _unless(lambda x: x.trace is None, "a trace was given, so nothing is sampled")
_no_sampler = _first_reason(_has_trace, _unless(lambda x: x.sampler, "there is no sampler"))
_too_large = _unless(lambda x: not (x.sampler and _small(x)), "it cannot do what NUTS could not")
_has_sound_trace = _unless(lambda x: not x.trace or x.trace.is_poor, "a sound trace was given")
_improper = _unless(
    lambda x: x.prior and not x.may_diverge, "it starts from draws of a proper prior"
)
_cannot_search = _first_reason(_improper, _up_to(MOST_SEARCHED_DIMENSIONS))
_smooth = _unless(global_search.is_rugged, "no parameter shows many modes")
_GLOBAL = Route("global", {Method.GLOBAL}, _cannot_search, runs.globally, is_last=True)
_BRIEF = Route("brief global", {_AUTO}, _cannot_search, partial(runs.globally, on_trial=True))

ROUTES = (
    Route("point", set(Method), _no_point, runs.at_the_point),
    Route("closed form", {_AUTO, _EXACT}, _no_closed_form, runs.closed_form),
    Route("latent block", {_AUTO}, _has_sound_trace, runs.on_our_own_graph(integrate_latent)),
    Route("group by group", {_AUTO}, _has_sound_trace, runs.on_our_own_graph(integrate_groups)),
    _GLOBAL,
    Route(
        "global beside a Gaussian block",
        {Method.GLOBAL},
        _improper,
        runs.on_our_own_graph(partial(integrate_latent, must_search=True)),
    ),
    replace(_GLOBAL, methods={_AUTO}, declines=_first_reason(_cannot_search, _smooth)),
    Route("slice of the parent", {_AUTO, Method.SAVAGE_DICKEY}, _no_slice, runs.savage_dickey),
    Route(
        "bridge on a sound trace",
        {_AUTO},
        _first_reason(_too_short, _poor_trace),
        runs.from_trace(_BRIDGE),
    ),
    Route(
        "sharp quadrature",
        {_AUTO},
        _up_to(quadrature.MOST_AUTOMATIC_DIMENSIONS),
        runs.from_the_prior(runs.sharp_quadrature),
    ),
    Route(
        "batched HMC",
        {_AUTO},
        _first_reason(_has_trace, _unless(lambda x: x.sampler_is_slow, "NUTS is quicker")),
        runs.from_the_prior(partial(runs.adaptive, last_resort=True)),
    ),
    Route("adaptive importance", {_AUTO}, _small, runs.from_the_prior(runs.around_few_modes)),
    Route(
        "bridge on a poor trace",
        {_AUTO},
        _first_reason(_too_short, _sound_trace),
        runs.from_trace(_BRIDGE),
    ),
    Route(
        "quadrature",
        {_QUADRATURE},
        _up_to(quadrature.MOST_DIMENSIONS),
        runs.from_the_prior(runs.on_grids),
    ),
    Route("bridge on the trace", {_BRIDGE}, _too_short, runs.from_trace(_BRIDGE)),
    Route("reciprocal on the trace", {_RECIPROCAL}, _too_short, runs.from_trace(_RECIPROCAL)),
    Route("importance on the trace", {_IMPORTANCE}, _too_short, runs.from_trace(_IMPORTANCE)),
    Route(
        "adaptive importance",
        {_IMPORTANCE},
        _first_reason(_has_trace, _small),
        runs.from_the_prior(runs.adaptive),
    ),
    Route(
        "importance from the parent",
        {_AUTO, _IMPORTANCE},
        _no_parent,
        runs.on_the_easiest_form(runs.from_rough_points),
    ),
    Route("NUTS and bridge", {_AUTO, _BRIDGE}, _no_sampler, runs.after_sampling(_BRIDGE)),
    Route("NUTS and importance", {_IMPORTANCE}, _no_sampler, runs.after_sampling(_IMPORTANCE)),
    Route("NUTS and reciprocal", {_RECIPROCAL}, _no_sampler, runs.after_sampling(_RECIPROCAL)),
    Route(
        "batched HMC and bridge",
        {_AUTO},
        _first_reason(_has_trace, _too_large),
        runs.from_the_prior(partial(runs.adaptive, last_resort=True)),
    ),
)

# These two compare several hypotheses. What each needs of one: without a trace, and with one.
_FOR_ONE_HYPOTHESIS = {
    Method.SAVAGE_DICKEY: (_AUTO, _BRIDGE),
    Method.PRODUCT_SPACE: (_IMPORTANCE, _BRIDGE),
}


def integrate(
    integral: Integral, method: Method, budget: Budget, rng: np.random.Generator
) -> Estimate:
    """Take the first route that applies and passes its checks.

    ``diagnostics["routes_tried"]`` says why each earlier one was left.
    """
    if method in _FOR_ONE_HYPOTHESIS and integral.slicing is None:
        method = _FOR_ONE_HYPOTHESIS[method][integral.trace is not None]
    left: dict[str, str] = {}
    failures: dict[str, EstimationError] = {}
    waiting = [each for each in ROUTES if method in each.methods]
    while waiting:
        route = waiting.pop(0)
        if reason := route.declines(integral):
            left[route.name] = reason
            continue
        try:
            # Routes go far into the tails, and test for overflow and NaN themselves.
            broke = refusing(EstimationError, f"The route {route.name!r} broke down", _REMEDY)
            with broke, np.errstate(all="ignore"):
                others = {name: why for name, why in left.items() if name != route.name}
                return route.run(integral, budget, rng).noting(routes_tried=others)
        except EstimationError as error:
            diverges = integral.may_diverge and isinstance(error, UnboundedMassError)
            if diverges or route.is_last:
                raise
            left[route.name], failures[route.name] = str(error), error
            if isinstance(error, ManyModesError) and method == _AUTO:
                waiting = _with_a_search(waiting, integral, error, failures)
    raise _refusal(integral, method, left, list(failures.values()))


def _with_a_search(
    waiting: list[Route], integral: Integral, error: ManyModesError, failed: Collection[str]
) -> list[Route]:
    """A brief search goes before the chains, and a full one after them."""
    is_open = _GLOBAL.name not in failed and not _cannot_search(integral)
    if isinstance(error, HiddenMassError):
        return [_GLOBAL] * is_open
    if not is_open:
        return waiting
    others = [x for x in waiting if x.name not in (_BRIEF.name, _GLOBAL.name)]
    return [_BRIEF] * (_BRIEF.name not in failed) + [*others, replace(_GLOBAL, is_last=False)]


_REMEDY = "Check the model's priors and the scale of its data, or try another method."


def _refusal(
    integral: Integral, method: Method, left: dict[str, str], failures: list[EstimationError]
) -> BayesFactorError:
    if integral.trace is not None and (reason := _too_short(integral)):
        return InputError(f"{reason.capitalize()}. Sample for longer, or leave the trace out.")
    if not failures:
        reason = list(left.values())[-1]
        return InputError(f'method="{method}" does not apply: {reason}. Use method="auto".')
    # What is wrong with a user's own trace helps more than why its stand-ins failed.
    was_tried_first = integral.trace is not None and not integral.trace.is_poor
    return failures[0 if was_tried_first else -1]
