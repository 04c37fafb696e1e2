"""What `compare` did, so that it can be done again over a setting or over the observations."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError
from bfmodels.hypotheses.declare import Declared
from bfmodels.hypotheses.glm.regression_model import Glm
from bfmodels.hypotheses.hypothesis import Hypothesis
from bfmodels.inference.options import Options
from bfmodels.inference.post_hoc import pairwise_models
from bfmodels.results.analysis.curves import sizes_of
from bfmodels.results.details import Analysis, PairTest
from bfmodels.results.evidence import Evidence
from bfmodels.results.scores import Scores


@dataclass(frozen=True, eq=False)
class ModelAnalysis(Analysis):
    """``frozen`` are the hypotheses as they were at the call, and ``again`` compares others alike."""

    scores: Scores
    evidences: Mapping[str, Evidence]
    frozen: Mapping[str, Hypothesis]
    options: Options
    seed: int
    again: Callable[[Mapping[str, Any]], ModelAnalysis]

    def sensitivity(self, setting: str, values: Array) -> Scores:
        if finished := [name for name in self.evidences if name not in self.frozen]:
            raise InputError(
                f"{finished[0]!r} is a finished Evidence, whose prior cannot be varied. Pass its model."
            )
        from bfmodels.inference.sensitivity import evidence_curves

        rng = np.random.default_rng(self.seed)
        logs, errors = evidence_curves(
            self.evidences, self.frozen, setting, values, self.options, rng
        )
        if self.scores.relative_to is not None:
            logs = logs - logs[self.scores.position(self.scores.relative_to)]
        return replace(
            self.scores,
            log_evidence=logs,
            own_error=errors,
            shared_errors=None,
            dims=(setting,),
            coords={setting: values},
        )

    def post_hoc(self, term: Any, by: Any) -> list[PairTest]:
        roots = list({id(each.root): each.root for each in self.frozen.values()}.values())
        if len(roots) != 1 or not isinstance(roots[0], Glm):
            return super().post_hoc(term, by)
        return pairwise_models(roots[0], term, by, self.again)

    def sequential(self, sizes: Sequence[int] | None) -> Scores:
        roots = {name: getattr(self.frozen.get(name), "root", None) for name in self.evidences}
        declared = {id(x): x for x in roots.values() if isinstance(x, Declared) and x.data.ndim}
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

        from bfmodels.inference.sequential import Stage, sequence

        def up_to(rows: int) -> Stage:
            if rows == len(first):
                return Stage(rows, self.scores, self.evidences)
            shorter = {key: root.first(rows) for key, root in declared.items()}
            found = self.again({name: x.on(shorter[id(x.root)]) for name, x in self.frozen.items()})
            return Stage(rows, found.scores, found.evidences)

        steps = sizes_of(len(first), sizes)
        return sequence(up_to, steps, self.options.target_mcse, skips=sizes is None)
