"""The A/B test of Kass and Vaidyanathan (1992)."""

from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.core.prior import Prior
from bfmodels.data.statistics import broadcast, require_counts
from bfmodels.default_tests.effects import (
    BellPrior,
    Drawing,
    Effect,
    EffectModel,
    checked_interval,
    combined,
    effect_comparison,
)
from bfmodels.estimators.special.quadrature_1d import log_integrals
from bfmodels.results.comparison import Comparison

_STANDARD = Prior("Normal", mu=0, sigma=1)
_SIGNS = np.array([-0.5, 0.5])
_EDGES = np.array([-9.0, -3, 0, 3, 9])


def ab_test(
    successes: Any, trials: Any, *, prior: Any = _STANDARD, interval: Any = None
) -> Comparison:
    """Does a treatment change a rate of success?

    The log odds are ``beta - psi / 2`` for the control and ``beta + psi / 2`` for the treatment,
    with ``beta ~ Normal(0, 1)``. The posterior also holds the two rates, their ``difference`` and
    the relative ``lift``.

    Parameters
    ----------
    successes, trials
        Two counts each, the control first.
    prior, interval
        For ``psi``, the log odds ratio.
    """
    (hits, sizes), _ = broadcast(successes=successes, trials=trials)
    if hits.shape != (2,):
        raise InputError(
            "successes and trials must each hold two counts: the control's, then the treatment's."
        )
    require_counts("successes", hits)
    require_counts("trials", sizes, 1)
    if np.any(hits > sizes):
        raise InputError(
            "There are more successes than trials. Pass both groups' successes first, then their "
            "trials."
        )
    bell, arms = BellPrior.of(prior), _Arms(hits, sizes - hits)
    effect = Effect(
        "psi",
        "the log odds ratio of the treatment to the control",
        "treatment",
        "control",
        bell.stated,
        interval=checked_interval(interval),
    )
    pieces, null = effect.pieces(), arms.log_marginal(np.zeros(1))[0]
    centre = float(np.diff(np.log((hits + 0.5) / (arms.misses + 0.5)))[0])
    peaks = [
        (centre, float(np.sqrt(np.sum(1 / (hits + 0.5) + 1 / (arms.misses + 0.5))))),
        (bell.location, bell.scale),
    ]
    # With no successes in one arm and no failures in the other, only the prior ends the integral.
    reach = 200 + 1e10 * bell.scale * bool(np.any((hits == 0) & (arms.misses[::-1] == 0)))
    model = EffectModel(
        lambda psi: arms.log_marginal(psi) - null, bell.log_density, peaks, reach, pieces
    )
    masses = bell.log_masses(pieces)

    def full() -> Any:
        from bfmodels.default_tests.models import ab_model

        return ab_model(hits, sizes, bell.stated)

    def simulate(draws: Any, rng: np.random.Generator) -> tuple[Array, Array]:
        psi = draws["psi"][:, None]
        return rng.binomial(
            sizes.astype(int), expit(rng.normal(size=psi.shape) + psi * _SIGNS)
        ), hits

    return effect_comparison(
        f"A/B test, {hits[0]:,.0f} of {sizes[0]:,.0f} against {hits[1]:,.0f} of {sizes[1]:,.0f}",
        effect,
        combined(model.log_masses) - combined(masses),
        full=full,
        drawing=Drawing(lambda: model, lambda: masses, arms.rates),
        simulate=simulate,
        settings=("scale", "location"),
        again=lambda **settings: ab_test(
            hits, sizes, prior=bell.changed(**settings).stated, interval=interval
        ),
    )


class _Arms:
    def __init__(self, hits: Array, misses: Array) -> None:
        self.hits, self.misses = hits, misses

    def _log_joint(self, beta: Array, psi: Array) -> Array:
        odds = beta[..., None] + psi[..., None] * _SIGNS
        return log_expit(odds) @ self.hits + log_expit(-odds) @ self.misses - beta**2 / 2

    def _peak(self, psi: Array) -> tuple[Array, Array]:
        """The mode and width of beta given psi. Its log density is concave, so bisection is safe."""
        sizes, offsets = self.hits + self.misses, psi[:, None] * _SIGNS
        low, high = -np.abs(psi) - 40, np.abs(psi) + 40
        for _ in range(32 + int(np.log2(1 + np.abs(psi).max()))):
            mode = (low + high) / 2
            rising = self.hits.sum() - expit(mode[:, None] + offsets) @ sizes > mode
            low, high = np.where(rising, mode, low), np.where(rising, high, mode)
        rates = expit(mode[:, None] + offsets)
        return mode, (1 + (rates * (1 - rates)) @ sizes) ** -0.5

    def log_marginal(self, psi: Array) -> Array:
        flat = psi.ravel()
        mode, width = self._peak(flat)
        edges = np.column_stack([mode - 10, mode[:, None] + width[:, None] * _EDGES, mode + 10])
        return log_integrals(lambda beta, row: self._log_joint(beta, flat[row]), edges).reshape(
            psi.shape
        )

    def rates(self, psi: Array, rng: np.random.Generator) -> dict[str, Array]:
        mode, width = self._peak(psi)
        grid = (
            mode[:, None] + width[:, None] * (np.arange(-70, 70) + rng.random((len(psi), 1))) / 10
        )
        beta = grid[
            np.arange(len(psi)),
            np.argmax(self._log_joint(grid, psi[:, None]) + rng.gumbel(size=grid.shape), axis=1),
        ]
        control, treatment = expit(beta - psi / 2), expit(beta + psi / 2)
        return {
            "p_control": control,
            "p_treatment": treatment,
            "difference": treatment - control,
            "lift": treatment / control - 1,
        }
