"""Results of every kind, for the tests of plots, reports and files."""

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import bfmodels as bf
from tests.default_tests.test_values import X, repeated
from tests.support.helpers import QUIET, smart_drug, trace_of
from tests.support.nested import by_hand

ODD = ("<script>", "$x_", "_a/$b$")


def odd_names():
    full = by_hand(9, 10, trace_of(p=np.random.default_rng(0).beta(10, 2, 400)))
    return dict(zip(ODD, (full, full.where("p = 0.5"), full.where("p > 0.6")), strict=True))


def mass_test():
    values = np.random.default_rng(0).normal(0.4, 1, (9, 2, 5))
    return bf.ttest(
        xr.DataArray(
            values,
            dims=("id", "site", "time"),
            coords={"site": ["$a", "b"], "area": ("site", [1, 2])},
        ),
        dim="id",
    )


RESULTS = {
    "models": lambda: bf.compare(
        odd_names(), method="bridge", prior_probabilities=[1, 2, 0], **QUIET
    ),
    "index": lambda: bf.product_space(odd_names(), **QUIET).sample(200),
    "t test": lambda: bf.ttest("IQ ~ Group", data=smart_drug(), interval=(-0.1, 0.1)),
    "table": lambda: bf.contingency_test([[12, 5], [4, 14]], sampling="rows"),
    "curve": lambda: bf.ttest(X).sequential(),
    "many": mass_test,
    "regression": lambda: bf.regression("y ~ age + cue", repeated()),
    "anova": lambda: bf.anova("y ~ cue * load", repeated()),
}


def drawn_texts(ax):
    figure = np.ravel(ax)[0].figure
    figure.canvas.draw()
    return " ".join(text.get_text() for text in figure.findobj(plt.Text)).replace(r"\$", "$")


def assert_same_figure(first, second):
    figures = [np.ravel(ax)[0].figure for ax in (first, second)]
    for each in figures:
        each.canvas.draw()
    assert np.array_equal(*(each.canvas.buffer_rgba() for each in figures))
