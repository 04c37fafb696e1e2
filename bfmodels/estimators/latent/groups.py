"""How far each group's rows depart from their parabolas."""

import numpy as np
from scipy import sparse

from bfmodels.core.arrays import Array
from bfmodels.estimators.latent.conditional import Conditional, Normal


class Groups:
    """The local groups, and after them one for the rows that belong to none."""

    def __init__(self, conditional: Conditional) -> None:
        model, layout, sites = conditional.model, conditional.layout, conditional.sites
        assert model.rows is not None and sites is not None
        self._model, self._rows, self._sites = model, model.rows, sites
        is_local = model.features[:, 1] < layout.local
        self._design, self._features = model.rows.design[:, is_local], model.features[is_local]
        self._transposed = self._design.T.tocsr()
        of_features = layout.groups[self._features[:, 1]]
        of_rows = np.full(self._design.shape[0], layout.group_count)
        rows, features = self._design.nonzero()
        of_rows[rows] = of_features[features]
        self._by_row, self._by_feature = (
            sparse.csr_array(
                (np.ones(len(x)), (x, np.arange(len(x)))), shape=(layout.group_count + 1, len(x))
            )
            for x in (of_rows, of_features)
        )

    def excess(self, point: Array, normal: Normal, noise: Array, nodes: Array) -> Array:
        """Of the rows' log densities over their sites, as measured from the mean: ``(group, draw, node)``.

        The columns of ``noise`` move all coordinates, and those of ``nodes`` the local ones further.
        """
        sites, shape = self._sites, (-1, noise.shape[1], nodes.shape[1])
        values = normal.mean[:, None] + np.column_stack(
            [0 * normal.mean, normal.factor.colour(noise)]
        )
        centres = np.ascontiguousarray(self._model.predictors(normal.scales, values).T)
        moves = (
            normal.factor.local_part(nodes)[self._features[:, 1]]
            * normal.scales[self._features[:, :1]]
        )
        by_node = self._design @ moves
        predictors = (centres[1:, None] + np.ascontiguousarray(by_node.T)).reshape(
            -1, centres.shape[1]
        )
        logs = self._rows.log_densities(predictors, point[None])
        # The parabolas' change along the nodes is summed over features, once for all draws.
        slopes = normal.slope - normal.precision * (centres - sites.centre)
        rises = (centres[1:] - centres[0]) * (slopes[1:] + slopes[0]) / 2
        bends = self._transposed @ (normal.precision[:, None] * by_node)
        pulls = (self._transposed @ slopes[1:].T)[..., None] - bends[:, None] / 2
        along = self._by_feature @ (moves[:, None] * pulls).reshape(len(moves), len(logs))
        return (self._by_row @ logs.T - along).reshape(shape) - (self._by_row @ rises.T)[..., None]
