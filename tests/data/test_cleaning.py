"""Untidy data give the clean result where there is one reading, and a refusal where there are two."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bfmodels as bf

RNG = np.random.default_rng(0)
Y = RNG.normal(size=48) + np.repeat([0, 1, 0], 16)


def factor_of(labels, y=Y):
    return bf.anova("y ~ g", {"y": y, "g": labels})


def with_first(first, *levels):
    return [first, *np.repeat(levels, 16).tolist()[1:]]


@pytest.mark.parametrize(
    ("first", "level"),
    [
        (" control ", "control"),
        ("CTRL", "ctrl"),
        ("smartdrug", "SmartDrug"),
        ("group a", "Group A"),
        ("No", "no"),
        ("contro\u0302le", "contr\u00f4le"),
        ("sham\u200b", "sham"),
        ("sham\0", "sham"),
        ("low\u00a0dose", "low dose"),
        ("5 \u00b5g", "5 \u03bcg"),
        ("18\u201325", "18-25"),
    ],
)
def test_one_label_in_two_spellings(first, level):
    result = factor_of(with_first(first, level, "second", "third"))
    assert result.bf("g", "H0") == pytest.approx(factor_of(with_first(*"aabc")).bf("g", "H0"))
    assert "was cleaned by reading" in repr(result)


@pytest.mark.parametrize("token", ["NA", "n/a", ".", "NaN", "#N/A", "NULL", " "])
def test_missing_text_is_no_label(token):
    result = factor_of(with_first(token, "first", "second", "none"))
    assert result.bf("g", "H0") == pytest.approx(
        factor_of(with_first(*"aabc")[1:], Y[1:]).bf("g", "H0")
    )
    assert "1 row with missing values" in repr(result)


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        (["Bb/ee", "bb/ee", "BB/EE"], "only by case"),
        (["AaBb", "aabb", "wild"], "'AaBb', 'aabb'"),
        (["1 mM", "1 MM", "none"], "only by case"),
        (["Genotype Aa", "Genotype aa", "other"], "only by case"),
        (["placebo", "placebo.", "drug"], "only by punctuation"),
        (["low dose", "low_dose", "high dose"], "only by punctuation"),
        (["EU", "NA", "APAC"], "'NA', which may be a missing value or a label"),
        (["null", "mutant", "control"], "missing value or a label"),
    ],
)
def test_labels_with_two_readings(levels, message):
    with pytest.raises(bf.InputError, match=f"'g'.*{message}"):
        factor_of(np.repeat(levels, 16))


AMOUNTS = RNG.integers(0, 100, 48)


@pytest.mark.parametrize(
    "column",
    [
        *(
            [form.format(x) for x in AMOUNTS]
            for form in ("{}%", "${}", "{} kg", "{},000,000", "<{}")
        ),
        pd.Timestamp("2024-01-01") + pd.to_timedelta(AMOUNTS, "D"),
        pd.to_timedelta(AMOUNTS, "min"),
        [f"{x % 28 + 1}/03/2024" for x in AMOUNTS],
        ["4o", *(str(x % 5) for x in AMOUNTS[1:])],
    ],
)
@pytest.mark.parametrize("call", [bf.anova, bf.glm])
def test_amounts_do_not_become_a_factor(call, column):
    with pytest.raises(bf.InputError, match=r"'w' looks like amounts or dates.*C\(w\)"):
        call("y ~ w", pd.DataFrame({"y": Y, "w": column}))


@pytest.mark.parametrize(
    "levels",
    [
        ["10 mg", "20 mg", "40 mg"],
        ["1_1", "1_2", "2_1"],
        ["dose 1.5", "dose 15", "none"],
        ["HER2+", "HER2-", "HER2"],
        pd.date_range("2024", periods=3),
        [1, "a", 2.5],
    ],
)
def test_a_few_of_them_are_levels(levels):
    labels = [each for each in levels for _ in range(16)]
    assert factor_of(labels).bf("g", "H0") == pytest.approx(
        factor_of(with_first(*"aabc")).bf("g", "H0")
    )


def test_numbers_as_text_keep_their_order():
    numbers = np.repeat([2, 10], 24)
    first, second = (bf.ttest("y ~ g", {"y": Y, "g": x}) for x in (numbers, numbers.astype(str)))
    assert first.bf("H+", "H0") == second.bf("H+", "H0")


def trials(seed=0, subjects=12, repeats=1, slope=0.0):
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product(
        [["A", "B"], range(subjects), ["pre", "post"], range(repeats)]
    )
    data = index.to_frame(index=False, name=["cue", "id", "time", "trial"])
    effects = rng.normal(0, slope, (2, subjects)) + rng.normal(0, 2, subjects)
    return data.assign(y=np.repeat(effects, 2 * repeats) + rng.normal(0, 0.5, len(data)))


FORMS = {
    "shuffled": lambda x: x.sample(frac=1, random_state=0),
    "indexed": lambda x: x.set_index(["id", "time"]),
    "units": lambda x: x.assign(y=x["y"] * 1e-60 + 1e-59, x=x["x"] * 1e70),
    "padded names": lambda x: x.rename(columns=lambda name: f"\ufeff{name} "),
    "long ids": lambda x: x.assign(id=x["id"].astype("Int64") + 10**17).reindex(range(49)),
    "polars": pl.from_pandas,
    "lazy": lambda x: pl.from_pandas(x).lazy(),
    "arrow": pa.Table.from_pandas,
    "records": lambda x: x.to_dict("records"),
    "series": lambda x: {name: x[name].sample(frac=1, random_state=n) for n, name in enumerate(x)},
    "text": lambda x: pl.read_csv(io.StringIO(x.to_csv(index=False) + "NA,NA,NA,NA,NA,NA\n")),
}  # fmt: skip


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_results_do_not_depend_on_the_form_of_the_table(form):
    data = trials().assign(x=np.sin(range(48)))
    calls = [
        lambda x: bf.anova("y ~ cue * time", x, subject="id"),
        lambda x: bf.regression("y ~ x * cue", x),
        lambda x: bf.ttest("y ~ time", x),
    ]
    for call in calls:
        np.testing.assert_allclose(
            call(form(data)).table()["log_bf"], call(data).table()["log_bf"], atol=2e-3
        )
    first, second = (bf.glm("y ~ cue + (1|id)", each).model for each in (data, form(data)))
    assert [len(x) for x in first.coords.values()] == [len(x) for x in second.coords.values()]


@pytest.mark.parametrize(
    ("data", "copied", "options"),
    [
        (trials().drop(columns="trial"), 1, {"subject": "id"}),
        (trials().round(0), 2, {"subject": "id"}),
        (trials(repeats=5).drop(columns="trial"), 4, {}),
        (trials()[["y", "time"]], 48, {}),
    ],
)
def test_rows_entered_twice(data, copied, options):
    with pytest.raises(bf.InputError, match=f"{copied} duplicated row"):
        bf.anova("y ~ time", pd.concat([data, data[:copied]]), **options)


@pytest.mark.parametrize("decimals", [-1, 0, 1, 2])
def test_rows_that_are_equal_by_chance(decimals):
    for seed in range(30):
        data = trials(seed, repeats=seed % 6 + 2).drop(columns="trial")
        data["y"] = (10 * data["y"]).round(decimals)
        for columns in (["y", "time"], list(data)):
            assert bf.ttest("y ~ time", data[columns]).bf10 > 0


def test_ids_that_restart_in_each_group():
    def refused(data, formula="y ~ cue * time"):
        try:
            bf.glm(f"{formula} + (1|id)", data)
        except bf.InputError as error:
            return "restart in each" in str(error)
        return False

    apart = [trials(seed, slope=200) for seed in range(20)]
    for each in apart:
        each["y"] = each["y"] - 0.99 * each.groupby(["cue", "id"])["y"].transform("mean")
    assert sum(map(refused, apart)) >= 15
    assert all(refused(x.rename(columns={"cue": "group"}), "y ~ group * time") for x in apart)
    assert not any(refused(trials(seed, repeats=5, slope=1)) for seed in range(20))
    assert not refused(apart[0], "y ~ cue * time + (1|cue:id)")
    assert "Within each of the 12 subjects, cue and time varied." in repr(
        bf.anova("y ~ cue * time", trials(), subject="id")
    )


@pytest.mark.parametrize("call", [bf.anova, bf.glm])
def test_an_aliased_interaction(call):
    data = trials().assign(dose=lambda x: np.where(x["cue"] == "A", 0, np.sin(range(48))))
    with pytest.raises(bf.InputError, match="'cue:time' is aliased.*1 of its 4 cells is empty"):
        call("y ~ cue * time", data.query("cue == 'A' or time == 'pre'"))
    with pytest.raises(bf.InputError, match="'cue:dose' is aliased"):
        call("y ~ cue * dose", data)
    partly = data.assign(third=data["id"] % 3).query("third > 0 or cue == 'A'")
    assert "1 of its 6 cells is empty" in repr(call("y ~ cue * C(third)", partly))


def test_an_ordinal_outcome_needs_an_order():
    order = ["low", "mid", "high"]
    ratings = np.array(order)[AMOUNTS % 3]

    def observed(column):
        model = bf.glm("r ~ y", {"r": column, "y": Y}, family="ordinal").model
        return model.rvs_to_values[model["r"]].data.tolist()

    for column in (
        pd.Categorical(ratings, order, ordered=True),
        pl.Series(ratings, dtype=pl.Enum(order)),
        pd.Categorical(AMOUNTS % 3 * 5, [10, 0, 5]),
    ):
        assert observed(column) == (AMOUNTS % 3).tolist()
    for column in (ratings, pd.Categorical(ratings), pl.Series(ratings, dtype=pl.Categorical)):
        with pytest.raises(bf.InputError, match="order of the labels"):
            observed(column)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([9, 10, 11] * 10, [1, 2] * 15),
        (AMOUNTS % 7 + 1, AMOUNTS // 50),
        (Y, np.repeat([1, 2, 3], 16)),
    ],
)
def test_group_codes_are_no_sample(x, y):
    with pytest.raises(bf.InputError, match="group codes"):
        bf.ttest(x, y)


def test_small_ratings_are_a_sample():
    assert bf.ttest([3, 4, 5, 2, 4, 3, 1, 4], [4, 5, 5, 4, 5, 4, 4, 5]).bf("H-", "H0") > 1


def test_a_success_that_never_occurred():
    assert bf.binomial_test(["no"] * 10, success="yes").bf10 == pytest.approx(1024 / 11)
    for success in ("yse", 1):
        with pytest.raises(bf.InputError, match="Unknown outcome"):
            bf.binomial_test(["yes"] * 10, success=success)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: bf.ttest("y ~ 1", x, subject="id"),
        lambda x: bf.ttest("y ~ 1", x, reference="A"),
        lambda x: bf.ttest("y ~ cue", x, dim="id"),
        lambda x: bf.anova("y ~ cue", x, scale_random=2),
        lambda x: bf.anova("y ~ cue", x).sensitivity(scale_covariates=[1, 2]),
        lambda x: bf.glm("cue[A] ~ y", x),
    ],
)
def test_an_argument_that_does_not_apply(call):
    with pytest.raises(bf.InputError, match="not apply|do not go with"):
        call(trials())


WIDE = pd.DataFrame(RNG.normal(size=(30, 21))).add_prefix("x")
MANY = {
    "y": np.sin(range(250_000)),
    "g": np.arange(250_000) % 25_000,
    "h": np.arange(250_000) % 901,
}


def chained(times):
    hypothesis = bf.declare("Normal", observed=1, mu=bf.Prior("Normal"), sigma=1)
    for n in range(times):
        hypothesis = hypothesis.where(f"mu > {-n}")
    return hypothesis


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bf.regression("x0 ~ .**5", WIDE), "more than 1,000 terms"),
        (lambda: bf.regression("y ~ C(g)", MANY), "limit is 1,000"),
        (lambda: bf.glm("y ~ C(g)", MANY), "limit is 20,000"),
        (lambda: bf.anova("y ~ I(g) + (1|g) + (1|h)", MANY), "200,000,000 values"),
        (lambda: bf.regression("y ~ x", dict.fromkeys("xy", range(50_000_001))), "50,000,000"),
        (lambda: chained(0).where(" and ".join(f"mu>{-n}" for n in range(800))), "200 comparisons"),
        (lambda: chained(300), "chained 32 times"),
        (lambda: bf.ttest(Y * 1e-170), "Use units"),
    ],
)
def test_limits_come_before_the_work(call, message):
    with pytest.raises(bf.InputError, match=message):
        call()


def test_a_third_outcome_is_named_as_a_failure():
    result = bf.binomial_test(["hit"] * 7 + ["miss", "miss", "late"], success="hit")
    assert result.bf10 == bf.binomial_test(7, 10).bf10
    assert "counted as failures: 'late', 'miss'" in str(result)
