"""The evidence as the rows come in: fit a few sizes, and reweigh each fit up to the next.

That next fit checks the stretch before it. Where the two disagree, the stretch is halved.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np

from bfmodels.backend.graph.rewrites import stabilised
from bfmodels.backend.where.region_mass import box_mass
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, reading_a_model
from bfmodels.core.methods import Method
from bfmodels.core.progress import counted
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.special.nested_sample import NestedSample
from bfmodels.estimators.special.sobol import REPLICATES
from bfmodels.inference.fit import Fit
from bfmodels.inference.sensitivity import fit_behind
from bfmodels.results.analysis.curves import stacked
from bfmodels.results.evidence import Evidence
from bfmodels.results.scores import Scores

# With this many times the rows a posterior is half as wide, and the earlier sample still covers it.
_GROWTH = 4.2
_FEWEST_EFFECTIVE = 20
# So few rows leave a funnel, which is costly to fit, but are close enough to the prior for its draws.
_FEW_ROWS, _PRIOR_VALUES = 2, 2**20
_SHARE_OF_THE_TARGET = 0.7  # the rest is for the error of the fit that is reweighed
_BATCH_VALUES = 2**20


@dataclass(frozen=True)
class Stage:
    """The comparison of the first so many ``rows``."""

    rows: int
    scores: Scores
    evidences: Mapping[str, Evidence]


def sequence(
    up_to: Callable[[int], Stage], sizes: list[int], target_mcse: float, *, skips: bool
) -> Scores:
    """If it ``skips``, sizes that hold too little for a comparison are left out."""

    @cache
    def stage_at(rows: int) -> Stage | None:
        try:
            return up_to(rows)
        except InputError:
            if skips:
                return None
            raise

    def fill(start: Stage | None, low: int, high: int) -> dict[int, Scores]:
        """The sizes above ``low`` and up to ``high``, from the last fit, or else from the prior."""
        between, end = [n for n in sizes if low < n < high], stage_at(high)
        found = _reweighed(start, end, between, target_mcse) if between and end else None
        if found is None and between:
            middle = between[len(between) // 2]
            return fill(start, low, middle) | fill(stage_at(middle) or start, middle, high)
        return (found or {}) | ({high: end.scores} if end else {})

    fitted, whole = [sizes[-1]], stage_at(sizes[-1])
    is_exact = whole is not None and not whole.scores.total_error.any()
    while not is_exact and (earlier := [n for n in sizes if _FEW_ROWS < n < fitted[-1]]):
        fitted.append(next((n for n in earlier if n * _GROWTH >= fitted[-1]), earlier[-1]))
    parts: dict[int, Scores] = {}
    for low, high in counted(pairwise([0, *fitted[::-1]]), len(fitted)):
        parts |= fill(stage_at(low) if low else None, low, high)
    return stacked([parts[n] for n in sorted(parts)], "n", np.array(sorted(parts)))


@reading_a_model()
def _reweighed(
    start: Stage | None, end: Stage, between: list[int], target_mcse: float
) -> dict[int, Scores] | None:
    sizes, logs, errors = np.array([start.rows if start else 0, *between, end.rows]), [], []
    for name, after in end.evidences.items():
        if after.posterior is None:  # the data rule it out, from some row on
            return None
        later, before = fit_behind(after), start and start.evidences[name]
        fit = fit_behind(before) if before else _before_any_row(later)
        found = _gains(fit, later, sizes) if fit else None
        if found is None:
            return None
        values, own = found[0] + (before.log_evidence if before else 0), found[1]
        known = np.linalg.norm([before.mcse if before else 0, after.mcse, own[-1]])
        unexplained = np.maximum(abs(values[-1] - after.log_evidence) - 2 * known, 0)
        logs.append(values[:-1])
        errors.append(np.hypot(own[:-1], unexplained))
        if not np.all(errors[-1] < target_mcse * (_SHARE_OF_THE_TARGET if start else 1)):
            return None
    scores = start.scores if start else replace(end.scores, own_error=0.0, shared_errors=None)
    values = np.array(logs)
    if scores.relative_to is not None:
        values = values - values[scores.position(scores.relative_to)]
    return {
        rows: replace(scores, log_evidence=own, own_error=np.hypot(scores.own_error, error))
        for rows, own, error in zip(between, values.T, np.transpose(errors), strict=True)
    }


def _before_any_row(later: Fit) -> Fit | None:
    """With draws of the prior, if that is plain."""
    problem, snapshot = later.problem, later.problem.snapshot
    if problem.improper or problem.mass.parts or problem.mass.log_value:
        return None
    if _is_closed(later) or not snapshot.space.dim:
        return later
    shape = (REPLICATES, _PRIOR_VALUES // REPLICATES // snapshot.space.dim, 1)
    points = snapshot.prior_points.exact(shape[0] * shape[1], problem.rng("first rows"))
    if points is None:
        return None
    sample = NestedSample(points.reshape(*shape, -1), np.zeros(shape), np.ones(shape[:2]))
    return Fit(problem, Estimate(0.0, 0.0, Method.PRIOR_DRAWS, sample=sample))


def _gains(fit: Fit, later: Fit, sizes: Array) -> tuple[Array, Array] | None:
    """In the log evidence from the first size to each of the others, and their errors."""
    problem, density = fit.problem, later.problem.snapshot.density
    if _is_closed(fit) and _is_closed(later):
        logs = np.array([_closed_form(later, rows) for rows in sizes])
        return (logs[1:] - logs[0], np.zeros(len(sizes) - 1)) if np.isfinite(logs).all() else None
    (observed,) = density.space.model.observed_RVs
    term = density.terms[observed.name]
    if not term.ndim:  # the rows are one time series
        return None
    by_row = density.space.program(
        [stabilised(term.sum(axis=tuple(range(1, term.ndim)))[sizes[0] :])]
    )
    space = density.space
    region = problem.inequalities.on(space) if problem.inequalities and space.dim else None

    def log_ratios(points: Array) -> Array:
        sums = [
            np.add.reduceat(by_row(space.split(part), len(part))[0], sizes[:-1] - sizes[0], axis=1)
            for part in np.array_split(points, 1 + len(points) * sizes[-1] // _BATCH_VALUES)
        ]
        logs = np.vstack([np.zeros(len(points)), np.cumsum(np.concatenate(sums), axis=1).T])
        return logs + (region.log_indicator(points) if region else 0)

    sample = ((fit.share and fit.share.inside) or fit.integral).sample
    if not space.dim:
        return log_ratios(np.empty((1, 0)))[1:, 0], np.zeros(len(sizes) - 1)
    if sample is None:
        return None
    here, *others = sample.log_means(log_ratios)
    if min(each.effective_size for each in others) < _FEWEST_EFFECTIVE:
        return None
    gains = np.array([each.log_value - here.log_value for each in others])
    return gains, np.array([np.linalg.norm(each.errors - here.errors) for each in others])


def _is_closed(fit: Fit) -> bool:
    is_conjugate = fit.integral.method == Method.EXACT and fit.problem.snapshot.conjugate
    return bool(is_conjugate) and (fit.share is None or fit.share.method == Method.EXACT)


def _closed_form(fit: Fit, rows: int) -> float:
    """Up to the prior mass of any region; NaN if the region's share has no closed form."""
    conjugate, inequalities = fit.problem.snapshot.conjugate, fit.problem.inequalities
    assert conjugate is not None
    conjugate = conjugate.first(rows)
    if inequalities is None or not inequalities.space.dim:
        return conjugate.log_evidence
    share = box_mass(
        conjugate.elementwise_posteriors, inequalities.space, inequalities.on(inequalities.space)
    )
    return conjugate.log_evidence + (share.log_value if share else np.nan)
