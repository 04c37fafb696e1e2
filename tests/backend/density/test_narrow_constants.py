"""Constants in narrow types stand for their values, whatever PyMC computes from them."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

from bfmodels.backend.density.log_density import Density

SMALL = pt.constant(np.int8(100))


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (lambda: pm.Gamma("x", 164, 3), stats.gamma(164, scale=1 / 3)),
        (
            lambda: pm.Gamma("x", 9, np.float32(1.1)),
            stats.gamma(9, scale=1 / float(np.float32(1.1))),
        ),
        (lambda: pm.HalfNormal("x", tau=3), stats.halfnorm(scale=3**-0.5)),
        (lambda: pm.HalfNormal("x", pt.sqrt(SMALL + SMALL)), stats.halfnorm(scale=200**0.5)),
        (lambda: pm.Truncated("x", pm.Exponential.dist(3), lower=0), stats.expon(scale=1 / 3)),
    ],
)
def test_a_prior_keeps_all_its_digits(prior, law):
    with pm.Model() as model:
        prior()
    found = Density.of(model).values(np.array([[0.7]]))[0]
    assert found == pytest.approx(law.logpdf(np.exp(0.7)) + 0.7, rel=1e-13)
