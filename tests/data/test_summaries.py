"""A spreadsheet's total or mean is no observation, and an observation is not taken for one."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import bfmodels as bf
from bfmodels.data.summaries import require_no_summary_row

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "name": [f"p{n}" for n in range(30)],
        "g": np.repeat(["a", "b", "c"], 10),
        "x": RNG.integers(1, 8, 30),
        "y": RNG.normal(20, 3, 30).round(1),
    }
)
FREE = bf.Prior("Normal", mu=0, sigma=10)


def with_row(name, x, y, g=None):
    return pd.concat([DATA, pd.DataFrame([[name, g, x, y]], columns=list(DATA))], ignore_index=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda d: bf.ttest(d.y, mu=20),
        lambda d: bf.ttest(d.y.to_list(), d.x.to_list(), paired=True),
        lambda d: bf.ttest(xr.DataArray(d[["x", "y"]].to_numpy(), dims=("row", "v")), dim="row"),
        lambda d: bf.correlation_test(d.x, d.y),
        lambda d: bf.regression("y ~ x", pl.from_pandas(d)),
        lambda d: bf.anova("y ~ g", d.fillna({"g": "every"})),
        lambda d: bf.glm("y ~ x", d[::-1]),
        lambda d: bf.declare("Normal", observed=d.y, mu=FREE, sigma=3),
        lambda d: bf.meta_ttest(d.y / 10, d.x * 10),
    ],
)
def test_a_total_is_refused_without_a_label(call):
    with pytest.raises(bf.InputError, match=r"summary row.*is the sum"):
        call(with_row(None, DATA.x.sum(), DATA.y.sum()))


@pytest.mark.parametrize(
    ("label", "y", "kind"),
    [
        ("Mean", round(DATA.y.mean(), 2), "mean"),
        ("c total", DATA.y[20:].sum(), "sum"),
        ("TOTAL:", round(DATA.y.sum()), "sum"),
    ],
)
def test_a_labelled_summary_is_refused(label, y, kind):
    data = with_row(label, 4, y)
    for call in (
        lambda: bf.regression("y ~ x", data),
        lambda: bf.ttest(data.set_index("name").y),
    ):
        with pytest.raises(bf.InputError, match=f"position 30, is the {kind}"):
            call()


def test_a_total_that_is_left_out_anyway_changes_nothing():
    data = with_row("Total", DATA.x.sum(), DATA.y.sum())
    assert bf.anova("y ~ g", data).bf10 == bf.anova("y ~ g", DATA).bf10


def test_a_label_alone_is_no_summary():
    named, plain = with_row("Total", 4, 23.1), with_row("p30", 4, 23.1)
    assert bf.regression("y ~ x", named).bf10 == bf.regression("y ~ x", plain).bf10


def test_observations_are_seldom_taken_for_a_total():
    rng, refused = np.random.default_rng(1), 0
    for _ in range(4_000):
        n = rng.integers(4, 30)
        for values in (rng.negative_binomial(0.3, 0.1, n), rng.integers(-3, 4, n)):
            try:
                require_no_summary_row(values.astype(float), "x")
            except bf.InputError:
                refused += 1
    assert refused <= 2
