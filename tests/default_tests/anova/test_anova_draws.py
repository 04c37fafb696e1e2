"""The direct draws against NUTS on the PyMC model, which shares no arithmetic with them."""

import numpy as np
import pytest

import bfmodels as bf
from bfmodels.results.analysis.estimates import posterior_summary
from tests.default_tests.test_values import repeated
from tests.support.helpers import sample


@pytest.mark.parametrize(
    "formula",
    ["y ~ load", "y ~ cue / load + age + (1 + age|id)", "y ~ cue + (1|id) + (1|load) + (1|cue:id)"],
)
def test_the_draws_follow_the_model(formula):
    result = bf.anova(formula, repeated(trials=2).sample(frac=0.8, random_state=0))
    name = result.table().index[-1]
    direct = result.summary(name, 0.5)
    sampled = posterior_summary(sample(result.hypotheses[name].model), 0.5).loc[direct.index]
    width = (sampled["upper"] - sampled["lower"]).to_numpy()[:, None]
    quartiles = ["lower", "median", "upper"]
    assert np.abs((direct[quartiles] - sampled[quartiles]) / width).max(axis=None) < 0.3


def test_a_report_needs_no_sampler(no_mcmc):
    data = repeated(trials=2)
    strong = data.assign(y=data["y"] + 1e3 * (data["cue"] == data["cue"][0]))
    result = bf.anova("y ~ cue * load", strong, subject="id")
    effects = result.summary("cue")["median"].filter(like="cue_effect")
    assert np.ptp(effects) == pytest.approx(np.ptp(strong.groupby("cue")["y"].mean()), abs=0.1)
    assert "the difference for cue (" in result.report()
