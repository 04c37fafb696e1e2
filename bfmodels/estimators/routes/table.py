"""Every route to an integral in order of preference, and the one function that walks them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bfmodels.core.errors import BayesFactorError, EstimationError, InputError, ModelError, refusing
from bfmodels.core.methods import Method
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.integral import FEWEST_DRAWS, Integral, solve_reduced
from bfmodels.estimators.modes.peaks import Mode, Starts, locate_modes, too_many_modes
from bfmodels.estimators.modes.ruggedness import LINE_POINTS
from bfmodels.estimators.modes.scales import DRAWS, require_one_scale, require_one_scale_among
from bfmodels.estimators.populations.labels import Labels
from bfmodels.estimators.routes import basins, global_search, quadrature
from bfmodels.estimators.routes.adaptive import mass_left_out
from bfmodels.estimators.routes.groups import integrate_groups
from bfmodels.estimators.routes.latent import integrate_latent
from bfmodels.estimators.routes.one_basin import HARMLESS_DIVERGENCES
from bfmodels.estimators.target import (
    Budget,
    HiddenMassError,
    ManyModesError,
    UnboundedMassError,
)

type Rng = np.random.Generator
type Run = Callable[[Integral, Budget, Rng], Estimate]

SAMPLER_ATTEMPTS = 3
_ROUGH_POINTS = 1_024
_GOOD_R_HAT = 1.05
_FEW_MODES, _QUICK_SEARCH = 8, 3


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
    run: Run
    is_last: bool = False


def _reduced(run: Run) -> Run:
    """The same run on the easiest form of the integral."""

    def run_reduced(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
        def solve(reduced: Integral) -> Estimate:
            estimate = run(reduced, budget, rng)
            if estimate.method != Method.GLOBAL:
                require_one_scale(reduced.target, estimate)
            return estimate

        return solve_reduced(integral, integral.reductions, solve, rng)

    return run_reduced


def _from_the_prior(run: Run) -> Run:
    """The same run in coordinates that are chosen without a poor trace or a parent's draws."""

    def run_afresh(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
        prior, trace = integral.prior, integral.trace
        assert prior is not None

        def starts(count: int, rng: Rng) -> np.ndarray:
            """Even a poor trace may have found a mode to which the prior's points do not lead."""
            if trace is None or not len(trace.points):
                return prior(count, rng)
            return np.concatenate([prior(count, rng), rng.choice(trace.points, count // 2)])

        return _reduced(run)(replace(integral, prior=starts, trace=None, rough=None), budget, rng)

    return run_afresh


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


def _prior_starts(integral: Integral, rng: Rng) -> Starts | None:
    return integral.prior and partial(_draw, integral.prior, rng)


def _draw(points: Callable[[int, Rng], np.ndarray], rng: Rng, count: int) -> np.ndarray:
    return points(count, rng)


def _modes(integral: Integral, rng: Rng) -> list[Mode]:
    starts = _prior_starts(integral, rng)
    assert starts is not None
    return locate_modes(integral.target, starts)


def _few_modes(integral: Integral, rng: Rng) -> list[Mode]:
    """Beyond so many in few dimensions, one proposal for all is quicker than one for each."""
    modes = _modes(integral, rng)
    if len(modes) > _FEW_MODES and integral.target.dim <= _QUICK_SEARCH:
        raise too_many_modes()
    return modes


def _at_the_point(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
    return Estimate(float(integral.target(np.empty((1, 0)))[0]), 0.0, Method.EXACT)


def _closed_form(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
    assert integral.closed_form is not None
    return integral.closed_form


def _on_our_own_graph(run: Run) -> Run:
    def run_read(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
        try:
            return run(integral, budget, rng)
        except ModelError as error:  # in a graph of our making, which is no fault of the model
            raise EstimationError(str(error)) from error

    return run_read


def _sharp_quadrature(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
    estimate = quadrature.sharp_quadrature(integral.target, _few_modes(integral, rng), budget)
    if estimate is None:
        raise EstimationError("The grids did not agree closely enough.")
    return estimate


def _quadrature(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
    estimate = quadrature.quadrature(integral.target, _modes(integral, rng), budget)
    if estimate.mcse > max(budget.target_mcse, 0.01):
        raise EstimationError('The quadrature did not converge. Use method="auto".')
    return estimate


def _adaptive(integral: Integral, budget: Budget, rng: Rng, last_resort: bool = False) -> Estimate:
    modes = _modes(integral, rng)
    return basins.from_modes(
        integral.target, modes, budget=budget, rng=rng, last_resort=last_resort
    )


def _around_few_modes(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
    """If several modes or scales defeat it, NUTS would stay in one of them."""
    modes = _few_modes(integral, rng)
    try:
        estimate = basins.from_modes(integral.target, modes, budget=budget, rng=rng)
        # As where the ends of an angle cut one ridge into pieces, not all of which have a peak.
        if len(modes) > 1 and (mass_left_out(estimate) or estimate.mcse > budget.target_mcse):
            raise EstimationError("The chains do not cover the modes, so others may be missing.")
        return estimate
    except EstimationError as error:
        if type(error) is not EstimationError:
            raise
        if len(modes) > 1:
            raise ManyModesError(str(error)) from error
        rough = modes[0].place(
            np.random.default_rng(0).standard_normal((DRAWS, integral.target.dim))
        )
        rough = rough[np.isfinite(integral.target(rough))]
        require_one_scale_among(integral.target, rough, modes[0].log_mass, np.random.default_rng(0))
        raise


def _globally(integral: Integral, budget: Budget, rng: Rng, on_trial: bool = False) -> Estimate:
    """Sorting the labels would cut apart what its proposals follow whole, so that is left out
    wherever they see the labels themselves."""
    assert integral.prior is not None
    if len(Labels.of(integral.target, integral.prior(LINE_POINTS, rng)).columns):
        integral = replace(integral, reductions=())
    run = partial(global_search.integrate_globally, on_trial=on_trial)
    return _reduced(run)(integral, budget, rng)


def _from_rough_points(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
    points, starts = integral.typical_points(_ROUGH_POINTS, rng), _prior_starts(integral, rng)
    return basins.from_rough_points(integral.target, points, budget=budget, rng=rng, starts=starts)


def _savage_dickey(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
    """Over the parent's integral and times the prior density at the point, the integral over the
    slice is the posterior density there. So this is the ratio with no density estimate."""
    assert integral.slicing is not None
    sliced = integral.slicing(integral, rng)
    if sliced is not None:
        integral = replace(integral, reductions=[lambda *_: sliced])
    estimate = _reduced(_from_rough_points)(integral, budget, rng)
    return replace(estimate, method=Method.SAVAGE_DICKEY)


def _from_trace(method: Method) -> Run:
    def run(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
        assert integral.trace is not None
        starts = _prior_starts(integral, rng)
        return basins.from_trace(
            integral.target, integral.trace, method=method, budget=budget, rng=rng, starts=starts
        )

    def run_and_record(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
        return replace(_reduced(run)(integral, budget, rng), trace=integral.trace)

    return run_and_record


def _after_sampling(method: Method) -> Run:
    def run(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
        """Our own fit is retried with stricter settings while it shows trouble."""
        assert integral.sampler is not None
        for attempt in range(SAMPLER_ATTEMPTS):
            is_last = attempt == SAMPLER_ATTEMPTS - 1
            trace = integral.sampler(attempt, rng)
            if trace.divergent_share > HARMLESS_DIVERGENCES * 2**attempt and not is_last:
                continue
            try:
                estimate = _from_trace(method)(replace(integral, trace=trace), budget, rng)
            except EstimationError as error:
                if is_last or isinstance(error, ManyModesError):
                    raise
                continue
            if estimate.diagnostics.get("r_hat", 1) < _GOOD_R_HAT:
                break
        return estimate.noting(fits=attempt + 1)

    return run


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
_cannot_search = _first_reason(_improper, _up_to(global_search.MOST_DIMENSIONS))
_smooth = _unless(global_search.is_rugged, "no parameter shows many modes")
_GLOBAL = Route("global", {Method.GLOBAL}, _cannot_search, _globally, is_last=True)
_BRIEF = Route("brief global", {_AUTO}, _cannot_search, partial(_globally, on_trial=True))

ROUTES = (
    Route("point", set(Method), _no_point, _at_the_point),
    Route("closed form", {_AUTO, _EXACT}, _no_closed_form, _closed_form),
    Route("latent block", {_AUTO}, _has_sound_trace, _on_our_own_graph(integrate_latent)),
    Route("group by group", {_AUTO}, _has_sound_trace, _on_our_own_graph(integrate_groups)),
    _GLOBAL,
    Route(
        "global beside a Gaussian block",
        {Method.GLOBAL},
        _improper,
        _on_our_own_graph(partial(integrate_latent, must_search=True)),
    ),
    replace(_GLOBAL, methods={_AUTO}, declines=_first_reason(_cannot_search, _smooth)),
    Route("slice of the parent", {_AUTO, Method.SAVAGE_DICKEY}, _no_slice, _savage_dickey),
    Route(
        "bridge on a sound trace",
        {_AUTO},
        _first_reason(_too_short, _poor_trace),
        _from_trace(_BRIDGE),
    ),
    Route(
        "sharp quadrature",
        {_AUTO},
        _up_to(quadrature.MOST_AUTOMATIC_DIMENSIONS),
        _from_the_prior(_sharp_quadrature),
    ),
    Route(
        "batched HMC",
        {_AUTO},
        _first_reason(_has_trace, _unless(lambda x: x.sampler_is_slow, "NUTS is quicker")),
        _from_the_prior(partial(_adaptive, last_resort=True)),
    ),
    Route("adaptive importance", {_AUTO}, _small, _from_the_prior(_around_few_modes)),
    Route(
        "bridge on a poor trace",
        {_AUTO},
        _first_reason(_too_short, _sound_trace),
        _from_trace(_BRIDGE),
    ),
    Route(
        "quadrature",
        {_QUADRATURE},
        _up_to(quadrature.MOST_DIMENSIONS),
        _from_the_prior(_quadrature),
    ),
    Route("bridge on the trace", {_BRIDGE}, _too_short, _from_trace(_BRIDGE)),
    Route("reciprocal on the trace", {_RECIPROCAL}, _too_short, _from_trace(_RECIPROCAL)),
    Route("importance on the trace", {_IMPORTANCE}, _too_short, _from_trace(_IMPORTANCE)),
    Route(
        "adaptive importance",
        {_IMPORTANCE},
        _first_reason(_has_trace, _small),
        _from_the_prior(_adaptive),
    ),
    Route(
        "importance from the parent", {_AUTO, _IMPORTANCE}, _no_parent, _reduced(_from_rough_points)
    ),
    Route("NUTS and bridge", {_AUTO, _BRIDGE}, _no_sampler, _after_sampling(_BRIDGE)),
    Route("NUTS and importance", {_IMPORTANCE}, _no_sampler, _after_sampling(_IMPORTANCE)),
    Route("NUTS and reciprocal", {_RECIPROCAL}, _no_sampler, _after_sampling(_RECIPROCAL)),
    Route(
        "batched HMC and bridge",
        {_AUTO},
        _first_reason(_has_trace, _too_large),
        _from_the_prior(partial(_adaptive, last_resort=True)),
    ),
)

# These two compare several hypotheses. What each needs of one: without a trace, and with one.
_FOR_ONE_HYPOTHESIS = {
    Method.SAVAGE_DICKEY: (_AUTO, _BRIDGE),
    Method.PRODUCT_SPACE: (_IMPORTANCE, _BRIDGE),
}


def integrate(integral: Integral, method: Method, budget: Budget, rng: Rng) -> Estimate:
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
