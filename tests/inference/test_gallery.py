"""No false alarms: every ordinary model gets an answer, which a second route confirms."""

import numpy as np
import pytest

import bfmodels as bf
from tests.support.gallery import GALLERY
from tests.support.helpers import QUIET, sample


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
@pytest.mark.parametrize("name", GALLERY)
def test_two_routes_agree(name):
    """The default call, against a user's own trace: by bridge sampling if the default needed no
    MCMC, and else by importance sampling."""
    model = GALLERY[name]()
    first = bf.evidence(model, **QUIET)
    trace = sample(model, random_seed=2, cores=1)
    second = bf.evidence(
        model, trace, method="importance" if first.method == "bridge" else "bridge", random_seed=2
    )
    gap, error = first.log_evidence - second.log_evidence, np.hypot(first.mcse, second.mcse)
    print(f"{name}: {first.method} and {second.method} differ by {gap:+.4f} ± {error:.4f}")
    assert abs(gap) <= 4.5 * error
    assert first.mcse <= 0.05
