"""By default a file holds no observation, covariate or row label."""

import json

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import bfmodels as bf
from tests.support.helpers import QUIET, ROOT, sample
from tests.support.results import assert_same_figure

RNG = np.random.default_rng(0)
IDS = [f"patient-{n}" for n in range(6)]
AGE, Y = RNG.uniform(0.2, 0.9, 6).round(3), RNG.normal(7, 1, 6).round(3)
TRIALS = pd.DataFrame({"who": IDS * 4, "age": np.tile(AGE, 4), "cue": ["a"] * 12 + ["b"] * 12})
TRIALS["y"] = [*Y, *RNG.normal(7, 1, 18)]
FREE = bf.Prior("Normal", mu=7, sigma=1)


def by_hand():
    with pm.Model(coords={"row": IDS}) as model:
        age = pm.Data("age", AGE, dims="row")
        own = pm.Normal("own", 0, 0.3, dims="row")
        mean = pm.Deterministic("mean", 7 + pm.Normal("b") * age + own, dims="row")
        pm.Deterministic("copy", 0 * own + AGE)
        pm.Normal("y", mean, observed=Y, dims="row")
    return model


def with_a_trace():
    return bf.Hypothesis(model := by_hand(), sample(model))


def against(full, text, **options):
    return bf.compare({"H1": full, "H0": full.where(text)}, **QUIET, **options)


def from_bambi():
    priors = {"age": bmb.Prior("Normal", mu=0, sigma=1)}
    model = bmb.Model("y ~ age + (1|who)", TRIALS, priors=priors)
    trace = model.fit(500, chains=2, cores=1, include_response_params=True, **QUIET)
    return against(bf.Hypothesis(model, trace), "age = 0")


RESULTS = {
    "trace": lambda: against(with_a_trace(), "b = 0"),
    "element": lambda: against(bf.Hypothesis(by_hand()), "own[2] = 0"),
    "index": lambda: against(bf.Hypothesis(by_hand()), "b = 0", method="product_space"),
    "evidence": lambda: bf.evidence(with_a_trace(), **QUIET),
    "wrapped": lambda: bf.Evidence(-3.0, 0.1, idata=with_a_trace().idata),
    "declared": lambda: against(
        bf.declare("Normal", observed=Y, by={"mu": IDS}, mu=FREE, sigma=AGE), "mu[0] = 7"
    ),
    "glm": lambda: bf.compare_terms(bf.glm("y ~ age + (1|who)", TRIALS), **QUIET),
    "bambi": from_bambi,
    "anova": lambda: bf.anova(
        "y ~ cue + I(age)", TRIALS.replace(IDS[0], IDS[0] + " "), subject="who"
    ),
    "t test": lambda: bf.ttest(pd.Series(Y, IDS), pd.Series(AGE, IDS)[::-1], paired=True),
}


def leaks(path):
    """The ids, and the data that the file holds at full precision or prints."""
    with xr.open_datatree(path) as tree:
        arrays = [x.values for node in tree.subtree for x in node.variables.values()]
        text = json.dumps([node.attrs for node in tree.subtree], default=str)
    numbers = np.concatenate([x.ravel() for x in arrays if x.dtype.kind == "f"] + [[]])
    text += " ".join(str(x.tolist()) for x in arrays if x.dtype.kind in "OUT")
    data = [x for x in (*Y, *AGE) if x in numbers or f"{x}," in text or f"{x}]" in text]
    return [x for x in IDS if x in text] + data


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_nothing_of_a_row_is_saved(make, tmp_path):
    result = make()
    loaded = bf.load(path := result.save(tmp_path / "result.nc"))
    assert leaks(path) == []
    if isinstance(result, bf.Comparison):
        assert loaded.report() == result.report()
        assert_same_figure(loaded.plot(), result.plot())


