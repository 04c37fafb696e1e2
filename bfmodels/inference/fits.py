"""The fits of one call. Hypotheses cut from one parent share its fit."""

import hashlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from bfmodels.hypotheses.hypothesis import Hypothesis
from bfmodels.hypotheses.where import Nested
from bfmodels.inference.fit import Fit
from bfmodels.inference.nested import PointFit, RegionFit
from bfmodels.inference.options import Options

type AnyFit = Fit | RegionFit


def fits_for(
    hypotheses: Iterable[Hypothesis], options: Options, rng: np.random.Generator
) -> list[AnyFit]:
    """A seed goes to each root in turn, and from there to each cut by its sorted clauses."""
    seeds: dict[int, int] = {}
    made: dict[tuple[int, str], AnyFit] = {}

    def get(hypothesis: Hypothesis, key: str, make: Callable[[np.random.Generator], AnyFit]) -> Any:
        root = id(hypothesis.root)
        if root not in seeds:
            seeds[root] = int(rng.integers(2**63))
        if (root, key) not in made:
            digest = int.from_bytes(hashlib.sha256(key.encode()).digest()[:8])
            made[root, key] = make(np.random.default_rng([seeds[root], digest]))
        return made[root, key]

    def fit_of(each: Hypothesis) -> AnyFit:
        base = parent = get(each, "", lambda own: Fit(each.root, options, own))
        if not isinstance(each, Nested):
            parent.is_needed = True
            return parent
        # A region is read on its own copy of the restricted model, so that fit is not shared.
        key = repr(
            (
                [x.text for x in each.clauses.equalities],
                [[x.text for x in one] for one in each.clauses.region],
            )
        )
        if each.assignments:
            base = get(each, key, lambda own: PointFit(each, parent, options, own))
        else:
            parent.is_needed = True
        if each.inequalities is None:
            return base
        return get(each, f"region {key}", lambda own: RegionFit(each, base, own))

    return [fit_of(each) for each in hypotheses]


def posterior_of_model(hypothesis: Hypothesis) -> Any:
    """Draws of a hypothesis whose evidence is not wanted, and may rest on improper priors."""
    options = Options(target_mcse=0.1, progressbar=False)
    (fit,) = fits_for([hypothesis], options, np.random.default_rng(0))
    fit.check(allow_improper=True)
    return fit.evidence.posterior
