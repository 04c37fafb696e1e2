import numpy as np
import pandas as pd
import polars as pl
import pytest

import bfmodels as bf

COUNTS = [[12, 5, 3], [4, 9, 11]]
ROWS = np.repeat(np.repeat(["yes", "no"], 3), np.ravel(COUNTS))
COLUMNS = np.repeat(["u", "v", "w"] * 2, np.ravel(COUNTS))
FRAME = pd.DataFrame(COUNTS, columns=list("uvw"))


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        FRAME.to_dict("list"),
        [*COUNTS, [0, 0, 0]],
        [*COUNTS, [None] * 3],
        FRAME.assign(unused=0),
        pd.crosstab(pd.Categorical(ROWS, ["yes", "no", "maybe"]), COLUMNS, dropna=False),
        pd.crosstab(np.array(["Yes ", *ROWS[1:], "N/A"]), np.append(COLUMNS, "u")),
        pd.DataFrame(COUNTS, ["Aa", "aa"]),
        pl.from_pandas(FRAME).insert_column(0, pl.Series("answer", ["yes", "no"])),
    ],
)
def test_one_table_in_many_forms(table):
    assert bf.contingency_test(table, sampling="joint").bf10 == pytest.approx(32.431035)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.crosstab(ROWS, COLUMNS, margins=True, margins_name="Grand Total"), "'Grand Total'"),
        (pd.crosstab(ROWS, COLUMNS, margins=True).to_numpy(), "margins"),
        (FRAME.assign(n=FRAME.sum(axis=1)), "column 'n' is the sum"),
        (pd.DataFrame({"dose": [50, 10], "no": [20, 12], "yes": [5, 13]}), "'dose' holds 50, 10"),
        (pd.DataFrame({"mg": [10, 50], "no": [20, 12], "yes": [5, 13]}), "'mg' holds"),
        (pd.DataFrame({"a": ROWS == "yes", "b": COLUMNS == "u"}), "raw data"),
        (np.column_stack([ROWS == "yes", COLUMNS == "u"]) + 1, "raw data"),
        (pd.DataFrame({"a": ROWS, "b": COLUMNS}), "holds labels"),
        ([[1, 2], [3, None]], "missing count"),
    ],
)
def test_what_may_not_be_counts_is_refused(table, message):
    with pytest.raises(bf.InputError, match=message):
        bf.contingency_test(table, sampling="joint")


@pytest.mark.parametrize("stray", ["yes.", "<b>yes</b>", "**yes**", "null"])
def test_a_stray_label_is_no_category(stray):
    table = pd.crosstab(np.array([stray, *ROWS[1:]]), COLUMNS)
    for each in (table, table.T):
        with pytest.raises(bf.InputError, match=r"The list of (rows|columns).*to_numpy"):
            bf.contingency_test(each, sampling="joint")


def test_codes_stay_apart_while_words_are_cleaned():
    table = pd.DataFrame([[12, 5, 3], [4, 9, 11], [1, 2, 3], [5, 1, 1]], ["Aa", "aa", "no", "No "])
    clean = bf.contingency_test([[12, 5, 3], [4, 9, 11], [6, 3, 4]], sampling="joint")
    assert bf.contingency_test(table, sampling="joint").bf10 == pytest.approx(clean.bf10)
