"""The table of the tests that `design_analysis` can plan."""

from collections.abc import Mapping
from typing import Any

from bfmodels.core.errors import unknown_name
from bfmodels.default_tests.correlation.kendall import KendallStudy
from bfmodels.default_tests.correlation.pearson_study import CorrelationStudy
from bfmodels.default_tests.counts.ab_calls import AbStudy, ArmsStudy
from bfmodels.default_tests.counts.binomial import BinomialStudy
from bfmodels.default_tests.counts.multinomial import MultinomialStudy
from bfmodels.default_tests.meta.meta_analysis import MetaStudy
from bfmodels.default_tests.ranks.rank_tests import MannWhitneyStudy, SignedRankStudy
from bfmodels.default_tests.regression_statistics import RegressionStudy
from bfmodels.default_tests.shared.study import Study
from bfmodels.default_tests.ttests.t_study import TStudy, TStudyInUnits

STUDIES: tuple[type[Study], ...] = (
    TStudyInUnits,
    TStudy,
    BinomialStudy,
    MultinomialStudy,
    ArmsStudy,
    AbStudy,
    CorrelationStudy,
    KendallStudy,
    MannWhitneyStudy,
    SignedRankStudy,
    RegressionStudy,
    MetaStudy,
)


def study_of(test: Any, effect: Any, alternative: str, options: Mapping[str, Any]) -> Study:
    """``test`` is a public function or its name, with or without the ending ``_test``."""
    name = getattr(test, "__name__", test)
    for study in STUDIES:
        is_named = any(each.__name__ in (str(name), f"{name}_test") for each in study.functions)
        if is_named and study.suits(effect, options):
            return study(alternative, options)
    raise unknown_name("test", name, dict.fromkeys(study.name() for study in STUDIES))
