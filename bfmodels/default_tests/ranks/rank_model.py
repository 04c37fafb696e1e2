"""The PyMC model of a rank test, whose latent values are the highest of each block of ties."""

from functools import reduce

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import log_diff_normal_cdf
from scipy.special import gammaln, ndtri

from bfmodels.backend.audit.labels import attach_lineage
from bfmodels.backend.build.priors import build_prior
from bfmodels.core.prior import Prior
from bfmodels.default_tests.ranks.rank_likelihood import Ranks
from bfmodels.hypotheses.hypothesis import Hypothesis

_FAR_BELOW = 40.0


def rank_model(ranks: Ranks, prior: Prior) -> Hypothesis:
    """``steps`` are the logs of the gaps between the latent values. Without a floor the first is a value."""
    shares = np.cumsum(ranks.blocks.sum(axis=1)) / (ranks.blocks.sum() + 1)
    guess = ndtri((1 + shares) / 2 if ranks.signed else shares)
    start = np.append(np.log(guess[0]) if ranks.signed else guess[0], np.log(np.diff(guess)))
    with pm.Model(model=None) as model:
        delta = build_prior(prior, "delta")
        steps = pm.Flat("steps", shape=len(start), initval=start)
        logs = steps if ranks.signed else steps[1:]
        highest = pt.cumsum(
            pt.exp(logs) if ranks.signed else pt.concatenate([steps[:1], pt.exp(logs)])
        )
        floor = pt.zeros(1) if ranks.signed else -pt.abs(highest[:1]) - pt.abs(delta) - _FAR_BELOW
        lowest, shift = pt.concatenate([floor, highest[:-1]]), delta if ranks.signed else delta / 2
        total, rates = logs.sum() - gammaln(ranks.blocks + 1).sum(), []
        for counts, mean in zip(ranks.blocks.T, (shift, -shift), strict=True):
            masses = log_diff_normal_cdf(mean, 1.0, highest, lowest)
            total += masses @ counts
            # One of the block's values is its highest.
            weights = np.log(np.maximum(counts, 1e-300))
            rates.append(weights + pm.logp(pm.Normal.dist(mean), highest) - masses)
        pm.Potential("ranks", total + reduce(pt.logaddexp, rates).sum())
    return Hypothesis(
        attach_lineage(model, "rank test"),
        potentials={"ranks": "likelihood"},
        observed=ranks.blocks,
    )
