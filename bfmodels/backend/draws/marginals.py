"""Exact densities of single elements, for plots."""

import numpy as np

from bfmodels.backend.density.space import Space
from bfmodels.backend.graph.queries import has_scalar_parameters, parents
from bfmodels.backend.snapshot import Snapshot
from bfmodels.backend.where.expressions import Vocabulary
from bfmodels.core.arrays import Array


def element_line(space: Space, label: str, grid: Array) -> tuple[str, int, Array] | None:
    """An element's variable and position, and points of the space that put it at each grid value."""
    vocabulary = Vocabulary(space.model)
    for block in space.blocks:
        is_plain = has_scalar_parameters(block.rv) and getattr(block.transform, "ndim_supp", 0) == 0
        if not (is_plain and label.startswith(block.name)):
            continue
        for position in range(block.size):
            if vocabulary.element_name(block.name, position) == label:
                values = space.constrain(np.zeros((len(grid), space.dim)), derived=False)
                values[block.name].reshape(len(grid), -1)[:, position] = grid
                return block.name, position, space.unconstrain(values)
    return None


def marginal_density(
    snapshot: Snapshot, label: str, grid: Array, log_integral: float | None
) -> Array | None:
    """The prior's; or the posterior's, given the integral that normalises it. None if not exact."""
    space, model = snapshot.space, snapshot.model
    line, shifted = (
        element_line(space, label, grid),
        element_line(space, label, grid + 1e-7 * np.ptp(grid)),
    )
    if line is None or shifted is None or parents(model, model[line[0]].owner.inputs):
        return None
    name, position, points = line
    if log_integral is None:
        if any(model[name] in part.variables for part in snapshot.mass.parts):
            return None
        logs = snapshot.density.term_values(points)[name].reshape(len(grid), -1)[:, position]
    elif space.dim == 1:
        logs = snapshot.target(points) - log_integral
    else:
        return None
    with np.errstate(all="ignore"):
        slope = np.abs(shifted[2] - points)[:, space[name].columns.start + position] / (
            1e-7 * np.ptp(grid)
        )
        return np.nan_to_num(np.exp(logs) * slope, posinf=0.0)
