"""The rank tests, against published values, simulated orders and finer integrals."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import integrate, special, stats

import bfmodels as bf
from bfmodels.data.decimals import as_on_paper
from bfmodels.default_tests.ranks import latent_order
from bfmodels.default_tests.ranks.rank_likelihood import RankLikelihood, Ranks
from tests.support.helpers import QUIET

X, Y = [19, 22, 16, 29, 24, 31, 27, 18.5], [20, 11, 17, 12, 15, 21, 14]
RATINGS = [np.repeat([1, 2, 3, 4, 5], x) for x in ([1, 3, 6, 9, 6], [4, 7, 8, 4, 2])]
SLEEP = [1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4]
STRESS = [15, 11, 14, 17, 5, 11, 10, 4, 8, 10, 7, 9, 11, 3, 6, 1, 1, 4]


def logs(result):
    return [result.log_bf(name, "H0") for name in ("H1", "H+", "H-")]


@pytest.mark.parametrize(
    ("test", "data", "expected"),
    [
        (bf.mann_whitney_test, (X, Y), [1.624, 2.301, -1.809]),
        (bf.mann_whitney_test, RATINGS, [1.807, 2.493, -2.418]),
        (bf.signed_rank_test, (SLEEP,), [4.403, 5.095, -2.213]),
        (bf.signed_rank_test, (range(1, 21),), [11.766, 12.459, -2.933]),
    ],
)
def test_reference_values(test, data, expected):
    assert logs(test(*data)) == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("signed", [False, True])
def test_against_the_share_of_simulated_orders(signed):
    blocks, effect = np.array([[0, 1], [1, 1], [1, 0], [2, 0]]), 0.8
    rng = np.random.default_rng(0)
    if signed:
        latent = rng.normal(effect, 1, (1_000_000, 6))
        sizes, fits = abs(latent), np.all((latent > 0) == [0, 0, 1, 1, 1, 1], axis=1)
        sizes[:, 1:3].sort(axis=1), sizes[:, 4:].sort(axis=1)
    else:
        sizes, fits = rng.normal(effect * np.array([0, 0, 1, 1, 1, 1]), 1, (1_000_000, 6)), True
        sizes[:, 1:3].sort(axis=1), sizes[:, 4:].sort(axis=1)
    hits = np.sum(fits & np.all(np.diff(sizes) > 0, axis=1))
    null = 2 * 2 / 720 / 2 ** (6 * signed)
    found = Ranks(blocks, signed).log_ratios(np.array([effect]))[0]
    assert found == pytest.approx(np.log(hits / 1e6 / null), abs=3 / np.sqrt(hits))


@pytest.mark.parametrize(
    "counts", [(3, 2, 1, 4), (40, 25, 15, 45), (4000, 0, 0, 3000), (900, 700, 800, 1000)]
)
def test_two_values_against_an_integral_over_their_threshold(counts):
    a, b, c, d = counts  # of x and of y below, then above

    def log_likelihood(effect):
        t = np.linspace(-12, 12, 48_001)
        x, y = t - effect / 2, t + effect / 2
        below, above = ([special.log_ndtr(s * x), special.log_ndtr(s * y)] for s in (1, -1))
        rate = a * np.exp(stats.norm.logpdf(x) - below[0]) + b * np.exp(
            stats.norm.logpdf(y) - below[1]
        )
        return special.logsumexp(a * below[0] + b * below[1] + c * above[0] + d * above[1], b=rate)

    likelihood = RankLikelihood.of(Ranks(np.reshape(counts, (2, 2)), False))
    effects = np.linspace(*likelihood.series.domain, 6)[1:-1]
    expected = [log_likelihood(x) - log_likelihood(0) for x in effects]
    assert likelihood(effects) == pytest.approx(expected, abs=likelihood.error)


def random_ranks(seed, most):
    rng = np.random.default_rng(seed)
    sizes, signed = np.exp(rng.uniform(0, np.log(most), 2)).astype(int), bool(seed % 3 == 0)
    x = rng.choice([0, 0.5, 2, 9]) + np.exp(rng.normal()) * rng.standard_t(3, sizes[0])
    values = np.append(x, rng.normal(size=sizes[1] * (not signed))) * rng.choice([0.5, 3, 20, 1e9])
    is_first = values > 0 if signed else np.arange(len(values)) < len(x)
    return Ranks.of(np.ceil(abs(values) if signed else values), is_first, 0 * values, signed)


@pytest.mark.parametrize(
    ("seeds", "most"),
    [(range(12), 100), pytest.param(range(12, 132), 1_500, marks=pytest.mark.slow)],
)
def test_the_stated_error_covers_finer_integrals(seeds, most, monkeypatch):
    for seed in seeds:
        likelihood = RankLikelihood.of(ranks := random_ranks(seed, most))
        effects = np.linspace(*likelihood.series.domain, 8)[1:-1]
        with monkeypatch.context() as finer:
            settings = {"_VALUES_A_PANEL": 3, "_WIDEST_PANEL": 0.45, "_REACH": 11, "_PIECES": 20}
            for name, value in settings.items():
                finer.setattr(latent_order, name, value)
            assert likelihood(effects) == pytest.approx(
                ranks.log_ratios(effects), abs=likelihood.error
            ), seed


def test_all_ties_say_nothing():
    assert logs(bf.mann_whitney_test([3] * 40, [3] * 25)) == pytest.approx([0, 0, 0], abs=1e-5)


def test_equal_sizes_leave_a_sign_test():
    def joint(x):
        return stats.cauchy.pdf(x, 0, 0.5**0.5) * stats.norm.cdf(x) ** 9 * stats.norm.sf(x) ** 2

    expected = 2**11 * integrate.quad(joint, -9, 9, points=[0])[0]
    assert bf.signed_rank_test([1] * 9 + [-1] * 2).bf10 == pytest.approx(expected, rel=1e-5)


def test_complete_separation_beyond_the_range_of_floats():
    result, orders = bf.mann_whitney_test(np.arange(600) + 600, np.arange(600)), 1200
    most = special.gammaln(orders + 1) - 2 * special.gammaln(601)
    # The likelihood rises to its bound at about delta = 6.3, past which the prior has 3.5% of its mass.
    assert result.log_bf("H1", "H0") - most == pytest.approx(np.log(0.035), abs=0.1)
    assert result.bf10 == np.inf and "× 10³⁵⁸" in result.report()


@pytest.mark.parametrize(
    ("test", "data"),
    [(bf.mann_whitney_test, RATINGS), (bf.signed_rank_test, ([1, -2, 2, 3, 5, -1, 4, 3],))],
)
def test_the_pymc_model_agrees(test, data):
    result = test(*data)
    found = bf.compare({name: result.hypotheses[name] for name in ("H0", "H1")}, **QUIET)
    assert found.log_bf("H1", "H0") == pytest.approx(
        logs(result)[0], abs=4 * found.mcse("H1", "H0") + 1e-3
    )


def test_only_the_order_counts_and_sides_mirror():
    plain, mirrored = bf.mann_whitney_test(X, Y), bf.mann_whitney_test(np.exp(Y), np.exp(X))
    assert logs(mirrored) == pytest.approx(np.array(logs(plain))[[0, 2, 1]], abs=1e-6)


def test_differences_that_are_equal_on_paper_are_tied():
    before, gains = 1e6 + np.array([0.1, 0.7, 2.3, 5.9, 1.1, 3.3]), np.array([3, -3, 3, 1, 0, -1])
    paired = bf.signed_rank_test(before + gains / 10 + 0.2, before, mu=0.2)
    assert logs(paired) == pytest.approx(logs(bf.signed_rank_test(gains)))


def test_formulas_and_ordered_labels():
    words = ["never", "seldom", "at times", "often", "always"]
    said, expected = (
        [words[n - 1] for n in np.concatenate(RATINGS)],
        logs(bf.mann_whitney_test(*RATINGS)),
    )
    data = pd.DataFrame(
        {"said": pd.Categorical(said, words, ordered=True), "arm": ["b"] * 25 + ["a"] * 25}
    )
    assert logs(bf.mann_whitney_test("said ~ arm", data)) == pytest.approx(expected)
    assert logs(bf.mann_whitney_test(data.said[:25], data.said[25:])) == pytest.approx(expected)
    frame = pl.DataFrame({"said": pl.Series(said, dtype=pl.Enum(words)), "arm": data.arm.tolist()})
    assert logs(bf.mann_whitney_test("said ~ arm", data=frame)) == pytest.approx(expected)
    with pytest.raises(bf.InputError, match="order is not stated"):
        bf.mann_whitney_test("said ~ arm", data.astype(str))
    long = {"id": [*range(10)] * 2, "drug": ["a"] * 10 + ["b"] * 10, "y": [0] * 10 + SLEEP}
    assert logs(bf.signed_rank_test("y ~ drug", long, subject="id")) == pytest.approx(
        logs(bf.signed_rank_test(SLEEP))
    )


def test_a_curve_passes_through_the_tests_of_its_prefixes():
    curve = bf.signed_rank_test(SLEEP).sequential().log_bf("H1", "H0")
    assert float(curve.sel(n=6)) == pytest.approx(logs(bf.signed_rank_test(SLEEP[:6]))[0])
    wide = bf.mann_whitney_test(X, Y).sensitivity(scale=[2]).bf10
    assert wide.item() == pytest.approx(bf.mann_whitney_test(X, Y, scale=2).bf10)


def test_kendall_against_jasp_and_a_plain_integral():
    assert bf.kendall_test(range(1, 19), STRESS).bf10 == pytest.approx(57.6676, abs=5e-5)
    result = bf.kendall_test(
        "a ~ b", {"a": range(18), "b": STRESS}, kappa=0.5, interval=(-0.2, 0.1)
    )
    statistic = -0.580116 * np.sqrt(9 * 18 * 17 / 82)

    def mean(low, high):
        def ratio(unit):
            shift = 1.5 * np.sqrt(18) * 2 / np.pi * np.arcsin(2 * unit - 1)
            return stats.norm.pdf(statistic - shift) / stats.norm.pdf(statistic)

        low, high = (1 + np.sin(np.pi / 2 * np.array([low, high]))) / 2
        return stats.beta(2, 2).expect(ratio, lb=low, ub=high, conditional=True)

    for name, ends in {"H1": (-1, 1), "H+": (0, 1), "inside": (-0.2, 0.1)}.items():
        assert result.bf(name, "H0") == pytest.approx(mean(*ends), rel=2e-5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: bf.mann_whitney_test(X), "two samples"),
        (lambda: bf.mann_whitney_test(X, [np.nan]), "each group"),
        (lambda: bf.mann_whitney_test(np.arange(2e5), Y), "up to 200,000"),
        (lambda: bf.signed_rank_test([2, 2], mu=2), "no signs"),
        (lambda: bf.signed_rank_test([]), "no signs"),
        (lambda: bf.signed_rank_test(X, Y), "same length"),
        (lambda: bf.signed_rank_test(X, mu=np.nan), "mu must"),
        (lambda: bf.signed_rank_test("y ~ g", {"y": X, "g": list("ab" * 4)}), "subject="),
        (lambda: bf.kendall_test(X, [1] * 8), "constant"),
        (lambda: bf.kendall_test(X), "two samples"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(bf.InputError, match=cause):
        call()


@pytest.mark.parametrize(
    ("dtype", "offset"), [*itertools.product([np.float32, float], [0, 80, 900, 8190]), (float, 2e9)]
)
def test_ties_on_paper_are_ties_in_any_float(dtype, offset):
    tenths = np.array([[13, 27, 51, 94, 33, 9], [10, 30, 48, 91, 32, 10]])
    x, y = (tenths / 10 + offset).astype(dtype)
    long = pd.DataFrame({"v": np.r_[y, x], "time": np.repeat(["a", "b"], 6), "id": [*range(6)] * 2})
    found = [
        bf.signed_rank_test(x, y),
        bf.signed_rank_test(pd.Series(x), y.astype(float)),
        bf.signed_rank_test("v ~ time", data=long, subject="id"),
        bf.signed_rank_test((np.subtract(*tenths) / 10 + 5.1).astype(dtype), mu=5.1),
        bf.signed_rank_test(x - y),
        bf.signed_rank_test("a - b ~ 1", data={"a": x, "b": y}),
        bf.signed_rank_test(np.subtract(*tenths) + 3, mu=0.1 * 3 * 10),
    ]
    assert [each.bf10 for each in found] == pytest.approx(
        [bf.signed_rank_test(*tenths).bf10] * len(found)
    )


@pytest.mark.parametrize("step", [1 / 3, 1 / 60, np.pi / 180, 0.0254])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 900), (float, 1.7e9)])
def test_ties_on_any_scale_survive_arithmetic(step, dtype, offset):
    counts = np.random.default_rng(1).integers([[2], [0]], 14, (2, 40))
    a, b = (offset + counts * step).astype(dtype)
    table = {"a": a, "b": b, "g": ["u", "v"] * 20}
    found = [
        bf.signed_rank_test(a - b),
        bf.signed_rank_test((a - b) / 7),
        bf.signed_rank_test("a - b ~ 1", data=table),
        bf.signed_rank_test("(a - b) / 7 ~ 1", data=table),
        bf.signed_rank_test("sign(a - b) * (a - b)**2 ~ 1", data=table),
    ]
    expected = bf.signed_rank_test(*counts).bf10
    assert [each.bf10 for each in found] == pytest.approx([expected] * len(found))
    shifted = bf.signed_rank_test(a - b, mu=2 * step).bf10
    assert shifted == pytest.approx(bf.signed_rank_test(*counts, mu=2).bf10)
    change = np.subtract(*counts)
    rising = [
        bf.kendall_test(a - b, a),
        bf.kendall_test("a - b ~ a", data=table),
        bf.kendall_test("a ~ I(a - b)", data=table),
    ]
    expected = bf.kendall_test(change, counts[0]).bf10
    assert [each.bf10 for each in rising] == pytest.approx([expected] * 3)
    between = bf.mann_whitney_test("a - b ~ g", data=table).bf10
    assert between == pytest.approx(bf.mann_whitney_test(change[::2], change[1::2]).bf10)


@pytest.mark.parametrize(
    ("offset", "step", "dtype", "outlier"),
    [
        (5000, 1 / 7, "f4", []),
        pytest.param(
            *(5000, 1 / 7, "f4", [9e4]),
            marks=pytest.mark.xfail(strict=True, reason="tied, as they agree in five digits"),
        ),
        *((*x, "f8", far) for x in [(64, 1 / 3000), (1e12, 125 / 18)] for far in ([], [9e4])),
    ],
)
def test_a_scale_that_starts_at_a_round_number_keeps_its_order(offset, step, dtype, outlier):
    counts = np.r_[0, np.random.default_rng(9).integers(0, 9, 29), outlier]
    values, rows = (offset + counts * step).astype(dtype), np.arange(len(counts))
    for test in (
        lambda x: bf.mann_whitney_test(x[:12], x[12:]),
        lambda x: bf.kendall_test(x, rows),
    ):
        assert test(values).bf10 == pytest.approx(test(counts + 100).bf10)


@pytest.mark.parametrize("seed", range(10))
def test_real_differences_in_tight_clusters_are_no_ties(seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(1, 6, 30)
    for values in (
        scores + 1e-6 * rng.normal(size=30),
        np.r_[100 + scores / 4, 999],
        scores / 3,
        1e6 + (1 + scores % 2) / 3,
    ):
        np.testing.assert_array_equal(stats.rankdata(as_on_paper(values)), stats.rankdata(values))


@pytest.mark.parametrize("seed", range(20))
def test_exact_binary_fractions_are_not_taken_for_decimals(seed):
    rng = np.random.default_rng(seed)
    steps = rng.integers(1, 10 ** rng.integers(1, 5), rng.integers(3, 30))
    for values in (steps / 2.0 ** rng.integers(1, 14), 2.0 ** -(steps % 12), rng.normal(size=9)):
        found = as_on_paper(values, np.finfo(np.float32).eps)
        np.testing.assert_array_equal(stats.rankdata(found), stats.rankdata(values))


def test_values_as_dense_as_their_floats_keep_their_order():
    steps = np.random.default_rng(0).poisson([[20], [18]], (2, 60))
    dense = (2.0**20 + steps / 8).astype(np.float32)
    assert bf.mann_whitney_test(*dense).bf10 == pytest.approx(bf.mann_whitney_test(*steps).bf10)
