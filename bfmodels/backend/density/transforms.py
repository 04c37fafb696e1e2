"""What a variable's transform does to its support, and which one to integrate under."""

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.transforms import (
    CholeskyCovPacked,
    Interval,
    LogExpM1,
    Ordered,
    _default_transform,
)
from pymc.logprob.transforms import (
    ChainedTransform,
    CircularTransform,
    IntervalTransform,
    LogTransform,
    Transform,
)
from pytensor.graph import Variable

from bfmodels.backend.graph.queries import constant_values
from bfmodels.core.arrays import Array


def default_transform(rv: Variable) -> Transform | None:
    return _default_transform(rv.owner.op, rv)


def links(transform: Transform | None) -> list[Transform]:
    """The transforms of a chain, in the order in which they apply."""
    if isinstance(transform, ChainedTransform):
        return [link for each in transform.transform_list for link in links(each)]
    return [] if transform is None else [transform]


def is_circular(transform: Transform | None) -> bool:
    return isinstance(transform, CircularTransform) or getattr(transform, "name", "") == "circular"


def same_range(first: Transform | None, second: Transform | None) -> bool:
    """Whether two transforms are known to map onto the same set."""
    if isinstance(first, IntervalTransform) and isinstance(second, IntervalTransform):
        # PyMC makes a new closure over the same code for each variable's default.
        return getattr(first.args_fn, "__code__", 1) is getattr(second.args_fn, "__code__", 2)
    positive = LogTransform | LogExpM1
    return type(first) is type(second) or (
        isinstance(first, positive) and isinstance(second, positive)
    )


def only_orders(rv: Variable, transform: Transform | None) -> bool:
    """Whether the transform keeps the default support, but for putting the last axis in order."""
    *before, last = links(transform) or [None]
    if not isinstance(last, Ordered) or len(before) > 1:
        return False
    if last.positive:
        return not before and isinstance(default_transform(rv), LogTransform)
    return same_range(before[0] if before else None, default_transform(rv))


class CholeskyRows(Transform):
    """A packed Cholesky factor, with each entry measured in units of its row's diagonal.

    A row shrinks as a whole with its standard deviation, so PyMC's raw entries form a funnel.
    """

    name = "cholesky-rows"
    ndim_supp = 1

    def __init__(self, diagonal: Array) -> None:
        self._own_diagonal = np.repeat(diagonal, np.arange(1, len(diagonal) + 1))
        self._is_diagonal = self._own_diagonal == np.arange(len(self._own_diagonal))

    def forward(self, value: Variable, *inputs: Variable) -> Variable:
        unit = value[..., self._own_diagonal]
        return pt.switch(self._is_diagonal, pt.log(unit), pt.arcsinh(value / unit))

    def backward(self, value: Variable, *inputs: Variable) -> Variable:
        ratios = self._is_diagonal + pt.sinh(value * ~self._is_diagonal)
        return pt.exp(value[..., self._own_diagonal]) * ratios

    def log_jac_det(self, value: Variable, *inputs: Variable) -> Variable:
        stretch = pt.log(pt.cosh(value * ~self._is_diagonal))
        return pt.sum(value[..., self._own_diagonal] + stretch, axis=-1)


def working_transform(rv: Variable, transform: Transform | None) -> Transform | None:
    """A map from all of real space onto the variable's support, one to one.

    The circular transform repeats the density for ever, and no transform leaves hard edges. The
    prior is the same under the replacement.
    """
    chosen = default_transform(rv) if transform is None else transform
    if isinstance(chosen, CholeskyCovPacked):
        return CholeskyRows(constant_values([chosen.diag_idxs])[0])
    if not is_circular(chosen):
        return chosen
    if hasattr(rv.type, "dims"):
        from pymc.dims.distributions.transforms import IntervalTransform as DimInterval

        return DimInterval(lambda *_: (-np.pi, np.pi))
    return Interval(-np.pi, np.pi)
