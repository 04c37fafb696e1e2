import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import bfmodels as bf
from tests.default_tests.test_values import X, Y, repeated
from tests.support.helpers import smart_drug

DRUG = smart_drug()


def untidy(frame):
    frame = frame.astype({"IQ": str})
    frame.loc[[0, 60], "Group"] = [" smartdrug", "PLACEBO "]
    return pd.concat([frame, pd.DataFrame({"IQ": ["", "7"], "Group": ["Placebo", None]})])


@pytest.mark.parametrize("form", [lambda x: x, pl.from_pandas, lambda x: x.to_dict("list"), untidy])
def test_the_smart_drug_from_any_table(form):
    result = bf.ttest("IQ ~ Group", data=form(DRUG), reference="Placebo")
    assert (result.bf10, result.bf("H+", "H0")) == pytest.approx((0.641918, 1.189423), abs=1e-6)
    assert "H+: SmartDrug > Placebo" in repr(result)
    assert ("2 rows with missing values" in repr(result)) == (form is untidy)


def test_the_reference_sets_the_direction():
    assert bf.ttest("IQ ~ Group", data=DRUG, reference="smartdrug").bf("H-", "H0") == pytest.approx(
        1.189423
    )


@pytest.mark.parametrize(
    ("column", "success", "factors"),
    [
        (["correct"] * 9 + ["error", None], "correct", (9.309091, 18.509091)),
        (pd.Series([1] * 9 + [0]), None, (9.309091, 18.509091)),
        (pl.Series([True] * 6 + [False] * 3), None, (0.609524, 1.009524)),
        (pd.Categorical(list("AAAAAABBB")), "A", (0.609524, 1.009524)),
        (list("111111000"), None, (0.609524, 1.009524)),
    ],
)
def test_the_exam_and_card_game_from_columns(column, success, factors):
    result = bf.binomial_test(column, success=success)
    assert (result.bf10, result.bf("H+", "H0")) == pytest.approx(factors, abs=1e-6)


def test_pairs_are_dropped_whole_and_matched_by_subject():
    clean = bf.ttest(X[2:], Y[2:9], paired=True).bf("H+", "H0")
    x, y = [np.nan, *X[1:]], [Y[0], None, *Y[2:9]]
    assert bf.ttest(x, y, paired=True).bf("H+", "H0") == pytest.approx(clean)
    long = pd.DataFrame(
        {"score": x + y, "time": ["post"] * 9 + ["pre"] * 9, "id": [*range(9)] * 2}
    ).sample(frac=1, random_state=0)
    assert bf.ttest("score ~ time", data=long, subject="id", reference="pre").bf(
        "H+", "H0"
    ) == pytest.approx(clean)


def test_mass_testing_keeps_labels_and_matches_single_tests():
    values = np.random.default_rng(0).normal(0.3, 1, (12, 3, 200))
    values[0, 1, 5] = np.nan
    signal = xr.DataArray(
        values, dims=("subject", "channel", "time"), coords={"channel": ["Fz", "Cz", "Pz"]}
    )
    result = bf.ttest(signal, dim="subject")
    assert result.bf10.dims == ("channel", "time")
    for time in (5, 77):
        assert result.bf("H-", "H0").sel(channel="Cz")[time] == pytest.approx(
            bf.ttest(values[:, 1, time]).bf("H-", "H0"), rel=1e-7
        )
    both = bf.ttest(signal[:5], signal[5:].transpose(), dim="subject")
    assert both.bf10[2, 3] == pytest.approx(
        bf.ttest(values[:5, 2, 3], values[5:, 2, 3]).bf10, rel=1e-7
    )
    assert "channel (3), time (200)" in repr(result)
    assert len(result.table()) == 4 * 600


def test_statistics_broadcast():
    t, r = np.linspace(-9, 30, 900)[:, None], np.linspace(-0.9, 0.9, 500)
    many = bf.ttest_from_stats(t, [10, 400], 12).log_bf("H-", "H0")
    assert many[800, 1] == pytest.approx(
        bf.ttest_from_stats(t[800, 0], 400, 12).log_bf("H-", "H0"), abs=1e-7
    )
    assert bf.correlation_from_stats(r, 40).bf10[3] == pytest.approx(
        bf.correlation_from_stats(r[3], 40).bf10, rel=1e-7
    )
    both, one = (bf.ttest_from_stats(t, 20, interval=(0, 1)) for t in ([1, 2], 2))
    assert float(both.bf("inside", "H0")[1]) == pytest.approx(one.bf("inside", "H0"), rel=1e-12)


