import numpy as np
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
