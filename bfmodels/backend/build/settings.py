"""The numbers in a model that can be varied: its ``pm.Data`` and the parameters of its `Prior`s."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Variable, graph_replace
from pytensor.graph.traversal import ancestors

from bfmodels.backend.audit.labels import attach_lineage, lineage_of
from bfmodels.backend.density.log_density import Density
from bfmodels.backend.graph.program import Program
from bfmodels.backend.graph.queries import stabilised
from bfmodels.backend.graph.rebuilding import Rebuilder
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError


def setting(value: float, name: str, short_name: str) -> Variable:
    variable = pytensor.shared(np.float64(value), name=name)
    variable.tag.short_name = short_name
    return variable


def settings_of(model: pm.Model) -> list[SharedVariable]:
    used = ancestors([*model.basic_RVs, *model.potentials])
    shared = [each for each in used if isinstance(each, SharedVariable)]
    return [each for each in shared if hasattr(each.tag, "short_name") or each in model.data_vars]


def find_setting(model: pm.Model, name: str) -> SharedVariable | None:
    """By its full name, such as ``mu_sigma``, or by ``sigma`` if only one prior has that."""
    known = settings_of(model)
    found = [x for x in known if x.name == name] or [
        x for x in known if getattr(x.tag, "short_name", None) == name
    ]
    if len(found) > 1:
        raise InputError(
            f"{name!r} could be {' or '.join(sorted(repr(x.name) for x in found))}. Name one."
        )
    if found and (
        found[0].ndim
        or found[0] in ancestors([model.rvs_to_values[rv] for rv in model.observed_RVs])
    ):
        raise InputError(
            f"{name!r} must be a single number and not the observed data to be varied."
        )
    return found[0] if found else None


def varied(
    model: pm.Model, settings: Mapping[str, float], observed: Mapping[str, Array]
) -> pm.Model:
    """A copy of the model with other settings or other data."""
    builder = Rebuilder(model, pm.Model(model=None))
    for name, value in settings.items():
        if (variable := find_setting(model, name)) is not None:
            if not variable.dtype.startswith("float") and value % 1:
                raise InputError(
                    f"The pm.Data {name!r} holds an integer, so it cannot be {value:g}. Create it "
                    "from a float."
                )
            builder.copy(variable).set_value(np.asarray(value, dtype=variable.dtype))
    for name, values in observed.items():
        data = model.rvs_to_values[model[name]]
        if isinstance(data, SharedVariable):
            builder.copy(data).set_value(values.astype(data.dtype))
        else:
            builder.replace(
                data, data.type.filter_variable(pt.as_tensor(values.astype(data.dtype)))
            )
    for variable in builder.variables():
        builder.add(variable)
    return attach_lineage(builder.target, lineage_of(model))


def dependence_on(density: Density, variable: SharedVariable) -> Callable[[Array, float], Array]:
    """The terms of the log density that read a setting, as a function of points and its value."""
    space, stand_in = density.space, variable.type()
    terms = [term.sum() for term in density.terms.values() if variable in ancestors([term])]
    total: Any = graph_replace(pt.add(np.float64(0), *terms), {variable: stand_in}, strict=False)
    read = set(ancestors([total := stabilised(total)]))
    blocks = [block for block in space.blocks if block.value in read]
    program = Program(
        [stand_in, *(x.value for x in blocks)], [total], [(), *(x.value_shape for x in blocks)]
    )

    def evaluate(points: Array, value: float) -> Array:
        own = [points[:, x.columns].reshape(len(points), *x.value_shape) for x in blocks]
        return program([np.full(len(points), value, dtype=variable.dtype), *own], len(points))[0]

    return evaluate