def test_an_interval_states_its_units():
    assert "not the data's units" in repr(bf.ttest(X, interval=(-10, 10)))


def test_insisting_that_codes_are_a_sample():
    assert bf.ttest(Y, [1, 2] * 7, check_codes=False).bf10 > 1


def test_many_subsets_match_the_small_problem():
    data = pd.DataFrame(
        np.random.default_rng(0).normal(size=(80, 13)), columns=list("yabcdefghijkl")
    )
    large, small = (
        bf.regression(f"y ~ {' + '.join(terms)}", data) for terms in ("abcdefghijkl", "bdhjk")
    )
    assert large.log_bf("b + d + h + j + k", "H0") == pytest.approx(
        small.log_bf("b + d + h + j + k", "H0"), abs=1e-7
    )
    assert "best 12 of 4,096" in repr(large)


DATA = repeated().assign(
    twice=lambda x: 2 * x["age"], one=1.0, copy=lambda x: x["load"], dose=lambda x: x["id"] % 3
)
WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 22))).add_prefix("x")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bf.ttest(Y, [1, 2] * 7), "group codes.*score ~ group.*check_codes=False"),
        (lambda: bf.ttest(DRUG["IQ"], DRUG["Group"]), "score ~ group"),
        (lambda: bf.ttest([0.1] * 7), "constant"),
        (lambda: bf.ttest(X, X + 0.1, paired=True), "constant"),
        (lambda: bf.ttest([1]), "Too few"),
        (lambda: bf.ttest(X, Y, paired=True), "same length"),
        (lambda: bf.ttest("y ~ load", data=DATA), "3 labels"),
        (lambda: bf.ttest("y ~ cue", data=DATA, subject="id"), "several rows"),
        (lambda: bf.ttest("IQ ~ Group", data=DRUG, reference="Plcebo"), "Did you mean 'Placebo'"),
        (lambda: bf.ttest(X, scale=0), "scale"),
        (lambda: bf.ttest(X, interval=(1, 0)), "interval"),
        (lambda: bf.ttest(X, prior=bf.Prior("Gamma", alpha=1, beta=1)), "Normal"),
        (lambda: bf.ttest_from_stats([1, 2], [10, 20, 30]), "do not match"),
        (lambda: bf.ttest_from_stats(np.nan, 10), "missing"),
        (lambda: bf.ttest_from_stats([1, 2], 10).posterior("H1"), "many tests"),
        (lambda: bf.binomial_test(10, 9), "more successes"),
        (lambda: bf.binomial_test(list("xyx")), "success="),
        (lambda: bf.binomial_test(3.5, 9), "whole numbers"),
        (lambda: bf.correlation_test(X, 3 * X + 1), "straight line"),
        (lambda: bf.correlation_from_stats(0.3, 2), "from 3"),
        (lambda: bf.contingency_test([[1, 2], [3, -1]], sampling="rows"), "whole numbers"),
        (lambda: bf.contingency_test([[1, 2], [3, 1]], sampling="row"), "Did you mean 'rows'"),
        (
            lambda: bf.contingency_test(
                pd.crosstab(DATA["cue"], DATA["load"], margins=True), sampling="joint"
            ),
            "margins",
        ),
        (lambda: bf.ab_test([1], 9), "2 to 50 arms"),
        (lambda: bf.regression("y ~ age + twice", DATA), "'twice' is collinear"),
        (lambda: bf.regression("age ~ twice", DATA), "exactly"),
        (lambda: bf.regression("y ~ one", DATA), "'one' is constant"),
        (lambda: bf.regression("y ~ load", DATA), "anova"),
        (lambda: bf.regression("x0 ~ x1 + x2 + x3", WIDE[:4]), "Too few rows"),
        (
            lambda: bf.regression("x0 ~ " + " + ".join(WIDE.columns[1:]), WIDE),
            "1,048,576 models.*compare_terms",
        ),
        (lambda: bf.anova("y ~ load + copy", DATA), "'copy' is collinear"),
        (lambda: bf.anova("y ~ dose", DATA), r"C\(dose\).*I\(dose\)"),
        (lambda: bf.anova("x0 ~ x1 * x2 * x3 * x4 * x5 * x6", WIDE), "limit of 62"),
        (lambda: bf.anova("y ~ cue", DATA, subject="ID"), "Did you mean 'id'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bf.InputError, match=message):
        call()
