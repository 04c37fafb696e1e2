"""Which of a model's variables and dimensions follow its rows, and so may give them away."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.traversal import ancestors

from bfmodels.backend.graph.queries import constant_values, observed_values
from bfmodels.backend.graph.shapes import shapes_of

_FEWEST_COVARIATES = 10  # shorter constants are mostly settings of priors and contrasts


def row_counts(model: pm.Model) -> set[int]:
    observed = [np.shape(each) for each in observed_values(model).values()]
    return {x for shape in observed if shape for x in (shape[0], int(np.prod(shape)))} - {1}


def row_dims(model: pm.Model) -> set[str]:
    """The first dimension of each observed variable and each ``pm.Data``."""
    dims = (model.named_vars_to_dims.get(x.name) for x in (*model.observed_RVs, *model.data_vars))
    return {each[0] for each in dims if each and each[0]}


def made_from_data(model: pm.Model) -> set[str]:
    """The Deterministics with an element for each element of some data that they read."""
    found, rows = set(), row_counts(model)
    for each, shape in zip(model.deterministics, shapes_of(model.deterministics), strict=True):
        read = list(ancestors([each], blockers=model.free_RVs))
        leaves = [x for x in read if x.owner is None and getattr(x.type, "ndim", 0) > 0]
        leaves = [x for x in leaves if isinstance(x.type, pt.TensorType) or hasattr(x.type, "dims")]
        lengths = {
            length
            for leaf, value in zip(leaves, constant_values(leaves), strict=True)
            for length in (*value.shape, value.size)
            if isinstance(leaf, SharedVariable) or length in rows or length >= _FEWEST_COVARIATES
        }
        if (lengths - {1}) & set(shape) or set(read) & set(model.observed_RVs):
            found.add(each.name)
    return found
