"""The PyMC model of the t tests."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bfmodels.backend.audit.labels import attach_lineage
from bfmodels.backend.build.priors import build_prior
from bfmodels.core.arrays import Array
from bfmodels.core.prior import Prior
from bfmodels.default_tests.shared.model_parts import scale_parameter, standard_scores
from bfmodels.hypotheses.hypothesis import Hypothesis


def stand_ins(differences: Array, counts: list[Array]) -> list[Array]:
    """Groups of variance 1 whose means differ by this much in each study."""
    groups = [np.concatenate([standard_scores(n) for n in count]) for count in counts]
    groups[0] += np.repeat(differences, counts[0])
    return groups


def t_model(
    groups: list[Array],
    counts: list[Array],
    mu: float,
    prior: Prior,
    equal_var: bool,
    in_units: str | None = None,
) -> Hypothesis:
    """Each group holds its studies one after another, and ``counts`` their sizes.

    With a name ``in_units``, the prior is that of the mean or the difference itself.
    """
    study = np.concatenate([np.repeat(range(len(count)), count) for count in counts])
    y = np.concatenate(groups)
    is_first = np.arange(len(y)) < len(groups[0])
    shape = () if len(counts[0]) == 1 else (len(counts[0]),)
    with pm.Model(model=None) as model:
        effect = build_prior(prior, in_units or "delta")
        sigma = scale_parameter("sigma", np.full(shape, y.std()), shape=shape)
        spread = sigma[study] if shape else sigma
        mean = effect if in_units else mu + effect * spread
        if len(groups) == 2:
            level = pm.Flat("grand_mean", shape=shape, initval=np.full(shape, y.mean()))
            mean = (level[study] if shape else level) + np.where(is_first, 0.5, -0.5) * mean
        if not equal_var:
            share = pm.Beta("variance_share", 1, 1)
            spread = spread * pt.sqrt(2 * pt.where(is_first, share, 1 - share))
        pm.Normal("y", mean, spread, observed=y)
    return Hypothesis(attach_lineage(model, "t test"))
