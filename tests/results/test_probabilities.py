"""Parts of a hypothesis, other prior probabilities, and nulls that the data rule out."""

import numpy as np
import pytest
from scipy import stats

import bfmodels as bf
from bfmodels import Prior
from tests.support.helpers import QUIET, UNIFORM, noise_models
from tests.support.studies import SLEEP, attitude

INFORMED = Prior("Normal", mu=0.3, sigma=0.4)


def informed():
    return bf.ttest(SLEEP, mu=1, prior=INFORMED, interval=(-0.1, 0.1))


def test_the_parts_of_h1_share_its_probability():
    result = informed()
    before, after = result.prior_probabilities, result.probabilities
    assert after["H0"] == pytest.approx(1 / (1 + result.bf10))
    assert before["H+"] == pytest.approx(stats.norm.sf(0, 0.3, 0.4) / 2)
    for p in (before, after):
        assert p["H+"] + p["H-"] == pytest.approx(p["H1"]) == p["inside"] + p["outside"]
    curve = result.sensitivity(location=[0, 0.3]).prior_probabilities["H+"]
    np.testing.assert_allclose(curve, [0.25, before["H+"]])


def test_an_average_counts_nothing_twice():
    result = informed()
    assert float((result.average("delta") == 0).mean()) == pytest.approx(
        result.probabilities["H0"], abs=1e-3
    )
    assert result.effects().loc["delta", "inclusion_probability"] == pytest.approx(
        result.probabilities["H1"]
    )
    for among in (["H1", "H+"], ["H+", "inside"]):
        with pytest.raises(bf.InputError, match="overlap"):
            result.average("delta", among=among)


def test_other_probabilities(tmp_path):
    result = informed()
    sceptic = result.with_probabilities({"H0": 0.8, "H1": 0.2})
    for each in (
        sceptic,
        result.with_probabilities([4, 1]),
        bf.load(sceptic.save(tmp_path / "x.nc")),
    ):
        assert each.bf10 == result.bf10
        assert each.probabilities["H0"] == pytest.approx(4 / (4 + result.bf10))
        assert each.probabilities["H+"] + each.probabilities["H-"] == pytest.approx(
            each.probabilities["H1"]
        )
    assert sceptic.sequential([10]).probabilities["H0"].item() == pytest.approx(
        sceptic.probabilities["H0"]
    )
    one_sided = result.with_probabilities({"H0": 1, "H+": 1})
    assert one_sided.probabilities["H0"] == pytest.approx(1 / (1 + result.bf("H+", "H0")))
    same = result.with_probabilities(sceptic.prior_probabilities)
    assert dict(same.probabilities) == pytest.approx(dict(sceptic.probabilities))
    with pytest.raises(bf.InputError, match="counted twice"):
        result.with_probabilities({"H0": 1, "H1": 1, "H+": 1})
    assert result.prior_probabilities["H0"] == 0.5


def test_inclusion_under_other_probabilities_and_along_a_curve():
    data, formula = attitude(), "rating ~ raises + learning"
    weights = {"H0": 4, "raises": 1, "learning": 1, "learning + raises": 4}
    curve = bf.regression(formula, data).with_probabilities(weights).sensitivity(scale=[0.2, 1])
    for scale in (0.2, 1):
        own = bf.regression(formula, data, scale=scale)
        expected = (own.bf("raises", "H0") + 4 * own.bf("raises + learning", "H0")) / (
            4 + own.bf("learning", "H0")
        )
        assert curve.inclusion().loc[("raises", scale), "bf"] == pytest.approx(expected)
    lines = {x.get_label(): x.get_ydata() for x in curve.plot().lines}
    np.testing.assert_allclose(lines["raises"], curve.inclusion().loc["raises", "log_bf"])


def test_bf10_of_any_two():
    coin = bf.declare("Binomial", observed=9, n=10, p=UNIFORM)
    for given in (
        {"free": coin, "fair": coin.where("p = 0.5")},
        {"fair": coin.where("p = 0.5"), "free": coin},
    ):
        assert bf.compare(given).bf10 == pytest.approx(1024 / 110)
    assert bf.compare({"a": bf.Evidence(0, 0), "b": bf.Evidence(1, 0)}).bf01 == pytest.approx(
        1 / np.e
    )
    assert np.log(bf.compare(noise_models(), **QUIET).bf10) == pytest.approx(17.078, abs=1e-3)
    assert bf.regression("rating ~ raises", attitude()).bf10 > 10
    with pytest.raises(bf.InputError, match=r"\.inclusion\(\)"):
        _ = bf.regression("rating ~ raises + learning", attitude()).bf10


def test_a_null_on_the_edge(tmp_path):
    assert bf.binomial_test(12, 12, p0=1).bf01 == pytest.approx(13)
    assert bf.binomial_test(0, 20, p0=0).bf01 == pytest.approx(21)
    result = bf.binomial_test([0, 0, 1, 0], p0=0, interval=(0, 0.5))
    assert list(result.hypotheses) == ["H0", "H1", "H+", "inside", "outside"]
    np.testing.assert_allclose(result.sequential().bf10, [1 / 2, 1 / 3, np.inf, np.inf])
    assert "infinite" in result.sequential().plot().get_title()
    for each in (result, bf.load(result.save(tmp_path / "x.nc"))):
        assert each.bf("inside", "outside") == pytest.approx(26 / 6)
        assert each.probabilities["H0"] == 0 == each.table()["log_bf"]["H0"]
        assert "rule out H0" in repr(each) and "∞" in each.report()
        assert not [line for line in each.plot().lines if line.get_marker() == "o"]


def test_a_null_that_the_data_rule_out():
    y, groups = [0, 0, 1, 1, 0, 1], list("aaabbb")
    full = bf.declare("Bernoulli", observed=y, by={"p": groups}, p=UNIFORM)
    result = bf.compare({"never": full.where("p['a'] = 0"), "free": full}, **QUIET)
    assert (result.bf10, result.probabilities["free"]) == (np.inf, 1)
    np.testing.assert_allclose(
        result.sequential([2, 4, 6]).bf10, [1 / 3, np.inf, np.inf], rtol=0.01
    )
    assert np.isinf(result.sensitivity(alpha=[1, 2]).bf10).all()
    assert len(result.effects()) == 2
    with pytest.raises(bf.InputError, match="outside the support"):
        bf.compare({"never": full.where("p = 0"), "always": full.where("p = 1")})
    with pytest.raises(bf.InputError, match="outside the support"):
        bf.evidence(full.where("p = 0"))


def test_censored_data_need_one_bound_only():
    lives = bf.declare(
        "Censored",
        observed=[6, 7, 9],
        dist=Prior("Exponential", lam=1),
        upper=[6, 99, 99],
        lower=None,
    )
    assert bf.evidence(lives).log_evidence == pytest.approx(-22)
