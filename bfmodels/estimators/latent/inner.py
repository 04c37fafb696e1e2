"""The integral over many coordinates, as a function of the few outer ones."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.estimators.target import Target


@dataclass(frozen=True)
class Weighed:
    """For each outer point and draw: the whole point, its log weight, and its density as we read it.

    ``least_pivots`` is the share of its digits that each outer point keeps, which is 0 if it failed.
    """

    points: Array
    log_weights: Array
    log_density: Array
    least_pivots: Array


@dataclass(frozen=True, eq=False)
class InnerIntegral(ABC):
    """Estimates without bias, each with so many ``draws`` of the inner coordinates.

    Each ``run`` of so many outer points belongs to one replicate, so their noise may be stratified.
    """

    draws: int
    run: int = field(default=1, kw_only=True)

    @property
    @abstractmethod
    def target(self) -> Target:
        """The density of all coordinates."""

    @property
    @abstractmethod
    def outer(self) -> Array:
        """The columns that are left."""

    @property
    def is_exact(self) -> bool:
        return False

    @property
    @abstractmethod
    def work(self) -> float:
        """For one outer point."""

    @abstractmethod
    def __call__(self, outer: Array, seed: int | np.random.Generator, keep: bool) -> Weighed:
        """Unless asked to ``keep`` the inner draws it gives none, and makes only those it needs.

        With a number as ``seed`` every point gets the same noise.
        """

    def marginal(self, seed: int) -> Target:
        """An estimate of the outer coordinates' density that is smooth in them."""
        pair = replace(self, draws=2)
        return Target(
            len(self.outer),
            lambda points: np.logaddexp.reduce(pair(points, seed, keep=False).log_weights, axis=1),
            work=pair.work,
        )
