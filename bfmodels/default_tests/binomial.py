"""The binomial test."""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy.special import betainc, betaincc, expit, logit

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, require_positive
from bfmodels.core.prior import Prior, as_prior, in_pymc_terms
from bfmodels.data.columns import as_factor, dropped_rows_note
from bfmodels.data.formulas import level_position
from bfmodels.data.statistics import Layout, broadcast, require_counts
from bfmodels.default_tests.effects import (
    Drawing,
    Effect,
    EffectModel,
    checked_interval,
    combined,
    effect_comparison,
)
from bfmodels.estimators.special.functions import log_gamma_ratio
from bfmodels.estimators.special.quadrature_1d import edges_around, log_integrals
from bfmodels.results.comparison import Comparison

_UNIFORM = Prior("Beta", alpha=1, beta=1)


def binomial_test(
    successes: Any,
    trials: Any = None,
    *,
    success: Any = None,
    p0: float = 0.5,
    prior: Any = _UNIFORM,
    interval: Any = None,
) -> Comparison:
    """Is a rate ``p0``, or does it follow a beta prior?

    Parameters
    ----------
    successes, trials
        Counts, or arrays of them for many tests. Without ``trials``, a column of outcomes.
    success
        The outcome that counts as a success, unless the column is 0/1 or boolean.
    interval
        ``(low, high)`` for the rate, which adds the hypotheses ``inside`` and ``outside``.

    Examples
    --------
    >>> round(binomial_test(9, 10).bf10, 3)
    9.309
    """
    if not require_positive("p0", p0) < 1:
        raise InputError(f"p0 must lie between 0 and 1, not {p0!r}.")
    notes: tuple[str, ...] = ()
    outcomes, rate = None, "the rate of success"
    if trials is None:
        outcomes, notes = _outcomes(successes, success)
        successes, trials = outcomes.sum(), len(outcomes)
        rate = rate if success is None else f"the rate of {success!r}"
    elif success is not None:
        raise InputError(
            "success= is for a column of outcomes. With trials=, pass the count of successes."
        )
    (successes, trials), layout = broadcast(successes=successes, trials=trials)
    require_counts("trials", trials)
    require_counts("successes", successes)
    if np.any(successes > trials):
        raise InputError("There are more successes than trials. Pass the successes first.")
    effect = Effect(
        "p", rate, "p", f"{p0:g}", as_prior(prior), float(p0), checked_interval(interval, 0, 1)
    )

    def growing() -> Comparison:
        assert outcomes is not None
        sizes = np.arange(1.0, len(outcomes) + 1)
        return _compare(
            np.cumsum(outcomes), sizes, Layout(("n",), {"n": sizes.astype(int)}), effect, notes
        )

    def again(**settings: Any) -> Comparison:
        changed = Prior(
            "Beta",
            **{**dict(zip(("alpha", "beta"), _shapes(effect.prior), strict=True)), **settings},
        )
        return binomial_test(successes, trials, p0=p0, prior=changed, interval=interval)

    return _compare(
        successes,
        trials,
        layout,
        effect,
        notes,
        settings=("alpha", "beta"),
        again=again,
        growing=None if outcomes is None else growing,
    )


def _outcomes(column: Any, success: Any) -> tuple[Array, tuple[str, ...]]:
    if np.ndim(column) == 0:
        raise InputError(
            "Pass the number of trials as well, as in binomial_test(9, 10), or a column of "
            "outcomes."
        )
    labels = as_factor(column, "The outcomes")
    codes = labels.codes[labels.codes >= 0]
    if success is not None:
        is_absent = len(labels.levels) == 1 and {success, *labels.levels} == {0, 1}
        hits = (
            np.zeros(len(codes))
            if is_absent
            else 1.0 * (codes == level_position(labels, success, "outcome"))
        )
    elif {str(level).removesuffix(".0") for level in labels.levels} <= {"0", "1", "False", "True"}:
        hits = np.array([str(level)[0] in "1T" for level in labels.levels], dtype=float)[codes]
    else:
        raise InputError(
            f"Say which of the outcomes {labels.levels[:6]} is a success, with success=."
        )
    return hits, dropped_rows_note(len(labels.codes) - len(codes))


