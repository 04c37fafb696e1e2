"""The copy of a user's model that one call works on."""

from weakref import WeakKeyDictionary

import pymc as pm
from pymc.distributions.custom import CustomSymbolicDistRV
from pymc.logprob.abstract import MeasurableOp
from pytensor import scalar as ps
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from bfmodels.backend.graph.queries import is_random
from bfmodels.backend.graph.rebuilding import Rebuilder
from bfmodels.backend.graph.rewrites import scalar_op
from bfmodels.backend.internals import pymc_default_transform

_ORIGINALS: WeakKeyDictionary[pm.Model, pm.Model] = WeakKeyDictionary()


def private_copy(model: pm.Model) -> pm.Model:
    """With its own data and arrays. A CustomDist that only wraps a distribution becomes that."""
    builder = Rebuilder(model, pm.Model(model=None, check_bounds=model.check_bounds))
    for variable in builder.variables():
        if variable in model.basic_RVs and _is_derived(variable):
            _add_unwrapped(builder, variable)
        else:
            builder.add(variable)
    _ORIGINALS[builder.target] = _ORIGINALS.get(model, model)
    return builder.finished()


def original_of(model: pm.Model) -> pm.Model:
    """The user's own model, whose variables any step method that they made refers to."""
    return _ORIGINALS.get(model, model)


def _is_derived(rv: Variable) -> bool:
    return isinstance(rv.owner.op, CustomSymbolicDistRV) and rv.owner.op.inline_logprob


def _add_unwrapped(builder: Rebuilder, variable: Variable) -> None:
    wrapper = builder.copy(variable)
    is_free = variable in builder.source.free_RVs
    inner = wrapper
    while _is_derived(inner):
        inner = inline_ofg_node(inner.owner)[inner.index]
        if is_free and isinstance(scalar_op(inner), ps.Cast):
            inner = inner.owner.inputs[0]
        if inner.owner is None:
            break
    if not _is_one_distribution(inner, wrapper):
        builder.add(variable)
        return
    builder.replace(variable, inner)
    options = {}
    if is_free and builder.source.rvs_to_transforms[variable] is None:
        options["default_transform"] = pymc_default_transform(inner)
    builder.add(variable, **options)
    if inner.dtype != variable.dtype:
        builder.replace(variable, inner.astype(variable.dtype))


def _is_one_distribution(inner: Variable, wrapper: Variable) -> bool:
    """Whether the wrapper's graph is a single distribution with parameters that it was given."""
    if not isinstance(getattr(inner.owner, "op", None), MeasurableOp):
        return False
    given = list(ancestors(wrapper.owner.inputs))
    if inner in given or inner.ndim != wrapper.ndim:
        return False
    # Mixtures and time series take distributions as inputs; plain ones must not.
    return not hasattr(inner.owner.op, "rng_fn") or not is_random(inner.owner.inputs, given)
