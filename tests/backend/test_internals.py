"""The private names of dependencies still do what the backend relies on."""

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from pymc.distributions import transforms

from bfmodels.backend import internals
from tests.support.helpers import QUIET


def test_default_transforms():
    assert internals.pymc_default_transform(pm.HalfNormal.dist()) is transforms.log
    assert internals.pymc_default_transform(pm.Normal.dist()) is None


def test_a_users_logp_is_told_from_pymcs():
    assert internals.has_pymc_density(pm.Gamma.dist(1, 1).owner.op)
    assert not internals.has_pymc_density(pm.CustomDist.dist(logp=lambda x: -x).owner.op)


def test_printed_names():
    assert internals.printed_name(pm.HalfCauchy.dist(1).owner.op) == "HalfCauchy"


def test_bambis_intercept_is_moved_back():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(10, 1, 20), "y": rng.normal(size=20)})
    model = bmb.Model("y ~ x", data)
    idata = model.fit(20, tune=20, chains=1, compute_convergence_checks=False, **QUIET)
    given, restored = idata.posterior, internals.with_centred_intercept(model, idata).posterior
    (name,) = (rv.name for rv in model.backend.model.free_RVs if "Intercept" in rv.name)
    expected = given["Intercept"] + given["x"] * data["x"].mean()
    assert restored[name].values == pytest.approx(expected.values)
