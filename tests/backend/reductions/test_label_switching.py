"""Labels are sorted where that separates modes, and only there."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bfmodels as bf
from tests.support.helpers import QUIET, assert_evidence
from tests.support.labelled import mixture


@pytest.mark.parametrize("count", [3, 8, 12])
def test_exchangeable_parameters_with_one_mode_are_left_unsorted(count):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("z", shape=count).sum(), observed=2.0)
    found = bf.evidence(model, **QUIET)
    assert_evidence(found, stats.norm.logpdf(2, 0, np.sqrt(count + 1)), within=0.002)
    assert "reductions" not in found.diagnostics


def test_the_components_of_a_mixture_are_sorted():
    y = np.array([-6, -2.0, 2, 6])
    with pm.Model() as model:
        pm.NormalMixture("y", np.full(4, 0.25), pm.Normal("mu", 0, 5, shape=4), 0.1, observed=y)
    found = bf.evidence(model, **QUIET)
    # Each observation has a component of its own, in any of 24 ways.
    assert_evidence(found, np.log(24 / 4**4) + stats.norm.logpdf(y, 0, np.hypot(5, 0.1)).sum())
    assert found.diagnostics["reductions"] == ["label sorting"]


@pytest.mark.parametrize("seed", range(2))
def test_labels_are_sorted_by_what_the_data_tell_apart(seed, no_mcmc):
    """The spreads and weights are all alike, so sorting by either would cut the mode in six."""
    found = bf.evidence(mixture(labels=False), random_seed=seed, progressbar=False)
    assert found.diagnostics["modes"] == 1
    assert found.mcse < 0.005
