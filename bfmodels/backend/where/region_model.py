"""Cut a model to a region in a way that `pm.sample` can run."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
from pymc.distributions.transforms import Interval, Transform
from pytensor.graph import Variable

from bfmodels.backend.audit.labels import attach_lineage, attach_roles, lineage_of
from bfmodels.backend.density.prior_points import PriorPoints
from bfmodels.backend.density.space import Block
from bfmodels.backend.graph.rebuilding import Rebuilder
from bfmodels.backend.where.inequalities import Inequalities, scattered
from bfmodels.core.arrays import Array
from bfmodels.estimators.modes.peaks import climb
from bfmodels.estimators.regions.polytopes import HalfSpaces, PolytopeCoordinates
from bfmodels.estimators.target import Target

POTENTIAL = "where"


class _PolytopeTransform(Transform):
    """Keeps one variable within its own flat faces, so that the sampler meets no wall there."""

    name = "polytope"

    def __init__(self, block: Block, polytope: PolytopeCoordinates) -> None:
        self._inner, self._shape, self._polytope = block.transform, block.value_shape, polytope
        self._interval = Interval(
            bounds_fn=lambda *_: (polytope.bounds.lower, polytope.bounds.upper)
        )
        self.ndim_supp = len(block.shape)

    def _released(self, value: Variable) -> Variable:
        flat, polytope = value.ravel(), self._polytope
        heights, rest = self._interval.backward(flat[polytope.pivots]), flat[polytope.pivots].set(0)
        return (
            rest[polytope.pivots]
            .set(polytope.inverse @ (heights - polytope.normals @ rest))
            .reshape(self._shape)
        )

    def backward(self, value: Variable, *inputs: Variable) -> Variable:
        released = self._released(value)
        return released if self._inner is None else self._inner.backward(released, *inputs)

    def forward(self, value: Variable, *inputs: Variable) -> Variable:
        flat = (value if self._inner is None else self._inner.forward(value, *inputs)).ravel()
        return (
            flat[self._polytope.pivots]
            .set(self._interval.forward(self._polytope.normals @ flat))
            .reshape(self._shape)
        )

    def log_jac_det(self, value: Variable, *inputs: Variable) -> Variable:
        own = self._interval.log_jac_det(value.ravel()[self._polytope.pivots]).sum()
        own += np.linalg.slogdet(self._polytope.inverse).logabsdet
        return (
            own
            if self._inner is None
            else own + self._inner.log_jac_det(self._released(value), *inputs).sum()
        )


def region_model(inequalities: Inequalities, roles: Mapping[str, str]) -> pm.Model:
    """A Potential states the region. Transforms and starting values only help the sampler."""
    space = inequalities.space
    region, model = inequalities.on(space), pm.Model(model=None)
    starts = space.constrain(_interior(inequalities)[None], derived=False) if space.dim else {}
    builder = Rebuilder(space.model, model)
    for variable in builder.variables():
        if variable not in inequalities.variables:
            builder.add(variable)
            continue
        block = space[variable.name]
        polytope = _own_polytope(region.pieces[0].faces, block) if len(region.pieces) == 1 else None
        transform = block.transform if polytope is None else _PolytopeTransform(block, polytope)
        transform = None if variable in space.discrete else transform
        builder.add(variable, default_transform=transform, initval=starts[variable.name][0])
    name = POTENTIAL + "_" * sum(key.rstrip("_") == POTENTIAL for key in model.named_vars)
    pm.Potential(name, builder.copy(inequalities.log_indicator), model)
    attach_roles(attach_lineage(model, lineage_of(space.model)), {**roles, name: "prior"})
    return model


def _own_polytope(faces: HalfSpaces, block: Block) -> PolytopeCoordinates | None:
    own = (faces.columns >= block.columns.start) & (faces.columns < block.columns.stop)
    rows = ~faces.normals[:, ~own].any(axis=1)
    if not rows.any() or hasattr(block.rv.type, "dims"):
        return None
    columns = faces.columns[own] - block.columns.start
    return PolytopeCoordinates.of(
        HalfSpaces(columns, faces.normals[rows][:, own], faces.levels[rows], False), block.size
    )


def _interior(inequalities: Inequalities) -> Array:
    """A point of the region, near the middle of the prior but clear of the faces."""
    space, rng = inequalities.space, np.random.default_rng(0)
    piece = inequalities.on(space).pieces[0]
    rough = PriorPoints(space).dispersed(512, rng)
    polytope = PolytopeCoordinates.of(piece.faces, space.dim)
    entered = polytope.enter(rough, rng)
    candidates = np.concatenate(
        [polytope.place(np.vstack([np.median(entered, axis=0), entered])), scattered(space)]
    )
    if not np.any(piece.depth(candidates) > 0):
        shortfall = Target(
            space.dim, lambda x: -np.sum(np.minimum(piece.margins(x) - 1e-3, 0) ** 2, axis=1)
        )
        candidates = climb(shortfall, candidates[:16], 1.0, 200)[0]
    depths = piece.depth(candidates)
    if not np.any(depths > 0):
        raise inequalities.impossible()
    return candidates[
        0 if depths[0] > 0 else np.flatnonzero(depths >= np.median(depths[depths > 0]))[0]
    ]
