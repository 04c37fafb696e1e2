"""Read a log density as a sum over groups that have a few parameters each, of any distribution."""

import numpy as np
import pytensor.tensor as pt
from scipy import sparse
from scipy.sparse import csgraph

from bfmodels.backend.density.log_density import Density
from bfmodels.backend.density.transforms import is_logarithmic
from bfmodels.backend.graph.factors import scoped_factors
from bfmodels.backend.graph.linear_maps import picking
from bfmodels.backend.graph.program import Program
from bfmodels.backend.graph.rewrites import stabilised, without_checks
from bfmodels.core.arrays import Array
from bfmodels.estimators.latent.group_quadrature import LATTICES, GroupedModel


def grouped_model(
    density: Density, most_outer: int, *, checks_are_idle: bool = False
) -> GroupedModel | None:
    """The groups share the largest variables. None unless they are all of one small width."""
    space, widest = density.space, max(LATTICES)
    if space.discrete or space.labels:
        return None
    largest = max(block.size for block in space.blocks)
    is_inner = np.concatenate([np.full(x.size, widest * x.size >= largest) for x in space.blocks])
    inner, outer = np.flatnonzero(is_inner), np.flatnonzero(~is_inner)
    if len(outer) > most_outer:
        return None
    terms, numbers = list(density.terms.values()), np.cumsum(is_inner) - 1
    factors = scoped_factors(
        list(map(without_checks, terms)) if checks_are_idle else terms,
        {block.value: block.value_shape for block in space.blocks},
        {x.value: numbers[x.columns] for x in space.blocks if is_inner[x.columns].all()},
        len(inner),
    )
    scopes = sparse.vstack([scope for _, scope in factors], format="csr")
    if np.diff(scopes.indptr).max() > widest:
        return None
    count, groups = csgraph.connected_components(scopes.T @ scopes, directed=False)
    if not np.all(np.bincount(groups) == len(inner) / count) or len(inner) > widest * count:
        return None
    owners = np.full(scopes.shape[0], count)
    owners[scopes.nonzero()[0]] = groups[scopes.nonzero()[1]]
    adding = picking(owners, count + 1).T.tocsr()
    output = stabilised(pt.concatenate([factor.ravel() for factor, _ in factors]))
    program = Program(
        [x.value for x in space.blocks], [output], [x.value_shape for x in space.blocks]
    )
    step = program.chunk

    def log_densities(points: Array) -> Array:
        logs = np.empty((count + 1, points.shape[1]))
        for start in range(0, points.shape[1], step):
            part = np.ascontiguousarray(points[:, start : start + step])
            values = [part[x.columns].reshape(*x.value_shape, -1) for x in space.blocks]
            logs[:, start : start + step] = adding @ program.batch_last(values)[0]
        return logs

    are_logs = np.concatenate([np.full(x.size, is_logarithmic(x.transform)) for x in space.blocks])
    columns = inner[np.argsort(groups, kind="stable")].reshape(count, -1)
    return GroupedModel(density.values, columns, outer, are_logs[outer], log_densities)
