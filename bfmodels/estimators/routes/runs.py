"""What each route of the table does with an integral."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bfmodels.core.errors import EstimationError, ModelError
from bfmodels.core.methods import Method
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.integral import Integral, solve_reduced
from bfmodels.estimators.modes.hidden import require_no_hidden_mass
from bfmodels.estimators.modes.peaks import Mode, Starts, locate_modes, too_many_modes
from bfmodels.estimators.modes.ruggedness import LINE_POINTS
from bfmodels.estimators.modes.scales import DRAWS, require_one_scale
from bfmodels.estimators.populations.labels import Labels
from bfmodels.estimators.routes import basins, global_search, quadrature
from bfmodels.estimators.routes.adaptive import mass_left_out
from bfmodels.estimators.routes.one_basin import HARMLESS_DIVERGENCES
from bfmodels.estimators.target import (
    Budget,
    ManyModesError,
)

type Rng = np.random.Generator
type Run = Callable[[Integral, Budget, Rng], Estimate]

SAMPLER_ATTEMPTS = 3
_ROUGH_POINTS = 1_024
_GOOD_R_HAT = 1.05
_FEW_MODES, _QUICK_SEARCH = 8, 3


def on_the_easiest_form(run: Run) -> Run:
    """The same run on the easiest form of the integral."""

    def run_reduced(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
        def solve(reduced: Integral) -> Estimate:
            estimate = run(reduced, budget, rng)
            if estimate.method != Method.GLOBAL:
                require_no_hidden_mass(reduced.target, estimate)
            return estimate

        return solve_reduced(integral, integral.reductions, solve, rng)

    return run_reduced


def from_the_prior(run: Run) -> Run:
    """The same run in coordinates that are chosen without a poor trace or a parent's draws."""

    def run_afresh(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
        prior, trace = integral.prior, integral.trace
        assert prior is not None

        def starts(count: int, rng: Rng) -> np.ndarray:
            """Even a poor trace may have found a mode to which the prior's points do not lead."""
            if trace is None or not len(trace.points):
                return prior(count, rng)
            return np.concatenate([prior(count, rng), rng.choice(trace.points, count // 2)])

        return on_the_easiest_form(run)(
            replace(integral, prior=starts, trace=None, rough=None), budget, rng
        )

    return run_afresh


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


def at_the_point(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
    return Estimate(float(integral.target(np.empty((1, 0)))[0]), 0.0, Method.EXACT)


def closed_form(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
    assert integral.closed_form is not None
    return integral.closed_form


def on_our_own_graph(run: Run) -> Run:
    def run_read(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
        try:
            return run(integral, budget, rng)
        except ModelError as error:  # in a graph of our making, which is no fault of the model
            raise EstimationError(str(error)) from error

    return run_read


def sharp_quadrature(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
    estimate = quadrature.sharp_quadrature(integral.target, _few_modes(integral, rng), budget)
    if estimate is None:
        raise EstimationError("The grids did not agree closely enough.")
    return estimate


def on_grids(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
    estimate = quadrature.quadrature(integral.target, _modes(integral, rng), budget)
    if estimate.mcse > max(budget.target_mcse, 0.01):
        raise EstimationError('The quadrature did not converge. Use method="auto".')
    return estimate


def adaptive(integral: Integral, budget: Budget, rng: Rng, last_resort: bool = False) -> Estimate:
    modes = _modes(integral, rng)
    return basins.from_modes(
        integral.target, modes, budget=budget, rng=rng, last_resort=last_resort
    )


def around_few_modes(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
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
        require_one_scale(integral.target, rough, modes[0].log_mass, np.random.default_rng(0))
        raise


def globally(integral: Integral, budget: Budget, rng: Rng, on_trial: bool = False) -> Estimate:
    """Sorting the labels would cut apart what its proposals follow whole, so that is left out
    wherever they see the labels themselves, and on trial, so that the two searches differ."""
    assert integral.prior is not None
    if len(Labels.of(integral.target, integral.prior(LINE_POINTS, rng)).columns) or on_trial:
        integral = replace(integral, reductions=())
    run = partial(global_search.integrate_globally, on_trial=on_trial)
    return on_the_easiest_form(run)(integral, budget, rng)


def from_rough_points(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
    points, starts = integral.typical_points(_ROUGH_POINTS, rng), _prior_starts(integral, rng)
    return basins.from_rough_points(integral.target, points, budget=budget, rng=rng, starts=starts)


def savage_dickey(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
    """Over the parent's integral and times the prior density at the point, the integral over the
    slice is the posterior density there. So this is the ratio with no density estimate."""
    assert integral.slicing is not None
    sliced = integral.slicing(integral, rng)
    if sliced is not None:
        integral = replace(integral, reductions=[lambda *_: sliced])
    estimate = on_the_easiest_form(from_rough_points)(integral, budget, rng)
    return replace(estimate, method=Method.SAVAGE_DICKEY)


def from_trace(method: Method) -> Run:
    def run(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
        assert integral.trace is not None
        starts = _prior_starts(integral, rng)
        return basins.from_trace(
            integral.target, integral.trace, method=method, budget=budget, rng=rng, starts=starts
        )

    def run_and_record(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
        return replace(on_the_easiest_form(run)(integral, budget, rng), trace=integral.trace)

    return run_and_record


def after_sampling(method: Method) -> Run:
    def run(integral: Integral, budget: Budget, rng: Rng) -> Estimate:
        """Our own fit is retried with stricter settings while it shows trouble."""
        assert integral.sampler is not None
        for attempt in range(SAMPLER_ATTEMPTS):
            is_last = attempt == SAMPLER_ATTEMPTS - 1
            trace = integral.sampler(attempt, rng)
            if trace.divergent_share > HARMLESS_DIVERGENCES * 2**attempt and not is_last:
                continue
            try:
                estimate = from_trace(method)(replace(integral, trace=trace), budget, rng)
            except EstimationError as error:
                if is_last or isinstance(error, ManyModesError):
                    raise
                continue
            if estimate.diagnostics.get("r_hat", 1) < _GOOD_R_HAT:
                break
        return estimate.noting(fits=attempt + 1)

    return run
