"""Multinomial tests, the direction of a table, and several arms."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bfmodels as bf
from tests.default_tests.test_ranks import STRESS
from tests.support.helpers import QUIET


def agrees_with_its_models(result, a, b="H0"):
    found = bf.compare({name: result.hypotheses[name] for name in (a, b)}, **QUIET)
    return abs(found.log_bf(a, b) - result.log_bf(a, b)) < 4 * found.mcse(a, b) + 1e-6


def test_habermans_counts_and_their_falling_order():
    result = bf.multinomial_test(STRESS)
    assert result.bf10 == pytest.approx(27.10625, abs=5e-6)
    free = result.hypotheses["H1"]
    falling = free.where(" > ".join(f"p[{n}]" for n in range(18)))
    found = bf.compare({"falling": falling, "free": free}, **QUIET)
    assert found.log_bf("falling", "free") == pytest.approx(
        np.log(168.94), abs=4 * found.mcse("falling", "free") + 1e-4
    )
    assert found.mcse("falling", "free") < 0.02


def test_a_tie_of_two_shares_conditions_on_their_difference():
    free = bf.multinomial_test([315, 108, 101, 32]).hypotheses["H1"]
    found = bf.compare(
        {"tied": free.where("p[0] > p[1] and p[1] = p[2] and p[2] > p[3]"), "free": free}, **QUIET
    )
    assert found.bf("tied", "free") == pytest.approx(
        54.84, rel=4 * found.mcse("tied", "free") + 1e-4
    )


def test_a_multinomial_of_two_is_a_binomial():
    for counts in ([9, 1], [10**9, 2 * 10**9 + 10**5], [0, 5_000]):
        prior = bf.Prior("Beta", alpha=2, beta=0.5)
        expected = bf.binomial_test(counts[0], sum(counts), p0=1 / 3, prior=prior).log_bf(
            "H1", "H0"
        )
        assert bf.multinomial_test(counts, [1, 2], concentration=[2, 0.5]).log_bf(
            "H1", "H0"
        ) == pytest.approx(expected, abs=1e-6)


def test_counts_as_users_have_them():
    expected, shares = bf.multinomial_test([3, 1, 0], [1, 2, 1]), {"Green": 2, "blue": 1, "red": 1}
    cases = ["red", "red ", "green", None, "Red"]
    for result in (
        bf.multinomial_test({"red": 3, "green": 1, "blue": 0}, shares),
        bf.multinomial_test(cases, shares),
        bf.multinomial_test("colour", shares, data={"colour": cases}),
        bf.multinomial_test(
            pd.Categorical(["red"] * 3 + ["green"], ["blue", "green", "red"]), shares
        ),
        bf.multinomial_test(
            "n ~ c", shares, data={"n": ["2", "1", "0", "1"], "c": ["red", "green", "blue", "red"]}
        ),
    ):
        assert result.bf10 == pytest.approx(expected.bf10)
    assert result.effects("H1").loc["p[red]", "upper"] == pytest.approx(stats.beta(4, 3).ppf(0.975))
    assert bf.multinomial_test(cases, shares).sequential().bf10[-1] == pytest.approx(expected.bf10)
    assert agrees_with_its_models(result, "H1")


def test_the_direction_of_a_table_against_jasp():
    result = bf.contingency_test([[27, 23], [31, 19]], sampling="rows", concentration=1.5)
    assert [result.bf(x, "H0") for x in ("H+", "H-")] == pytest.approx([0.149, 0.561], rel=0.05)


@pytest.mark.parametrize(
    "table",
    [
        [[27, 23], [31, 19]],
        [[0, 3], [1, 0]],
        [[900, 0], [0, 800]],
        [[2, 3000], [40, 1]],
        [[5000, 2], [9000, 1]],
    ],
)
def test_each_side_against_fishers_tail(table):
    """Under uniform priors one beta exceeds another with a hypergeometric probability (Altham 1969)."""
    (a, b), (c, d) = table
    result = bf.contingency_test(table, sampling="rows")
    terms = stats.hypergeom(a + b + c + d + 2, a + b + 1, a + c + 1).logpmf(np.arange(a + c + 2))
    for name, own in (("H+", terms[: a + 1]), ("H-", terms[a + 1 :])):
        assert result.log_bf(name, "H1") == pytest.approx(
            special.logsumexp(own) + math.log(2), abs=1e-7
        )
        draws, row = (
            result.posterior(name)["posterior"]["log_odds_ratio"],
            result.effects(name).iloc[0],
        )
        assert np.all((draws > 0) == (name == "H+"))
        assert float((draws < row["median"]).mean()) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("sampling", ["poisson", "joint", "columns"])
def test_a_side_agrees_with_its_model(sampling):
    assert agrees_with_its_models(bf.contingency_test([[7, 3], [4, 9]], sampling=sampling), "H-")


@pytest.mark.parametrize(
    ("hits", "sizes"), [([12, 15, 21], [60, 50, 70]), ([0, 5, 0, 2], [5, 5, 1, 9])]
)
def test_several_arms_against_weighted_draws_of_the_prior(hits, sizes):
    rng, result = np.random.default_rng(0), bf.ab_test(hits, sizes)
    level = rng.normal(size=(1_000_000, 1))
    odds = level + rng.normal(0, 0.5**0.5, (len(level), len(hits)))
    weights, null = (
        np.exp(special.log_expit(x) @ hits + special.log_expit(-x) @ np.subtract(sizes, hits))
        for x in (odds, level + 0 * odds)
    )
    assert result.bf10 == pytest.approx(weights.sum() / null.sum(), rel=0.03)
    table, weights = result.arms(), weights / weights.sum()
    assert table["probability_best"].to_numpy() == pytest.approx(
        np.bincount(odds.argmax(axis=1), weights), abs=0.01
    )
    assert table["probability_best"].sum() == pytest.approx(1, abs=3e-6)
    assert table["log_bf_better"].iloc[2] == bf.ab_test(hits[:3:2], sizes[:3:2]).log_bf("H+", "H0")
    median = result.effects("H1").loc["psi[treatment 2]", "median"]
    assert weights @ (odds[:, 2] - odds[:, 0] < median) == pytest.approx(0.5, abs=0.01)
    assert agrees_with_its_models(result, "H1")


def test_huge_arms_are_normal():
    result = bf.ab_test([10**8, 10**8 + 10**4, 5 * 10**7], 10**9)
    assert result.arms()["probability_best"].iloc[1] == pytest.approx(
        stats.norm.cdf(1e4 / np.sqrt(2 * 9e7)), abs=1e-4
    )
    assert result.bf10 == np.inf


def test_arms_from_a_table():
    data = pd.DataFrame(
        {"arm": ["new", "old", "bold"] * 20, "bought": ["yes", "no", "no", "no"] * 15}
    )
    data.loc[:20, "bought"] = ["yes", "no", "yes"] * 7
    counts = (data.bought == "yes").groupby(data.arm).agg(["sum", "size"])
    expected = bf.ab_test(counts["sum"], counts["size"], reference="old")
    assert list(expected.arms().index) == ["old", "bold", "new"]
    for result in (
        bf.ab_test("p(sum, size) ~ arm", counts.reset_index(), reference="old"),
        bf.ab_test("bought[yes] ~ arm", data=data, reference="old"),
    ):
        pd.testing.assert_frame_equal(result.arms(), expected.arms())
    assert result.sequential([30, 60]).bf10[-1] == pytest.approx(expected.bf10)
    two = bf.ab_test("bought[yes] ~ arm", data[data.arm != "bold"], reference="old")
    assert two.sequential([40]).bf10.item() == pytest.approx(expected.arms().loc["new", "bf"])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: bf.multinomial_test([3]), "two or more"),
        (lambda: bf.multinomial_test([3, 1.5]), "whole numbers"),
        (lambda: bf.multinomial_test([3, None, 2]), "missing"),
        (lambda: bf.multinomial_test(["3", "4", "x"]), "must hold numbers"),
        (lambda: bf.multinomial_test([3, 1], [1, 0]), "positive number"),
        (lambda: bf.multinomial_test([3, 1], [1, 1, 1]), "each of the 2"),
        (lambda: bf.multinomial_test({"a": 3, "b": 1}, {"a": 1, "c": 1}), "needs one value"),
        (lambda: bf.multinomial_test(["a", "b", "b"], [1, 2]), "mapping"),
        (lambda: bf.multinomial_test([1, 2, 3] * 30), "codes"),
        (lambda: bf.multinomial_test(pd.Series([4, 6, 8] * 4, name="cylinders")), "codes"),
        (lambda: bf.multinomial_test({"a": 5, "b": 9, "Total": 14}), "sum"),
        (lambda: bf.ab_test([1, 2, 3], 9, interval=(-1, 1)), "no interval"),
        (lambda: bf.ab_test([1] * 51, 9), "2 to 50"),
        (lambda: bf.ab_test("y ~ g", {"y": list("nynn"), "g": list("abab")}), "which outcome"),
        (lambda: bf.ab_test([1, 2], 9).arms(), "three or more"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(bf.InputError, match=cause):
        call()
