"""Planning a regression from a pilot."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest

import bfmodels as bf
from bfmodels.data.resizing import resized
from bfmodels.workflow.pilot_study import PilotStudy
from tests.support.helpers import QUIET
from tests.support.trials import trials

PILOT = trials(6, 12).assign(
    arm=lambda x: np.where(x["subject"] < 4, "a", "b"),
    block=lambda x: x["subject"] * 2 + x["item"] % 2,
)


def test_a_larger_design_keeps_its_crossing_nesting_and_shares():
    terms = bf.glm("rt ~ arm + (1|subject) + (1|item) + (1|block)", PILOT).terms
    larger = resized(resized(terms, "item", 30)[0], "subject", 15)[0]
    table = pd.DataFrame({name: x.codes for name, x in larger.columns.items()})
    assert np.all(pd.crosstab(table["subject"], table["item"]) == np.ones((15, 30)))
    assert table.groupby("block")["subject"].nunique().tolist() == [1] * 30
    assert table.groupby("arm")["subject"].nunique().tolist() == [10, 5]


def test_the_simulated_effects_are_the_stated_ones():
    data = PILOT.assign(load=(PILOT["item"] % 3).astype(str) + "x", x=PILOT["item"] % 5)
    pilot = bf.glm("rt ~ cue + load + x + (1|subject)", data, family="lognormal")
    effect, rng = {"cue": 0.2, "load": [0.1, -0.3], "x": -0.05}, np.random.default_rng(0)
    study, _ = PilotStudy.of(pilot, effect, {"subject": 50}, "H1", {}, rng)
    design = study._design(50)
    cue, load, x = (design.terms.columns[name] for name in effect)
    columns = np.column_stack([cue.codes, load.codes == 1, load.codes == 2, x, 1 + 0 * x])
    logs = np.log(study._outcomes(design, effect, 100, rng)).mean(axis=0)
    assert np.linalg.lstsq(columns, logs)[0][:4] == pytest.approx([0.2, 0.1, -0.3, -0.05], abs=0.01)


@pytest.mark.slow
def test_a_large_effect_is_found_on_any_executor():
    pilot = bf.glm("censored(cut, status) ~ cue + (1|subject)", PILOT, family="lognormal")
    options = {
        "effect": {"cue": 0.4},
        "n": [8, 20],
        "n_simulations": 3,
        "alternative": "H+",
        **QUIET,
    }
    plan = bf.design_analysis(pilot, **options)
    assert plan.power == 1
    assert np.all(plan.log_bf[1] < 2)
    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as pool:
        assert bf.design_analysis(pilot, executor=pool, **options).log_bf == pytest.approx(
            plan.log_bf
        )


@pytest.mark.parametrize(
    ("effect", "n", "message"),
    [
        (0.1, {"subject": 20}, "map a term"),
        ({"cue": 30}, {"subject": 20}, "log scale"),
        ({"cue": [1, 2]}, {"subject": 20}, "one number"),
        ({"cue": 0.1}, 20, "Say what n counts"),
        ({"cue": 0.1}, {"subjects": 20}, "subject"),
        ({"cue": 0.1}, {"subject": [10, 20], "item": [10, 20]}, "only one group"),
    ],
)
def test_bad_input_is_named(effect, n, message):
    pilot = bf.glm("rt ~ cue + (1|subject) + (1|item)", PILOT, family="lognormal")
    with pytest.raises(bf.InputError, match=message):
        bf.design_analysis(pilot, effect=effect, n=n, **QUIET)
