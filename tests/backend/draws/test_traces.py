import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import bfmodels as bf
from benchmarks.reference_problems import coin, eight_schools
from tests.support.helpers import QUIET, assert_evidence, sample, trace_of


@pytest.fixture(scope="module")
def schools():
    model, truth, _ = eight_schools()
    return model, truth, sample(model)


def coin_draws(a=10, b=2):
    return np.random.default_rng(0).beta(a, b, 4000)


def test_a_trace_is_used_and_nothing_is_changed(schools, no_mcmc):
    model, truth, idata = schools
    before, variables, state = idata.copy(deep=True), dict(model.named_vars), np.random.get_state()  # noqa: NPY002
    graph = model.logp().dprint(file="str")
    found = bf.evidence(model, idata, **QUIET)
    assert_evidence(found, truth, within=0.003)
    assert found.idata is idata
    assert idata.identical(before)
    assert dict(model.named_vars) == variables
    assert model.logp().dprint(file="str") == graph
    assert np.array_equal(np.random.get_state()[1], state[1])  # noqa: NPY002


@pytest.mark.parametrize(
    "edit",
    [
        lambda idata: idata.sel(draw=slice(None, None, 5)),
        lambda idata: idata.sel(draw=slice(700, None)),
        lambda idata: idata.sel(chain=[2]),
        lambda idata: idata.sel(chain=1),
        lambda idata: idata.posterior,
        lambda idata: idata.posterior.to_dataset().stack(sample=("chain", "draw")),
    ],
    ids=["thinned", "sliced", "one chain", "no chain dimension", "posterior alone", "stacked"],
)
def test_sound_edits_of_a_trace_work(schools, edit):
    model, truth, idata = schools
    assert_evidence(bf.evidence(model, edit(idata), **QUIET), truth)


def test_a_reloaded_trace_gives_the_same_result(schools, tmp_path):
    model, _, idata = schools
    idata.to_netcdf(tmp_path / "trace.nc", engine="h5netcdf")
    with xr.open_datatree(tmp_path / "trace.nc", engine="h5netcdf") as reloaded:
        assert (
            bf.evidence(model, reloaded, **QUIET).log_evidence
            == bf.evidence(model, idata, **QUIET).log_evidence
        )


@pytest.mark.parametrize("step", [pm.NUTS, pm.Metropolis, pm.Slice])
def test_traces_from_pymcs_own_samplers(step):
    model, truth, _ = coin()
    idata = sample(model, step=step(model=model), chains=2, cores=1, tune=300)
    assert_evidence(bf.evidence(model, idata, method="bridge", **QUIET), truth)


@pytest.mark.parametrize("method", ["bridge", "reciprocal"])
def test_the_error_allows_for_autocorrelation(method):
    model, truth, _ = coin()
    errors = []
    for seed in range(12):
        sticky = np.repeat(np.random.default_rng(seed).beta(10, 2, 400), 10)
        found = bf.evidence(model, trace_of(p=sticky), method=method, random_seed=seed)
        errors.append((found.log_evidence - truth) / found.mcse)
    assert 0.25 < np.sqrt(np.mean(np.square(errors))) < 1.6


def test_a_draw_on_a_bound_changes_nothing():
    model, truth, _ = coin()
    draws = coin_draws()
    draws[7] = 1.0
    assert_evidence(
        bf.evidence(model, trace_of(p=draws), method="bridge", **QUIET), truth, within=1e-3
    )


def test_a_starting_value_does_not_matter():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("m", initval=3), 1, observed=3)
    for method in ("auto", "quadrature", "importance"):
        assert_evidence(bf.evidence(model, method=method, **QUIET), -3.515512)


def regression(prior_sd=1):
    with pm.Model() as model:
        x = pm.Data("x", [0.0, 1.0, 2.0])
        pm.Normal("y", pm.Normal("b", 0, prior_sd) * x, 1, observed=[0.1, 1.3, 1.8])
    return model


def test_stale_and_foreign_traces_are_refused():
    model = regression()
    idata = sample(model)
    with pytest.raises(bf.InputError, match="not this model's"):
        bf.evidence(regression(prior_sd=1.2), idata)
    pm.set_data({"x": [0.0, 1.0, 2.01]}, model=model)
    with pytest.raises(bf.InputError, match="other values of 'x'"):
        bf.evidence(model, idata)


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        (coin_draws(7, 4), "do not follow|too large|effective"),
        (coin_draws(9, 3), "do not follow"),
        (coin_draws(40, 8), "do not follow"),
        (coin_draws() + 0.5, "outside its support"),
        (coin_draws()[:40], "at least 100"),
        (np.full(4000, 0.8), "stuck"),
        (np.sort(coin_draws()), "disagree"),
    ],
)
def test_draws_that_are_not_the_posteriors_are_refused(draws, message):
    with pytest.raises(bf.BayesFactorError, match=message):
        bf.evidence(coin()[0], trace_of(p=draws), method="bridge", **QUIET)


def test_a_failure_keeps_the_traces_and_the_finished_work():
    model, truth, _ = coin()
    good, bad = trace_of(p=coin_draws()), trace_of(p=np.sort(coin_draws()))
    with pytest.raises(bf.EstimationError, match="'bad'") as caught:
        bf.compare(
            {"good": bf.Hypothesis(model, good), "bad": bf.Hypothesis(model, bad)}, method="bridge"
        )
    assert caught.value.traces["bad"] is bad
    assert caught.value.evidences["good"].log_evidence == pytest.approx(truth, abs=0.01)


def test_labels_in_another_order_are_matched():
    with pm.Model(coords={"g": ["a", "b"]}) as model:
        pm.Normal("y", pm.Normal("m", dims="g"), 1, observed=[4, -4])
    draws = np.random.default_rng(0).normal([-2, 2], np.sqrt(0.5), (4, 500, 2))
    posterior = xr.Dataset({"m": (("chain", "draw", "g"), draws)}, {"g": ["b", "a"]})
    truth = 2 * stats.norm.logpdf(4, 0, np.sqrt(2))
    assert_evidence(bf.evidence(model, posterior, method="bridge", **QUIET), truth)


def test_stored_densities_are_compared_under_the_samplers_own_transforms():
    def build(eta):
        with pm.Model() as model:
            pm.LKJCholeskyCov("chol", n=2, eta=eta, sd_dist=pm.Exponential.dist(1))
            pm.VonMises("angle", 0, 2)
            pm.Bernoulli("y", 0.5, observed=1)
        return model

    trace = pm.sample(model=build(2), chains=2, cores=1, quiet=True, **QUIET)
    assert_evidence(bf.evidence(build(2), trace, **QUIET), np.log(0.5))
    with pytest.raises(bf.InputError, match="stored in the trace"):
        bf.evidence(build(2.2), trace, **QUIET)