def test_the_data_are_saved_on_request_and_can_be_taken_out_again(tmp_path):
    result = RESULTS["trace"]()
    loaded = bf.load(path := result.save(tmp_path / "result.nc", include_data=True))
    assert set(leaks(path)) == {*IDS, *Y, *AGE}
    assert loaded.posterior("H1")["observed_data/y"].to_series().to_dict() == dict(
        zip(IDS, Y, strict=True)
    )
    assert loaded.report() == result.report()
    assert leaks(loaded.save(path)) == []
    assert_same_figure(bf.load(path).plot("prior_predictive"), result.plot("prior_predictive"))


def test_parameters_and_their_conditions_stay(tmp_path):
    result = bf.compare_terms(bf.glm("y ~ cue + (1|who)", TRIALS), **QUIET)
    live, loaded = (x.summary("cue") for x in (result, bf.load(result.save(tmp_path / "r.nc"))))
    np.testing.assert_array_equal(loaded, live)
    assert {"cue_mean[a]", "1|who[#0]"} <= set(loaded.index)


def normal(y, **options):
    return bf.declare("Normal", observed=y, mu=FREE, sigma=1, **options)


@pytest.mark.parametrize("include_data", [False, True])
@pytest.mark.parametrize(
    ("other", "is_same"),
    [
        (lambda y: y[::-1], True),
        (lambda y: np.exp(np.log(y)), True),
        (lambda y: y.astype("float32"), True),
        (lambda y: y + 1e-5 * (np.arange(len(y)) == 3), False),
        (lambda y: y[1:], False),
    ],
)
def test_a_loaded_evidence_knows_its_data(other, is_same, include_data, tmp_path):
    y = np.random.default_rng(1).normal(7, 1, 2_000).round(2)
    saved = bf.load(bf.evidence(normal(y), **QUIET).save(tmp_path / "e.nc", include_data))
    again = bf.load(bf.evidence(normal(other(y)), **QUIET).save(tmp_path / "other.nc"))
    for rival in (normal(other(y)), again):
        if is_same:
            assert abs(bf.compare({"a": saved, "b": rival}).log_bf("a", "b")) < 1e-3
        else:
            with pytest.raises(bf.ModelError, match="not about the same data"):
                bf.compare({"a": saved, "b": rival})


def test_a_digest_is_checked_against_data_in_a_potential(tmp_path):
    saved = bf.load(bf.evidence(normal(Y), **QUIET).save(tmp_path / "e.nc"))

    def hiding(y):
        with pm.Model() as model:
            pm.Potential("fit", pm.logp(pm.Normal.dist(pm.Normal("mu", 7), 1), y))
        return {"a": saved, "b": bf.Hypothesis(model, potentials={"fit": "likelihood"})}

    assert bf.compare(hiding(Y), **QUIET).log_bf("a", "b") == pytest.approx(0, abs=1e-6)
    with pytest.raises(bf.ModelError, match="not about the same data"):
        bf.compare(hiding(Y + 1), **QUIET)


def test_a_loaded_evidence_knows_its_rows(tmp_path):
    data = pd.DataFrame({"hit": [0, 1] * 15, "x": np.sin(range(30)), "z": np.cos(range(30))})
    first, second = (bf.glm("hit ~ x", x, family="bernoulli") for x in (data[2:], data[:-2]))
    saved = bf.load(bf.evidence(first, **QUIET).save(tmp_path / "e.nc"))
    with pytest.raises(bf.ModelError, match="different rows"):
        bf.compare({"a": saved, "b": second}, **QUIET)


def test_an_old_file_is_saved_again_without_its_data(tmp_path):
    old = bf.load(ROOT / "tests" / "data" / "coin_format_1.nc")
    new = bf.load(path := old.save(tmp_path / "coin.nc"))
    assert bf.compare({"old": old, "new": new}).bf("old", "new") == 1
    with xr.open_datatree(path) as tree:
        assert not [name for name in tree.groups if "data" in name]
