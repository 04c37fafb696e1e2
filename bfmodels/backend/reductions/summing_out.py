"""Integrate with the discrete parameters summed out, and draw them afterwards given the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pytensor.graph import Variable
from scipy.special import logsumexp

from bfmodels.backend.density.log_density import Density
from bfmodels.backend.discrete.summed_density import SummedDensity
from bfmodels.core.arrays import Array
from bfmodels.estimators.estimate import Average, Estimate, WeightedSample
from bfmodels.estimators.special.nested_sample import NestedSample
from bfmodels.estimators.special.sobol import REPLICATES, replicated_mean

NAME = "summing out"
_CHECKED_POINTS = 16
_COPIES = 1_024  # of the one point, where all parameters are discrete
_BATCH_VALUES = 2**22


@dataclass(frozen=True, eq=False)
class SampleWithLabels:
    """``rest`` is a sample of the summed ``density``, and each of its points gets labels."""

    rest: WeightedSample
    density: SummedDensity
    seed: int

    def resample(self, size: int, rng: np.random.Generator) -> Array:
        return self.density.completed(self.rest.resample(size, rng), rng)

    def log_means(self, log_functions: Callable[[Array], Array]) -> list[Average]:
        """Over several draws of the labels, whose spread adds to the error."""
        rng = np.random.default_rng(self.seed)

        def by_draw(points: Array) -> Array:
            parts = np.array_split(
                points, 1 + len(points) * self.density.space.whole.dim // _BATCH_VALUES
            )
            draws = [
                np.hstack([log_functions(self.density.completed(x, rng)) for x in parts])
                for _ in range(REPLICATES)
            ]
            return np.vstack([logsumexp(draws, axis=0) - np.log(REPLICATES), *draws])

        averages = self.rest.log_means(by_draw)
        count = len(averages) // (REPLICATES + 1)
        return [_with_spread(averages[n], averages[n + count :: count]) for n in range(count)]


def _with_spread(mean: Average, draws: list[Average]) -> Average:
    with np.errstate(invalid="ignore"):
        loadings = replicated_mean(np.array([[x.log_value] for x in draws]))[1]
    return replace(mean, errors=np.concatenate([mean.errors, np.nan_to_num(loadings)]))


def with_labels(density: Density, estimate: Estimate, rng: np.random.Generator) -> Estimate:
    """The estimate of a density that may be summed, with its sample in the whole space."""
    if not isinstance(density, SummedDensity):
        return estimate
    shape = (REPLICATES, _COPIES, 1)
    rest = estimate.sample or NestedSample(
        np.empty((*shape, 0)), np.zeros(shape), np.ones(shape[:2])
    )
    density.confirm(rest.resample(_CHECKED_POINTS, rng), rng)
    sample = SampleWithLabels(rest, density, int(rng.integers(2**62)))
    names = [NAME, *estimate.diagnostics.get("reductions", ())]
    return replace(estimate, sample=sample).noting(reductions=names)


def reading(
    density: Density, sample: WeightedSample | None, variables: Sequence[Variable]
) -> tuple[Density, WeightedSample | None]:
    """The density and the sample without the labels, if none is among these variables."""
    if isinstance(sample, SampleWithLabels):
        labels = {block.rv for block in sample.density.space.labels}
        if not labels.intersection(variables):
            return sample.density, sample.rest
    return density, sample
