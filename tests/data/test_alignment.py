"""Labelled inputs are matched by label in every call, or refused."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bfmodels as bf

RNG = np.random.default_rng(0)
PRE = pd.Series(RNG.normal(100, 15, 24), [f"p{n}" for n in range(24)])
POST = PRE + RNG.normal(1, 8, 24)
ARMS = pd.Series(["u", "v"] * 12, PRE.index)
COUNTS, SIZES = PRE.round() // 10, POST.round()
MEAN = bf.Prior("Normal", mu=100, sigma=15)


def declared(y, **parameters):
    return bf.evidence(bf.declare("Normal", observed=y, **parameters)).log_evidence


CALLS = {
    "paired": lambda f: bf.ttest(POST, f(PRE), paired=True).bf("H+", "H0"),
    "correlation": lambda f: bf.correlation_test(POST, f(PRE)).bf10,
    "mapping": lambda f: bf.regression("b ~ a", {"b": POST, "a": f(PRE)}).bf("a", "H0"),
    "binomial": lambda f: bf.binomial_test(COUNTS, f(SIZES), p0=0.1).bf10.values,
    "statistics": lambda f: bf.ttest_from_stats(PRE / 50, f(SIZES)).bf10.values,
    "meta": lambda f: bf.meta_ttest(PRE / 200, f(SIZES)).bf10,
    "ab": lambda f: bf.ab_test(COUNTS[:2], f(SIZES[:2])).bf("H+", "H0"),
    "by": lambda f: declared(POST, by={"mu": f(ARMS)}, mu=MEAN, sigma=15),
    "parameter": lambda f: declared(POST, mu=f(PRE), sigma=8),
    "by group": lambda f: declared(POST, by={"mu": ARMS}, mu=f(PRE.groupby(ARMS).max()), sigma=8),
    "prior by group": lambda f: declared(
        POST,
        by={"mu": ARMS},
        mu=bf.Prior("Normal", mu=f(PRE.groupby(ARMS).max()), sigma=1),
        sigma=8,
    ),
}


@pytest.mark.parametrize("form", [lambda x: x[::-1], lambda x: xr.DataArray(x[::-1])])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_order_does_not_matter(call, form):
    np.testing.assert_allclose(call(form), call(lambda x: x), rtol=1e-9)


def test_those_without_a_partner_are_left_out_and_counted():
    result, both = bf.ttest(POST.drop("p2"), PRE.drop("p20"), paired=True), ["p2", "p20"]
    assert result.bf10 == bf.ttest((POST - PRE).drop(both).to_numpy()).bf10
    assert "2 that not all of them have left out" in repr(result)


def test_labels_are_kept_and_the_control_is_named():
    assert bf.binomial_test(COUNTS, SIZES).bf10.to_series().index.equals(PRE.index)
    assert "The control is 'p0' and the treatment 'p1'" in repr(bf.ab_test(COUNTS[:2], SIZES[:2]))


def test_probabilities_are_matched_to_their_categories():
    shares = pd.Series([0.7, 0.2, 0.1], [2, 0, 1])
    found = bf.evidence(bf.declare("Categorical", observed=[2, 2, 0], p=shares))
    assert found.log_evidence == pytest.approx(np.log(0.7 * 0.7 * 0.2))


NUMBERED = PRE.reset_index(drop=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bf.ttest(NUMBERED[:12], NUMBERED[12:], paired=True), "do not match.*to_numpy"),
        (lambda: bf.correlation_test(NUMBERED[:20], NUMBERED[4:]), "do not match"),
        (lambda: bf.correlation_test(PRE.iloc[[0, 0, 1, 2]], POST[:4]), "repeats 'p0'"),
        (lambda: bf.binomial_test(COUNTS[1:], SIZES[:-1]), "labels of successes, trials"),
        (lambda: bf.ttest_from_stats(PRE, SIZES[::-1], [30] * 24), "whose order n2"),
        (lambda: declared(POST, mu=PRE[::-1], sigma=np.arange(1, 25)), "whose order sigma"),
    ],
)
def test_what_cannot_be_matched_is_refused(call, message):
    with pytest.raises(bf.InputError, match=message):
        call()
