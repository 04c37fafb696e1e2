"""Solve the problems of one call, each once, and state their evidences."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bfmodels.backend.density.saturation import SATURATED, fragile_likelihoods, rounding_error
from bfmodels.backend.draws.convergence import remark_on
from bfmodels.backend.draws.sampling import sample_posterior
from bfmodels.backend.draws.traces import checked_trace
from bfmodels.backend.reductions.summing_out import with_labels
from bfmodels.core.errors import EstimationError, InputError, refusing
from bfmodels.core.methods import Method
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.integral import Trace
from bfmodels.estimators.latent.sample import LatentSample
from bfmodels.estimators.routes.table import integrate
from bfmodels.hypotheses.hypothesis import Hypothesis
from bfmodels.inference.fit import Fit, aided_by, integral_of, without_labels
from bfmodels.inference.fitted_posterior import FittedPosterior
from bfmodels.inference.nested import fit_region
from bfmodels.inference.options import Options
from bfmodels.inference.problem import Problem, Problems
from bfmodels.results.evidence import Evidence

_ROUNDING_POINTS, _PLAIN_ROUNDING, _MOST_ROUNDING = 128, 1e-11, 1e-4


class Fits:
    """Lives as long as the call. Hypotheses cut from one parent share its fit, or its failure."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._outcomes: dict[str, Fit | EstimationError] = {}
        self._sampled: dict[str, Any] = {}

    def of(self, problem: Problem) -> Fit:
        if problem.token not in self._outcomes:
            try:
                with refusing(EstimationError, "The estimate broke down", "Try another method."):
                    self._outcomes[problem.token] = self._solve(problem)
            except EstimationError as error:
                self._outcomes[problem.token] = error
        outcome = self._outcomes[problem.token]
        if isinstance(outcome, EstimationError):
            raise outcome
        return replace(outcome, problem=replace(outcome.problem, hypothesis=problem.hypothesis))

    def trace_of(self, problem: Problem) -> Any:
        """The trace that was given or last sampled, whether or not an estimate came of it."""
        problem = problem.base or problem
        return self._sampled.get(problem.token, problem.hypothesis.idata)

    def _solve(self, problem: Problem) -> Fit:
        options = self._options
        if problem.base is not None:
            return fit_region(problem, self.of(problem.base), options.budget)
        integral = replace(integral_of(problem), sampler=partial(self._sample, problem))
        if problem.parent is not None:
            as_ratio = options.method == Method.SAVAGE_DICKEY
            integral = aided_by(
                partial(self.of, problem.parent), problem, integral, as_ratio=as_ratio
            )
        rng = problem.rng("integral")
        found = integrate(integral, options.method, options.budget, rng)
        if problem.snapshot.conjugate is None:
            found = with_labels(problem.snapshot.summed, found, rng)
        return _with_rounding_error(Fit(problem, found))

    def _sample(self, problem: Problem, attempt: int, rng: np.random.Generator) -> Trace:
        snapshot, options = problem.snapshot, self._options
        idata = sample_posterior(snapshot, options.sample_kwargs, attempt, options.progressbar, rng)
        self._sampled[problem.token] = idata
        return without_labels(snapshot, checked_trace(snapshot.space, snapshot.target, idata))

    def evidence(self, problem: Problem) -> Evidence:
        is_ruled_out = (problem.base or problem).is_ruled_out
        fit = (
            Fit(problem, Estimate(-np.inf, 0.0, Method.EXACT)) if is_ruled_out else self.of(problem)
        )
        found = _whole_evidence(fit)
        if found.log_evidence == -np.inf or (fit.share and fit.share.log_value == -np.inf):
            return replace(found, log_evidence=-np.inf, mcse=0.0, shared_errors={}, posterior=None)
        if found.method == Method.GLOBAL and found.posterior and fit.share is None:
            return replace(found, idata=found.posterior.draws())
        return found if fit.share is None else _cut_to_region(found, fit, self._options)


def _with_rounding_error(fit: Fit) -> Fit:
    """Where a likelihood rounds to zero it cuts the posterior short, which then lies against that edge."""
    snapshot, found = fit.problem.snapshot, fit.integral
    if snapshot.conjugate is not None or not (fragile := fragile_likelihoods(snapshot.space)):
        return fit
    draw = found.sample.glimpse if isinstance(found.sample, LatentSample) else fit.points
    points = draw(_ROUNDING_POINTS, fit.problem.rng("rounding"))
    error = rounding_error(snapshot.density, fragile, points)
    if error > _MOST_ROUNDING:
        raise EstimationError(SATURATED)
    mcse = found.mcse + error * (error > _PLAIN_ROUNDING)
    return replace(fit, integral=replace(found, mcse=mcse))


def _whole_evidence(fit: Fit) -> Evidence:
    problem, integral, hypothesis = fit.problem, fit.integral, fit.problem.hypothesis
    given, diagnostics = (problem.base or problem).trace, dict(integral.diagnostics)
    if trace := integral.trace or given:
        diagnostics |= {"r_hat": trace.r_hat, "divergent_share": trace.divergent_share}
        if remark := remark_on(trace, was_used=integral.trace is not None):
            diagnostics["trace_remark"] = remark
    return Evidence(
        float(integral.log_value - problem.mass.log_value + hypothesis.log_jacobian),
        float(np.hypot(integral.mcse, problem.mass.mcse)),
        integral.method,
        diagnostics=diagnostics,
        idata=hypothesis.idata if trace is None else trace.idata,
        description=hypothesis.description,
        notes=(*hypothesis.notes, *problem.mass.notes, *problem.observations.notes),
        data=problem.observations.signature,
        improper=problem.improper,
        shared_errors=fit.errors,
        fixed=hypothesis._fixed,
        wording=hypothesis._wording,
        automatic_priors=hypothesis._automatic_priors,
        posterior=FittedPosterior(fit),
    )


def _cut_to_region(whole: Evidence, fit: Fit, options: Options) -> Evidence:
    share, prior, inequalities = fit.share, fit.problem.region_mass, fit.problem.inequalities
    assert share is not None and prior is not None and inequalities is not None
    errors = {**share.shared, fit.problem.token: float(np.hypot(share.own_error, prior.mcse))}
    mcse = float(np.linalg.norm(list(errors.values())))
    if options.method == Method.EXACT and mcse:
        raise InputError(f'{inequalities.text!r} has no closed form. Use method="auto".')
    diagnostics = {
        **whole.diagnostics,
        "log_prior_mass": prior.log_value,
        "log_posterior_mass": share.log_value,
    }
    if mcse > options.target_mcse:
        advice = "The error is above target_mcse, mostly from the mass of the region."
        diagnostics.setdefault("advice", advice)
    return replace(
        whole,
        log_evidence=whole.log_evidence + share.log_value - prior.log_value,
        mcse=mcse,
        method=prior.method if share.method == Method.EXACT and mcse else share.method,
        diagnostics=diagnostics,
        idata=None,
        shared_errors=errors,
    )


def posed_alone(hypothesis: Hypothesis, options: Options, rng: np.random.Generator) -> Problem:
    """For a hypothesis whose improper priors were already allowed."""
    return Problems([hypothesis], options, rng, may_rule_out=True).pose(
        hypothesis, allow_improper=True
    )


def posterior_of_model(hypothesis: Hypothesis) -> FittedPosterior:
    """Draws of a hypothesis whose evidence is not wanted."""
    options = Options(target_mcse=0.1, progressbar=False)
    problems = Problems([hypothesis], options, np.random.default_rng(0))
    return FittedPosterior(Fits(options).of(problems.pose(hypothesis, allow_improper=True)))
