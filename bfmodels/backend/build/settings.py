"""The numbers in a model that can be varied: its ``pm.Data`` and the parameters of its `Prior`s."""

import hashlib
import pickle
from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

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
    data = [each for each in model.data_vars if isinstance(each, SharedVariable)]
    return [each for each in shared if hasattr(each.tag, "short_name")] + data


def digest_of_data(model: pm.Model) -> bytes:
    """Changes whenever ``pm.set_data`` changes anything."""
    values = [each.get_value(borrow=True) for each in settings_of(model)]
    return hashlib.sha256(pickle.dumps(values)).digest()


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
    return builder.finished()
