"""Bridge, importance and reciprocal estimates from one set of weights.

With ``w = target / proposal``, for any cap ``c``

    Z = E_proposal[w / (w + c)] / E_target[1 / (w + c)]        (Meng and Wong 1996).

A cap near ``Z`` is the classical optimal bridge, and an infinite one is importance sampling.
Quasi-random proposal points are worth far more than autocorrelated draws, so the best cap is
usually far above ``Z``. It is chosen by the estimated error.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logsumexp
from scipy.stats import chi2

from bfmodels.core.errors import EstimationError
from bfmodels.core.methods import Method
from bfmodels.estimators import error_model
from bfmodels.estimators.diagnostics import (
    PARETO_K_LIMIT,
    effective_size,
    pareto_k,
    variance_of_mean,
    weights_size,
)
from bfmodels.estimators.estimate import Estimate
from bfmodels.estimators.routes.cross_fitting import (
    BridgedSample,
    CrossFittedWeights,
    replicate_errors,
)

_LOG_CAPS = np.log([1, 4, 16, 64, 512])
_NO_CAP = 40.0
_FEWEST_EFFECTIVE = 40
_HARMLESS_SHARE = 0.005
_RECIPROCAL_MASS = 0.95


class ForeignDrawsError(EstimationError):
    """The draws are not from the target, which more proposal points cannot mend."""


@dataclass(frozen=True)
class _Ratio:
    """An estimate as a ratio of two means, with the relative variance of each."""

    log_value: float
    point_variance: float
    draw_variance: float
    log_cap: float
    terms: tuple[np.ndarray, ...]

    @property
    def mcse(self) -> float:
        rounding = error_model.RELATIVE_LOG_ERROR * (1 + abs(self.log_value))
        return float(np.sqrt(self.point_variance + self.draw_variance) + rounding)


def estimate_from_weights(fitted: CrossFittedWeights, method: Method) -> Estimate:
    """The estimate by bridge, importance or reciprocal sampling, or a refusal."""
    if not np.isfinite(fitted.at_points).any():
        raise EstimationError("The density is zero at every proposal point.")
    centre = _classical_bridge(fitted)
    ratios = [_bridge(fitted, centre, centre + log_cap) for log_cap in _LOG_CAPS]
    best = min(_with_bias(ratios), key=lambda ratio: ratio.mcse)
    if method == Method.IMPORTANCE:
        chosen = _bridge(fitted, centre, centre + _NO_CAP)
    else:
        chosen = _reciprocal(fitted, centre) if method == Method.RECIPROCAL else best
    diagnostics = _judge(chosen, method)
    if _disagree(ratios[0], best) or _disagree(chosen, best) or fitted.mismatch(centre) > 0.1:
        raise ForeignDrawsError(
            "The draws do not follow this log density: they come from another model or other "
            "data, or have not converged. Sample this model again."
        )
    diagnostics |= {
        "draws": len(fitted.at_draws),
        "proposal_points": fitted.at_points.size,
        "undefined_points": fitted.undefined,
        "log_weight_sd": float(np.std(np.minimum(fitted.at_draws - centre, 50))),
        "mass_beyond_draws": fitted.mass_beyond_draws(centre + _LOG_CAPS[-1]),
        "draw_error_share": chosen.draw_variance / chosen.mcse**2,
    }
    sample = BridgedSample(fitted, best.log_cap)
    return Estimate(chosen.log_value, chosen.mcse, method, diagnostics, sample)


def _with_bias(ratios: list[_Ratio]) -> list[_Ratio]:
    """A low cap trusts the draws to show the mass at high weights. If a higher cap finds more
    there than its own noise explains, the draws missed it, and the gap counts as error."""
    judged = []
    for number, ratio in enumerate(ratios):
        gaps = [
            higher.log_value
            - ratio.log_value
            - np.sqrt(max(higher.point_variance - ratio.point_variance, 0))
            for higher in ratios[number:]
        ]
        judged.append(replace(ratio, draw_variance=ratio.draw_variance + max(gaps) ** 2))
    return judged


def _classical_bridge(fitted: CrossFittedWeights) -> float:
    at_points = fitted.at_points.ravel()[:: 1 + fitted.at_points.size // 8192]

    def imbalance(log_value: float) -> float:
        return expit(at_points - log_value).mean() - expit(log_value - fitted.at_draws).mean()

    finite = np.append(at_points, fitted.at_draws)
    finite = finite[np.abs(finite) < 1e100]
    low, high = np.quantile(finite, 0.01) - 50, np.quantile(finite, 0.99) + 50
    if not imbalance(low) > 0 > imbalance(high):
        raise EstimationError("The draws and the density that was fitted to them do not overlap.")
    return float(brentq(imbalance, low, high, xtol=1e-3, maxiter=2000))


def _bridge(fitted: CrossFittedWeights, centre: float, log_cap: float) -> _Ratio:
    cap = np.exp(log_cap - centre)
    point_terms = cap * expit(fitted.at_points - log_cap)
    draw_terms = expit(log_cap - fitted.at_draws)
    numerator, denominator = point_terms.mean() + 1e-300, draw_terms.mean() + 1e-300
    point_variance = error_model.FEW_REPLICATES**2 * np.sum(replicate_errors(point_terms) ** 2)
    # The replicates may all have missed the largest weights, but the draws favour those. What
    # the draws show beyond the points' own tail counts as independent sampling error.
    seen = np.partition(point_terms.ravel(), -4)[-4]
    log_weights = np.clip(fitted.at_draws - centre, -50, 50)
    at_draws = np.exp(log_weights - np.logaddexp(0, log_weights + centre - log_cap))
    # Mass that not even one point is expected to reach is simply missed.
    unreached = at_draws > point_terms.size
    beyond = np.where(unreached, 0, np.maximum(at_draws - seen, 0))
    point_variance += (
        np.mean(beyond**2 * np.exp(-log_weights)) / point_terms.size + unreached.mean() ** 2
    )
    draw_variance = error_model.CROSS_FITTING_VARIANCE * variance_of_mean(draw_terms)
    return _Ratio(
        centre + float(np.log(numerator / denominator)),
        float(point_variance / numerator / numerator),
        draw_variance / denominator / denominator,
        log_cap,
        (point_terms.ravel(), draw_terms),
    )


def _reciprocal(fitted: CrossFittedWeights, centre: float) -> _Ratio:
    """Gelfand and Dey (1994), with the proposal cut to its core so that its tails are light."""
    limit = chi2.ppf(_RECIPROCAL_MASS, fitted.target.dim)
    inside = fitted.draw_radii < limit
    log_terms = np.where(inside, centre - fitted.at_draws, -np.inf)
    terms = np.exp(np.minimum(log_terms, 300))
    mass, mass_variance = _RECIPROCAL_MASS, 0.0
    if not np.isfinite(fitted.at_points).all():  # the proposal spills over the support's edge
        replicates = map(fitted.normal.replicate, range(len(fitted.at_points)))
        core = np.array([np.sum(normal**2, axis=0) < limit for normal in replicates])
        supported = core & np.isfinite(fitted.at_points)
        mass = supported.mean()
        mass_variance = np.sum(replicate_errors(supported) ** 2) / mass**2
    log_value = centre + np.log(mass * len(terms)) - logsumexp(log_terms)
    draw_variance = (
        error_model.FEW_REPLICATES**2 * variance_of_mean(terms) / (terms.mean() ** 2 + 1e-300)
    )
    return _Ratio(float(log_value), float(mass_variance), draw_variance, centre, (terms,))


def _judge(ratio: _Ratio, method: Method) -> dict[str, Any]:
    """Refuse a mean that rests on a few terms; its stated error would not hold."""
    sizes = [weights_size(terms) for terms in ratio.terms]
    remedy = (
        "Draw a longer trace, or reparameterise the model (non-centred, standardised predictors)."
        if method == Method.BRIDGE
        else 'Use method="bridge".'
    )
    if min(sizes) < _FEWEST_EFFECTIVE:
        raise EstimationError(
            f"The {method} estimate rests on only {min(sizes):.0f} effective points, because no "
            f"proposal fits the posterior well enough. {remedy}"
        )
    shapes = [pareto_k(terms) for terms in ratio.terms]
    for terms, shape in zip(ratio.terms, shapes, strict=True):
        # Among nearly equal terms the fitted shape is noise, and no tail is left to fear.
        if shape > PARETO_K_LIMIT and terms.max() > max(
            _HARMLESS_SHARE * terms.sum(), 10 * terms.mean()
        ):
            raise EstimationError(
                f"The weights of the {method} estimate have too heavy a tail (Pareto k = "
                f"{shape:.2f}) for its error to be known. {remedy}"
            )
    return {
        "pareto_k": shapes[0],
        "effective_points": sizes[0],
        "effective_draws": effective_size(ratio.terms[-1]),
    }


def _disagree(first: _Ratio, second: _Ratio) -> bool:
    """Estimates that lean on the draws to different degrees agree only if the draws are right."""
    return abs(first.log_value - second.log_value) > 0.05 + 5 * np.hypot(first.mcse, second.mcse)
