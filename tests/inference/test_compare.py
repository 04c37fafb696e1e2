import subprocess
import sys

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bfmodels as bf
from bfmodels.results.text.wording import format_factor, strength
from tests.support.helpers import QUIET, UNIFORM, factory, flips, noise_models, trace_of


@pytest.fixture(scope="module")
def factories():
    return {"tail": factory(6, 9, 0.25, 12), "head": factory(6, 9, 0.75, 12)}


def given(**logs):
    return {name: bf.Evidence(log_evidence=value, mcse=0.03) for name, value in logs.items()}


def test_factors_odds_and_probabilities(factories):
    result = bf.compare(factories, prior_probabilities={"head": 0.2, "tail": 0.8})
    assert result.bf("head", "tail") == pytest.approx(4.68326, rel=1e-5)
    assert result.log_bf("tail", "head") == -result.log_bf("head", "tail")
    assert result.prior_odds("head", "tail") == pytest.approx(0.25)
    assert result.posterior_odds("head", "tail") == pytest.approx(4.68326 / 4, rel=1e-5)
    assert result.probabilities["head"] == pytest.approx(4.68326 / 8.68326, rel=1e-5)
    assert result.table().loc["tail", "bf"] == pytest.approx(0.2135266)
    assert result.hypotheses == factories


def test_independent_errors_add_and_shared_ones_cancel():
    result = bf.compare(given(H0=-3.0, H1=-1.0))
    assert result.mcse("H1", "H0") == pytest.approx(0.03 * np.sqrt(2))
    assert result.mcse("H1", "H1") == 0
    assert result.bf10 == pytest.approx(1 / result.bf01)
    assert np.log(result.bf_interval("H1", "H0")) == pytest.approx([1.916846, 2.083154])
    found = bf.evidence(noise_models()["t"], method="importance", **QUIET)
    assert found.mcse > 0
    assert bf.compare({"a": found, "b": found}).mcse("a", "b") == 0


def test_text_names_both_sides_with_error_and_label(factories):
    assert repr(bf.compare(factories)).splitlines()[1] == (
        "BF(head / tail) = 4.683 (exact), log BF = 1.5440: moderate evidence for head over tail"
    )
    result = bf.compare(given(H0=-3000.0, H1=0.0))
    assert result.bf10 == np.inf
    assert result.probabilities["H1"] == 1
    for shown in (repr(result), result._repr_html_()):
        assert "7.646e+1302 (± 4.2%)" in shown
        assert "extreme evidence for H1 over H0" in shown


@pytest.mark.parametrize(
    ("value", "text"),
    [(1, "1.000"), (0.0123456, "0.01235"), (9999.9, "1.000e+04"), (3e-9, "3.000e-09")],
)
def test_factor_format(value, text):
    assert format_factor(np.log(value)) == text


def test_verbal_labels():
    labels = [strength(np.log(value)) for value in (2, 1 / 3, 11, 1 / 99, 101)]
    assert labels == ["anecdotal", "moderate", "strong", "very strong", "extreme"]


def test_names_stay_text_in_html():
    html = bf.compare(given(**{"<script>": 0.0, "b": 1.0}))._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt;" in html


@pytest.mark.parametrize("method", ["exact", "quadrature", "importance"])
def test_posterior_draws_need_no_mcmc(factories, method, no_mcmc):
    result = bf.compare(factories, method=method, **QUIET)
    draws = result.posterior("tail").posterior["p"].values.ravel()
    assert stats.kstest(draws, stats.beta(9.5, 11.5).cdf).statistic < 0.03
    assert result.summary("tail").loc["p", "mean"] == pytest.approx(9.5 / 21, abs=0.006)


def test_the_prior_comes_with_predictions(factories):
    prior = bf.compare(factories, **QUIET).prior("tail")
    assert float(prior.prior_predictive["y"].mean()) == pytest.approx(3.5 / 12, abs=0.02)


