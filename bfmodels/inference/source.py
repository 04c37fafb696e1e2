"""The source behind `compare`, which can fit its hypotheses again."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.hypotheses.declare import Declared
from bfmodels.inference.options import Options
from bfmodels.results.analysis.curves import over_prefixes
from bfmodels.results.evidence import Evidence
from bfmodels.results.scores import Scores

if TYPE_CHECKING:
    from bfmodels.inference.fits import AnyFit


class FittedSource:
    def __init__(
        self,
        scores: Scores,
        evidences: Mapping[str, Evidence],
        hypotheses: Mapping[str, Any],
        fits: Mapping[str, AnyFit],
        options: Options,
        seed: int,
        again: Callable[[Mapping[str, Any]], Scores],
    ) -> None:
        self.evidences, self.hypotheses, self._scores = evidences, hypotheses, scores
        self._fits, self._options, self._seed, self._again = fits, options, seed, again

    def sensitivity(self, setting: str, values: Array) -> Scores:
        scores = self._scores
        from bfmodels.inference.sensitivity import evidence_curves

        rng = np.random.default_rng(self._seed)
        logs, errors = evidence_curves(
            self.evidences, self._fits, setting, values, self._options, rng
        )
        if scores.relative_to is not None:
            logs = logs - logs[scores.position(scores.relative_to)]
        return Scores(
            scores.names,
            logs,
            errors,
            None,
            scores.log_prior,
            (setting,),
            {setting: values},
            scores.relative_to,
        )

    def sequential(self, sizes: Sequence[int] | None) -> Scores:
        roots = {name: getattr(each, "root", None) for name, each in self.hypotheses.items()}
        declared = {
            id(root): root
            for root in roots.values()
            if isinstance(root, Declared) and root.data.ndim
        }
        if other := [name for name, root in roots.items() if id(root) not in declared]:
            raise InputError(
                "sequential() needs hypotheses from declare() with one row an observation, which "
                f"{other[0]!r} is not."
            )
        first, *rest = (root.data for root in declared.values())
        if not all(np.array_equal(first, each) for each in rest):
            raise InputError(
                "sequential() needs the observations in the same order in every hypothesis."
            )

        def up_to(rows: int) -> Scores:
            shorter = {key: root.first(rows) for key, root in declared.items()}
            return self._again(
                {name: x.on(shorter[id(x.root)]) for name, x in self.hypotheses.items()}
            )

        return over_prefixes(up_to, len(first), sizes)
