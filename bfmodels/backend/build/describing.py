"""A model's priors in words that a reader can repeat."""

import inspect

import numpy as np
import pymc as pm
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors
from pytensor.sparse import SparseTensorType
from pytensor.tensor.elemwise import DimShuffle

from bfmodels.backend.audit.personal import row_counts
from bfmodels.backend.graph.queries import (
    constant_values,
    distribution_parameters,
    family,
    is_random,
)
from bfmodels.backend.internals import printed_name
from bfmodels.data.rows import FEWEST_ROWS

_MOST_NUMBERS = 6


def described(model: pm.Model) -> str:
    """PyMC's own lines, which round to three digits and hide a rate as "<constant>", made exact."""
    exact = {rv.name: _distribution(model, rv) for rv in model.basic_RVs}
    lines = [line.strip() for line in model.str_repr().splitlines()]
    return "\n".join(exact.get(line.partition(" ~ ")[0]) or line for line in lines)


def _distribution(model: pm.Model, rv: Variable) -> str | None:
    op = rv.owner.op
    title, has_parameters = printed_name(op), getattr(op, "signature", None)
    log_density = getattr(getattr(pm, title, getattr(pm, family(rv), None)), "logp", None)
    if log_density is None or not has_parameters or family(rv) == "CustomDist":
        return None
    # The density's arguments name the parameters as they are held, such as a Gamma's scale.
    names, values = list(inspect.signature(log_density).parameters)[1:], distribution_parameters(rv)
    if len(names) != len(values):
        return None
    is_observed = rv in model.observed_RVs
    stated = (
        f"{name}={_value(model, x, is_observed)}" for name, x in zip(names, values, strict=True)
    )
    return f"{rv.name} ~ {title}({', '.join(stated)})"


def _value(model: pm.Model, value: Variable, is_observed: bool) -> str:
    named = set(model.named_vars.values())
    inputs = sorted(x.name for x in ancestors([value], blockers=named) if x in named)
    if inputs or is_random([value]):
        while value not in named and isinstance(value.owner.op, DimShuffle):
            value = value.owner.inputs[0]
        return value.name if value in named else f"f({', '.join(inputs)})"
    if isinstance(value.type, SparseTensorType):
        return "<sparse matrix>"
    numbers = np.ravel(constant_values([value])[0])
    if len(np.unique(numbers)) == 1:
        return f"{numbers[0]:.6g}"
    are_data = is_observed and len(numbers) >= FEWEST_ROWS and len(numbers) in row_counts(model)
    if len(numbers) > _MOST_NUMBERS or are_data:
        return f"<{len(numbers):,} numbers>"
    return f"[{', '.join(f'{x:.6g}' for x in numbers)}]"
