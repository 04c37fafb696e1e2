"""The table of the tests that `design_analysis` can plan."""

from collections.abc import Mapping
from typing import Any

from bfmodels.core.errors import unknown_name
from bfmodels.default_tests.ab import AbStudy
from bfmodels.default_tests.binomial import BinomialStudy
from bfmodels.default_tests.correlation.pearson_study import CorrelationStudy
from bfmodels.default_tests.shared.study import Study
from bfmodels.default_tests.ttests.t_study import TStudy

STUDIES: tuple[type[Study], ...] = (TStudy, BinomialStudy, CorrelationStudy, AbStudy)


def study_of(test: Any, alternative: str, options: Mapping[str, Any]) -> Study:
    """``test`` is a public function or its name, with or without the ending ``_test``."""
    name = getattr(test, "__name__", test)
    for study in STUDIES:
        if any(each.__name__ in (str(name), f"{name}_test") for each in study.functions):
            return study(alternative, options)
    raise unknown_name("test", name, [study.name() for study in STUDIES])
