"""Missing observations are integrated out, and censored ones are data."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bfmodels as bf
from tests.support.helpers import QUIET, assert_evidence

pytestmark = pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")


def test_a_partly_observed_simplex():
    with pm.Model() as model:
        pm.Normal("mu")
        pm.Dirichlet("y", [2.0] * 3, observed=np.array([[0.2, 0.3, 0.5], [0.2, np.nan, np.nan]]))
    truth = stats.dirichlet.logpdf([0.2, 0.3, 0.5], [2] * 3) + stats.beta.logpdf(0.2, 2, 4)
    assert_evidence(bf.evidence(model, **QUIET), truth)


def test_a_missing_value_of_a_censored_variable():
    with pm.Model() as model:
        pm.Censored("y", pm.Normal.dist(pm.Normal("mu")), None, 3, observed=np.array([0.3, np.nan]))
    assert_evidence(bf.evidence(model, **QUIET), stats.norm.logpdf(0.3, 0, 2**0.5))


def test_imputed_censoring_needs_a_label_and_is_then_data():
    seen = np.array([-0.4, 0.1, 0.7])
    with pm.Model() as model:
        mu = pm.Normal("mu")
        above = pm.distributions.transforms.Interval(1.0, None)
        pm.Normal("late", mu, transform=above, shape=2, initval=[2.0, 2.0])
        pm.Normal("y", mu, observed=seen)
    with pytest.raises(bf.ModelError, match="potentials="):
        bf.evidence(model)
    grid = np.linspace(-8, 8, 4001)
    joint = stats.norm.pdf(seen[:, None], grid).prod(axis=0) * stats.norm.sf(1, grid) ** 2
    truth = np.log(np.trapezoid(joint * stats.norm.pdf(grid), grid))
    found = bf.evidence(bf.Hypothesis(model, potentials={"late": "likelihood"}), **QUIET)
    assert_evidence(found, truth)
