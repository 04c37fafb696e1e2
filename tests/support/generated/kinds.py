"""From a seed to a case."""

import warnings

import numpy as np
import pymc as pm

from tests.support.generated.case import Case, Draw
from tests.support.generated.counts import counts
from tests.support.generated.discrete import discrete
from tests.support.generated.ignored import ignored
from tests.support.generated.linear import linear
from tests.support.generated.modes import modes
from tests.support.generated.scalar import scalar
from tests.support.generated.unsound import unsound

# Each kind fills the current model and returns its log evidence. The numbers are percentages.
KINDS = {ignored: 23, scalar: 26, linear: 24, counts: 10, discrete: 8, modes: 4, unsound: 5}


def generate(seed):
    d = Draw(seed)
    with warnings.catch_warnings(), np.errstate(all="ignore"), pm.Model() as model:
        warnings.simplefilter("ignore")  # PyMC warns of imputation and of mixed supports
        truth = d.pick(KINDS)(d)
    recipe = ", ".join(d.notes)
    if truth is not None:
        truth = float(truth)
        assert np.isfinite(truth) and d.precision < 1e-4, f"no precise truth for {seed}: {recipe}"
    return Case(model, truth, float(d.precision), recipe, d.potentials, tuple(d.regions))
