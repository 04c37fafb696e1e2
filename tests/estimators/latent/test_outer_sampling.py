"""The checks on an inner integral that is unbiased, but not in a way that any sample shows."""

from dataclasses import dataclass

import numpy as np
import pytest

import bfmodels as bf
from bfmodels.estimators.latent.inner import InnerIntegral, Weighed
from bfmodels.estimators.latent.outer_sampling import integrate_outer
from bfmodels.estimators.latent.proposal import OuterProposal
from bfmodels.estimators.modes.peaks import Mode
from bfmodels.estimators.target import Budget, Target

NORMAL = Target(1, lambda x: -(x[:, 0] ** 2) / 2)


@dataclass(frozen=True, eq=False)
class NoisyTail(InnerIntegral):
    """Beyond 1.5 its log has noise whose sd grows at this ``rate``, with a mean weight of 1."""

    rate: float
    target, outer, work = NORMAL, np.arange(1), 1e6

    def __call__(self, outer, seed, keep):
        sd, logs = self.rate * np.maximum(outer - 1.5, 0), NORMAL(outer)[:, None]
        noise = sd * np.random.default_rng(seed).standard_normal(sd.shape) - sd**2 / 2
        return Weighed(outer[:, None], logs + noise, logs, np.ones(len(outer)))


def integrated(rate, seed):
    rng, mode = np.random.default_rng(seed), Mode(np.zeros(1), np.eye(1), 0.0)
    proposal = OuterProposal.around(NORMAL, mode, list, False, rng)
    return integrate_outer(NoisyTail(1, rate), proposal, None, Budget(), rng)[0]


@pytest.mark.parametrize("seed", range(3))
def test_noise_that_hides_a_tail_is_refused(seed):
    mild = integrated(0.2, seed)
    assert abs(mild.log_value - np.log(2 * np.pi) / 2) < 4 * mild.mcse
    with pytest.raises(bf.EstimationError, match="too noisy|too far from normal"):
        integrated(6, seed)
