"""A design with its gaps filled, against orthogonal factors of the rows that are there."""

import numpy as np
import pandas as pd
import pytest

from bfmodels.data.designs import read_design
from bfmodels.default_tests.anova.anova_columns import AnovaColumns
from bfmodels.default_tests.anova.cross_products import CrossProducts
from bfmodels.default_tests.anova.gaps import with_gaps_filled
from bfmodels.default_tests.anova.square_roots import SquareRoots

FORMULA = "y ~ C(arm) * C(phase) * C(hour)"


def study(trials, missing, seed):
    rng = np.random.default_rng(seed)
    subject, phase, hour, _ = np.indices((12, 3, 5, trials)).reshape(4, -1)
    columns = {"id": subject, "arm": np.digitize(subject, [3, 7]), "phase": phase, "hour": hour}
    data = pd.DataFrame(columns).assign(y=rng.normal(size=len(subject)) + hour)
    return data.assign(age=data.id**2.0).sample(len(data) - missing, random_state=seed)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("trials", "missing"), [(1, 1), (1, 6), (2, 9)])
def test_the_likelihood_is_that_of_the_observed_rows(trials, missing, seed):
    design = read_design(FORMULA, study(trials, missing, seed), subject="id")
    columns = AnovaColumns(design)
    filled, roots = (
        with_gaps_filled(design, columns),
        SquareRoots(columns.dense, columns.unit_terms),
    )
    log_g = np.random.default_rng(seed).normal(0, 3, (20, 8 + len(design.random)))
    assert filled.gaps == missing
    assert len(filled.of_model(columns.of_model(127)).blocks) >= 4
    for model in map(columns.of_model, (0, 7, 127)):
        expected = roots.of_model(model)(log_g)
        for products in (filled, CrossProducts(columns.dense, columns.unit_terms)):
            np.testing.assert_allclose(products.of_model(model)(log_g), expected, atol=1e-8, rtol=0)


@pytest.mark.parametrize(
    ("formula", "missing"), [(FORMULA, 0), (FORMULA, 40), (f"{FORMULA} + age", 2)]
)
def test_nothing_is_filled_without_few_gaps_and_like_subjects(formula, missing):
    design = read_design(formula, study(1, missing, 0), subject="id")
    assert with_gaps_filled(design, AnovaColumns(design)) is None
