"""Discrete parameters with few values.

Each gets a real coordinate whose normal quantiles are cut into one state for each value. The
density is then a density like any other, and `summed_out` removes its steps.
"""

from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from bfmodels.backend.graph.queries import (
    constant_values,
    distribution_parameters,
    family,
    is_random,
)
from bfmodels.backend.graph.shapes import shapes_of

MOST_STATES = 2_048


def is_discrete(rv: Variable) -> bool:
    return not rv.dtype.startswith("float")


def relevant_variables(model: pm.Model) -> list[Variable]:
    """All free variables but the discrete ones that nothing depends on, such as imputed counts."""
    if not any(map(is_discrete, model.free_RVs)):
        return list(model.free_RVs)
    continuous = [rv for rv in model.free_RVs if not is_discrete(rv)]
    used = set(ancestors([*model.observed_RVs, *model.potentials, *continuous]))
    return [rv for rv in model.free_RVs if rv in used]


@dataclass(frozen=True)
class IntegerTransform:
    """The values ``low, ..., low + count - 1``. It serves as the variable's transform."""

    low: int
    count: int
    name, ndim_supp = "states", 0

    @classmethod
    def of(cls, rv: Variable) -> "IntegerTransform | None":
        """None if the variable's values have no known end."""
        kind = family(rv)
        if kind == "Bernoulli":
            return cls(0, 2)
        if kind == "Categorical":
            return cls(0, shapes_of(distribution_parameters(rv))[0][-1])
        if kind in ("Binomial", "BetaBinomial"):
            ends = [pt.constant(0), distribution_parameters(rv)[0]]
        elif kind in ("DiscreteUniform", "Truncated"):
            ends = rv.owner.inputs[-2:]
        else:
            return None
        if is_random(ends):
            return None
        low, high = constant_values(ends)
        low = np.maximum(low, 0) if kind == "Truncated" and np.isinf(low).any() else low
        return (
            cls(int(low.min()), int(high.max() - low.min()) + 1)
            if np.isfinite(high).all()
            else None
        )

    def forward(self, value: Variable, *_: Variable) -> Variable:
        return np.sqrt(2) * pt.erfinv(
            2 * (value.astype("float64") - self.low + 0.5) / self.count - 1
        )

    def value(self, coordinate: Variable, dtype: str) -> Variable:
        state = pt.floor(self.count * pt.erfc(-coordinate / np.sqrt(2)) / 2)
        return (self.low + pt.clip(state, 0, self.count - 1)).astype(dtype)

    def log_jacobian(self, coordinate: Variable) -> Variable:
        return np.log(self.count / np.sqrt(2 * np.pi)) - coordinate**2 / 2
