import numpy as np
import pandas as pd
import pytest

from bfmodels.data.designs import read_design
from bfmodels.default_tests.anova.anova_columns import AnovaColumns
from bfmodels.default_tests.anova.cross_products import CrossProducts
from bfmodels.default_tests.anova.square_roots import SquareRoots
from tests.default_tests.test_values import repeated


@pytest.mark.parametrize("kept", [1, 0.5])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ cue * load + age",
        "y ~ cue * load + arm + (cue + load|id)",
        "y ~ age + cue + (age|id)",
        "y ~ cue + (1|id) + (cue|load) + (1|id:cue)",
    ],
)
def test_both_marginals_agree_where_cross_products_keep_their_digits(formula, kept):
    design = read_design(formula, repeated(trials=2).sample(frac=kept, random_state=0))
    columns = AnovaColumns(design)
    full = columns.of_model(2 ** len(design.fixed) - 1)
    log_g = np.random.default_rng(0).normal(0, 4, (50, len(design.fixed) + len(design.random) + 1))
    by_roots, by_products = (
        kind(columns.dense, columns.unit_terms).of_model(full)(log_g)
        for kind in (SquareRoots, CrossProducts)
    )
    np.testing.assert_allclose(by_roots, by_products, atol=1e-7, rtol=0)


@pytest.mark.parametrize(("kept", "strata"), [(1, 5), (0.95, 1)])
@pytest.mark.parametrize("batch_values", [2**21, 2**15])
def test_a_large_design_by_strata_and_in_one_piece(kept, strata, batch_values, monkeypatch):
    monkeypatch.setattr("bfmodels.default_tests.anova.unit_elimination.BATCH_VALUES", batch_values)
    rng, (subject, phase, hour) = np.random.default_rng(0), np.indices((12, 3, 5)).reshape(3, -1)
    data = pd.DataFrame(
        {"id": subject, "arm": np.digitize(subject, [3, 7]), "phase": phase, "hour": hour}
    )
    data = data.astype(str).assign(y=rng.normal(size=len(data))).sample(frac=kept, random_state=0)
    design = read_design("y ~ C(arm) * C(phase) * C(hour)", data, subject="id")
    columns = AnovaColumns(design)
    full, log_g = columns.of_model(127), rng.normal(0, 3, (20, 11))
    by_roots, by_products = (
        kind(columns.dense, columns.unit_terms).of_model(full)
        for kind in (SquareRoots, CrossProducts)
    )
    assert len(by_products.blocks) == strata
    np.testing.assert_allclose(by_roots(log_g), by_products(log_g), atol=1e-8, rtol=0)