def test_same_seed_same_result():
    first, second, other = (
        bf.compare(noise_models(), method="importance", random_seed=seed).log_bf("t", "Normal")
        for seed in (1, 1, 2)
    )
    assert first == second != other


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda h: bf.compare({"tail": h["tail"]}), "at least two"),
        (lambda h: bf.compare(list(h.values())), "by name"),
        (lambda h: bf.compare(h).bf("haed", "tail"), "Did you mean 'head'"),
        (lambda h: bf.compare(h | {"again": h["head"]}).bf10, "two hypotheses"),
        (lambda h: bf.compare(h, method="brige"), "Did you mean 'bridge'"),
        (lambda h: bf.compare(h, prior_probabilities={"head": -1, "tail": 2}), "'head' -1"),
        (lambda h: bf.compare(h, prior_probabilities={"head": 1, "tale": 1}), "'tale'"),
        (lambda h: bf.compare(h, prior_probabilities={"head": 1}), "lacks 'tail'"),
        (lambda h: bf.compare(h, target_mcse=0), "target_mcse"),
        (lambda h: bf.compare(h, drawz=10), "Did you mean 'draws'"),
        (lambda h: bf.compare(h, random_seed="x"), "random_seed"),
        (lambda h: bf.compare({**h, "fit": trace_of(p=np.ones(400))}), "'fit': A trace was passed"),
        (lambda h: bf.evidence(h["tail"], trace_of(q=np.ones(400))), "lacks 'p'"),
        (lambda h: bf.evidence(h["tail"], {"p": [0.5]}), "posterior group"),
        (lambda h: bf.evidence(noise_models()["t"], method="exact"), "no closed form"),
        (lambda h: bf.Evidence(log_evidence=np.nan, mcse=0), "log_evidence"),
    ],
)
def test_bad_input_is_named(factories, call, message):
    with pytest.raises(bf.InputError, match=message):
        call(factories)


def normal(y, name="y", **options):
    with pm.Model() as model:
        pm.Normal(name, pm.Normal("m"), 1, observed=y)
    return bf.Hypothesis(model, **options)


def censored(y, upper):
    with pm.Model() as model:
        pm.Censored("y", pm.Normal.dist(pm.Normal("m"), 1), lower=None, upper=upper, observed=y)
    return model


Y = np.array([1.0, 2.0, 4.0])
DIFFERENT_DATA = {
    "3 and 2 observations": lambda: (normal(Y), normal(Y[:2])),
    "values differ": lambda: (normal(Y), normal(np.log(Y))),
    "probability and the other a density": lambda: (
        normal(Y),
        bf.declare("Poisson", observed=Y, mu=2),
    ),
    "single trials": lambda: (
        bf.declare("Binomial", observed=6, n=9, p=UNIFORM),
        bf.declare("Bernoulli", observed=flips(6, 9), p=UNIFORM),
    ),
    "numbers of trials": lambda: [
        bf.declare("Binomial", observed=6, n=n, p=UNIFORM) for n in (9, 12)
    ],
    "censored": lambda: (censored(Y, 4), censored(Y, 5)),
    "needs log_jacobian": lambda: (normal(Y), normal(np.log(Y), observed=Y)),
}


@pytest.mark.parametrize(("message", "make"), DIFFERENT_DATA.items(), ids=DIFFERENT_DATA)
def test_different_data_are_refused(message, make, no_mcmc):
    with pytest.raises(bf.ModelError, match=message):
        bf.compare(dict(zip("ab", make(), strict=True)), method="bridge")


def test_the_same_data_renamed_reordered_or_split():
    with pm.Model() as split:
        m = pm.Normal("m")
        pm.Normal("first", m, 1, observed=Y[2])
        pm.Normal("rest", m, 1, observed=Y[:2])
    result = bf.compare({"a": normal(Y), "b": normal(Y[::-1], "z"), "c": split})
    assert result.table()["log_bf"].abs().max() < 1e-12


def test_a_jacobian_carries_the_evidence_to_the_original_data():
    on_logs = normal(np.log(Y), observed=Y, log_jacobian=-np.log(Y).sum())
    direct = bf.declare("LogNormal", observed=Y, mu=bf.Prior("Normal", mu=0, sigma=1), sigma=1)
    assert bf.compare({"a": on_logs, "b": direct}, **QUIET).log_bf("a", "b") == pytest.approx(
        0, abs=1e-7
    )


def test_importing_loads_no_heavy_library():
    code = "import sys, bfmodels; print({'pymc', 'matplotlib', 'xarray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