def _shapes(prior: Prior | None) -> tuple[float, float]:
    given = in_pymc_terms(prior.family, prior.parameters) if prior else {}
    if (
        prior
        and prior.family == "Uniform"
        and (given.get("lower", 0), given.get("upper", 1)) == (0, 1)
    ):
        return 1.0, 1.0
    if prior is None or prior.family != "Beta" or given.keys() != {"alpha", "beta"}:
        raise InputError(
            'prior must be Prior("Beta", alpha=, beta=), or by mode and concentration. For any '
            "other, use declare()."
        )
    return require_positive("alpha", given["alpha"]), require_positive("beta", given["beta"])


def _log_density_of_odds(a: float, b: float, x: Array) -> Array:
    """Beta's density on the log odds, measured from its mode so that large counts keep their digits."""
    mode = math.log(a / b)
    top = -log_gamma_ratio([a, b], [a + b], [(0, a, -a), (0, b, -b), (0, a + b, a + b)])
    rise = np.logaddexp(math.log(b / (a + b)), math.log(a / (a + b)) + x - mode)
    near = np.log1p(a / (a + b) * np.expm1(np.clip(x - mode, -1, 1)))
    return top + a * (x - mode) - (a + b) * np.where(np.abs(x - mode) < 1, near, rise)


def _peak(a: float, b: float) -> tuple[float, float]:
    return math.log(a / b), math.sqrt(1 / max(a, 1) + 1 / max(b, 1))


def _log_masses(a: float, b: float, pieces: Array) -> Array:
    upper = pieces[:, 0] > a / (a + b)
    tails = np.where(upper[:, None], betaincc(a, b, pieces), betainc(a, b, pieces))
    masses = np.abs(tails[:, 1] - tails[:, 0])
    lost = (masses < np.maximum(1e-250, 1e-6 * tails.max(axis=1))) & (pieces[:, 1] > pieces[:, 0])
    with np.errstate(divide="ignore"):
        logs = np.log(masses)
    if lost.any():
        edges = edges_around([_peak(a, b)], logit(pieces[lost]), 60 / min(a, b, 1))
        logs[lost] = log_integrals(lambda x, _: _log_density_of_odds(a, b, x), edges)
    return logs


def _compare(
    successes: Array,
    trials: Array,
    layout: Layout,
    effect: Effect,
    notes: tuple[str, ...],
    **more: Any,
) -> Comparison:
    (a, b), pieces, p0 = _shapes(effect.prior), np.clip(effect.pieces(), 0, 1), effect.null
    before = _log_masses(a, b, pieces)

    def log_two_sided(s: float, f: float) -> float:
        return log_gamma_ratio(
            [a + s, b + f, a + b], [a + b + s + f, a, b], [(0, p0, -s), (1, -p0, -f)]
        )

    @cache
    def log_masses(s: float, f: float) -> Array:
        return log_two_sided(s, f) + _log_masses(a + s, b + f, pieces)

    counts = zip(successes.ravel().tolist(), (trials - successes).ravel().tolist(), strict=True)
    with np.errstate(invalid="ignore"):
        logs = (
            combined(np.array([log_masses(*each) for each in counts]).T) - combined(before)[:, None]
        )

    def model() -> EffectModel:
        s, f = float(successes), float(trials - successes)

        def log_ratio(x: Array) -> Array:
            return (
                log_two_sided(s, f)
                + _log_density_of_odds(a + s, b + f, x)
                - _log_density_of_odds(a, b, x)
            )

        peaks = [_peak(a + s, b + f), _peak(a, b)]
        return EffectModel(
            log_ratio,
            lambda x: _log_density_of_odds(a, b, x),
            peaks,
            60 / min(a, b, 1),
            logit(pieces),
        )

    def full() -> Any:
        from bfmodels.hypotheses.declare import declare

        return declare("Binomial", observed=successes, n=trials, p=effect.prior)

    title = "Binomial test" if layout.dims else f"Binomial test, {successes:,.0f} of {trials:,.0f}"
    drawing = Drawing(model, lambda: before, link=logit, unlink=expit)
    return effect_comparison(
        title,
        effect,
        logs.reshape(-1, *successes.shape),
        full=full,
        drawing=drawing,
        method="exact",
        notes=notes,
        simulate=lambda draws, rng: (rng.binomial(int(trials), draws["p"]), successes),
        **vars(layout),
        **more,
    )
